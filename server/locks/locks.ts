import type { Logger } from "pino";
import { type Clock, sleep, type Timer } from "../clock.js";
import * as limits from "../limits.js";
import type { Metrics } from "../metrics.js";
import { Attempt } from "./attempt.js";
import { Capacity } from "./capacity.js";
import { Keeper } from "./keeper.js";
import { listLocks } from "./listing.js";
import { busyRefusal, refusalFor } from "./refusals.js";
import type { Store } from "./store.js";
import type {
  AcquireRequest,
  Call,
  ForceReleaseRequest,
  Grant,
  InspectRequest,
  ListRequest,
  LockService,
  ReleaseRequest,
  RenewRequest,
} from "./types.js";

type Answer<Method extends keyof LockService> = ReturnType<LockService[Method]>;

/** The gateway's logic. Every lease that it reports is noted first. */
export class Locks implements LockService {
  private readonly keepers: Keeper[];
  private readonly ticker: Timer;
  private lastAttempt = 0;

  constructor(
    private readonly store: Store,
    private readonly clock: Clock,
    private readonly metrics: Metrics,
    log: Logger,
    caps: { maxLeases: number; maxWaiters: number },
  ) {
    const capacity = new Capacity(caps, () => this.leasesNoted);
    this.keepers = store.partitions.map(
      (partition, index) => new Keeper(partition, capacity, clock, metrics, log.child({ partition: index })),
    );
    this.ticker = clock.every(limits.tickMs, () => void this.tick());
  }

  get leasesNoted(): number {
    let count = 0;
    for (const keeper of this.keepers) count += keeper.notes.size;
    return count;
  }

  async tick(): Promise<void> {
    await Promise.all(this.keepers.map((keeper) => keeper.tick()));
  }

  /** Call it once every call is answered. */
  async close(): Promise<void> {
    const giveUpAt = this.clock.now() + limits.undoPatienceMs;
    while (this.keepers.some((keeper) => !keeper.undo.idle) && this.clock.now() < giveUpAt) {
      await sleep(this.clock, 10);
    }
    this.ticker.cancel();
  }

  acquire(request: AcquireRequest, call: Call): Promise<Grant> {
    if (request.replaces !== 0) return this.swap(request, call);
    const keeper = this.keeperOf(request.name);
    return new Promise((resolve, reject) => {
      const metrics = this.metrics.group(request.name);
      const attempt = new Attempt(++this.lastAttempt, keeper, request, call, metrics, resolve, reject);
      keeper.attempts.set(attempt.id, attempt);
      attempt.start();
    });
  }

  /** A swap is never undone: its holder keeps one of the two leases whatever happens. */
  private async swap(request: AcquireRequest, call: Call): Promise<Grant> {
    const keeper = this.keeperOf(request.name);
    const { acquires } = this.metrics.group(request.name);
    let outcome = acquires.error;
    try {
      const result = await keeper.run("swap", request, call);
      if (result.status === "busy") {
        outcome = acquires.busy;
        throw busyRefusal(request.name, result);
      }
      if (result.status !== "held") throw refusalFor(result.status);
      keeper.notes.add(result.lease);
      outcome = acquires.granted;
      return {
        leaseToken: request.leaseToken,
        fencingToken: result.lease.fencingToken,
        ttlMs: result.remainingMs,
        waitedMs: Math.floor(result.stamp.sentAt - call.arrivedAt),
        alreadyHeld: true,
      };
    } finally {
      outcome.inc();
    }
  }

  async renew({ name, leaseToken, ttlMs }: RenewRequest, call: Call): Answer<"renew"> {
    const keeper = this.keeperOf(name);
    const { renewals } = this.metrics.group(name);
    let outcome = renewals.error;
    try {
      for (let noted = true; ; noted = false) {
        const result = await keeper.run("renew", { name, leaseToken, ttlMs, noted }, call);
        if (result.status === "lost") {
          outcome = renewals.lost;
          throw refusalFor("lost");
        }
        if (result.status === "held") keeper.notes.add(result.lease);
        else if (!keeper.notes.extend(result)) continue;
        outcome = renewals.renewed;
        const { fencingToken } = result.status === "held" ? result.lease : result;
        return { fencingToken, ttlMs: result.remainingMs };
      }
    } finally {
      outcome.inc();
    }
  }

  async release(request: ReleaseRequest, call: Call): Answer<"release"> {
    const keeper = this.keeperOf(request.name);
    const { releases, holdSeconds } = this.metrics.group(request.name);
    let outcome = releases.error;
    try {
      const result = await keeper.run("release", request, call);
      if (result.status === "released") {
        keeper.notes.drop(result.fencingToken);
        holdSeconds.observe(result.heldMs / 1000);
      } else if (result.status !== "absent") {
        keeper.notes.add(result.lease);
        if (result.status === "cooled")
          holdSeconds.observe((result.stamp.sentAt - result.lease.grantedAt) / 1000);
      }
      const released = result.status === "released" || result.status === "cooled";
      outcome = released ? releases.released : releases.not_held;
      return { released };
    } finally {
      outcome.inc();
    }
  }

  async forceRelease(request: ForceReleaseRequest, call: Call): Answer<"forceRelease"> {
    const keeper = this.keeperOf(request.name);
    const result = await keeper.run("revoke", request, call);
    if (result.status === "absent") return { released: false, remainingMs: 0 };
    // The holder's gateway may not have heard yet. Should it replay the lease, this note revokes it again.
    if (request.immediate) result.lease.deadline += limits.recoveryWindowMs;
    keeper.notes.add(result.lease);
    this.metrics.group(request.name).forceReleases.inc();
    return { released: true, remainingMs: result.remainingMs };
  }

  async inspect({ name, leaseToken }: InspectRequest, call: Call): Answer<"inspect"> {
    const input = { name, leaseToken, maxHolders: limits.holdersInInspect };
    const { lock, heldByToken } = await this.keeperOf(name).run("inspect", input, call);
    return { lock, heldByToken };
  }

  list(request: ListRequest, call: Call): Answer<"list"> {
    return listLocks(this.keepers, request, call);
  }

  private keeperOf(name: string): Keeper {
    return this.keepers[this.store.indexOf(name)] as Keeper;
  }
}
