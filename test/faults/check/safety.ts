// What must never happen, whatever the fault.
import type { History } from "../history.js";
import { groupBy, type Hold, holdsOf, takenUntil, unguardedSince, type Violation } from "./holds.js";

/** Each lock's holds, without those that had run out by the time that their holder heard of them. */
function holdsByLock(history: History): Map<string, Hold[]> {
  const valid = holdsOf(history).filter((hold) => hold.endedAt > hold.grantedAt);
  return groupBy(valid, (hold) => hold.name);
}

export function* overlaps(history: History): Generator<Violation> {
  for (const [name, holds] of holdsByLock(history)) {
    let holders: Hold[] = [];
    for (const hold of holds) {
      holders = [...holders.filter((other) => takenUntil(other) > hold.grantedAt), hold];
      const counted = holders.filter(
        (other) => (unguardedSince(history, other) ?? Infinity) > hold.grantedAt,
      );
      const limit = Math.min(...counted.map((other) => other.maxHolders ?? Infinity));
      if (counted.length <= limit) continue;
      const summary = `${name} had ${counted.length} holders at once, and allows ${limit}`;
      yield { check: "overlap", at: hold.grantedAt, summary, attempts: counted };
    }
  }
}

/**
 * A fencing token must be above every one that was granted before its request. If either lease is exclusive,
 * it must also be above those granted during its wait. Only holders that share a lock may get their grants
 * out of order.
 */
export function* fencingFaults(history: History): Generator<Violation> {
  for (const [name, holds] of holdsByLock(history)) {
    const byToken = new Map<number, Hold>();
    let highestExclusive: Hold | undefined;
    /** Each hold that raised the highest token. */
    const records: Hold[] = [];
    for (const hold of holds) {
      if (hold.fencingToken === undefined) continue;
      const highest = records.at(-1);
      const beforeAsking = records.findLast((record) => record.grantedAt < hold.askedAt);
      const floor = hold.maxHolders === 1 ? highest : higher(highestExclusive, beforeAsking);
      const rival = byToken.get(hold.fencingToken) ?? (higher(floor, hold) === hold ? undefined : floor);
      if (rival) {
        const summary = `${name} gave fencing token ${hold.fencingToken} after ${rival.fencingToken}`;
        yield { check: "fencing", at: hold.grantedAt, summary, attempts: [rival, hold] };
      }
      byToken.set(hold.fencingToken, hold);
      if (higher(highest, hold) === hold) records.push(hold);
      if (hold.maxHolders === 1) highestExclusive = higher(highestExclusive, hold);
    }
  }
}

function higher(a: Hold | undefined, b: Hold | undefined): Hold | undefined {
  return (b?.fencingToken ?? 0) > (a?.fencingToken ?? 0) ? b : a;
}

/** Every holder writes one more than it read, so each accepted write must be one more than the last. */
export function* lostUpdates(history: History): Generator<Violation> {
  const attempts = new Map(history.attempts.map((attempt) => [attempt.id, attempt]));
  for (const [name, writes] of groupBy(history.writes, (write) => write.name)) {
    for (const [index, write] of writes.entries()) {
      const last = writes[index - 1];
      if (write.value === (last?.value ?? 0) + 1) continue;
      yield {
        check: "counter",
        at: write.at,
        summary: `the counter of ${name} was set to ${write.value} after ${last?.value ?? 0}`,
        attempts: [last, write].flatMap((each) => attempts.get(each?.attempt ?? "") ?? []),
      };
    }
  }
}
