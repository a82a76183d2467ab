import { setImmediate } from "node:timers/promises";
import { type Attempt, now } from "../history.js";
import type { Held } from "./locker.js";

const tickMs = 50;
/** A longer gap between ticks is a pause: the process was frozen, or starved of CPU. */
const pauseMs = 2 * tickMs;
/** A lease lost with more than this left was taken away, and did not run out. */
const earlyMs = 200;

/**
 * Records how long a holder believes its lease valid: until it releases, or its signal aborts.
 * No signal fires in a paused process. Only in that case, the hold ends at the lease's own deadline.
 */
export class HoldTracker {
  private readonly open = new Map<Attempt, { held: Held; deadline: number }>();
  private lastTick = now();

  constructor(private readonly record: (attempt: Attempt) => void) {
    setInterval(() => this.tick(), tickMs);
  }

  granted(attempt: Attempt, held: Held): void {
    attempt.grantedAt = now();
    attempt.fencingToken = held.fencingToken;
    const { signal } = held;
    const remainingMs = held.remainingMs();
    this.open.set(attempt, { held, deadline: attempt.grantedAt + remainingMs });
    if (signal.aborted) {
      this.end(attempt, "ran-out", attempt.grantedAt);
      return;
    }
    this.record(attempt);
    signal.addEventListener("abort", () => {
      const deadline = this.open.get(attempt)?.deadline ?? 0;
      this.tick();
      this.end(attempt, deadline - now() > earlyMs ? "taken" : "ran-out", now());
    });
  }

  /** The hold ends before the release is sent, whose answer may show that the lease was already gone. */
  async release(attempt: Attempt, held: Held, cooldownMs?: number): Promise<void> {
    this.tick();
    const deadline = this.open.get(attempt)?.deadline ?? 0;
    this.end(attempt, "released", now());
    await setImmediate(); // The record leaves first, in case this process is killed in between.
    const stillHeld = await held.release().catch(() => undefined);
    // Near its deadline a lease may end by itself, and a client may stop trying to release it.
    if (stillHeld === undefined || deadline - now() < earlyMs) return;
    this.record({ ...attempt, releasedAt: now(), ...(stillHeld ? { cooldownMs } : { ending: "taken" }) });
  }

  private tick(): void {
    const time = now();
    const paused = time - this.lastTick > pauseMs;
    for (const [attempt, lease] of this.open) {
      const remainingMs = lease.held.remainingMs();
      if (remainingMs > 0) lease.deadline = time + remainingMs;
      else if (paused && lease.deadline < time)
        this.end(attempt, "ran-out", Math.max(this.lastTick, lease.deadline));
    }
    this.lastTick = time;
  }

  private end(attempt: Attempt, ending: Attempt["ending"], endedAt: number): void {
    if (this.open.delete(attempt)) this.record(Object.assign(attempt, { ending, endedAt }));
  }
}
