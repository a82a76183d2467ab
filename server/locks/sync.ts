import type { Logger } from "pino";
import * as limits from "../limits.js";
import type { CoreContext } from "./context.js";
import { Merge, noStep, type Step } from "./merge.js";
import { Mirror } from "./mirror.js";
import { Predecessors } from "./predecessors.js";
import { Roster } from "./roster.js";
import {
  type EpochChange,
  type Lease,
  type Message,
  type MoveStep,
  type Partition,
  type Peer,
  type Ranges,
  reservedPrefix,
  type Stage,
  type Tick,
} from "./store.js";

/** "behind": there is more to do at once. "failed": Redis is down, or its answer wasn't confirmed. */
export type TickOutcome = "ticked" | "behind" | "later" | "failed";

export interface MirrorSyncListener {
  wake(attempt: number): void;
  /** The lock's holders may have changed. */
  changed(name: string): void;
  heard(message: Message): void;
}

/** Keeps one partition's mirror in step with Redis, one tick at a time. */
export class MirrorSync {
  readonly mirror: Mirror;
  readonly roster: Roster;
  readonly predecessors: Predecessors;
  /** Set it to leave the roster. */
  leaving = false;
  /** Set it to take a step of a move to another Redis. */
  move: MoveStep | false = false;
  isFrozen = false;
  /** Whether the mirror has every lease of a frozen Redis. */
  hasFrozenLeases = false;
  /** The history that the mirror belongs to (see history.lua), and its first part. Empty until known. */
  history = "";
  deployment = "";
  /** When a tick was last confirmed. */
  tickedAt: number | undefined;
  /**
   * The start of the last tick that read the log to its end, and so brought all news of leases and places.
   */
  completeAt: number;
  /**
   * A merge is "due" until the next tick starts it. So it includes the writes that are being reported now.
   */
  private merge: Merge | "due" | undefined = "due";
  /** The stage reached in this epoch. A merge that only makes up for missed log pages doesn't lower it. */
  private progress: Exclude<Stage, "serving"> = "arrived";
  /** How many steps of merges have got something done. A window waits for as long as this rises. */
  private steps = 0;
  /** How often a merge has started again in this epoch. */
  private restarts = 0;
  private position = -1;
  private mark = 0;
  private parkingId = 0;
  private placesDoubtedAt = 0;
  private readonly outbox: { message: Message; said(peers: readonly Peer[]): void }[] = [];

  constructor(
    private readonly partition: Partition,
    private readonly context: CoreContext,
    private readonly log: Logger,
    private readonly listener: MirrorSyncListener,
  ) {
    this.mirror = new Mirror((name) => listener.changed(name), context.quota.leases);
    this.roster = new Roster(context.maxRecoveryWaitMs, context.clock, log);
    this.predecessors = new Predecessors(log);
    this.completeAt = context.clock.now();
  }

  get stage(): Stage {
    return this.progress === "merged" && this.roster.known ? "serving" : this.progress;
  }

  /**
   * A place that wasn't claimed after this time must be claimed again: it may be gone, or have missed a hint.
   */
  get doubtedAt(): number {
    return Math.max(this.placesDoubtedAt, this.partition.doubtedAt);
  }

  /** Resolves with the peers once the message is in the log. If its tick fails, it never resolves. */
  say(message: Message): Promise<readonly Peer[]> {
    return new Promise((said) => this.outbox.push({ message, said }));
  }

  /** Fills the mirror before the first tick. The leases' times are readings of this gateway's clock. */
  inherit(leases: readonly Lease[], covered: Ranges, history: string): void {
    for (const lease of leases) this.mirror.note(lease);
    this.mirror.covered = covered;
    this.takeHistory({ history, recovering: false });
  }

  epochChanged({ skewMs, intact }: EpochChange): void {
    this.roster.epochChanged();
    this.mark = this.restarts = 0;
    // Nothing was lost, so no merge is needed. A clean failover is then as fast for many leases as for few.
    if (intact && !this.merge) return;
    if (skewMs !== 0) this.mirror.shift(skewMs);
    this.merge = "due";
    this.progress = "arrived";
  }

  async tick(): Promise<TickOutcome> {
    const { partition, roster, predecessors, context } = this;
    if (this.merge === "due") this.merge = new Merge(this.mirror, partition.redisNow, context.gatewayId);
    const { merge } = this;
    // Skips to the log's end, since the coming scan shows everything before it.
    if (merge?.is === "urgent") this.position = -1;
    const step = merge?.nextStep() ?? noStep;
    const { endCount } = this.mirror;
    const outgoing = this.outbox.splice(0);
    const needsPeers = this.leaving || roster.needsPeers || predecessors.looking;
    const beganAt = context.clock.now();
    const tick = await partition.tick({
      ...step,
      erasures: [...step.erasures, ...predecessors.takeDead()],
      position: this.position,
      mark: this.mark,
      steps: this.steps,
      waitMs: context.maxRecoveryWaitMs,
      hasWaited: roster.hasWaited,
      leaving: this.leaving && this.progress === "merged",
      listsPeers: needsPeers || partition.recovering || outgoing.length > 0,
      messages: outgoing.map(({ message }) => message),
      history: this.history,
      move: this.move,
    });
    if (tick.status !== "ticked") return tick.status;
    if (merge !== this.merge) return "later";

    this.tickedAt = context.clock.now();
    this.takeHistory(tick);
    roster.update(tick, partition.recovering);
    if (tick.peers) predecessors.see(tick.peers, partition.redisNow, roster.known && !tick.recovering);
    if (tick.parkingId !== this.parkingId || this.position < 0) this.placesDoubtedAt = this.tickedAt;
    this.parkingId = tick.parkingId;
    for (const attempt of tick.unparked) this.listener.wake(attempt);
    for (const { said } of outgoing) said(tick.peers ?? []);
    for (const message of tick.messages) this.listener.heard(message);
    if (tick.position === undefined) {
      this.log.warn("the mirror has fallen off the end of the log; scanning the leases again");
      this.merge = "due";
      this.restarts++;
      return "behind";
    }
    this.position = tick.position;
    this.takeReplays(step, tick);
    if (merge?.is !== "urgent") {
      this.takeChanges(tick, merge, endCount);
      if (tick.complete) this.completeAt = beganAt;
    }
    if (merge) this.advance(merge, step, tick);
    const isBehind = merge || tick.behind || !tick.complete;
    this.isFrozen = tick.frozen;
    this.hasFrozenLeases = tick.frozen && !isBehind && !tick.recovering;
    return isBehind ? "behind" : "ticked";
  }

  private takeHistory({ history, recovering }: Pick<Tick, "history" | "recovering">): void {
    if (history === "" || history === this.history) return;
    const [deployment = ""] = history.split("/");
    if (this.deployment !== "" && deployment !== this.deployment) this.mirror.unseal();
    this.deployment = deployment;
    if (recovering) return;
    if (this.history !== "") {
      const entry = { history, previous: this.history };
      this.log.warn(entry, "this Redis was in use without this gateway: the two histories are now one");
    }
    this.history = history;
  }

  private takeReplays({ replays }: Step, { replayed }: Tick): void {
    const { metrics } = this.context;
    for (const [i, { name, fencingToken, owner }] of replays.entries()) {
      const result = replayed[i];
      if (result === "ended" || result === "dropped") this.mirror.remove(fencingToken);
      if (name.startsWith(reservedPrefix)) continue;
      if (result === "kept" || result === "dropped") metrics.replayed[result].inc();
      if (result !== "dropped") continue;
      this.log.warn({ name, fencingToken, owner }, "a lease was not restored: a later one holds the lock");
    }
  }

  private takeChanges({ changes, complete }: Tick, merge: Merge | undefined, endCount: number): void {
    const { mirror } = this;
    for (const change of changes) {
      if (typeof change === "number") mirror.remove(change);
      else (merge ?? mirror).show(change);
    }
    if (!complete) return;
    // `cover` loops over every lease that is still to be replayed, which is too slow for each step.
    if (merge?.is === "replay") return;
    mirror.cover(complete.covered, endCount);
    this.mark = complete.mark;
  }

  private advance(merge: Merge, step: Step, tick: Tick): void {
    const hasWorked = step.replays.length + step.erasures.length > 0 || tick.cursor !== step.cursor;
    if (hasWorked && this.restarts <= limits.mergeRestarts) this.steps++;
    merge.finishStep(step, tick);
    if (merge.is === "done") {
      this.merge = undefined;
      this.progress = "merged";
    } else if (merge.is !== "urgent" && this.progress === "arrived") this.progress = "renewing";
  }
}
