// What happened to each name in the last minute, in bounded memory.
import * as limits from "../limits.js";
import { patternOf, stemOf } from "./name-groups.js";
import type { Activity } from "./types.js";

const measures = ["waitedMs", "refusals", "heldMs"] as const;

/** Counts by name. When it is full, it keeps only the names that lead overall, or among their kind. */
export class CountsByName {
  private byName = new Map<string, Activity>();

  /** Returns the name's counts, to add to. */
  of(name: string): Activity {
    let activity = this.byName.get(name);
    if (activity) return activity;
    if (this.byName.size >= limits.namesCounted) this.trim();
    activity = { name, waiters: 0, waits: 0, waitedMs: 0, refusals: 0, heldMs: 0 };
    this.byName.set(name, activity);
    return activity;
  }

  add({ name, waiters, waits, waitedMs, refusals, heldMs }: Activity): void {
    const sum = this.of(name);
    sum.waiters += waiters;
    sum.waits += waits;
    sum.waitedMs += waitedMs;
    sum.refusals += refusals;
    sum.heldMs += heldMs;
  }

  all(): Iterable<Activity> {
    return this.byName.values();
  }

  trim(): void {
    const all = [...this.byName.values()];
    if (all.length <= limits.namesKept) return;
    const kept = [leadersOf(all, limits.namesKept)];
    const patterns = all.map(({ name }) => patternOf(name));
    for (const keys of [patterns, patterns.map(stemOf)]) {
      const kinds = new Map<string, Activity[]>();
      keys.forEach((key, i) => {
        if (!kinds.has(key) && kinds.size < limits.kindsKept) kinds.set(key, []);
        kinds.get(key)?.push(all[i] as Activity);
      });
      for (const kind of kinds.values()) kept.push(leadersOf(kind, limits.namesKeptOfKind));
    }
    this.byName = new Map(kept.flat().map((activity) => [activity.name, activity]));
  }

  leaders(most: number): Activity[] {
    return leadersOf([...this.byName.values()], most);
  }
}

/** Returns the `most` leading names of each measure, in no order. */
function leadersOf(all: readonly Activity[], most: number): Activity[] {
  const leaders = new Set<Activity>();
  const values = new Float64Array(all.length);
  for (const measure of measures) {
    for (let i = 0; i < all.length; i++) values[i] = (all[i] as Activity)[measure];
    const least = values.sort()[all.length - most] ?? 0;
    let ties = least === 0 ? 0 : most - (all.length - 1 - values.lastIndexOf(least));
    for (const activity of all) {
      if (activity[measure] > least || (activity[measure] === least && ties-- > 0)) leaders.add(activity);
    }
  }
  return [...leaders];
}

/** The waits, refusals and holds that ended at this gateway in the last minute, in slices of time. */
export class RecentActivity {
  private current = new CountsByName();
  private slices: { from: number; counts: CountsByName }[];

  constructor(now: number) {
    this.slices = [{ from: now, counts: this.current }];
  }

  waited(name: string, ms: number): void {
    const activity = this.current.of(name);
    activity.waits++;
    activity.waitedMs += Math.min(ms, limits.activityMs);
  }

  refused(name: string): void {
    this.current.of(name).refusals++;
  }

  held(name: string, ms: number): void {
    if (ms > 0) this.current.of(name).heldMs += Math.min(ms, limits.activityMs);
  }

  tick(now: number): void {
    if (now - (this.slices.at(-1)?.from ?? 0) < limits.activitySliceMs) return;
    this.current.trim();
    this.current = new CountsByName();
    const kept = this.slices.filter(({ from }) => now - from < limits.activityMs);
    this.slices = [...kept, { from: now, counts: this.current }];
  }

  *all(): Iterable<Activity> {
    for (const { counts } of this.slices) yield* counts.all();
  }
}
