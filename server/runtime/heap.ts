// Keeps short-lived objects in V8's young generation, where they are cheap to collect.
import { setFlagsFromString } from "node:v8";

/**
 * If the objects made at one place in the code live long, V8 makes all later ones in its old generation.
 * Watchers and held leases live long, and come from the same code as the shortest calls. With 10,000 idle
 * watchers, that cost other callers a tenth of their rate.
 */
export function allocateYoung(): void {
  setFlagsFromString("--no-allocation-site-pretenuring");
}

/**
 * Returns a copy of a small map. Call it now and then for a map whose entries come and go quickly. Once V8
 * has moved such a map to its old generation, deleted entries stay in memory until a full collection. That
 * cost the gateway over a quarter of its CPU time.
 */
export function keptYoung<K, V>(map: Map<K, V>): Map<K, V> {
  return map.size <= 1_024 ? new Map(map) : map;
}
