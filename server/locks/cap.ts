import type { Logger } from "pino";
import * as limits from "../limits.js";
import { patternOf, stemOf, tally } from "./name-groups.js";
import { Refusal } from "./types.js";

/** A lease, a waiter or a watcher. */
interface User {
  readonly name: string;
  readonly owner?: string;
}

/**
 * The ways in which users can be alike, from the narrowest. A wider one may go on for longer. So a hot name
 * leaves room for the other names of its pattern, and a pattern leaves room for its owner's other names.
 */
const likenesses = [
  { field: "names", said: "this name", weight: 1, keyOf: ({ name }: User) => name },
  { field: "patterns", said: "names like this one", weight: 1.5, keyOf: ({ name }: User) => patternOf(name) },
  {
    field: "stems",
    said: "names that begin like this one",
    weight: 2,
    keyOf: ({ name }: User) => stemOf(patternOf(name)),
  },
  { field: "owners", said: "this owner", weight: 3, keyOf: ({ owner }: User) => owner ?? "" },
] as const;

/** The sampled users, counted by one likeness. */
interface Census {
  readonly likeness: (typeof likenesses)[number];
  /** Users that are alike may have this many times as much as is free. */
  readonly timesFree: number;
  readonly counts: Map<string, number>;
  largest: string;
}

/** One limit that all callers share. The more of it a caller uses, the earlier that caller is refused. */
export class Cap {
  used = 0;
  private sampled = 0;
  private readonly samplesBelow: number;
  private readonly censuses: Census[];
  /** Below this, nobody can have enough to be refused. */
  private readonly openBelow: number;
  private warnedAt = -Infinity;

  constructor(
    private readonly most: number,
    private readonly what: string,
    private readonly flag: string,
  ) {
    const timesFree = Math.max(limits.capTimesFree, most / limits.maxCapReserve);
    this.openBelow = this.ceiling(timesFree);
    this.samplesBelow = (2 ** 32 * limits.capSamples) / most;
    this.censuses = likenesses.map((likeness) => ({
      likeness,
      timesFree: timesFree * likeness.weight,
      counts: new Map(),
      largest: "",
    }));
  }

  get usedShare(): number {
    return this.used / this.most;
  }

  /** `serial` must be the same when a user comes and when it goes. It picks the sample. */
  count(user: User, serial: number, change: 1 | -1): void {
    this.used += change;
    // Multiplying by the golden ratio spreads any regular series evenly.
    if (Math.imul(serial, 0x9e3779b9) >>> 0 >= this.samplesBelow) return;
    this.sampled += change;
    for (const census of this.censuses) {
      const { counts, likeness, largest } = census;
      const key = likeness.keyOf(user);
      if (tally(counts, key, change) > (counts.get(largest) ?? 0)) census.largest = key;
    }
  }

  /** Throws unless there is room for this user. */
  check(user: User): void {
    if (this.used < this.openBelow) return;
    // A service can overshoot: through several gateways at once, or when its waiters are granted. That
    // mustn't take the room of the others.
    const overshoots = this.censuses.map(
      (census) => this.estimate(census, census.largest) - this.ceiling(census.timesFree),
    );
    const counted = this.used - Math.max(0, ...overshoots);
    const free = this.most - counted;
    const limit = `the limit of ${this.most} ${this.what} (${this.flag})`;
    if (free <= 0) throw new Refusal("RESOURCE_EXHAUSTED", `${limit} is reached`);
    for (const census of this.censuses) {
      const { likeness, timesFree } = census;
      if (Math.min(this.estimate(census, likeness.keyOf(user)), counted) < timesFree * free) continue;
      throw new Refusal(
        "RESOURCE_EXHAUSTED",
        `too much of ${limit} is used by ${likeness.said}; the rest is kept for other callers`,
      );
    }
  }

  /** Says now and then who fills the cap, while it is nearly full. */
  warn(now: number, log: Logger): void {
    if (this.usedShare < limits.capWarningShare || now - this.warnedAt < limits.capWarningMs) return;
    this.warnedAt = now;
    const largest = this.censuses.map((census) => [census.likeness.field, this.largest(census)]);
    const entry = { limit: this.flag, used: this.used, most: this.most, ...Object.fromEntries(largest) };
    log.warn(entry, "a limit is nearly reached");
  }

  private largest(census: Census): [string, number][] {
    return [...census.counts]
      .filter(([, count]) => count >= this.sampled * limits.capShareLogged)
      .sort(([, a], [, b]) => b - a)
      .map(([key]) => [key, this.estimate(census, key)]);
  }

  private estimate({ counts }: Census, key: string): number {
    return Math.round(((counts.get(key) ?? 0) * this.used) / Math.max(this.sampled, 1));
  }

  /** The most that users who are alike can get, if there are no others. */
  private ceiling(timesFree: number): number {
    return Math.ceil((this.most * timesFree) / (timesFree + 1));
  }
}
