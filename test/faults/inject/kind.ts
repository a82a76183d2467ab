import type { Random } from "../../framework/random.js";
import { type Attempt, type Fault, now } from "../history.js";
import { challenge } from "../world/probes.js";
import type { TopologyName } from "../world/topology.js";
import type { World } from "../world/world.js";

export interface Scene {
  world: World;
  random: Random;
  /** The record of this fault, to fill in. */
  fault: Fault;
}

export interface FaultKind {
  /** Default: all. */
  topologies?: readonly TopologyName[];
  needsGateways?: true;
  needsNetwork?: true;
  /** Breaks something, and puts it back. */
  inject(scene: Scene): Promise<void>;
}

export const replicated: readonly TopologyName[] = ["sentinel", "cluster"];

/** Call it as soon as there is a primary again, or pass that time as `since`. */
export async function primaryIsThere(
  { world, fault }: Scene,
  stakes: readonly Attempt[],
  since = now(),
): Promise<void> {
  fault.gatewayMissing ??= world.missesGateway(fault.startedAt);
  fault.resumeMs = (await challenge(world, stakes)) - since;
}
