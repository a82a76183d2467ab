import type { Attempt, Fault, History } from "../history.js";

/** A granted attempt, with the time during which its holder believed it valid. */
export type Hold = Attempt & { grantedAt: number; endedAt: number };

export interface Violation {
  check: "overlap" | "fencing" | "counter" | "order" | "kept" | "freed" | "resume";
  at: number;
  summary: string;
  attempts: Attempt[];
}

/** In the order of their grants. */
export function holdsOf(history: History): Hold[] {
  return history.attempts
    .filter((attempt) => attempt.grantedAt !== undefined)
    .map((attempt) => ({ endedAt: history.endedAt, ...attempt }) as Hold)
    .sort((a, b) => a.grantedAt - b.grantedAt);
}

export function groupBy<T, K>(items: readonly T[], keyOf: (item: T) => K): Map<K, T[]> {
  const groups = new Map<K, T[]>();
  for (const item of items) {
    const group = groups.get(keyOf(item));
    if (group) group.push(item);
    else groups.set(keyOf(item), [item]);
  }
  return groups;
}

/** The last fault to have started by then. */
export function faultAt(history: History, at: number): Fault | undefined {
  return history.faults.findLast((fault) => fault.startedAt <= at);
}

/** The faults that were under way at any moment between these times. */
export function faultsBetween(history: History, from: number, until: number): Fault[] {
  return history.faults.filter((fault) => fault.startedAt < until && fault.healedAt > from);
}

/** Redis counts in whole milliseconds, and so does each copy of a lease. */
const roundingMs = 10;

/** Until when it keeps others out: a cooldown goes on after its holder has let go. */
export function takenUntil({ endedAt, cooldownMs }: Hold): number {
  return cooldownMs ? endedAt + cooldownMs - roundingMs : endedAt;
}

/**
 * The one case that the promise of one holder leaves out: Redis forgot the lease, and every gateway
 * that knew of it was dead. Returns the time from which the lock could be granted again.
 */
export function unguardedSince(history: History, hold: Hold): number | undefined {
  return history.faults.find(
    ({ startedAt, unguarded }) =>
      unguarded &&
      hold.grantedAt > unguarded.from &&
      hold.grantedAt < unguarded.until &&
      takenUntil(hold) > startedAt,
  )?.unguarded?.until;
}
