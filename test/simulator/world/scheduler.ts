import type { Clock, Timer } from "../../../server/runtime/clock.js";
import { Random } from "../../framework/random.js";

/** Virtual time stands still until a promise that it returns has settled. */
type Action = () => unknown;

/** Runs a world's events one at a time, in the order of their virtual times. */
export class Scheduler implements Pick<Clock, "now"> {
  private time = 0;
  private stopped = false;
  /** The next event is the last. */
  private readonly events: { at: number; action: Action }[] = [];

  now(): number {
    return this.time;
  }

  /** Events of the same time run in the order of these calls. */
  at(time: number, action: Action): void {
    const at = Math.max(time, this.time);
    this.events.splice(this.events.findLastIndex((event) => event.at > at) + 1, 0, { at, action });
  }

  after(ms: number, action: Action): void {
    this.at(this.time + ms, action);
  }

  sleep(ms: number): Promise<void> {
    return new Promise((resolve) => this.after(ms, resolve));
  }

  stop(): void {
    this.stopped = true;
  }

  async run(): Promise<void> {
    for (;;) {
      // Inside a promise's continuation, nextTick waits until all other continuations have run.
      await new Promise(process.nextTick);
      const event = this.events.pop();
      if (!event || this.stopped) return;
      this.time = event.at;
      const running = event.action();
      if (running) await running;
    }
  }
}

/** Numbers between 0 and 1 for the delay of every message, for which `Random` is too slow. */
export function jitter(seed: string): () => number {
  const modulus = 2 ** 31 - 1;
  let state = new Random(seed).between(1, modulus - 1);
  return () => {
    state = (state * 48_271) % modulus;
    return state / modulus;
  };
}

/** The event loop of one gateway, which can be paused and killed. */
export class EventLoop implements Clock {
  dead = false;
  private pausedUntil = 0;
  private readonly overdue = { timers: [] as (() => void)[], input: [] as (() => void)[] };
  /** No two gateways' clocks agree. */
  private readonly origin: number;

  constructor(
    private readonly scheduler: Scheduler,
    readonly random: () => number,
  ) {
    this.origin = 100 + random() * 1e6 - scheduler.now();
  }

  now(): number {
    return this.origin + this.scheduler.now();
  }

  after(ms: number, action: () => void): Timer {
    return this.timer(ms, action, false);
  }

  every(ms: number, action: () => void): Timer {
    return this.timer(ms, action, true);
  }

  soon(action: () => void): void {
    this.input(this.scheduler.now() + this.random() / 10, action);
  }

  /** Something arrives from outside, at a time of the scheduler's. */
  input(at: number, action: () => void): void {
    this.scheduler.at(at, () => this.enter("input", action));
  }

  pause(ms: number): void {
    const until = this.scheduler.now() + ms;
    if (until <= this.pausedUntil) return;
    this.pausedUntil = until;
    this.scheduler.at(until, () => {
      if (this.pausedUntil !== until) return;
      this.pausedUntil = 0;
      // Which comes first depends on where in its loop the process was stopped.
      for (const kind of this.random() < 0.5
        ? (["timers", "input"] as const)
        : (["input", "timers"] as const)) {
        for (const action of this.overdue[kind].splice(0))
          this.scheduler.after(0, () => this.enter(kind, action));
      }
    });
  }

  private timer(ms: number, action: () => void, repeats: boolean): Timer {
    let cancelled = false;
    const arm = (): void =>
      this.scheduler.after(Math.max(ms, 1) + this.random(), () => this.enter("timers", fire));
    const fire = (): void => {
      if (cancelled) return;
      if (repeats) arm();
      action();
    };
    arm();
    return {
      cancel(): void {
        cancelled = true;
      },
    };
  }

  private enter(kind: "timers" | "input", action: () => void): void {
    if (this.dead) return;
    if (this.pausedUntil > 0) this.overdue[kind].push(action);
    else action();
  }
}
