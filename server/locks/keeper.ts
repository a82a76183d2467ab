import type { Logger } from "pino";
import { type Clock, sleep } from "../clock.js";
import * as limits from "../limits.js";
import type { Metrics } from "../metrics.js";
import { keptYoung } from "../young-map.js";
import type { Attempt } from "./attempt.js";
import type { Capacity } from "./capacity.js";
import { HeldBack } from "./held-back.js";
import { Notes } from "./notes.js";
import { asRefusal } from "./refusals.js";
import type {
  AttemptKey,
  Input,
  Kind,
  Output,
  Partition,
  PartitionListener,
  Stamp,
  StoreError,
} from "./store.js";
import type { Call } from "./types.js";
import { Undo } from "./undo.js";

/** All that this gateway keeps for one partition, and the upkeep of it. */
export class Keeper implements PartitionListener {
  /** The unanswered Acquires, in their order of arrival. */
  attempts = new Map<number, Attempt>();
  readonly heldBack: HeldBack;
  readonly notes: Notes;
  readonly undo: Undo;
  private ticking = false;
  private keeping = false;
  /** When this gateway saw a window open, until it sees it closed. */
  private recoveringSince: number | undefined;

  constructor(
    readonly partition: Partition,
    readonly capacity: Capacity,
    readonly clock: Clock,
    private readonly metrics: Metrics,
    private readonly log: Logger,
  ) {
    this.heldBack = new HeldBack(clock);
    this.notes = new Notes(partition, clock, metrics, log);
    this.undo = new Undo(partition, this.notes, clock);
    partition.listen(this);
  }

  /** Runs an operation for a call, holding the call back while the partition can't answer. */
  async run<K extends Kind>(kind: K, input: Input<K>, call: Call): Promise<Output<K>> {
    try {
      for (;;) {
        const result = await this.partition.run(kind, input);
        if (result.status !== "later") return result as Output<K>;
        await this.heldBack.wait(call, kind === "renew" ? "tick" : "settled");
      }
    } catch (error) {
      throw asRefusal(error);
    }
  }

  async tick(): Promise<void> {
    if (this.ticking) return;
    this.ticking = true;
    this.attempts = keptYoung(this.attempts);
    let state: Awaited<ReturnType<Partition["tick"]>>;
    do {
      state = await this.partition.tick();
      const settled = state !== "down" && state !== "later" && !this.partition.recovering;
      if (state !== "down") this.notes.upkeep();
      if (this.partition.recovering) this.recoveringSince ??= this.clock.now();
      if (settled) this.settled();
      // With Redis down, the calls that were held back fail at once.
      this.heldBack.resume(settled || state === "down");
      void this.keepPlaces();
    } while (state === "behind");
    this.ticking = false;
  }

  private settled(): void {
    this.undo.retry();
    if (this.recoveringSince === undefined) return;
    const tookMs = Math.round(this.clock.now() - this.recoveringSince);
    this.recoveringSince = undefined;
    this.log.info({ epoch: this.partition.epoch, leases: this.notes.size, tookMs }, "granting locks");
    // No release tells the head of a queue that the window has closed.
    this.wakeWaiters();
  }

  /** Spreads the work over the tick, and a burst of places over the ticks, so that calls get through. */
  private async keepPlaces(): Promise<void> {
    if (this.keeping) return;
    this.keeping = true;
    const now = this.clock.now();
    const most = limits.callBatchSize + (2 * this.attempts.size * limits.tickMs) / limits.keepPlaceEveryMs;
    const due: Attempt[] = [];
    for (const attempt of this.attempts.values()) {
      if (attempt.placeIsDue(now) && due.push(attempt) >= most) break;
    }
    const slice = Math.max(limits.callBatchSize, due.length / limits.keepPlaceSlices);
    while (due.length > 0) {
      for (const attempt of due.splice(0, slice)) attempt.wake();
      if (due.length > 0) await sleep(this.clock, limits.tickMs / limits.keepPlaceSlices / 2);
    }
    this.keeping = false;
  }

  private wakeWaiters(): void {
    for (const attempt of this.attempts.values()) if (attempt.waiting) attempt.wake();
  }

  epochChanged(previous: string): void {
    if (previous === "") return;
    this.metrics.recoveries.inc();
    this.log.warn(
      { epoch: this.partition.epoch, previous, leases: this.notes.size },
      "Redis lost data or changed its primary: replaying leases",
    );
    this.notes.epochChanged();
    this.wakeWaiters();
  }

  wake(attempt: number): void {
    this.attempts.get(attempt)?.wake();
  }

  granted(key: AttemptKey, fencingToken: number, stamp: Stamp): void {
    const attempt = this.attempts.get(key.attempt);
    if (attempt) attempt.granted(fencingToken, stamp);
    else this.undoOrphan(key, fencingToken);
  }

  unconfirmed(key: AttemptKey, fencingToken: number, error: StoreError): void {
    const attempt = this.attempts.get(key.attempt);
    if (attempt) attempt.fail(error);
    else this.undoOrphan(key, fencingToken);
  }

  /** A redirect can reorder batches, so the attempt may have ended by reporting this very grant. */
  private undoOrphan(key: AttemptKey, fencingToken: number): void {
    if (!this.notes.has(fencingToken)) this.undo.add(key, limits.maxTtlMs);
  }

  ended(fencingToken: number, epoch: string): void {
    this.notes.ended(fencingToken, epoch);
  }

  expired(name: string, heldMs: number): void {
    const group = this.metrics.group(name);
    group.expired.inc();
    group.holdSeconds.observe(heldMs / 1000);
  }
}
