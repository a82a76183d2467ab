import type { Kind } from "../locks/store.js";
import { Turns } from "../runtime/turns.js";

export interface Operation {
  kind: Kind;
  name: string;
  /** Empty if the operation is about no lease token. */
  leaseToken: string;
  /** Undefined for the gateway's own work. */
  source: object | undefined;
  /** Its share of a batch, in plain operations. */
  weight: number;
}

type Lane = "holders" | "waiters" | "newcomers";

const lanes: Record<Kind, Lane> = {
  renew: "holders",
  release: "holders",
  revoke: "holders",
  claim: "waiters",
  leave: "waiters",
  undo: "waiters",
  acquire: "newcomers",
  swap: "newcomers",
  inspect: "newcomers",
  names: "newcomers",
};
const byUrgency: readonly Lane[] = ["holders", "waiters", "newcomers"];
/** Each lane's share of a batch's weight, while all three have work. No lane may starve another. */
const shares: Record<Lane, number> = { holders: 2, waiters: 1, newcomers: 1 };

interface Entry<Item> {
  readonly item: Item;
  readonly lease: string;
  readonly lane: Lane;
  readonly source: object | undefined;
  /** The next entry that arrived for the same lock. */
  later: Entry<Item> | undefined;
  taken: boolean;
}

/**
 * The operations that wait because Redis is busy. Holders, waiters and newcomers each have a lane, with a
 * share of each batch. Within a lane, the sources take turns. An operation never overtakes an earlier one on
 * its lease, and a newcomer never overtakes an earlier operation on its lock.
 */
export class Backlog<Item extends Operation> {
  size = 0;
  private readonly lanes: Record<Lane, Turns<Entry<Item>>> = {
    holders: new Turns(),
    waiters: new Turns(),
    newcomers: new Turns(),
  };
  private readonly byName = new Map<string, { first: Entry<Item>; last: Entry<Item> }>();
  private readonly lastOfLease = new Map<string, Entry<Item>>();
  /** By how much each lane is ahead of its share. */
  private readonly ahead: Record<Lane, number> = { holders: 0, waiters: 0, newcomers: 0 };

  add(item: Item): void {
    const { name, leaseToken } = item;
    // U+FFFD is a safe separator, since the gateway refuses it in a caller's text.
    const lease = `${name}\uFFFD${leaseToken}`;
    const own = { lane: lanes[item.kind], source: item.source };
    // It joins the queue of an earlier operation on its lease, so that it can't overtake that one.
    const { lane, source } = (own.lane !== "newcomers" && leaseToken && this.lastOfLease.get(lease)) || own;
    const entry: Entry<Item> = { item, lease, lane, source, later: undefined, taken: false };
    this.lastOfLease.set(lease, entry);
    this.lanes[lane].add(source, entry);
    const sameName = this.byName.get(name);
    if (sameName) sameName.last = sameName.last.later = entry;
    else this.byName.set(name, { first: entry, last: entry });
    this.size++;
  }

  /** Call it only while `size` is above zero. */
  take(): Item {
    const lane = this.laneThatIsDue();
    const turns = this.lanes[lane];
    const next = turns.next as Entry<Item>;
    // If a newcomer's lock has earlier operations, its turn runs the first of those, whatever their source.
    const entry = lane === "newcomers" ? (this.byName.get(next.item.name)?.first as Entry<Item>) : next;
    if (entry === next) turns.take();
    else turns.pass();
    this.ahead[lane] += entry.item.weight / shares[lane];
    this.forget(entry);
    return entry.item;
  }

  private laneThatIsDue(): Lane {
    const { ahead } = this;
    const busy = byUrgency.filter((lane) => this.nextIn(lane));
    const due = busy.reduce((best, lane) => (ahead[lane] < ahead[best] ? lane : best));
    // An empty lane builds up no credit for later.
    const passed = ahead[due];
    for (const lane of byUrgency) ahead[lane] = Math.max(ahead[lane] - passed, 0);
    return due;
  }

  /** Returns the lane's next entry. It drops those that already ran in another source's turn. */
  private nextIn(lane: Lane): Entry<Item> | undefined {
    const turns = this.lanes[lane];
    while (turns.next?.taken) turns.take();
    return turns.next;
  }

  private forget(entry: Entry<Item>): void {
    const { name } = entry.item;
    entry.taken = true;
    this.size--;
    if (this.lastOfLease.get(entry.lease) === entry) this.lastOfLease.delete(entry.lease);
    const sameName = this.byName.get(name) as { first: Entry<Item> };
    let first: Entry<Item> | undefined = sameName.first;
    while (first?.taken) first = first.later;
    if (first) sameName.first = first;
    else this.byName.delete(name);
  }
}
