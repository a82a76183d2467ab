import type { Logger } from "pino";
import * as limits from "../limits.js";
import { sleep, type Timer } from "../runtime/clock.js";
import { RecentActivity } from "./activity.js";
import { Attempt } from "./attempt.js";
import type { Call } from "./call.js";
import { type CoreContext, Quota } from "./context.js";
import { listLocks } from "./listing.js";
import { busyRefusal, refusalFor } from "./refusals.js";
import type { Message, Store } from "./store.js";
import { LockTable } from "./table.js";
import { Top } from "./top.js";
import type {
  AcquireRequest,
  ForceReleaseRequest,
  Grant,
  InspectRequest,
  ListRequest,
  LockService,
  ReleaseRequest,
  RenewRequest,
  TopRequest,
  WatchRequest,
} from "./types.js";
import { versionOf } from "./watches.js";

type ResultOf<Method extends keyof LockService> = ReturnType<LockService[Method]>;

/** The gateway's logic. Every write that it reports is noted in its mirror first. */
export class Locks implements LockService {
  private readonly context: CoreContext;
  readonly tables: readonly LockTable[];
  private readonly busiest: Top;
  private readonly ticker: Timer;
  private lastAttempt = 0;
  private mirrored = false;

  constructor(
    private readonly store: Store,
    context: Omit<CoreContext, "quota" | "activity">,
    caps: { maxLeases: number; maxWaiters: number },
    private readonly log: Logger,
  ) {
    const activity = new RecentActivity(context.clock.now());
    const quota = new Quota(caps);
    this.context = { ...context, activity, quota };
    context.metrics.watchLimit("leases", () => quota.leases.usedShare);
    context.metrics.watchLimit("waiters", () => quota.waiters.usedShare);
    this.tables = store.partitions.map((partition, index) => {
      const heard = (message: Message): void => this.busiest.hear(table, message);
      const table: LockTable = new LockTable(partition, this.context, log.child({ partition: index }), heard);
      return table;
    });
    this.busiest = new Top(this.tables, this.context);
    this.ticker = context.clock.every(limits.tickMs, () => {
      store.tick();
      const now = context.clock.now();
      activity.tick(now);
      context.metrics.tick(now);
      quota.leases.warn(now, log);
      quota.waiters.warn(now, log);
      context.trail.tick();
      for (const table of this.tables) void table.tick();
    });
  }

  get leases(): number {
    return this.context.quota.leases.used;
  }

  get watchers(): number {
    return this.context.quota.watchers;
  }

  /** Sets each group's gauges of the holds on any gateway, and of the oldest wait on this one. */
  measureOldest(): void {
    const { metrics, clock } = this.context;
    for (const table of this.tables) {
      const { redisNow } = table.partition;
      for (const { name, longLived, grantedAt, deadline, state } of table.mirror.holds()) {
        const age = (redisNow - grantedAt) / 1000;
        metrics.group(name, longLived).oldestHold.raiseTo(age);
        const gauges = metrics.longLived(name, longLived);
        if (!gauges) continue;
        if (state === "held") gauges.leases.inc();
        gauges.oldest.raiseTo(age);
        if (deadline - redisNow > limits.foreverMs) gauges.forever.raiseTo(age);
      }
      for (const { request, waitedMs } of table.waiters(clock.now())) {
        metrics.group(request.name, request.longLived).oldestWait.raiseTo(waitedMs / 1000);
      }
    }
  }

  get mirrorLagMs(): number {
    return this.context.clock.now() - Math.min(...this.tables.map(({ sync }) => sync.completeAt));
  }

  /** One shard of a Cluster being down must not take every gateway out of service. */
  get ready(): boolean {
    const up = this.tables.filter(({ partition }) => partition.up);
    return up.length > 0 && up.every(({ ready }) => ready);
  }

  /** Whether this gateway can replace another: it has mirrored every partition, outside a window. It stays so. */
  hasMirror(): boolean {
    this.mirrored ||= this.tables.every(({ ready, partition }) => ready && !partition.recovering);
    return this.mirrored;
  }

  /** Waits for the first scan, unless Redis stops answering. */
  async open(): Promise<void> {
    await this.whileTicking(({ ready }) => ready, limits.mergePatienceMs);
  }

  /** Call it once every call is answered. It waits until the peers have mirrored this gateway's writes. */
  async close(): Promise<void> {
    if (!(await this.whileTicking(({ undo }) => undo.idle, limits.undoPatienceMs))) {
      this.log.warn(
        "stopping before a grant that nobody may have heard of is undone; it ends at its deadline",
      );
    }
    for (const { sync } of this.tables) sync.leaving = true;
    const handedOver = ({ sync, partition }: LockTable): boolean =>
      sync.roster.handedOver || sync.tickedAt === undefined || partition.moved;
    if (!(await this.whileTicking(handedOver, limits.handOverPatienceMs))) {
      this.log.warn("stopping before the other gateways have mirrored this one's last writes");
    }
    this.ticker.cancel();
  }

  /** Waits until each table is done, or its ticks fail. Returns whether all are done. */
  private async whileTicking(isDone: (table: LockTable) => boolean, patienceMs: number): Promise<boolean> {
    const { clock } = this.context;
    const startedAt = clock.now();
    const ticks = ({ sync }: LockTable): boolean =>
      clock.now() - Math.max(sync.tickedAt ?? 0, startedAt) < limits.presentMs;
    while (
      this.tables.some((table) => !isDone(table) && ticks(table)) &&
      clock.now() - startedAt < patienceMs
    ) {
      await sleep(clock, 10);
    }
    return this.tables.every(isDone);
  }

  acquire(request: AcquireRequest, call: Call): Promise<Grant> {
    if (request.replaces !== 0) return this.swap(request, call);
    const metrics = this.context.metrics.group(request.name, request.longLived);
    return new Attempt(this.tableOf(request.name), ++this.lastAttempt, request, call, metrics).run();
  }

  /** A swap is never undone: its holder keeps one of the two leases whatever happens. */
  private async swap(request: AcquireRequest, call: Call): Promise<Grant> {
    const { acquires } = this.context.metrics.group(request.name, request.longLived);
    let outcome = acquires.error;
    try {
      const result = await this.tableOf(request.name).run("swap", request, call);
      if (result.status === "busy") {
        outcome = acquires.busy;
        throw busyRefusal(request.name, result);
      }
      if (result.status !== "held") throw refusalFor(result.status);
      outcome = acquires.granted;
      this.context.trail.granted(request, result.lease.fencingToken, 0);
      return {
        leaseToken: request.leaseToken,
        fencingToken: result.lease.fencingToken,
        ttlMs: result.remainingMs,
        waitedMs: Math.floor(result.timing.sentAt - call.arrivedAt),
        alreadyHeld: true,
      };
    } finally {
      outcome.inc();
    }
  }

  async renew(request: RenewRequest, call: Call): ResultOf<"renew"> {
    const { renewals } = this.context.metrics.group(request.name);
    let outcome = renewals.error;
    try {
      const result = await this.tableOf(request.name).run("renew", request, call);
      outcome = result.status === "lost" ? renewals.lost : renewals.renewed;
      if (result.status === "lost") throw refusalFor("lost");
      return { fencingToken: result.lease.fencingToken, ttlMs: result.remainingMs };
    } finally {
      outcome.inc();
    }
  }

  async release(request: ReleaseRequest, call: Call): ResultOf<"release"> {
    const { metrics, activity, trail } = this.context;
    const { name, leaseToken, cooldownMs, fencingToken } = request;
    const { releases, holdSeconds } = metrics.group(name);
    let outcome = releases.error;
    try {
      const input = { name, leaseToken, cooldownMs, fencingToken, describesFromMs: trail.describesFromMs };
      const result = await this.tableOf(name).run("release", input, call);
      if (result.status === "unsure") throw refusalFor("unsure");
      const released = result.status === "released" || result.status === "cooled";
      if (released) {
        const lease = "heldMs" in result ? result.ended : result.lease;
        const heldMs =
          "heldMs" in result ? result.heldMs : Math.max(result.timing.redisNow - result.lease.grantedAt, 0);
        (lease?.longLived ? metrics.group(name, true).holdSeconds : holdSeconds).observe(heldMs / 1000);
        activity.held(name, heldMs);
        if (lease) trail.released(lease, heldMs);
      }
      outcome = released ? releases.released : releases.not_held;
      return { released };
    } finally {
      outcome.inc();
    }
  }

  async forceRelease(request: ForceReleaseRequest, call: Call): ResultOf<"forceRelease"> {
    const table = this.tableOf(request.name);
    const result = await table.run("revoke", request, call);
    if (result.status === "absent") return { released: false, remainingMs: 0 };
    // The peers must mirror the revocation before it is reported. After a loss they could otherwise restore
    // the lease as held, and its holder could renew it.
    await table.sync.roster.spread(table.partition.floor);
    this.context.metrics.group(request.name).forceReleases.inc();
    if (result.status === "released") {
      if (result.ended) this.context.trail.released(result.ended, result.heldMs);
      return { released: true, remainingMs: 0, owner: result.ended?.owner ?? "" };
    }
    return { released: true, remainingMs: result.remainingMs, owner: result.lease.owner };
  }

  async inspect({ name, leaseToken }: InspectRequest, call: Call): ResultOf<"inspect"> {
    const input = {
      name,
      leaseToken,
      maxHolders: limits.holdersInInspect,
      maxWaiters: limits.waitersInInspect,
    };
    const { lock, heldByToken } = await this.tableOf(name).run("inspect", input, call);
    return { lock, heldByToken };
  }

  async watch(request: WatchRequest, call: Call): ResultOf<"watch"> {
    const { name, version, waitMs } = request;
    const { watches } = this.tableOf(name);
    const changed = version && waitMs > 0 ? await watches.wait(request, call) : undefined;
    return changed ?? watches.current(name).catch(() => undefined);
  }

  async look(name: string, call: Call): ResultOf<"look"> {
    const { lock } = await this.inspect({ name, leaseToken: "" }, call);
    return { lock, version: versionOf(lock) };
  }

  top(request: TopRequest): ResultOf<"top"> {
    return this.busiest.ask(request);
  }

  list(request: ListRequest, call: Call): ResultOf<"list"> {
    return listLocks(this.tables, request, call);
  }

  private tableOf(name: string): LockTable {
    return this.tables[this.store.indexOf(name)] as LockTable;
  }
}
