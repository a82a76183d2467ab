// What must go on happening: leases kept, and work after every fault.
import type { History } from "../history.js";
import { groupBy, holdsOf, unguardedSince, type Violation } from "./holds.js";

/** After a fault has healed, each client must be granted something within this time. */
export const clientResumeMs = 15_000;
/** And so must each busy lock, which may first have to outlast the leases of dead holders. */
export const lockResumeMs = 60_000;

export function* takenLeases(history: History): Generator<Violation> {
  for (const hold of holdsOf(history)) {
    if (hold.ending !== "taken" || unguardedSince(history, hold)) continue;
    const summary = `a lease on ${hold.name} was declared lost before its deadline`;
    yield { check: "kept", at: hold.endedAt, summary, attempts: [hold] };
  }
}

export function* stalls(history: History): Generator<Violation> {
  const holds = holdsOf(history);
  const byClient = groupBy(holds, (hold) => hold.client);
  const byLock = groupBy(holds, (hold) => hold.name);
  const expected = [
    ...Array.from({ length: history.clients }, (_, client) => ({
      who: `client ${client}`,
      grants: byClient.get(client) ?? [],
      withinMs: clientResumeMs,
    })),
    ...history.busyLocks.map((name) => ({
      who: name,
      grants: byLock.get(name) ?? [],
      withinMs: lockResumeMs,
    })),
  ];
  for (const { kind, healedAt } of history.faults) {
    for (const { who, grants, withinMs } of expected) {
      const next = grants.find((hold) => hold.grantedAt >= healedAt);
      if (next && next.grantedAt <= healedAt + withinMs) continue;
      const last = grants.findLast((hold) => hold.grantedAt < healedAt);
      const summary = `${who} had no grant in the ${withinMs / 1_000} s after ${kind} healed`;
      yield { check: "resume", at: healedAt, summary, attempts: [last ?? [], next ?? []].flat() };
    }
  }
}
