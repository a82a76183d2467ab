// Every lease that a listing shows must have a holder that could release it.
import type { Attempt, History, Sighting } from "../history.js";
import { faultsBetween, type Violation } from "./holds.js";

/** For an undo to run, and for the delay that a replay adds to a cooldown. */
const graceMs = 1_000;

export function* leftovers(history: History): Generator<Violation> {
  const attempts = new Map(history.attempts.map((attempt) => [attempt.id, attempt]));
  for (const sighting of history.sightings) {
    const attempt = attempts.get(sighting.owner);
    // Its client has yet to hear of it, or was killed first.
    if (!attempt) continue;
    const heardOf = sighting.fencingToken === attempt.fencingToken;
    if (!(heardOf ? revived : orphaned)(history, attempt, sighting)) continue;
    attempts.delete(attempt.id); // Report it once, though later listings show it too.
    const summary = heardOf
      ? `a lease on ${sighting.name} was back after its release`
      : `${sighting.name} was held by a grant that nobody heard of`;
    yield { check: "freed", at: sighting.at, summary, attempts: [attempt] };
  }
}

function revived({ faults }: History, attempt: Attempt, { at, ending, remainingMs }: Sighting): boolean {
  const { releasedAt = Infinity, endedAt = 0, cooldownMs } = attempt;
  if (at < releasedAt) return false;
  if (cooldownMs && ending && at + remainingMs < releasedAt + cooldownMs + graceMs) return false;
  return !faults.some(
    ({ unguarded }) =>
      unguarded && unguarded.until < at && releasedAt > unguarded.from && endedAt < unguarded.until,
  );
}

/**
 * A fault can keep a gateway from undoing a grant. The client's own Release then ends it, unless
 * the Acquire was delayed or repeated, and reached Redis afterwards.
 */
function orphaned(
  history: History,
  { askedAt, endedAt, releasedAt, ending }: Attempt,
  { at }: Sighting,
): boolean {
  const overAt = releasedAt ?? endedAt ?? Infinity;
  if (ending === "killed" || at < overAt + graceMs) return false;
  const faults = faultsBetween(history, askedAt, overAt + graceMs);
  if (releasedAt === undefined) return faults.length === 0;
  return faults.every(({ cutOff, unguarded }) => cutOff.length === 0 && !unguarded);
}
