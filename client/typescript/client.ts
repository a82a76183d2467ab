import type { LockInfo__Output } from "../../proto/generated/fenceline/v1/LockInfo.js";
import { acquire } from "./acquire.js";
import { batcher } from "./batcher.js";
import { isInCallback } from "./callbacks.js";
import { LockElection } from "./election.js";
import { endpointsFrom } from "./endpoint.js";
import { closedError, invalid, LockError } from "./errors.js";
import type { HeldLease } from "./lease.js";
import { Watchdog } from "./lease.js";
import { acquireAll } from "./lease-group.js";
import { lockInfo } from "./lock-info.js";
import {
  count,
  defaultWaitMs,
  duration,
  flag,
  knownOptions,
  lockName,
  maxNameBytes,
  maxRemarkBytes,
  maxWaitMs,
  requestFrom,
  text,
} from "./options.js";
import { type StandInOptions, standIn } from "./stand-in.js";
import type { Answer, Operation } from "./stream.js";
import { defaultRetryMs } from "./timing.js";
import { call, Transport } from "./transport.js";
import type {
  AcquireOptions,
  Batcher,
  BatcherOptions,
  BatchWork,
  ClientOptions,
  Election,
  ForceReleaseOptions,
  ForceReleaseResult,
  Lease,
  LeaseGroup,
  LockInfo,
  TopLocks,
  TopOptions,
  WatchOptions,
} from "./types.js";
import { watch } from "./watch.js";

type Work<T> = (lease: Lease) => T | PromiseLike<T>;

/** One client serves a whole process. It connects on first use. */
export class LockClient implements AsyncDisposable {
  readonly #watchdog = new Watchdog();
  readonly #transport: Transport;
  #closing: Promise<void> | undefined;

  constructor(options?: ClientOptions) {
    const given = knownOptions(options, [
      "address",
      "token",
      "tokenFile",
      "tls",
      "allowInsecureToken",
      "retryMs",
      "keepTrying",
    ]);
    const retryMs = duration("retryMs", given.retryMs ?? defaultRetryMs, 100, maxWaitMs);
    const { keepTrying = (): boolean => false } = given;
    if (typeof keepTrying !== "function") throw invalid("keepTrying must be a function");
    const leases = this.#watchdog.leases.all;
    const endpoints = (given as StandInOptions)[standIn]?.(leases) ?? endpointsFrom(given);
    this.#transport = new Transport(endpoints, retryMs, () => leases.length > 0, keepTrying);
  }

  /**
   * Runs the work under the lock, then releases it. Rejects with LOST if the lease didn't last. If the work
   * also threw, that error is the `cause`.
   */
  withLock<T>(name: string, work: Work<T>): Promise<T>;
  withLock<T>(name: string, options: AcquireOptions | undefined, work: Work<T>): Promise<T>;
  async withLock<T>(name: string, second: AcquireOptions | Work<T> | undefined, third?: Work<T>): Promise<T> {
    const work = third ?? second;
    if (typeof work !== "function") throw invalid("withLock needs a function as its last argument");
    const lease = (await this.#acquire(
      name,
      third ? (second as AcquireOptions) : undefined,
      "fail",
    )) as HeldLease;
    this.#transport.beginWork();
    let outcome: { value: T } | { error: unknown };
    try {
      if (lease.remainingMs() === 0) throw lease.loss;
      outcome = { value: await work(lease) };
    } catch (error) {
      outcome = { error };
    }
    try {
      await lease.release();
    } catch {
      // The work is done all the same, and the lease runs out by itself.
    }
    this.#transport.endWork();
    const { loss } = lease;
    if ("value" in outcome) {
      if (loss) throw loss;
      return outcome.value;
    }
    if (!loss || loss === outcome.error) throw outcome.error;
    throw new LockError(loss.code, loss.message, { cause: outcome.error });
  }

  /** Waits for the lock, for 30 s by default. Rejects with BUSY if it is still taken then. */
  acquire(name: string, options?: AcquireOptions): Promise<Lease> {
    return this.#acquire(name, options, "fail") as Promise<Lease>;
  }

  /** Returns undefined if the lock is taken. By default it doesn't wait. */
  tryAcquire(name: string, options?: AcquireOptions): Promise<Lease | undefined> {
    return this.#acquire(name, options, "undefined");
  }

  /**
   * Takes all the locks or none, within one `waitMs`, in an order that rules out a deadlock. Once it has the
   * first name, even `waitMs: 0` waits up to 50 ms for the others.
   */
  acquireAll(names: Iterable<string>, options?: AcquireOptions): Promise<LeaseGroup> {
    return acquireAll(
      names,
      (name) => requestFrom(name, options, defaultWaitMs),
      (request, ifBusy) => acquire(this.#transport, this.#watchdog, request, ifBusy),
    );
  }

  /** For a hot lock: one lease, and one run of the work, serve all the calls that wait for a name. */
  batcher<Item, Result>(work: BatchWork<Item, Result>, options?: BatcherOptions): Batcher<Item, Result> {
    return batcher((name, each, run) => this.withLock(name, each, run), work, options);
  }

  /** Says who holds a lock and how many wait. A free name has no holders. */
  async inspect(name: string): Promise<LockInfo> {
    return lockInfo(
      (await this.#ask({ inspect: { name: lockName(name) } }, "inspect")).lock as LockInfo__Output,
    );
  }

  /** Yields what `inspect` would: now, and whenever the holders change. It may skip a brief state. */
  watch(name: string, options?: WatchOptions): AsyncGenerator<LockInfo, void, undefined> {
    return watch(this.#transport, name, options, (lock) => [lock]);
  }

  /** An election whose leader is the holder of this lock. */
  election(name: string): Election {
    return new LockElection(lockName(name), () => this.inspect(name), this.#transport, this.#watchdog);
  }

  /** The locks with the most waiting, refusals and hold time in the last minute, over all gateways. */
  async top(options?: TopOptions): Promise<TopLocks> {
    const { prefix, limit } = knownOptions(options, ["prefix", "limit"]);
    const top = {
      prefix: text("prefix", prefix ?? "", maxNameBytes),
      limit: count("limit", limit ?? 10, 50),
    };
    const { locks, gateways, missingGateways } = await this.#ask({ top }, "top");
    return { locks: locks.map((activity) => ({ ...activity })), gateways, missingGateways };
  }

  /** The locks that have a holder or a waiter, in the byte order of their names, a page at a time. */
  async *list(prefix?: string): AsyncGenerator<LockInfo, void, undefined> {
    prefix = text("prefix", prefix ?? "", maxNameBytes);
    let pageToken = "";
    do {
      const page = await this.#ask({ listLocks: { prefix, pageToken } }, "listLocks");
      yield* page.locks.map(lockInfo);
      pageToken = page.nextPageToken;
    } while (pageToken);
  }

  /** Revokes somebody else's lease: it can no longer be renewed, and ends at its deadline. */
  async forceRelease(name: string, options: ForceReleaseOptions): Promise<ForceReleaseResult> {
    const { fencingToken, immediate, reason } = knownOptions(options, [
      "fencingToken",
      "immediate",
      "reason",
    ]);
    const forceRelease = {
      name: lockName(name),
      fencingToken: count("fencingToken", fencingToken, Number.MAX_SAFE_INTEGER),
      immediate: flag("immediate", immediate ?? false),
      reason: text("reason", reason ?? "", maxRemarkBytes),
    };
    const { released, longRemainingMs } = await this.#ask({ forceRelease }, "forceRelease");
    return { released, remainingMs: longRemainingMs };
  }

  /**
   * Ends every wait, stops renewing and aborts the signal of every lease. It frees no lock: a release
   * still gets through afterwards. It waits up to 5 s for calls in flight, work inside `withLock` and
   * a leader's callbacks. Inside such a callback, it doesn't wait.
   */
  close(): Promise<void> {
    if (!this.#closing) {
      this.#closing = this.#transport.close();
      const error = closedError();
      for (const lease of [...this.#watchdog.leases.all]) lease.stop(error);
    }
    return isInCallback() ? Promise.resolve() : this.#closing;
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  #acquire(
    name: string,
    options: AcquireOptions | undefined,
    ifBusy: "fail" | "undefined",
  ): Promise<HeldLease | undefined> {
    try {
      const request = requestFrom(name, options, ifBusy === "fail" ? defaultWaitMs : 0);
      return acquire(this.#transport, this.#watchdog, request, ifBusy);
    } catch (error) {
      return Promise.reject(error);
    }
  }

  async #ask<K extends NonNullable<Answer["response"]>>(
    request: Operation,
    kind: K,
  ): Promise<NonNullable<Answer[K]>> {
    if (this.#closing) throw closedError();
    const response = (await call(this.#transport, "query", request)).answer[kind];
    if (!response) throw new LockError("INTERNAL", `the gateway's answer to ${kind} is empty`);
    return response;
  }
}
