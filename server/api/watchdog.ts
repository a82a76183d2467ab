// Renews the lease of one Hold, until the lease or the call ends.
import { performance } from "node:perf_hooks";
import { holdersInInspect, maxWaitMs } from "../limits.js";
import { Call } from "../locks/call.js";
import { refusalFor } from "../locks/refusals.js";
import { type LockService, Refusal, type RenewRequest } from "../locks/types.js";
import type { OpenCall } from "./handlers.js";
import * as limits from "./limits.js";
import type { HoldRequest } from "./requests.js";
import { cancelled, Overdue } from "./status.js";

/** The lease holds for `ttlMs`, from `waitedMs` after the call's arrival. */
export interface Renewal {
  fencingToken: number;
  ttlMs: number;
  waitedMs: number;
}

const lost = refusalFor("lost");
const olderLease = new Refusal(
  "UNAVAILABLE",
  "this lease_token holds a lease with a lower fencing token; yours may still be restored",
);
const handedOver = new Refusal(
  "UNAVAILABLE",
  "this gateway has renewed the lease for the last time; send a Hold with its fencing_token",
);
const silent = new Refusal("UNAVAILABLE", "the caller's host has stopped answering");
const overdue = new Overdue("max_hold_ms or the deadline has passed, so the lease is no longer renewed");

/** A lease token can outlive a lease: a swap gives it a newer one, and an old copy of Redis an older one. */
export async function renewOnce(
  locks: LockService,
  { name, leaseToken, ttlMs }: RenewRequest,
  fencingToken: number,
  call: Call,
): Promise<{ ttlMs: number }> {
  const renewed = await locks.renew({ name, leaseToken, ttlMs, fencingToken }, call);
  if (renewed.fencingToken === fencingToken) return renewed;
  throw renewed.fencingToken > fencingToken ? lost : olderLease;
}

export class Watchdog {
  readonly fencingToken: number;
  private readonly endsAt: number;
  private state: "resting" | "renewing" | "stopped" = "resting";
  private settle: (reason: unknown) => void = () => {};
  private reportedAt = performance.now();
  private renewalTimer: NodeJS.Timeout | undefined = undefined;
  private watchTimer: NodeJS.Timeout | undefined = undefined;
  private renewalCall: Call | undefined = undefined;
  private watchCall: Call | undefined = undefined;

  constructor(
    private readonly locks: LockService,
    private readonly request: HoldRequest,
    private readonly call: OpenCall,
    private last: Renewal,
    private readonly report: (renewal: Renewal) => void,
  ) {
    this.fencingToken = last.fencingToken;
    this.endsAt = Math.min(this.reportedAt + request.maxHoldMs, call.timesOutAt);
  }

  /** Rejects with the reason for which it was stopped, if there is one. */
  run(): Promise<void> {
    return new Promise((resolve, reject) => {
      this.settle = (reason) => (reason ? reject(reason) : resolve());
      this.call.onEnd(() => this.schedule(0));
      // Most leases are released before the watch starts, and then need no timer for a renewal.
      const firstAt = Math.min(this.nextRenewalAt, this.endsAt);
      const renewsEarly = firstAt <= this.reportedAt + limits.holdWatchAfterMs;
      this.watchTimer = setTimeout(() => {
        void this.watch();
        if (!this.renewalTimer) this.schedule(this.nextRenewalAt);
      }, limits.holdWatchAfterMs);
      if (renewsEarly) this.schedule(this.nextRenewalAt);
    });
  }

  stop(reason?: unknown): void {
    this.state = "stopped";
    clearTimeout(this.renewalTimer);
    clearTimeout(this.watchTimer);
    this.renewalCall?.end("cancelled");
    this.watchCall?.end("cancelled");
    this.settle(reason);
  }

  private get nextRenewalAt(): number {
    if (this.call.ended) return 0;
    const everyMs = Math.min(this.request.acquire.ttlMs / 3, limits.holdRenewalMs);
    return this.call.arrivedAt + this.last.waitedMs + everyMs;
  }

  private get leaseEndsAt(): number {
    return this.call.arrivedAt + this.last.waitedMs + this.last.ttlMs;
  }

  private schedule(at: number): void {
    if (!this.call.listening) this.stop(cancelled);
    if (this.state !== "resting") return;
    clearTimeout(this.renewalTimer);
    const ms = Math.ceil(Math.min(at, this.endsAt) - performance.now());
    const action = at < this.endsAt ? () => void this.renew() : () => this.stop(overdue);
    this.renewalTimer = setTimeout(action, Math.max(ms, 0));
  }

  private async renew(): Promise<void> {
    const { call, fencingToken } = this;
    const { acquire, graceMs } = this.request;
    const now = performance.now();
    if (now >= this.endsAt) return this.stop(overdue);
    if (call.connection.isSilent) return this.retry(silent);
    const isLast = call.ended === "draining";
    const lastMs = Math.min(graceMs, acquire.ttlMs + Math.floor(this.endsAt - now));
    const request = { ...acquire, ttlMs: Math.max(acquire.ttlMs, isLast ? lastMs : 0) };
    this.state = "renewing";
    this.renewalCall = new Call(call.source, now, Math.min(this.leaseEndsAt, this.endsAt));
    try {
      const { ttlMs } = await renewOnce(this.locks, request, fencingToken, this.renewalCall);
      if (!this.rest()) return;
      this.tell({ fencingToken, ttlMs, waitedMs: Math.floor(now - call.arrivedAt) });
      if (isLast) this.stop(handedOver);
      else this.schedule(this.nextRenewalAt);
    } catch (error) {
      if (this.rest()) this.retry(error);
    }
  }

  /** Returns false if it was stopped during the renewal. */
  private rest(): boolean {
    if (this.state === "renewing") this.state = "resting";
    return this.state === "resting";
  }

  private retry(error: unknown): void {
    const now = performance.now();
    if (!(error instanceof Refusal) || error.code === "NOT_FOUND" || now >= this.leaseEndsAt) {
      this.stop(error);
      return;
    }
    // The last message is still true, and a proxy would cut a call that stays quiet.
    if (now - this.reportedAt >= limits.holdRenewalMs) this.tell(this.last);
    this.schedule(now + limits.holdRetryMs);
  }

  private tell(renewal: Renewal): void {
    const { fencingToken, ttlMs, waitedMs } = renewal;
    this.last = renewal;
    this.reportedAt = performance.now();
    this.report({ fencingToken, ttlMs, waitedMs });
  }

  /** Learns of a revocation, or of a release through another gateway, long before a renewal would. */
  private async watch(version = "unknown"): Promise<void> {
    const request = { name: this.request.acquire.name, version, waitMs: maxWaitMs };
    this.watchCall = new Call(this.call.source, performance.now(), Infinity);
    const changed = await this.locks.watch(request, this.watchCall).catch(() => undefined);
    if (this.state === "stopped") return;
    if (!changed) {
      this.watchTimer = setTimeout(() => void this.watch(), limits.holdWatchRetryMs);
      return;
    }
    const { holders, holderCount } = changed.lock;
    const own = holders.find(({ fencingToken }) => fencingToken === this.fencingToken);
    if (own && !own.ending) void this.watch(changed.version);
    // Among more holders than a look lists, only a renewal can tell.
    else if (own || holderCount <= holdersInInspect) this.stop(lost);
  }
}
