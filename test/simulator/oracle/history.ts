// The faults that were injected, and what follows from them for a gateway that works as documented.

import * as limits from "../../../server/limits.js";
import type { Clock } from "../../../server/runtime/clock.js";
import type { Plan } from "../plan.js";

export interface Span {
  from: number;
  to: number;
}

/** How long after a fault's end a gateway may need to be back in touch with Redis. */
export const noticeMs = {
  /** It connects again, and ticks. */
  prompt: 300,
  /** First an attempt to connect runs out. */
  cut: 800,
  /** First it finds that the old primary is silent. */
  failover: 1_400,
} as const;

/** A gateway in touch with Redis reads or restores a write within three ticks, and a wait for replicas. */
export const syncMs = 500;

/** One gateway process. A time that hasn't come is Infinity. */
export interface Life {
  readonly id: number;
  readonly name: string;
  readonly slot: number;
  readonly startedAt: number;
  readyAt: number;
  drainedAt: number;
  endedAt: number;
  /** It drained to the end, and was in touch with Redis all the while. */
  signedOff: boolean;
  /** When a fault of its own kept it from Redis. If it `onlySlows`, its ticks were still answered. */
  readonly troubles: (Span & { onlySlows: boolean })[];
  /** It has the machine and the port of the slot's last gateway, if that one was gone when it started. */
  readonly seat: string;
}

/** A change after which Redis must start a new epoch. */
export interface Loss {
  readonly at: number;
  /** What remains is the data of this time. Infinity if nothing was lost. */
  readonly keptUpTo: number;
  /** A deposed primary could confirm writes until then. */
  readonly until: number;
  /** A promotion under Sentinel or Cluster. */
  readonly elected: boolean;
  /** The data is of another history. So there is no window until a gateway with a mirror comes. */
  readonly isForeign: boolean;
  /** When the first script ran after it, and so opened the window. */
  noticedAt: number;
}

export const overlaps = (spans: readonly Span[], from: number, to: number): boolean =>
  spans.some((span) => span.from <= to && from <= span.to);

export class History {
  readonly lives: Life[] = [];
  readonly losses: Loss[] = [];
  /** When a fault kept every gateway from Redis. */
  readonly outages: Span[] = [];
  readonly stalls: Span[] = [];
  readonly clockSteps: { at: number; ms: number }[] = [];
  /** When calls may be slow or refused. With `only`, the other gateways still put a call in its queue at once. */
  private readonly unsettled: (Span & { only: Life | undefined })[] = [];
  private recoveringUntil = 0;
  private faultsEndAt = 0;
  private waitsForStragglers = false;

  constructor(
    private readonly clock: Pick<Clock, "now">,
    readonly plan: Plan,
  ) {}

  get now(): number {
    return this.clock.now();
  }

  started(slot: number): Life {
    const id = this.lives.length + 1;
    const never = { readyAt: Infinity, drainedAt: Infinity, endedAt: Infinity };
    const last = this.lives.findLast((life) => life.slot === slot);
    const life = {
      seat: last && last.endedAt <= this.now ? last.seat : `seat-${id}`,
      id,
      name: `gateway-${id}`,
      slot,
      startedAt: this.now,
      ...never,
      signedOff: false,
      troubles: [],
    };
    this.lives.push(life);
    this.unsettle(0, life);
    return life;
  }

  died(life: Life): void {
    life.endedAt = this.now;
    this.unsettle(0, life);
  }

  closed(life: Life): void {
    life.endedAt = this.now;
    const { drainedAt, endedAt, readyAt, troubles } = life;
    life.signedOff =
      readyAt < drainedAt &&
      !overlaps([...troubles, ...this.outages], drainedAt, endedAt) &&
      !this.lossWithin(drainedAt - syncMs, endedAt);
    if (!life.signedOff) this.unsettle(0, life);
  }

  trouble(life: Life, ms: number, noticeMs: number, onlySlows = false): void {
    life.troubles.push({ from: this.now, to: this.now + ms + noticeMs, onlySlows });
    this.unsettle(ms + noticeMs, life);
  }

  outage(ms: number, noticeMs: number): void {
    this.outages.push({ from: this.now, to: this.now + ms + noticeMs });
    this.unsettle(ms + noticeMs);
  }

  stall(ms: number): void {
    this.stalls.push({ from: this.now, to: this.now + ms });
    this.outage(ms, noticeMs.prompt);
  }

  clockStepped(ms: number): void {
    this.clockSteps.push({ at: this.now, ms });
    this.unsettle(noticeMs.prompt);
  }

  loss({
    keptUpTo,
    until = this.now,
    elected = false,
    isForeign = false,
  }: {
    keptUpTo: number;
    until?: number;
    elected?: boolean;
    isForeign?: boolean;
  }): void {
    // A replica from before the last window closed can't know whom that window waited for.
    // And two failovers that no gateway saw apart may look like a restart.
    const isOld = keptUpTo <= this.recoveringUntil || this.losses.at(-1)?.noticedAt === Infinity;
    this.losses.push({ at: this.now, keptUpTo, until, elected, isForeign, noticedAt: Infinity });
    this.waitsForStragglers =
      !elected || isOld || (this.waitsForStragglers && this.now <= this.recoveringUntil);
    this.recoveringUntil = Math.max(this.recoveringUntil, this.now);
    this.unsettle(0);
  }

  reachedPrimary(): void {
    if (this.losses.at(-1)?.noticedAt !== Infinity) return;
    for (const loss of this.losses) loss.noticedAt = Math.min(loss.noticedAt, this.now);
    this.recoveringUntil = Math.max(this.recoveringUntil, this.now);
    this.unsettle(0);
  }

  /** A gateway that has never seen Redis's clock may wait for the others, before it believes a gap. */
  doubted(life: Life): void {
    if (life.readyAt > this.now) this.unsettle(limits.tickMs);
  }

  /** A fault lasts this long. A window that may be open can't be expected to close before its end. */
  unsettle(ms: number, life?: Life): void {
    const { now } = this;
    const only = now <= this.recoveringUntil ? undefined : life;
    this.faultsEndAt = Math.max(this.faultsEndAt, now + ms);
    if (now <= this.recoveringUntil) {
      const missing = this.waitsForStragglers && this.lives.some((life) => this.mayBeMissed(life));
      const windowMs = Math.max(limits.recoveryWindowMs, missing ? this.plan.maxRecoveryWaitMs : 0);
      this.recoveringUntil = Math.max(this.recoveringUntil, this.faultsEndAt + windowMs + syncMs);
    }
    // A hint may have been lost, or grants paused after a stall. Each takes a second to mend.
    this.unsettled.push({ from: now, to: Math.max(this.recoveringUntil, now + ms + 1_500), only });
  }

  /** Whether a gateway that is gone may be on the roster: Redis can lose a sign-off that no peer saw. */
  private mayBeMissed({ signedOff, drainedAt, endedAt }: Life): boolean {
    if (!signedOff) return endedAt <= this.now;
    const saw = (peer: Life): boolean =>
      peer.endedAt > this.now && peer.readyAt < drainedAt && !overlaps(peer.troubles, drainedAt, endedAt);
    return (
      this.losses.some(({ at, keptUpTo }) => at >= endedAt && keptUpTo < endedAt) && !this.lives.some(saw)
    );
  }

  /** Whether everything should have worked promptly throughout. */
  settled(from: number, to: number): boolean {
    return !overlaps(this.unsettled, from, to);
  }

  /** Whether this gateway should have got each call to Redis at once. */
  settledFor(life: Life, from: number, to: number): boolean {
    return !overlaps(
      this.unsettled.filter(({ only = life }) => only === life),
      from,
      to,
    );
  }

  /** The first time, from this one on, at which everything should work promptly. */
  settledBy(time: number): number {
    return this.unsettled.reduce((end, { from, to }) => (from <= end ? Math.max(end, to) : end), time);
  }

  lossWithin(from: number, to: number): boolean {
    return this.losses.some(({ at, until }) => from <= until && at <= to);
  }

  /**
   * The first time, after `from`, by which the gateway has been in touch with Redis for `ms` without a break.
   * One that has just become ready has read all that there was. Infinity if the time never comes.
   */
  inTouchBy(life: Life, from: number, ms: number = syncMs): number {
    const losses = this.losses.map(({ at, until }) => ({ from: at, to: until }));
    let start = Math.max(from, life.readyAt - syncMs);
    for (const gap of [...life.troubles, ...this.outages, ...losses].sort((a, b) => a.from - b.from)) {
      if (gap.from < start + ms) start = Math.max(start, gap.to);
    }
    return start + ms <= life.endedAt ? start + ms : Infinity;
  }

  /**
   * A replay counts a lease's time from its arrival, so each delay may lengthen a restored lease. Around a step
   * of the clock, the time since the last call may not count.
   */
  slackSince(time: number): number {
    const steps = this.clockSteps.filter(({ at }) => this.settledBy(at) >= time).length;
    if (steps === 0 && !this.lossWithin(time, this.now)) return 2;
    const delays = [...this.outages, ...this.lives.flatMap(({ troubles }) => troubles)];
    return delays.reduce((sum, { from, to }) => sum + (to > time ? to - from : 0), (1 + steps) * syncMs);
  }
}
