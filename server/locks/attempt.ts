import type { Timer } from "../clock.js";
import * as limits from "../limits.js";
import type { GroupMetrics } from "../metrics.js";
import { answerBy } from "./held-back.js";
import type { Keeper } from "./keeper.js";
import {
  asRefusal,
  busyRefusal,
  endedRefusal,
  lateRefusal,
  recoveringRefusal,
  refusalFor,
} from "./refusals.js";
import { type Later, type Output, type Stamp, StoreError } from "./store.js";
import { type AcquireRequest, type Call, type Grant, Refusal } from "./types.js";

/**
 * One Acquire at this gateway, from its arrival to its answer. It has at most one operation in Redis
 * at a time, and it ends in exactly one of two ways: a grant is reported, or all it made is undone.
 */
export class Attempt {
  private phase: "idle" | "running" | "reported" | "failed" = "idle";
  /** Whether Redis may hold a place or a lease of this attempt. */
  private wrote = false;
  /** Its number in the queue, once it has had a place. */
  private ticket = 0;
  /** When the script that last kept the place alive was sent. */
  private keptAt = 0;
  /** Something happened while an operation was running, so its result may be out of date. */
  private woken = false;
  private waitOver: boolean;
  private heldSince = 0;
  private timer: Timer | undefined;

  constructor(
    readonly id: number,
    private readonly keeper: Keeper,
    private readonly request: AcquireRequest,
    private readonly call: Call,
    private readonly metrics: GroupMetrics,
    private readonly resolve: (grant: Grant) => void,
    private readonly reject: (reason: unknown) => void,
  ) {
    this.waitOver = request.waitMs === 0;
  }

  get waiting(): boolean {
    return this.ticket !== 0;
  }

  start(): void {
    this.call.onEnd(this.wake);
    if (this.keeper.heldBack.any && !this.call.ended) this.holdBack();
    else this.wake();
  }

  /** Looks at the lock again, now or as soon as the running operation ends. */
  readonly wake = (): void => {
    if (this.phase === "running") this.woken = true;
    if (this.phase !== "idle") return;
    this.woken = false;
    if (this.call.ended === "draining" && this.waiting) void this.leavePlace();
    else if (this.call.ended) this.fail(endedRefusal(this.call));
    else void this.ask();
  };

  placeIsDue(now: number): boolean {
    return this.waiting && this.phase === "idle" && now - this.keptAt >= limits.keepPlaceEveryMs;
  }

  granted(fencingToken: number, { sentAt, epoch }: Stamp): void {
    const { name, leaseToken, mode, maxHolders, ttlMs, owner } = this.request;
    if (this.call.ended === "cancelled") this.fail(endedRefusal(this.call));
    else if (this.keeper.clock.now() > this.call.deadline) this.fail(lateRefusal());
    else {
      this.keeper.notes.add({
        name,
        leaseToken,
        fencingToken,
        mode,
        maxHolders,
        ttlMs,
        owner,
        replaced: 0,
        grantedAt: sentAt,
        state: "held",
        deadline: sentAt + ttlMs,
        epoch,
      });
      this.report(fencingToken, ttlMs, sentAt, false);
    }
  }

  fail(reason: unknown): void {
    if (this.phase === "reported" || this.phase === "failed") return;
    // A running operation has yet to write, and is undone when it ends.
    if (this.phase === "idle" && this.wrote) this.undo();
    this.finish("failed");
    const code = reason instanceof Refusal ? reason.code : undefined;
    this.metrics.acquires[code === "ABORTED" ? "busy" : code === "CANCELLED" ? "cancelled" : "error"].inc();
    if (code === "ABORTED" && !this.waiting) this.metrics.contended.inc();
    this.reject(asRefusal(reason));
  }

  private async ask(): Promise<void> {
    const { request, id: attempt } = this;
    const stays = !this.waitOver;
    const rejoins = this.waiting && this.mayHaveLapsed();
    this.phase = "running";
    let result: Output<"acquire" | "claim"> | Later | StoreError;
    try {
      result = await (!this.waiting
        ? this.keeper.partition.run("acquire", { request, attempt, stays })
        : this.keeper.partition.run("claim", {
            request,
            attempt,
            stays,
            ticket: rejoins ? this.ticket : 0,
            waitedMs: Math.floor(this.keeper.clock.now() - this.call.arrivedAt),
          }));
    } catch (error) {
      result = error as StoreError;
    }
    if (this.resumes()) {
      if (result instanceof StoreError) this.redisFailed(result);
      else this.handle(result);
    }
  }

  /** After an operation: says whether the attempt goes on. */
  private resumes(): boolean {
    if (this.phase === "failed") this.undo();
    if (this.phase !== "running") return false;
    this.phase = "idle";
    return true;
  }

  private handle(result: Output<"acquire" | "claim"> | Later): void {
    this.wrote = true;
    switch (result.status) {
      case "granted":
        if (this.admitted(false)) this.granted(result.fencingToken, result.stamp);
        break;
      case "held":
        this.keeper.notes.add(result.lease);
        this.report(result.lease.fencingToken, result.remainingMs, result.stamp.sentAt, true);
        break;
      case "queued":
        if (this.admitted(true)) this.queued(result.ticket, result.stamp);
        break;
      case "later":
        if (this.call.ended) this.wake();
        else this.holdBack();
        break;
      case "gone":
        if (this.mayHaveLapsed()) this.wake();
        else this.refuse(refusalFor("gone"));
        break;
      case "busy":
        this.refuse(busyRefusal(this.request.name, result));
        break;
      default:
        this.refuse(refusalFor(result.status));
    }
  }

  /** Fails where Redis has said that it holds nothing of this attempt. */
  private refuse(refusal: Refusal): void {
    this.wrote = false;
    this.fail(refusal);
  }

  private redisFailed(error: StoreError): void {
    this.wrote ||= error.sent;
    const patient = this.waiting && this.keeper.clock.now() - this.keptAt < limits.waiterPatienceMs;
    if (this.call.ended) this.fail(endedRefusal(this.call));
    else if (!patient || this.waitOver) this.fail(error);
  }

  /** A newcomer counts against this gateway's limits. One that already waits is never turned away. */
  private admitted(asWaiter: boolean): boolean {
    const refusal = !this.waiting ? this.keeper.capacity.refusal(asWaiter) : undefined;
    if (refusal) this.fail(refusal);
    return !refusal;
  }

  private queued(ticket: number, { sentAt }: Stamp): void {
    if (!this.waiting) {
      this.keeper.capacity.waiters++;
      this.metrics.waiters.inc();
      this.metrics.contended.inc();
      this.setTimer(this.waitEndsAt(), () => {
        this.waitOver = true;
        this.wake();
      });
    }
    this.ticket = ticket;
    this.keptAt = sentAt;
    if (this.woken || this.call.ended) this.wake();
  }

  /** However short the wait, it still gets one try afterwards, and is never told "taken" without. */
  private holdBack(): void {
    this.keeper.heldBack.add(this.resume);
    if (this.waiting && !this.waitOver) return;
    this.heldSince ||= this.keeper.clock.now();
    this.setTimer(Math.min(answerBy(this.call), this.heldSince + limits.maxHeldBackMs), () =>
      this.fail(recoveringRefusal()),
    );
  }

  private readonly resume = (): void => {
    if (!this.waiting || this.waitOver) this.timer?.cancel();
    this.waitOver ||= this.keeper.clock.now() >= this.waitEndsAt();
    this.wake();
  };

  private async leavePlace(): Promise<void> {
    const { name, leaseToken } = this.request;
    this.phase = "running";
    // A grant that was on its way still arrives first, and is reported.
    await this.keeper.partition.run("leave", { name, leaseToken, attempt: this.id }).catch(() => undefined);
    if (this.resumes()) this.fail(endedRefusal(this.call));
  }

  private waitEndsAt(): number {
    return Math.min(this.call.arrivedAt + this.request.waitMs, answerBy(this.call));
  }

  /** Whether a missing place may be Redis's doing, and not a Release's. */
  private mayHaveLapsed(): boolean {
    return (
      this.keptAt <= this.keeper.partition.doubtedAt ||
      this.keeper.clock.now() - this.keptAt >= limits.placeMs
    );
  }

  private setTimer(at: number, action: () => void): void {
    this.timer?.cancel();
    this.timer = this.keeper.clock.after(Math.max(Math.ceil(at - this.keeper.clock.now()), 0), action);
  }

  private report(fencingToken: number, ttlMs: number, sentAt: number, alreadyHeld: boolean): void {
    this.finish("reported");
    const waitedMs = Math.max(Math.floor(sentAt - this.call.arrivedAt), 0);
    this.metrics.acquires.granted.inc();
    this.metrics.waitSeconds.observe((this.keeper.clock.now() - this.call.arrivedAt) / 1000);
    this.resolve({ leaseToken: this.request.leaseToken, fencingToken, ttlMs, waitedMs, alreadyHeld });
  }

  private undo(): void {
    const { name, leaseToken, ttlMs } = this.request;
    this.keeper.undo.add({ name, leaseToken, attempt: this.id }, ttlMs);
  }

  private finish(phase: "reported" | "failed"): void {
    this.phase = phase;
    this.timer?.cancel();
    this.keeper.attempts.delete(this.id);
    this.keeper.heldBack.delete(this.resume);
    if (!this.waiting) return;
    this.keeper.capacity.waiters--;
    this.metrics.waiters.dec();
  }
}
