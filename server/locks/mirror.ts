import assert from "node:assert";
import { keptYoung } from "../runtime/heap.js";
import type { Cap } from "./cap.js";
import { type EndedLease, type Lease, type Ranges, reservedPrefix } from "./store.js";

const stateOrder: Record<Lease["state"], number> = { held: 0, revoked: 1, cooldown: 2 };

/** Joins another copy of a lease into `lease`, by the rule of `merge` in merging.lua. */
function merge(lease: Lease, other: Lease): void {
  if ((lease.state === "cooldown") === (other.state === "cooldown")) {
    lease.deadline = Math.max(lease.deadline, other.deadline);
  } else if (other.state === "cooldown") lease.deadline = other.deadline;
  if (stateOrder[other.state] > stateOrder[lease.state]) lease.state = other.state;
  lease.attempt = Math.min(lease.attempt, other.attempt);
}

export function covers(ranges: Ranges, fencingToken: number): boolean {
  for (let i = ranges.length - 2; i >= 0; i -= 2) {
    if (fencingToken > (ranges[i] as number)) return fencingToken <= (ranges[i + 1] as number);
  }
  return false;
}

function union(a: Ranges, b: Ranges): Ranges {
  const all = [...a, ...b];
  const starts = all.flatMap((from, i) => (i % 2 === 0 ? { from, to: all[i + 1] as number } : []));
  const joined: number[] = [];
  for (const { from, to } of starts.sort((x, y) => x.from - y.from)) {
    const end = joined.at(-1);
    if (end === undefined || from > end) joined.push(from, to);
    else if (to > end) joined[joined.length - 1] = to;
  }
  return joined;
}

function belongsToCaller({ name }: Lease): boolean {
  return !name.startsWith(reservedPrefix);
}

/**
 * This gateway's copy of one partition's leases. It takes only what was confirmed, and expires nothing
 * itself. If it covers a lease and doesn't have it, that lease has ended. So a release survives a loss.
 */
export class Mirror {
  /** How many leases it has, without those of the roster and the tombstones. */
  size = 0;
  covered: Ranges = [];
  /** The leases that Redis has shown since the last scan began, by fencing token. */
  private shown = new Map<number, Lease>();
  /** The other leases: this gateway's latest writes, and those that a running scan hasn't reached yet. */
  private unshown = new Map<number, Lease>();
  /** The leases that this gateway ended, until Redis has shown that. */
  private ends: EndedLease[] = [];

  /**
   * `changed` is called when a lock gains or loses a lease, or when a lease is revoked or starts a cooldown.
   * `cap` must hear of every change of `size`.
   */
  constructor(
    private readonly changed: (name: string) => void,
    private readonly cap: Cap,
  ) {}

  get endCount(): number {
    return this.ends.length;
  }

  has(fencingToken: number): boolean {
    return this.unshown.has(fencingToken) || this.shown.has(fencingToken);
  }

  isUnshown({ fencingToken }: Lease): boolean {
    return this.unshown.has(fencingToken);
  }

  covers({ fencingToken }: EndedLease): boolean {
    return covers(this.covered, fencingToken);
  }

  /** Takes a write of this gateway's own. Returns false if that lease is known to have ended. */
  note(lease: Lease): boolean {
    const { fencingToken } = lease;
    const known = this.shown.get(fencingToken) ?? this.unshown.get(fencingToken);
    if (known) this.join(known, lease);
    else if (this.covers(lease)) return false;
    else this.add(this.unshown, lease);
    return true;
  }

  noteEnd(lease: EndedLease): void {
    this.remove(lease.fencingToken);
    if (!this.covers(lease)) this.ends.push(lease);
  }

  /**
   * Takes a lease from the log or a scan. Returns "ended" if Redis should erase it. Returns the mirror's copy
   * if Redis shows the lease for the first time, and that copy is newer.
   */
  show(lease: Lease): "ended" | Lease | undefined {
    const { fencingToken } = lease;
    const known = this.unshown.get(fencingToken);
    if (known) {
      this.join(known, lease);
      this.unshown.delete(fencingToken);
      this.shown.set(fencingToken, known);
      // Redis may still record the attempt of a grant that this gateway reported. That needs no replay, since
      // such an attempt never undoes its grant.
      const sameDoubt = known.attempt === lease.attempt || known.gateway === 0;
      const same = known.deadline === lease.deadline && known.state === lease.state && sameDoubt;
      return same ? undefined : known;
    }
    const shown = this.shown.get(fencingToken);
    if (shown) this.join(shown, lease);
    else if (this.covers(lease)) return "ended";
    else this.add(this.shown, lease);
    return undefined;
  }

  remove(fencingToken: number): void {
    const lease = this.unshown.get(fencingToken) ?? this.shown.get(fencingToken);
    if (!lease) return;
    if (!this.unshown.delete(fencingToken)) this.shown.delete(fencingToken);
    this.count(lease, -1);
    this.changed(lease.name);
  }

  /**
   * Call it once Redis has shown all its leases in these ranges. Any other lease in them has ended.
   * `endsBefore` is the `endCount` from before the tick was sent. Later ends stay, since Redis may not have
   * shown them.
   */
  cover(ranges: Ranges, endsBefore: number): void {
    for (const fencingToken of this.unshown.keys()) {
      if (covers(ranges, fencingToken)) this.remove(fencingToken);
    }
    this.unshown = keptYoung(this.unshown);
    this.covered = union(this.covered, ranges);
    this.ends = this.ends.filter((end, i) => i >= endsBefore || !this.covers(end));
  }

  /** Forgets what Redis has shown. Returns the ends that only this gateway may know of. */
  startScan(): EndedLease[] {
    // An old page of the log may have brought an ended lease back into the mirror.
    for (const { fencingToken } of this.ends) this.remove(fencingToken);
    for (const [fencingToken, lease] of this.unshown) this.shown.set(fencingToken, lease);
    this.unshown = this.shown;
    this.shown = new Map();
    return [...this.ends];
  }

  /** Drops notes of ends, once Redis's tombstones for them are mirrored. */
  forget(ends: readonly EndedLease[]): void {
    const forgotten = new Set(ends);
    this.ends = this.ends.filter((end) => !forgotten.has(end));
  }

  /** A seal covers every lower token, which is wrong once the tokens of another history are among them. */
  unseal(): void {
    if (this.covered[0] === 0) this.covered = this.covered.slice(2);
  }

  /** The callers' leases. */
  *leases(): Iterable<Lease> {
    for (const map of [this.shown, this.unshown]) {
      for (const lease of map.values()) if (belongsToCaller(lease)) yield lease;
    }
  }

  /** Those that haven't been released. */
  *holds(): Iterable<Lease> {
    for (const lease of this.leases()) if (lease.state !== "cooldown") yield lease;
  }

  unshownLeases(): Lease[] {
    return [...this.unshown.values()];
  }

  /** Adjusts every lease's times for a Redis whose clock is ahead by `ms`. */
  shift(ms: number): void {
    for (const lease of [...this.shown.values(), ...this.unshown.values()]) {
      lease.deadline += ms;
      lease.grantedAt += ms;
    }
  }

  private add(map: Map<number, Lease>, lease: Lease): void {
    assert(!this.has(lease.fencingToken), "a mirror has each lease once");
    map.set(lease.fencingToken, lease);
    this.count(lease, 1);
    this.changed(lease.name);
  }

  private count(lease: Lease, change: 1 | -1): void {
    if (!belongsToCaller(lease)) return;
    this.size += change;
    assert(this.size >= 0, "a lease is removed only once");
    this.cap.count(lease, lease.fencingToken, change);
  }

  private join(lease: Lease, other: Lease): void {
    const { state } = lease;
    merge(lease, other);
    if (lease.state !== state) this.changed(lease.name);
  }
}
