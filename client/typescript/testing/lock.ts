import type { Alarm, Alarms } from "../alarms.js";
import { realTime } from "../clock.js";
import { status } from "../errors.js";
import type * as proto from "../messages.js";
import { InMemoryLease, limitOf } from "./lease.js";

export type Reply = (answer: proto.Answer) => void;
/** Ends a wait that has no answer yet. */
export type Cancel = () => void;

interface Wait<Request> {
  readonly request: Request;
  readonly since: number;
  readonly deadline: number;
  readonly reply: Reply;
}
type Place = Wait<proto.AcquireRequest__Output>;

const holdersInspected = 1_000;
const waitersShown = 20;
const cancelled: proto.Answer = { code: status.CANCELLED, message: "the call was cancelled" };
const lost: proto.Answer = { code: status.NOT_FOUND, message: "the lease has ended or was revoked" };

/** One name's holders, queue and watchers, under the gateway's rules. */
export class InMemoryLock implements Alarm {
  dueAt = 0;
  slot = -1;
  /** By lease token, in the order of their grants. */
  readonly #leases = new Map<string, InMemoryLease>();
  readonly #queue = new Set<Place>();
  readonly #watchers = new Set<Wait<proto.WatchRequest__Output>>();
  /** Counts the waits and holds that have ended. */
  readonly #past = { waits: 0, waitedMs: 0, refusals: 0, heldMs: 0 };
  /** The time of the latest `#settle`. */
  #now = 0;

  constructor(
    readonly name: string,
    private readonly alarms: Alarms<InMemoryLock>,
  ) {}

  get fencingTokens(): number[] {
    return [...this.#leases.values()].map(({ fencingToken }) => fencingToken);
  }

  acquire(request: proto.AcquireRequest__Output, reply: Reply): Cancel {
    this.#settle();
    const place = this.#waitOf(request, reply);
    const { leaseToken, waitMs, maxWaiters } = request;
    const own = this.#leases.get(leaseToken);
    if (own) reply(own.state === "held" ? this.#grant(place, own) : lost);
    else if (this.#queue.size === 0 && this.#admits(place)) reply(this.#grant(place));
    else if (waitMs === 0 || this.#queue.size >= (maxWaiters || Infinity)) reply(this.#refuse());
    else this.#queue.add(place);
    this.#settle();
    return () => {
      this.#leave(place, cancelled);
      this.#settle();
    };
  }

  renew({ leaseToken, ttlMs }: proto.RenewRequest__Output): proto.Answer {
    this.#settle();
    const lease = this.#leases.get(leaseToken);
    return lease?.state === "held" ? { renew: lease.extend(this.#now, ttlMs) } : lost;
  }

  release({ leaseToken, fencingToken, cooldownMs }: proto.ReleaseRequest__Output): proto.ReleaseResponse {
    this.#settle();
    const lease = this.#leases.get(leaseToken);
    if (!lease || lease.state === "released" || (fencingToken && fencingToken !== lease.fencingToken))
      return { released: false };
    lease.deadline = Math.min(this.#now + cooldownMs, lease.state === "revoked" ? lease.deadline : Infinity);
    lease.state = "released";
    this.#settle();
    return { released: true };
  }

  revoke({ fencingToken, immediate }: proto.ForceReleaseRequest__Output): proto.ForceReleaseResponse {
    this.#settle();
    const lease = [...this.#leases.values()].find((each) => each.fencingToken === fencingToken);
    if (!lease) return { released: false };
    if (lease.state === "held") lease.state = "revoked";
    if (immediate) lease.deadline = this.#now;
    this.#settle();
    return { released: true, ...lease.remaining(this.#now) };
  }

  inspect(mostHolders = holdersInspected): proto.LockInfo & { holderCount: number } {
    this.#settle();
    return this.#describe(mostHolders);
  }

  watch(request: proto.WatchRequest__Output, reply: Reply): Cancel {
    this.#settle();
    const watcher = this.#waitOf(request, reply);
    this.#watchers.add(watcher);
    this.#settle();
    return () => {
      this.#watchers.delete(watcher);
      reply(cancelled);
    };
  }

  activity(): proto.LockActivity__Output {
    this.#settle();
    const total = (pastMs: number, current: Iterable<{ since: number }>): number =>
      Math.ceil([...current].reduce((sum, { since }) => sum + this.#now - since, pastMs));
    const { waits, waitedMs, refusals, heldMs } = this.#past;
    return {
      name: this.name,
      waiters: this.#queue.size,
      waits: waits + this.#queue.size,
      waitedMs: total(waitedMs, this.#queue),
      refusals,
      heldMs: total(heldMs, this.#leases.values()),
    };
  }

  ring(): void {
    this.#settle();
  }

  /** Ends what is overdue, serves the queue, tells the watchers, and sets the alarm. */
  #settle(): void {
    this.#now = realTime.now();
    for (const [leaseToken, lease] of this.#leases) {
      if (lease.deadline > this.#now) continue;
      this.#leases.delete(leaseToken);
      this.#past.heldMs += lease.deadline - lease.since;
    }
    let isFirst = true;
    for (const place of this.#queue) {
      if (isFirst && this.#admits(place)) this.#leave(place, this.#grant(place));
      else if (place.deadline <= this.#now) this.#leave(place, this.#refuse());
      else isFirst = false;
    }
    if (this.#watchers.size > 0) this.#tellWatchers();

    let dueAt = Infinity;
    for (const each of [this.#leases.values(), this.#queue, this.#watchers])
      for (const { deadline } of each) dueAt = Math.min(dueAt, deadline);
    if (dueAt === Infinity) this.alarms.clear(this);
    else this.alarms.set(this, dueAt);
  }

  /** The gateway's one rule: one more holder must be within its own limit and every holder's. */
  #admits(place: Place): boolean {
    return [place, ...this.#leases.values()].every(({ request }) => this.#leases.size < limitOf(request));
  }

  #grant({ request, since }: Place, lease = new InMemoryLease(request, this.#now)): proto.Answer {
    this.#leases.set(request.leaseToken, lease);
    return {
      acquire: { ...lease.extend(this.#now, request.ttlMs), waitedMs: Math.floor(this.#now - since) },
    };
  }

  #refuse(): proto.Answer {
    this.#past.refusals++;
    const [holder] = this.#leases.values();
    const held = `held by ${JSON.stringify(holder?.request.owner)} (fencing token ${holder?.fencingToken})`;
    const message = `lock ${JSON.stringify(this.name)} is ${held}; ${this.#queue.size} waiting`;
    return { code: status.ABORTED, message };
  }

  #waitOf<Request extends { waitMs: number }>(request: Request, reply: Reply): Wait<Request> {
    return { request, reply, since: this.#now, deadline: this.#now + request.waitMs };
  }

  #leave(place: Place, answer: proto.Answer): void {
    this.#queue.delete(place);
    this.#past.waits++;
    this.#past.waitedMs += realTime.now() - place.since;
    place.reply(answer);
  }

  #tellWatchers(): void {
    const version = JSON.stringify(
      [...this.#leases.values()].map(({ fencingToken, state }) => [fencingToken, state === "held"]),
    );
    for (const watcher of this.#watchers) {
      if (watcher.request.version === version && watcher.deadline > this.#now) continue;
      this.#watchers.delete(watcher);
      watcher.reply({ watch: { lock: this.#describe(holdersInspected), version } });
    }
  }

  #describe(mostHolders: number): proto.LockInfo & { holderCount: number } {
    const queue = [...this.#queue].slice(0, waitersShown).map(({ request: { owner, mode }, since }) => ({
      owner,
      mode,
      waitedMs: Math.floor(this.#now - since),
    }));
    return {
      name: this.name,
      holders: [...this.#leases.values()].slice(0, mostHolders).map((lease) => lease.describe(this.#now)),
      holderCount: this.#leases.size,
      waiters: this.#queue.size,
      oldestWaitMs: queue[0]?.waitedMs ?? 0,
      queue,
    };
  }
}
