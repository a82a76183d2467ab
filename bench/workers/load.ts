import { createHistogram } from "node:perf_hooks";
import { setTimeout as sleep } from "node:timers/promises";
import type { Redis } from "ioredis";
import type { AcquireOptions } from "../../client/typescript/index.js";
import { median } from "../results.js";

/** Fenceline's default, given to every subject. */
export const ttlMs = 30_000;
/** Long enough that no acquire times out. A starved caller shows in the worst wait instead. */
export const waitMs = 3_600_000;

/** Starts `count` tasks at once, and waits for them all. */
export const times = <T>(count: number, make: (index: number) => Promise<T>): Promise<T[]> =>
  Promise.all(Array.from({ length: count }, (_, index) => make(index)));

export type Locker = (name: string, caller: number) => Promise<{ release(): Promise<unknown> }>;
/** Runs `sell` under the lock, once for all the orders that wait. */
export type Batching = { batcher(sell: (orders: number) => Promise<void>): (name: string) => Promise<void> };

/** What may differ from one round to the next. */
export interface Tuning {
  retryMs?: number;
  /** The round lasts this many times `--seconds`. */
  length?: number;
}

export interface Load {
  callers: number;
  /** All callers share one name, and read and write a counter while they hold it. */
  contended: boolean;
  /** The callers are divided among this many. One by default. */
  processes?: number;
  /** A caller pauses for a random time up to this between its cycles. */
  longestPauseMs?: number;
  /** Only for Fenceline: how to acquire, and how many names at once with `acquireAll`. */
  options?: AcquireOptions;
  names?: number;
}

export interface RoundFigures {
  cycles: number;
  rate: number;
  p50Ms: number;
  p99Ms: number;
  worstMs: number;
  /** Only if the callers are contended. */
  worstWaitMs?: number;
  fewestTurns: number;
  mostTurns: number;
  /** Times that a caller found another inside. `joinRounds` adds the updates that the counter lost. */
  violations: number;
}

/** Each caller acquires and releases, one cycle after another, until the time is up. */
export async function runLoad(
  subject: Locker | Batching,
  load: Load,
  seconds: number,
  store: Redis,
): Promise<RoundFigures> {
  const cycleNs = createHistogram();
  let worstWaitMs = 0;
  let inside = 0;
  let violations = 0;
  /** When the first cycle ended after the time was up. Turns are counted up to there. */
  let stoppedAt = 0;
  let endedInTime = 0;

  async function sell(orders: number): Promise<void> {
    if (inside++ > 0) violations++;
    await store.set("counter", Number(await store.get("counter")) + orders);
    inside--;
  }
  const order = typeof subject === "function" ? undefined : subject.batcher(sell);

  async function call(caller: number, end: number): Promise<number> {
    const name = load.contended ? "bench:shared" : `bench:${caller}`;
    let turns = 0;
    for (let began = performance.now(); !stoppedAt; ) {
      // A batcher's wait includes its work.
      const lease = await (order ? order(name) : (subject as Locker)(name, caller));
      if (load.contended) worstWaitMs = Math.max(worstWaitMs, performance.now() - began);
      if (lease && load.contended) await sell(1);
      if (lease) await lease.release();
      const ended = performance.now();
      cycleNs.record(Math.ceil((ended - began) * 1e6));
      if (!stoppedAt) turns++;
      if (ended >= end) stoppedAt ||= ended;
      else endedInTime++;
      if (load.longestPauseMs) await sleep(Math.random() * load.longestPauseMs);
      began = load.longestPauseMs ? performance.now() : ended;
    }
    return turns;
  }

  const start = performance.now();
  const turns = await times(load.callers, (caller) => call(caller, start + seconds * 1000));
  return {
    cycles: cycleNs.count,
    // After the time is up, the last callers of a polling lock finish slowly. That time isn't counted.
    rate: load.contended ? endedInTime / seconds : (cycleNs.count * 1000) / (performance.now() - start),
    p50Ms: cycleNs.percentile(50) / 1e6,
    p99Ms: cycleNs.percentile(99) / 1e6,
    worstMs: cycleNs.max / 1e6,
    ...(load.contended && { worstWaitMs }),
    fewestTurns: Math.min(...turns),
    mostTurns: Math.max(...turns),
    violations,
  };
}

/** Makes one round of those of several processes. `counted` is how far contended callers raised the counter. */
export function joinRounds(rounds: readonly RoundFigures[], counted?: number): RoundFigures {
  const all = (figure: keyof RoundFigures): number[] => rounds.map((round) => round[figure] ?? 0);
  const sum = (figure: keyof RoundFigures): number => all(figure).reduce((total, each) => total + each);
  const cycles = sum("cycles");
  return {
    cycles,
    rate: sum("rate"),
    p50Ms: median(all("p50Ms")),
    p99Ms: Math.max(...all("p99Ms")),
    worstMs: Math.max(...all("worstMs")),
    ...(counted !== undefined && { worstWaitMs: Math.max(...all("worstWaitMs")) }),
    fewestTurns: Math.min(...all("fewestTurns")),
    mostTurns: Math.max(...all("mostTurns")),
    violations: sum("violations") + Math.abs(cycles - (counted ?? cycles)),
  };
}
