import type { Logger } from "pino";
import { type Clock, sleep } from "../clock.js";
import * as limits from "../limits.js";
import type { Metrics } from "../metrics.js";
import { keptYoung } from "../young-map.js";
import type { Extended, Lease, Partition } from "./store.js";

const stateOrder: readonly Lease["state"][] = ["held", "revoked", "cooldown"];

/**
 * This gateway's memory of every lease that it confirmed in one partition. When Redis forgets, the
 * notes put the leases back. A note too many delays a grant; a note too few allows two holders.
 */
export class Notes {
  private byFencingToken = new Map<number, Lease>();
  /** The rest of this round of checks. A live iterator would keep every table that the map outgrows. */
  private unchecked: number[] = [];
  private endedInLastSlice = 0;
  private checking = false;
  private replaying = false;
  /** Whether any note may be from another epoch. */
  private stale = false;

  constructor(
    private readonly partition: Partition,
    private readonly clock: Clock,
    private readonly metrics: Metrics,
    private readonly log: Logger,
  ) {}

  get size(): number {
    return this.byFencingToken.size;
  }

  has(fencingToken: number): boolean {
    return this.byFencingToken.has(fencingToken);
  }

  /** Only a confirmed lease may be noted: one from a deposed primary could evict the true holder. */
  add(lease: Lease): void {
    const old = this.byFencingToken.get(lease.fencingToken);
    if (old && old.epoch !== lease.epoch) {
      // Redis answered from a copy that may know less than the note, which is still to be replayed.
      lease.epoch = old.epoch;
      if (lease.state !== "cooldown") lease.deadline = Math.max(lease.deadline, old.deadline);
      if (stateOrder.indexOf(old.state) > stateOrder.indexOf(lease.state)) lease.state = old.state;
    }
    if (lease.replaced !== 0) this.byFencingToken.delete(lease.replaced);
    this.byFencingToken.set(lease.fencingToken, lease);
    if (lease.epoch !== this.partition.epoch) this.epochChanged();
  }

  /** Says whether it had an up-to-date note to extend. If not, the whole lease must be asked for. */
  extend({ fencingToken, remainingMs, stamp }: Extended): boolean {
    const note = this.byFencingToken.get(fencingToken);
    if (note?.epoch !== stamp.epoch) return false;
    note.deadline = Math.max(note.deadline, stamp.sentAt + remainingMs);
    return true;
  }

  /** The holder has given this lease up, or never heard of it. */
  drop(fencingToken: number): void {
    this.byFencingToken.delete(fencingToken);
  }

  /** Another epoch's word doesn't count: that Redis may never have known the lease's last renewal. */
  ended(fencingToken: number, epoch: string): void {
    if (this.byFencingToken.get(fencingToken)?.epoch === epoch) this.byFencingToken.delete(fencingToken);
  }

  epochChanged(): void {
    this.stale = true;
    this.upkeep();
  }

  upkeep(): void {
    if (!this.replaying) this.byFencingToken = keptYoung(this.byFencingToken);
    if (this.stale) void this.replay();
    else if (!this.checking && !this.partition.recovering) void this.checkSlice();
  }

  /** Restores every note from another epoch. Where Redis fails meanwhile, the next tick goes on. */
  async replay(): Promise<void> {
    if (this.replaying) return;
    this.replaying = true;
    while (this.stale && this.partition.up) {
      this.stale = false;
      await this.replayThoseDueBy(this.clock.now() + limits.urgentReplayMs);
      await this.replayThoseDueBy(Infinity);
      if (this.stale) await sleep(this.clock, 1);
    }
    this.replaying = false;
  }

  private async replayThoseDueBy(time: number): Promise<void> {
    // Two batches at a time, so that Redis works on one while the next is made.
    let earlier: Promise<unknown> = Promise.resolve();
    let batch: Promise<void>[] = [];
    for (const note of this.byFencingToken.values()) {
      if (note.epoch === this.partition.epoch || note.deadline > time) continue;
      if (note.deadline <= this.clock.now()) this.byFencingToken.delete(note.fencingToken);
      else batch.push(this.replayOne(note));
      if (batch.length < limits.upkeepBatchSize) continue;
      await earlier;
      if (this.stale) break;
      earlier = Promise.all(batch);
      batch = [];
    }
    await Promise.all([earlier, ...batch]);
  }

  private async replayOne(note: Lease): Promise<void> {
    const result = await this.partition.run("replay", note).catch(() => undefined);
    if (!result || result.status === "later" || result.stamp.epoch !== this.partition.epoch) {
      this.stale = true;
      return;
    }
    this.metrics.replayed[result.status].inc();
    if (result.status === "kept") {
      note.epoch = result.stamp.epoch;
      return;
    }
    this.byFencingToken.delete(note.fencingToken);
    const { name, fencingToken, owner } = note;
    this.log.warn(
      { lock: name, fencingToken, owner },
      "a lease was not restored: a later one holds the lock",
    );
  }

  /** The backstop for leases whose end this gateway wasn't told of. */
  private async checkSlice(): Promise<void> {
    this.checking = true;
    const now = this.clock.now();
    const { noteChecksPerTick, noteRoundTicks, mostNoteChecksPerTick } = limits;
    const slice = Math.max(noteChecksPerTick, this.size / noteRoundTicks, 4 * this.endedInLastSlice);
    this.endedInLastSlice = 0;
    if (this.unchecked.length === 0) this.unchecked = [...this.byFencingToken.keys()].reverse();
    const checks: Promise<void>[] = [];
    for (const fencingToken of this.unchecked.splice(-Math.min(slice, mostNoteChecksPerTick))) {
      const note = this.byFencingToken.get(fencingToken);
      // Most leases are over before a check could matter.
      if (note && now - note.grantedAt > limits.tickMs) checks.push(this.checkOne(note, now));
    }
    await Promise.allSettled(checks);
    this.checking = false;
  }

  private async checkOne(note: Lease, now: number): Promise<void> {
    const { deadline } = note;
    if (deadline > now) {
      const result = await this.partition.run("check", note);
      if (result.status !== "dropped" || result.stamp.epoch !== note.epoch) return;
      // A note made or extended since is newer than this answer.
      if (this.byFencingToken.get(note.fencingToken) !== note || note.deadline !== deadline) return;
    }
    this.byFencingToken.delete(note.fencingToken);
    this.endedInLastSlice++;
  }
}
