// The client's clocks and timers. They come from Node's modules and not from the globals, which
// test runners fake or remove: a real gateway's leases run on real time.
import { uptime } from "node:os";
import { performance } from "node:perf_hooks";
import timers from "node:timers";
import { beatMs, minSuspensionMs } from "./timing.js";

export const { setTimeout, clearTimeout, setInterval, clearInterval, setImmediate } = timers;

export interface Clock {
  now(): number;
}

const monotonicMs = performance.now.bind(performance);
const wallMs = Date.now;

/**
 * On Linux the monotonic clock stops while the machine is suspended. The uptime goes on, but is slow to read.
 * So it is read only when the wall clock has jumped, and tells a suspension from a clock that was set.
 */
class TimeWithSuspensions implements Clock {
  // Here and below, a pause between the two readings is never taken for a suspension.
  readonly #uptimeLead = -monotonicMs() + uptime() * 1_000;
  #wallLead = wallMs() - monotonicMs();
  #suspendedMs = 0;

  now(): number {
    const now = monotonicMs();
    const wallLead = wallMs() - now;
    if (Math.abs(wallLead - this.#wallLead) > minSuspensionMs) {
      this.#wallLead = wallLead;
      this.#suspendedMs = Math.max(this.#suspendedMs, uptime() * 1_000 - monotonicMs() - this.#uptimeLead);
    }
    return now + this.#suspendedMs;
  }
}

/** Leases and waits are measured in real time, as they are at the gateway. */
export const realTime: Clock =
  process.platform === "linux" ? new TimeWithSuspensions() : { now: monotonicMs };

/**
 * Time without this process's pauses, such as a blocked event loop or a SIGSTOP. Time-outs use it,
 * so that a gateway isn't blamed for such a pause. It advances only while its timer keeps firing.
 */
export class RunningTime implements Clock {
  #atLastBeat = 0;
  #lastBeat = realTime.now();
  #timer: NodeJS.Timeout | undefined;

  constructor(private readonly hasDeadlines: () => boolean) {}

  /** A caller that has just read the real time can pass it. */
  now(real = realTime.now()): number {
    if (!this.#timer) {
      this.#timer = setInterval(() => this.#beat(), beatMs).unref();
      this.#lastBeat = real;
    }
    return this.#atLastBeat + Math.min(real - this.#lastBeat, 2 * beatMs);
  }

  #beat(): void {
    this.#atLastBeat = this.now();
    this.#lastBeat = realTime.now();
    if (this.hasDeadlines()) return;
    clearInterval(this.#timer);
    this.#timer = undefined;
  }
}
