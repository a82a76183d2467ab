import { Random } from "../../framework/random.js";
import { isPeer } from "../subjects.js";
import type { WorldPlan } from "../world/world.js";
import { combinedFaults } from "./combined.js";
import { failoverFaults } from "./failover.js";
import type { FaultKind } from "./kind.js";
import { messageFaults } from "./messages.js";
import { processFaults } from "./processes.js";
import { redisFaults } from "./redis.js";

export const faultKinds: Record<string, FaultKind> = {
  ...redisFaults,
  ...failoverFaults,
  ...messageFaults,
  ...processFaults,
  ...combinedFaults,
};

/**
 * Deals the kinds like a pack of cards, so that each comes up once before any comes up again.
 * The count defaults to one pack. Empty if none of the kinds applies.
 */
export function schedule(
  { seed, subject, topology, isolated }: Pick<WorldPlan, "seed" | "subject" | "topology" | "isolated">,
  kinds: readonly string[],
  count?: number,
): string[] {
  const pack = kinds.filter((name) => {
    const { topologies, needsGateways, needsNetwork } = faultKinds[name] as FaultKind;
    if (topologies && !topologies.includes(topology)) return false;
    return !(needsGateways && isPeer(subject)) && (isolated || !needsNetwork);
  });
  const random = new Random(`${seed}/${topology}`);
  const dealt: string[] = [];
  while (pack.length > 0 && dealt.length < (count ?? pack.length)) dealt.push(...random.shuffled(pack));
  return dealt.slice(0, count);
}
