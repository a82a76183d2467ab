// First come, first served, also while a fault lasts.
import type { Attempt, Fault, History } from "../history.js";
import { faultsBetween, groupBy, type Hold, holdsOf, type Violation } from "./holds.js";

/** A place outlasts a cut by 2 s at least. This is less, to allow for a slow gateway. */
const placeOutlastsMs = 1_500;
/** A gateway ends its waits after 5 s without Redis. This is less, for the same reason. */
const patienceMs = 3_500;

/** A waiter that had its place before another asked, to wait or to try once, must be served first. */
export function* queueJumps(history: History): Generator<Violation> {
  const holdsByLock = groupBy(holdsOf(history), (hold) => hold.name);
  for (const waiter of history.attempts) {
    const { queuedAt, name, askedAt } = waiter;
    if (queuedAt === undefined) continue;
    const holds = holdsByLock.get(name) ?? [];
    const waitedUntil = waiter.grantedAt ?? waiter.endedAt ?? history.endedAt;
    const lapses = faultsBetween(history, askedAt, waitedUntil).map((fault) =>
      mayLapseAt(waiter, fault, holds),
    );
    const promisedUntil = Math.min(waitedUntil, ...lapses);
    for (const hold of holds) {
      if (hold.askedAt <= queuedAt || hold.grantedAt >= promisedUntil) continue;
      if (hold.maxHolders !== 1 && waiter.maxHolders !== 1) continue;
      const summary = `a later request for ${name} was served first`;
      yield { check: "order", at: hold.grantedAt, summary, attempts: [waiter, hold] };
    }
  }
}

/** From when the guarantees allow this fault to cost the waiter its place. */
function mayLapseAt({ gateway, interruptedAt }: Attempt, fault: Fault, holds: readonly Hold[]): number {
  // Only the plain client says where it waited, and whether its call failed.
  if (gateway === undefined) return fault.startedAt;
  const cutOff = fault.cutOff.includes(gateway);
  if (interruptedAt === undefined) return cutOff ? fault.startedAt + placeOutlastsMs : Infinity;
  // If its turn came, its grant may have been undone for want of confirmation.
  const turnCame = holds.some(({ endedAt }) => endedAt > fault.startedAt && endedAt < interruptedAt);
  const outlasted = interruptedAt - fault.startedAt > patienceMs;
  // A retry goes to the other gateway, which this fault may cut off too.
  return fault.cutOff.length > 0 || turnCame || outlasted ? fault.startedAt : Infinity;
}
