import * as limits from "../limits.js";

/**
 * "draining": the caller should go on at another gateway. "disconnected": its session broke, and it may
 * come back. "cancelled": it has given up. A call moves only forward in this list.
 */
const endings = [undefined, "draining", "disconnected", "cancelled"] as const;
export type Ending = NonNullable<(typeof endings)[number]>;

/** One unary call or one operation of a session. Times are readings of the gateway's `Clock`. */
export class Call {
  ended: Ending | undefined = undefined;
  private listener: (() => void) | undefined = undefined;

  constructor(
    /** The call's session, or else its connection. Under overload, sources take turns. */
    readonly source: object,
    readonly arrivedAt: number,
    /** By the caller's gRPC deadline or HTTP time-out. Infinity if it set none. */
    readonly timesOutAt: number,
  ) {}

  /** Whether an answer would still reach the caller. */
  get listening(): boolean {
    return this.ended === undefined || this.ended === "draining";
  }

  /** When the answer must leave, to reach the caller before its deadline. */
  get answerBy(): number {
    return this.timesOutAt - Math.min(limits.deadlineMarginMs, (this.timesOutAt - this.arrivedAt) / 4);
  }

  /** When a wait of this length ends. */
  endOfWait(waitMs: number): number {
    return Math.min(this.arrivedAt + waitMs, this.answerBy);
  }

  /** Sets the one listener, replacing any earlier one. It runs each time that `ended` changes. */
  onEnd(listener: () => void): void {
    this.listener = listener;
  }

  end(why: Ending): void {
    if (endings.indexOf(why) <= endings.indexOf(this.ended)) return;
    this.ended = why;
    this.listener?.();
  }
}
