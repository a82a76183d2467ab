import type { Gateway } from "../../test/framework/gateway.js";
import { until } from "../../test/framework/processes.js";
import type { Figure, Outcome } from "../results.js";
import type { Rig } from "../rig.js";
import type { Load } from "../workers/load.js";

export interface Scenario {
  /** What `--only` takes. */
  name: string;
  title: string;
  /** It compares Fenceline with other locks, so `--runs` repeats it. */
  hasPeers?: true;
  run(rig: Rig): Promise<Outcome>;
}

export const ownNamesLoad: Load = { callers: 64, contended: false };
export const latencyColumns: Figure[] = ["p50Ms", "p99Ms", "worstMs"];
export const cpuColumns: Figure[] = ["clientUs", "serverUs", "redisUs"];
export const rateColumns: Figure[] = ["rate", ...latencyColumns, ...cpuColumns];

export async function queued(gateway: Gateway, count: number): Promise<void> {
  await until(async () => (await gateway.metric("fenceline_waiters")) === count, `${count} waiters`, 60_000);
}
