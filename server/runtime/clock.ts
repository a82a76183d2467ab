// The global `performance` is a getter, which is slower.
import { performance } from "node:perf_hooks";

export interface Timer {
  cancel(): void;
}

/** The only source of time for the locks and their store. The simulator passes in a virtual one. */
export interface Clock {
  /** Milliseconds from an arbitrary start. It never goes back. */
  now(): number;
  after(ms: number, action: () => void): Timer;
  every(ms: number, action: () => void): Timer;
  /** Runs the action once the input that is ready now has been read. */
  soon(action: () => void): void;
}

export function sleep(clock: Clock, ms: number): Promise<void> {
  return new Promise((resolve) => clock.after(ms, resolve));
}

export const systemClock: Clock = {
  now: () => performance.now(),
  after(ms, action) {
    const timeout = setTimeout(action, ms);
    return { cancel: () => clearTimeout(timeout) };
  },
  every(ms, action) {
    const interval = setInterval(action, ms);
    return { cancel: () => clearInterval(interval) };
  },
  soon: (action) => void setImmediate(action),
};
