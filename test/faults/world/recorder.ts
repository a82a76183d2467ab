import type { FromClient } from "../client/messages.js";
import { type Attempt, type Fault, now, type Sighting, type Write } from "../history.js";

/** Collects the history, and keeps each lock's fenced counter, out of reach of any fault. */
export class Recorder {
  readonly attempts = new Map<string, Attempt>();
  readonly faults: Fault[] = [];
  readonly writes: Write[] = [];
  readonly sightings: Sighting[] = [];
  readonly lastGrantAt = new Map<string, number>();
  private readonly counters = new Map<string, { value: number; highestToken: number }>();

  note(attempt: Attempt): void {
    this.attempts.set(attempt.id, Object.assign(this.attempts.get(attempt.id) ?? {}, attempt));
    if (attempt.grantedAt) this.lastGrantAt.set(attempt.name, attempt.grantedAt);
  }

  /** A dead holder holds nothing. */
  died(client: number, endedAt: number): void {
    for (const attempt of this.attempts.values()) {
      if (attempt.client === client && !attempt.ending) Object.assign(attempt, { ending: "killed", endedAt });
    }
  }

  /**
   * Returns the counter's value, or refuses a read or write whose fencing token is below one that it has
   * seen.
   */
  access(message: Extract<FromClient, { type: "read" | "write" }>): number | undefined {
    const { id, name, fencingToken = 0 } = message;
    const counter = this.counters.get(name) ?? { value: 0, highestToken: 0 };
    this.counters.set(name, counter);
    if (fencingToken < counter.highestToken) return undefined;
    counter.highestToken = fencingToken;
    if (message.type === "write") {
      counter.value = message.value;
      this.writes.push({ attempt: id, name, at: now(), value: message.value });
    }
    return counter.value;
  }
}
