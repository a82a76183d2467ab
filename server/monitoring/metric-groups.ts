import * as limits from "../limits.js";
import { patternOf, stemOf, tally } from "../locks/name-groups.js";
import type { Family } from "./families.js";

const noGroup = "(none)";
const otherGroups = "(other)";
export const longLivedGroup = "(long-lived)";
/** The alerts know this group by its label, so it always has a place. */
export const leaderGroup = "leader";

interface Group<Series> {
  readonly series: Series;
  /** The keys under which it is counted in `alike`. */
  readonly keys: readonly string[];
  usedAt: number;
}

/** The series of a bounded number of groups. Groups that look alike get only a part of the places. */
export class Groups<Series> {
  private readonly byLabel = new Map<string, Group<Series>>();
  private readonly alike = new Map<string, number>();
  private readonly ungrouped: Series;
  private readonly overflow: Series;
  private now = 0;

  constructor(
    private readonly families: readonly Family[],
    private readonly make: (labels: { group: string }) => Series,
  ) {
    this.ungrouped = make({ group: noGroup });
    this.overflow = make({ group: otherGroups });
  }

  /** The label is the first `length` characters of the name. */
  of(name: string, length: number): Series {
    if (length < 1) return this.ungrouped;
    const label = name.slice(0, length);
    const group = this.byLabel.get(label) ?? this.admit(label, name);
    if (!group) return this.overflow;
    group.usedAt = this.now;
    return group.series;
  }

  /** Once every place is taken, the idle groups give theirs up. */
  tick(now: number): void {
    this.now = now;
    if (this.byLabel.size < limits.maxMetricGroups) return;
    for (const [label, { usedAt, keys }] of this.byLabel) {
      if (now - usedAt < limits.metricGroupIdleMs) continue;
      this.byLabel.delete(label);
      for (const key of keys) tally(this.alike, key, -1);
      for (const family of this.families) family.removeGroup(label);
    }
  }

  private admit(label: string, name: string): Group<Series> | undefined {
    const keys = label === leaderGroup ? [] : this.keysIfRoom(label, name);
    if (!keys) return undefined;
    for (const key of keys) tally(this.alike, key, 1);
    const group = { series: this.make({ group: label }), keys, usedAt: this.now };
    this.byLabel.set(label, group);
    return group;
  }

  /** Groups with one pattern may have as many places as are free. Those that are less alike may have more. */
  private keysIfRoom(label: string, name: string): string[] | undefined {
    const free = limits.maxMetricGroups - this.byLabel.size;
    const reserved = label === noGroup || label === otherGroups || label === longLivedGroup;
    if (free <= 0 || reserved || label.length > limits.maxMetricGroupLength) return undefined;
    const isCrowded = (key: string, timesFree: number): boolean =>
      (this.alike.get(key) ?? 0) >= timesFree * free;
    const pattern = patternOf(label);
    const keys = [`pattern ${pattern}`];
    if (isCrowded(keys[0] as string, 1)) return undefined;
    keys.push(`stem ${stemOf(pattern)}`);
    // "ana:cart" and "bob:cart" are alike. "stock:1" and "order:1" are not.
    const rest = patternOf(name.slice(label.length));
    if (/\p{L}/u.test(rest)) keys.push(`rest ${rest}`);
    return keys.some((key) => isCrowded(key, 2)) ? undefined : keys;
  }
}
