export const checks = [
  "two-holders",
  "lost-lease",
  "not-the-owner",
  "fencing-order",
  "false-ttl",
  "revived",
  "held-by-nobody",
  "queue-order",
  "not-served",
  "not-told",
  "unavailable",
  "unexpected",
  "stuck",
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
