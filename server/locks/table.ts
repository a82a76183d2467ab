import type { Logger } from "pino";
import * as limits from "../limits.js";
import { sleep } from "../runtime/clock.js";
import { keptYoung } from "../runtime/heap.js";
import { type Attempt, type Table, Undo } from "./attempt.js";
import type { Call } from "./call.js";
import type { CoreContext } from "./context.js";
import { HeldBack } from "./held-back.js";
import type { Mirror } from "./mirror.js";
import { asRefusal } from "./refusals.js";
import type {
  EndedLease,
  EpochChange,
  Granted,
  Input,
  Kind,
  Later,
  Lease,
  Message,
  Output,
  Partition,
  PartitionListener,
  Stage,
} from "./store.js";
import { MirrorSync, type MirrorSyncListener, type TickOutcome } from "./sync.js";
import type { AcquireRequest } from "./types.js";
import { Watches } from "./watches.js";

/** For a release that worked: the status that it gets if it is run again. */
const statusWhenRepeated: Record<string, string> = { released: "absent", cooled: "cooling" };

/** All that this gateway keeps for one partition. */
export class LockTable implements Table, PartitionListener, MirrorSyncListener {
  attempts = new Map<number, Attempt>();
  lastWaiter: Attempt | undefined;
  readonly sync: MirrorSync;
  readonly mirror: Mirror;
  readonly heldBack: HeldBack;
  readonly undo: Undo;
  readonly watches: Watches;
  /**
   * Whether this gateway has mirrored the partition, and its peers know of it. A recovery doesn't reset it.
   */
  ready = false;
  private ticking = false;
  private keepingPlaces = false;
  private resumedAt = 0;
  private epochAt = -Infinity;
  /** Since when this gateway hasn't been able to grant. */
  private grantsStoppedAt: number | undefined;

  constructor(
    readonly partition: Partition,
    readonly context: CoreContext,
    private readonly log: Logger,
    readonly heard: (message: Message) => void,
  ) {
    this.sync = new MirrorSync(partition, context, log, this);
    this.mirror = this.sync.mirror;
    this.heldBack = new HeldBack(context.clock);
    this.undo = new Undo(partition);
    this.watches = new Watches(partition, this.mirror, context);
    partition.listen(this);
  }

  get stage(): Stage {
    return this.sync.stage;
  }

  get hearsChanges(): boolean {
    return this.context.clock.now() - (this.sync.tickedAt ?? -Infinity) < limits.watcherPatienceMs;
  }

  /** The attempts that have a place, and for how long they have waited. */
  *waiters(now: number): Iterable<{ request: AcquireRequest; waitedMs: number }> {
    for (const { request, queuedAt } of this.attempts.values()) {
      if (queuedAt !== undefined) yield { request, waitedMs: now - queuedAt };
    }
  }

  /**
   * Runs an operation for a call, and notes its write in the mirror. On "later", it waits and tries again.
   */
  async run<K extends Kind>(kind: K, input: Input<K>, call: Call): Promise<Output<K>> {
    try {
      for (let first: Later["outdated"]; ; ) {
        const result: Output<Kind> | Later = await this.partition.run(kind, input, call.source);
        if (result.status === "later") first ??= result.outdated;
        else if (this.note(result, input)) {
          return (first && statusWhenRepeated[first.status] === result.status ? first : result) as Output<K>;
        }
        // A renewal or a release can run during a window, once its lease is restored. So it tries at each
        // tick.
        await this.heldBack.wait(call, kind === "renew" || kind === "release" ? "tick" : "settled");
      }
    } catch (error) {
      throw asRefusal(error);
    }
  }

  /** Returns false if Redis renewed a lease that has ended, which the merge is about to erase. */
  private note(result: Output<Kind>, input: Input<Kind>): boolean {
    if (result.status === "released") {
      this.mirror.noteEnd({ name: (input as Input<"release">).name, fencingToken: result.fencingToken });
    }
    return !("lease" in result) || this.mirror.note(result.lease) || result.status !== "held";
  }

  async tick(): Promise<void> {
    if (this.ticking) return;
    this.ticking = true;
    this.attempts = keptYoung(this.attempts);
    for (let outcome: TickOutcome = "behind"; outcome === "behind"; ) {
      outcome = await this.sync.tick();
      const now = this.context.clock.now();
      if (outcome === "behind" && now - this.resumedAt < limits.tickMs / 2) continue;
      this.resumedAt = now;
      this.resume(outcome, now);
    }
    this.ticking = false;
  }

  private resume(outcome: TickOutcome, now: number): void {
    const serving = this.stage === "serving";
    const open = serving && !this.partition.recovering;
    const settled = open && (outcome === "ticked" || outcome === "behind");
    this.ready ||= serving;
    if (!open) this.grantsStoppedAt ??= now;
    if (settled) this.undo.retry();
    if (settled && this.grantsStoppedAt !== undefined) {
      const tookMs = Math.round(now - this.grantsStoppedAt);
      this.grantsStoppedAt = undefined;
      this.log.info({ epoch: this.partition.epoch, leases: this.mirror.size, tookMs }, "granting locks");
      // Nothing else tells a waiter that the window has closed, and its lock may be free.
      for (const attempt of this.attempts.values()) attempt.tell("look");
    }
    // With Redis down, the calls that were held back fail at once.
    this.heldBack.resume(settled || outcome === "failed");
    if (settled) this.watches.lookAtDue(now);
    else if (!this.hearsChanges) this.watches.cutOff();
    void this.keepPlaces(now);
  }

  /** Claims the places that are due. It spreads a burst over time, so that other calls get through. */
  private async keepPlaces(now: number): Promise<void> {
    if (this.keepingPlaces) return;
    this.keepingPlaces = true;
    const most = limits.callBatchSize + (2 * this.attempts.size * limits.tickMs) / limits.keepPlaceEveryMs;
    const due: Attempt[] = [];
    for (const attempt of this.attempts.values()) {
      if (attempt.placeIsDue(now) && due.push(attempt) >= most) break;
    }
    const slice = Math.max(limits.callBatchSize, due.length / limits.keepPlaceSlices);
    while (due.length > 0) {
      for (const attempt of due.splice(0, slice)) attempt.tell("look");
      if (due.length > 0) await sleep(this.context.clock, limits.tickMs / limits.keepPlaceSlices / 2);
    }
    this.keepingPlaces = false;
  }

  epochChanged(change: EpochChange): void {
    const { previous } = change;
    this.sync.epochChanged(change);
    const { clock } = this.context;
    // Ticks at once, unless epochs change so often that this would become a busy loop.
    if (clock.now() - this.epochAt > limits.tickMs) clock.soon(() => void this.tick());
    this.epochAt = clock.now();
    if (previous === "") return;
    this.context.metrics.recoveries.inc();
    this.log.warn(
      { epoch: this.partition.epoch, previous, leases: this.mirror.size },
      "Redis lost data or changed its primary: replaying leases",
    );
  }

  mirrors(fencingToken: number): boolean {
    return this.mirror.has(fencingToken);
  }

  wake(attempt: number): void {
    this.attempts.get(attempt)?.tell("look");
  }

  changed(name: string): void {
    this.watches.changed(name);
  }

  /** If the attempt is gone, it has failed, and its undo removes this grant. */
  granted(attempt: number, grant: Granted): void {
    this.attempts.get(attempt)?.tell(grant);
  }

  published(lease: Lease): void {
    this.mirror.note(lease);
  }

  ended(lease: EndedLease): void {
    this.mirror.noteEnd(lease);
  }

  expired(lease: Lease): void {
    const { metrics, activity, trail } = this.context;
    const group = metrics.group(lease.name, lease.longLived);
    const heldMs = lease.deadline - lease.grantedAt;
    group.expired.inc();
    group.holdSeconds.observe(heldMs / 1000);
    activity.held(lease.name, heldMs);
    trail.expired(lease, heldMs);
  }
}
