import * as limits from "../limits.js";
import type { GroupMetrics } from "../monitoring/metrics.js";
import type { Timer } from "../runtime/clock.js";
import type { Call } from "./call.js";
import type { CoreContext } from "./context.js";
import type { HeldBack } from "./held-back.js";
import type { Mirror } from "./mirror.js";
import { asRefusal, busyRefusal, endedRefusal, lateRefusal, refusalFor } from "./refusals.js";
import {
  type AttemptKey,
  type Granted,
  type Later,
  type Output,
  type Partition,
  type Queued,
  StoreError,
  type Timing,
} from "./store.js";
import type { MirrorSync } from "./sync.js";
import { type AcquireRequest, type Grant, Refusal } from "./types.js";

/** What an attempt uses of its partition's table. */
export interface Table {
  readonly context: CoreContext;
  readonly partition: Partition;
  readonly mirror: Mirror;
  readonly sync: MirrorSync;
  readonly heldBack: HeldBack;
  readonly undo: Undo;
  /** The unanswered Acquires, by id, in their order of arrival. */
  readonly attempts: Map<number, Attempt>;
  /** The attempt that last got a place, while it still waits. */
  lastWaiter: Attempt | undefined;
}

type Result = Output<"acquire" | "claim" | "leave"> | Later;
/** What wakes a waiter: a grant from another operation's reply, or "look", which asks it to claim. */
type News = Granted | "look";

/** `news` came while an operation was running, so that operation's result may be out of date. */
type State = { is: "asking"; news?: News } | { is: "asleep"; wake(news: News): void };

interface Place {
  ticket: number;
  /** When the place was made, perhaps by an earlier attempt. */
  readonly queuedAt: number;
  /** When the script that last claimed it was sent. */
  claimedAt: number;
  /** When the place was last known to be kept: by a claim, or by a tick while it was parked. */
  keptAt: number;
  /** When to claim it next. Infinity while it is parked. */
  dueAt: number;
  waitOver: boolean;
  timer: Timer;
}

/**
 * One Acquire at this gateway, from its arrival to its answer. It has at most one operation in Redis
 * at a time, and it ends in exactly one of two ways: a grant is reported, or all it made is undone.
 */
export class Attempt {
  private state: State = { is: "asking" };
  private place: Place | undefined;
  /** Whether Redis may hold a place or a lease of this attempt. */
  private wrote = false;

  constructor(
    private readonly table: Table,
    private readonly id: number,
    readonly request: AcquireRequest,
    private readonly call: Call,
    private readonly metrics: GroupMetrics,
  ) {}

  /** Undefined unless this attempt has had a place. */
  get queuedAt(): number | undefined {
    return this.place?.queuedAt;
  }

  async run(): Promise<Grant> {
    const { table, request, call } = this;
    table.attempts.set(this.id, this);
    try {
      if (table.heldBack.any) await this.tryLater();
      for (let news: News = "look"; ; ) {
        const result: Result = news === "look" ? await this.ask() : news;
        this.wrote = true;
        switch (result.status) {
          case "granted":
            return this.accept(result);
          case "held":
            table.mirror.note(result.lease);
            return this.report(result.lease.fencingToken, result.remainingMs, result.timing, true);
          case "queued":
          case "parked":
            this.keep(result);
            news = await this.sleep(result.timing);
            break;
          case "later":
            news = await this.tryLater();
            break;
          case "gone":
            if (!this.mayHaveLapsed()) throw this.refused(refusalFor("gone"));
            break;
          case "busy":
            throw this.refused(busyRefusal(request.name, result));
          case "done":
            throw endedRefusal(call);
          case "crowded":
            throw refusalFor("crowded");
          default:
            throw this.refused(refusalFor(result.status));
        }
      }
    } catch (error) {
      throw this.failed(error);
    } finally {
      table.attempts.delete(this.id);
      this.stopWaiting();
    }
  }

  /** Makes a waiter look at the lock again, now or as soon as its running operation ends. */
  tell(news: News): void {
    const { state, place } = this;
    if (place?.dueAt === Infinity) {
      place.keptAt = Math.max(place.keptAt, this.table.sync.completeAt);
      place.dueAt = 0;
    }
    if (state.is === "asking") {
      if (news !== "look" || !state.news) state.news = news;
      return;
    }
    this.state = { is: "asking" };
    state.wake(news);
  }

  placeIsDue(now: number): boolean {
    const { place } = this;
    if (!place || this.state.is !== "asleep") return false;
    return now >= place.dueAt || place.claimedAt <= this.table.sync.doubtedAt;
  }

  private ask(): Promise<Result> {
    const { request, call, place, id: attempt } = this;
    const { partition, context } = this.table;
    const now = context.clock.now();
    if (call.ended === "cancelled" || (call.ended && !place)) throw endedRefusal(call);
    if (!place) {
      const stays = now < call.endOfWait(request.waitMs);
      // This Acquire can't be granted before `lastWaiter`, so it may share the next release's script call.
      const canLinger =
        stays &&
        request.mode === "exclusive" &&
        request.maxWaiters === 0 &&
        this.table.lastWaiter?.request.name === request.name;
      return partition.run("acquire", { request, attempt, stays, canLinger }, call.source);
    }

    this.state = { is: "asking" };
    if (call.ended)
      return partition.run(
        "leave",
        { name: request.name, leaseToken: request.leaseToken, attempt },
        call.source,
      );
    const ticket = this.mayHaveLapsed() ? place.ticket : 0;
    const waitedMs = Math.floor(now - place.queuedAt);
    return partition
      .run("claim", { request, attempt, stays: !place.waitOver, ticket, waitedMs }, call.source)
      .catch((error) => {
        // A waiter keeps trying through a failover. It fails if this gateway stays cut off from Redis.
        if (place.waitOver || context.clock.now() - place.keptAt >= limits.waiterPatienceMs) throw error;
        return { status: "later" };
      });
  }

  private keep({ status, ticket, waitedMs, timing: { sentAt } }: Queued): void {
    const { table, metrics } = this;
    const { quota, clock } = table.context;
    const dueAt = status === "parked" ? Infinity : sentAt + limits.keepPlaceEveryMs;
    if (this.place) {
      Object.assign(this.place, { ticket, claimedAt: sentAt, keptAt: sentAt, dueAt });
      return;
    }
    // Only a retry finds a place that has waited. It was let in before, and a refusal would cost it its turn.
    if (waitedMs === 0) {
      quota.leases.check(this.request);
      quota.waiters.check(this.request);
    }
    const queuedAt = clock.now() - waitedMs;
    quota.waiters.count(this.request, this.id, 1);
    table.lastWaiter = this;
    metrics.waiters.inc();
    metrics.contended.inc();
    const timer = clock.after(
      Math.max(Math.ceil(this.call.endOfWait(this.request.waitMs) - clock.now()), 0),
      () => {
        place.waitOver = true;
        this.tell("look");
      },
    );
    const place: Place = {
      ticket,
      queuedAt,
      claimedAt: sentAt,
      keptAt: sentAt,
      dueAt,
      waitOver: false,
      timer,
    };
    this.place = place;
    this.call.onEnd(() => this.tell("look"));
  }

  /**
   * Waits for news. `after` is the timing of the attempt's last result. A grant that came early counts only
   * if it is from that same reply. Any other is older than the result, so the attempt asks again.
   */
  private sleep(after?: Timing): News | Promise<News> {
    const news = this.state.is === "asking" ? this.state.news : undefined;
    if (news && news !== "look" && news.timing === after) return news;
    if (news || this.call.ended) return "look";
    return new Promise((wake) => {
      this.state = { is: "asleep", wake };
    });
  }

  private async tryLater(): Promise<News> {
    const { place, call } = this;
    if (place && !place.waitOver && !call.ended) {
      place.dueAt = 0;
      this.state = { is: "asking" };
      return this.sleep();
    }
    // Even if its wait has ended, the call gets one more try. Only Redis may say that a lock is taken.
    await this.table.heldBack.wait(
      call,
      "settled",
      place ? this.call.endOfWait(this.request.waitMs) : undefined,
    );
    return "look";
  }

  private accept({ fencingToken, timing }: Granted): Grant {
    const { mirror, context } = this.table;
    const { name, leaseToken, mode, maxHolders, ttlMs, owner, longLived } = this.request;
    if (!this.call.listening) throw endedRefusal(this.call);
    if (context.clock.now() > this.call.timesOutAt) throw lateRefusal();
    // The limit doesn't apply to a waiter, or to a lease that the mirror has already counted.
    if (!this.place && !mirror.has(fencingToken)) context.quota.leases.check(this.request);
    mirror.note({
      name,
      leaseToken,
      fencingToken,
      mode,
      maxHolders,
      ttlMs,
      owner,
      longLived,
      extra: 0,
      grantedAt: timing.redisNow,
      deadline: timing.redisNow + ttlMs,
      state: "held",
      gateway: 0,
      attempt: 0,
    });
    return this.report(fencingToken, ttlMs, timing, false);
  }

  private report(fencingToken: number, ttlMs: number, { sentAt }: Timing, alreadyHeld: boolean): Grant {
    const { arrivedAt } = this.call;
    this.metrics.acquires.granted.inc();
    this.metrics.waitSeconds.observe((this.table.context.clock.now() - arrivedAt) / 1000);
    const waitedMs = Math.max(Math.floor(sentAt - arrivedAt), 0);
    this.recordWait("granted", fencingToken);
    this.table.context.trail.granted(this.request, fencingToken, waitedMs);
    return { leaseToken: this.request.leaseToken, fencingToken, ttlMs, waitedMs, alreadyHeld };
  }

  /** Call it if Redis has said that it holds nothing of this attempt. No undo is needed then. */
  private refused(refusal: Refusal): Refusal {
    this.wrote = false;
    return refusal;
  }

  private failed(error: unknown): unknown {
    const { name, leaseToken } = this.request;
    const fromRedis = error instanceof StoreError;
    if (this.wrote || (fromRedis && error.sent))
      void this.table.undo.run({ name, leaseToken, attempt: this.id });
    const reason = fromRedis && this.call.ended ? endedRefusal(this.call) : asRefusal(error);
    const code = reason instanceof Refusal ? reason.code : undefined;
    const outcome = code === "ABORTED" ? "busy" : code === "CANCELLED" ? "cancelled" : "error";
    // A long wait is sent again every few minutes. Only its last attempt is counted.
    if (outcome !== "error" || !this.call.ended) this.metrics.acquires[outcome].inc();
    if (outcome === "busy") this.table.context.activity.refused(name);
    if (outcome === "busy" && !this.place) this.metrics.contended.inc();
    // After an error the caller tries again, and its wait goes on there.
    if (outcome !== "error" && this.call.ended !== "disconnected") this.recordWait(outcome);
    return reason;
  }

  private recordWait(outcome: string, fencingToken?: number): void {
    if (this.queuedAt === undefined) return;
    const { clock, activity, trail } = this.table.context;
    const waitedMs = Math.ceil(clock.now() - this.queuedAt);
    activity.waited(this.request.name, waitedMs);
    trail.waited(this.request, waitedMs, outcome, fencingToken);
  }

  private stopWaiting(): void {
    if (!this.place) return;
    this.place.timer.cancel();
    this.table.context.quota.waiters.count(this.request, this.id, -1);
    if (this.table.lastWaiter === this) this.table.lastWaiter = undefined;
    this.metrics.waiters.dec();
  }

  /** Whether Redis may have lost or expired the place. If not, only a Release can have removed it. */
  private mayHaveLapsed(): boolean {
    const { sync, context } = this.table;
    const { claimedAt = 0, keptAt = 0 } = this.place ?? {};
    // A parked place expires by its gateway's check-in, which may be `presentMs` older than `keptAt`.
    return claimedAt <= sync.doubtedAt || context.clock.now() - keptAt >= limits.placeMs - limits.presentMs;
  }
}

/** Removes the places and grants of failed attempts, and keeps trying until that is confirmed. */
export class Undo {
  private readonly failed: AttemptKey[] = [];
  private running = 0;

  constructor(private readonly partition: Partition) {}

  get idle(): boolean {
    return this.running === 0 && this.failed.length === 0;
  }

  /** Call it only after the attempt's own operations have ended. */
  async run(key: AttemptKey): Promise<void> {
    this.running++;
    const result = await this.partition.run("undo", key).catch(() => undefined);
    this.running--;
    if (!result || result.status === "later") this.failed.push(key);
  }

  retry(): void {
    for (const key of this.failed.splice(0)) void this.run(key);
  }
}
