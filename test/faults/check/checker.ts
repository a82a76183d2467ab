// Judges a history. Nothing in this folder imports the server or the client.
import type { History } from "../history.js";
import { faultAt, holdsOf, unguardedSince, type Violation } from "./holds.js";
import { leftovers } from "./leftovers.js";
import { queueJumps } from "./order.js";
import { fencingFaults, lostUpdates, overlaps } from "./safety.js";
import { stalls, takenLeases } from "./service.js";

/** No outage in the schedule comes near this, so a lease of this length should never run out. */
export const longTtlMs = 15_000;

/** In the order in which they happened. */
export function check(history: History): Violation[] {
  return [overlaps, fencingFaults, lostUpdates, queueJumps, takenLeases, leftovers, stalls]
    .flatMap((each) => [...each(history)])
    .sort((a, b) => a.at - b.at);
}

/** Grants and releases. Renewals, refusals and retries come on top. */
export function countOperations(history: History): number {
  return holdsOf(history).reduce((sum, hold) => sum + (hold.ending === "released" ? 2 : 1), 0);
}

export interface LeaseLoss {
  at: number;
  /** `stranded` if a fault froze the holder or kept it from its gateway, and otherwise by the lease's length. */
  kind: "short" | "long" | "stranded";
}

/** Every lease that ended while its holder still wanted it. */
export function leaseLosses(history: History): LeaseLoss[] {
  return holdsOf(history)
    .filter(({ ending }) => ending === "taken" || ending === "ran-out")
    .map((hold) => {
      const at = hold.endedAt;
      const stranded = faultAt(history, at)?.stranded.includes(hold.client) || unguardedSince(history, hold);
      return { at, kind: stranded ? "stranded" : hold.ttlMs < longTtlMs ? "short" : "long" };
    });
}
