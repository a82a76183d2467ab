import * as limits from "../limits.js";

/** By how much Redis's time is ahead of this gateway's clock, at least and at most. */
type Offset = readonly [number, number];

function measure(redisNow: number, sentAt: number, now: number): Offset {
  return [redisNow - now, redisNow + 1 - sentAt];
}

/** How far Redis's time has moved: zero unless it surely has. It rounds up, so that no lease gets shorter. */
function skewBetween(before: Offset, after: Offset): number {
  const [least, most] = [after[0] - before[1], after[1] - before[0]];
  return least > limits.clockSkewMs || most < -limits.clockSkewMs ? Math.ceil(most) : 0;
}

/** Compares Redis's time with this gateway's monotonic clock, which tells a step from a stall. See clock.lua. */
export class RedisClock {
  private offset: Offset | undefined;
  private hasStepped = false;
  private firstDoubtAt: number | undefined;

  /** The latest that Redis's time should be, or 0 if that is unknown. */
  expected(now: number): number {
    return this.offset ? Math.ceil(now + this.offset[1]) : 0;
  }

  /** The earliest that it should be, if a reply has shown that Redis's clock stepped forward. */
  afterStep(now: number): number | false {
    return this.hasStepped && Math.floor(now + (this.offset as Offset)[0]);
  }

  /** Takes the time of a reply that ran nothing, since it found a gap. */
  doubt(redisNow: number, sentAt: number, now: number): void {
    const measured = measure(redisNow, sentAt, now);
    this.firstDoubtAt ??= now;
    if (this.offset) this.hasStepped ||= skewBetween(this.offset, measured) > 0;
    // A new gateway can't tell. It believes Redis's clock once the older gateways have had time to object.
    else if (now - this.firstDoubtAt >= limits.slowestNoticeMs) this.offset = measured;
  }

  /** Takes the time of a reply in a known epoch. */
  follow(redisNow: number, sentAt: number, now: number): void {
    const measured = measure(redisNow, sentAt, now);
    const before = this.offset ?? measured;
    // A slow reply gives only a wide range for the offset, so each reply narrows the known range.
    const narrowed = [Math.max(before[0], measured[0]), Math.min(before[1], measured[1])] as const;
    this.offset = narrowed[0] > narrowed[1] ? measured : narrowed;
    this.hasStepped = false;
  }

  /**
   * Takes the time of the first reply in an epoch. Returns what to add to the times in the mirror. Before the
   * first epoch, those are readings of the gateway's own clock.
   */
  restart(redisNow: number, sentAt: number, now: number, isFirst: boolean): number {
    const before = this.offset;
    this.offset = measure(redisNow, sentAt, now);
    this.hasStepped = false;
    return before && !isFirst ? skewBetween(before, this.offset) : Math.ceil(this.offset[1]);
  }
}
