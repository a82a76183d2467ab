import * as limits from "../limits.js";
import type { Clock } from "../runtime/clock.js";
import type { Call } from "./call.js";
import { endedRefusal, recoveringRefusal } from "./refusals.js";
import type { Refusal } from "./types.js";

/** The calls that a partition can't answer yet, in their order of arrival. */
export class HeldBack {
  private readonly until = { settled: new Set<() => void>(), tick: new Set<() => void>() };

  constructor(private readonly clock: Clock) {}

  /** Whether a new Acquire would overtake an earlier one by going to Redis now. */
  get any(): boolean {
    return this.until.settled.size > 0;
  }

  /**
   * Resolves after the next tick, or for "settled" once the partition grants again or a tick fails. Rejects
   * if the call ends first, or has been held back for too long, counted from `since`.
   */
  wait(call: Call, until: "settled" | "tick", since: number = call.arrivedAt): Promise<void> {
    const waiting = this.until[until];
    return new Promise((resolve, reject) => {
      if (call.ended) return reject(endedRefusal(call));
      const leftMs = Math.min(call.answerBy, since + limits.maxHeldBackMs) - this.clock.now();
      if (leftMs <= 0) return reject(recoveringRefusal());
      const finish = (refusal?: Refusal): void => {
        timer.cancel();
        waiting.delete(finish);
        if (refusal) reject(refusal);
        else resolve();
      };
      const timer = this.clock.after(leftMs, () => finish(recoveringRefusal()));
      call.onEnd(() => finish(endedRefusal(call)));
      waiting.add(finish);
    });
  }

  resume(settled: boolean): void {
    for (const finish of this.until.tick) finish();
    if (settled) for (const finish of this.until.settled) finish();
  }
}
