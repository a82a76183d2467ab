import type { Clock } from "../clock.js";
import * as limits from "../limits.js";
import { endedRefusal, recoveringRefusal } from "./refusals.js";
import type { Call, Refusal } from "./types.js";

/** When a call must be answered for the answer to reach its caller in time. */
export function answerBy(call: Call): number {
  return call.deadline - Math.min(limits.deadlineMarginMs, (call.deadline - call.arrivedAt) / 4);
}

/** The calls that a partition can't answer yet, in their order of arrival. */
export class HeldBack {
  private readonly untilSettled = new Set<() => void>();
  private readonly untilTick = new Set<() => void>();

  constructor(private readonly clock: Clock) {}

  /** Whether a new Acquire would overtake an earlier one by going to Redis now. */
  get any(): boolean {
    return this.untilSettled.size > 0;
  }

  /** Calls `resume` once the partition has settled, or failed. */
  add(resume: () => void): void {
    this.untilSettled.add(resume);
  }

  delete(resume: () => void): void {
    this.untilSettled.delete(resume);
  }

  /**
   * Resolves when it is worth trying again, and rejects where the call ends or runs out of time
   * first. A renewal waits only for the "tick": its lease may be replayed at any moment.
   */
  wait(call: Call, until: "settled" | "tick"): Promise<void> {
    const waiting = until === "tick" ? this.untilTick : this.untilSettled;
    return new Promise((resolve, reject) => {
      if (call.ended) return reject(endedRefusal(call));
      const leftMs = Math.min(answerBy(call), call.arrivedAt + limits.maxHeldBackMs) - this.clock.now();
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
    for (const waiting of settled ? [this.untilTick, this.untilSettled] : [this.untilTick]) {
      const resumed = [...waiting];
      waiting.clear();
      for (const resume of resumed) resume();
    }
  }
}
