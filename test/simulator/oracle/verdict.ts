export const checks = [
  // A lock has more valid leases and cooldowns than one of them allows.
  "two-holders",
  // A valid lease is reported as ended.
  "lost-lease",
  // A lease token renews or releases a lease that isn't its own.
  "not-the-owner",
  // A later grant has a lower fencing token, or a lease is confirmed after a later one that conflicts.
  "fencing-order",
  // An answer reports more remaining time than the lease has.
  "false-ttl",
  // A released or revoked lease is back.
  "revived",
  // A grant never reached its client, and wasn't undone.
  "held-by-nobody",
  // A later request is served before a waiter whose gateway stayed connected to Redis.
  "queue-order",
  // After the faults and the recovery window, a request that could be granted waits or is refused.
  "not-served",
  // A watcher hasn't been told of a state that has lasted.
  "not-told",
  // A call gets UNAVAILABLE long after the last fault.
  "unavailable",
  // A call in a scripted schedule doesn't have the expected outcome.
  "unexpected",
  // A gateway never starts or stops.
  "stuck",
  // A gateway or the Lua raises an error, as a false assertion does.
  "crash",
] as const;
export type Check = (typeof checks)[number];

export interface Violation {
  check: Check;
  message: string;
}

/** A schedule ends at its first violation. */
export class Verdict {
  violation: Violation | undefined;
  readonly counts: Record<string, number> = {};

  constructor(
    private readonly tell: (line: string) => void,
    private readonly stop: () => void,
  ) {}

  count(what: string): void {
    this.counts[what] = (this.counts[what] ?? 0) + 1;
  }

  /** With an `excuse`, it is only counted. */
  fail(check: Check, message: string, excuse?: string): void {
    if (this.violation) return;
    this.tell(`!! ${check}: ${message}${excuse ? ` (excused: ${excuse})` : ""}`);
    if (excuse) this.count(`excuse ${excuse}`);
    else {
      this.violation = { check, message };
      this.stop();
    }
  }
}
