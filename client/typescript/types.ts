/// <reference lib="esnext.disposable" preserve="true" />

import type { LockError } from "./errors.js";

/** Give each of `ca`, `cert` and `key` as PEM text, or as a file, which is read again for each new connection. */
export interface TlsOptions {
  /** The certificate authority to trust. Default: the file in FENCELINE_CA, or Node's own list. */
  ca?: string | Uint8Array | undefined;
  caFile?: string | undefined;
  /** This client's certificate and key, for mutual TLS. Default: the files in FENCELINE_CERT and FENCELINE_KEY. */
  cert?: string | Uint8Array | undefined;
  certFile?: string | undefined;
  key?: string | Uint8Array | undefined;
  keyFile?: string | undefined;
  /** The name or IP address that the gateway's certificate must bear. Default: the address's host. */
  serverName?: string | undefined;
}

export interface ClientOptions {
  /** `host:port`, or several, as an array or with commas. Default: FENCELINE_ADDRESS, or 127.0.0.1:50051. */
  address?: string | readonly string[] | undefined;
  /** A bearer token. Default: the file in FENCELINE_TOKEN_FILE, or else FENCELINE_TOKEN. */
  token?: string | undefined;
  /** In place of `token`: a file that holds it, and may be replaced while the client runs. */
  tokenFile?: string | undefined;
  /** Default: on if FENCELINE_TLS is true, or if FENCELINE_CA, FENCELINE_CERT or FENCELINE_KEY is set. */
  tls?: boolean | TlsOptions | undefined;
  /** Allows the token to be sent without TLS beyond loopback. Default: FENCELINE_ALLOW_INSECURE_TOKEN, or false. */
  allowInsecureToken?: boolean | undefined;
  /** How long a call keeps trying while no gateway can serve it: 100 ms to 1 h. Default: 10 s. */
  retryMs?: number | undefined;
  /**
   * Called with the cause when an attempt of `inspect`, `list`, `top`, `watch` or `forceRelease` fails. If it
   * returns true, the call's retry time starts again.
   */
  keepTrying?: ((problem: string) => boolean) | undefined;
}

export interface AcquireOptions {
  /** How long the lease lasts without a renewal: 100 ms to 14 days. Default: 30 s. */
  ttlMs?: number | undefined;
  /** How long to wait in the queue: up to 1 h, or Infinity. Default: 30 s, and 0 for `tryAcquire`. */
  waitMs?: number | undefined;
  /** Default: "exclusive". */
  mode?: "exclusive" | "shared" | undefined;
  /** Makes the lock a semaphore with this many holders. Leave `mode` out. */
  maxHolders?: number | undefined;
  /** Give up at once if this many already wait: 1 or more. Default: no limit. */
  maxWaiters?: number | undefined;
  /** Shown to whoever asks who holds the lock. Default: "host:pid". */
  owner?: string | undefined;
  /** Ends the wait. It has no effect on a lease that was granted. */
  signal?: AbortSignal | undefined;
  /** Renews after each third of `ttlMs`, and at least every 10 s, until the release. Default: true. */
  autoRenew?: boolean | undefined;
  /** Turns alerts off for a lease that is meant to be held for long, or to run out. Default: false. */
  longLived?: boolean | undefined;
}

/** `waitMs` counts for each call, until its batch starts. `maxWaiters` counts places: a batch takes one. */
export interface BatcherOptions extends Pick<AcquireOptions, "ttlMs" | "waitMs" | "maxWaiters" | "owner"> {
  /** The most items in one batch. Default: 100. */
  maxItems?: number | undefined;
}

/**
 * Returns one result for each item, in their order. An Error or a rejected promise fails only its own call.
 * A wrong number of results fails them all. It runs in the AsyncLocalStorage context that made the batcher.
 */
export type BatchWork<Item, Result> = (
  lease: Lease,
  items: readonly Item[],
) => BatchResults<Result> | PromiseLike<BatchResults<Result>>;

export type BatchResults<Result> = readonly (Result | Error | PromiseLike<Result | Error>)[];

/** Settles after the item's batch has ended. The signal takes the item out, unless its batch has started. */
export type Batcher<Item, Result> = (
  name: string,
  item: Item,
  options?: Pick<AcquireOptions, "signal">,
) => Promise<Result>;

export interface ReleaseOptions {
  /** Keeps the lock taken for this long from now, up to 14 days. Default: 0. */
  cooldownMs?: number | undefined;
}

export interface ForceReleaseOptions {
  /** The lease to revoke, from `inspect`. It keeps a later holder from being revoked by mistake. */
  fencingToken: number;
  /** Ends the lease now. A live holder then overlaps with the next until its renewal fails. Default: false. */
  immediate?: boolean | undefined;
  /** For the gateway's log. */
  reason?: string | undefined;
}

export interface ForceReleaseResult {
  /** False if no lease has that fencing token. */
  released: boolean;
  /** How much longer the lease can last. */
  remainingMs: number;
}

/** What one lease and a group of leases have in common. */
export interface Holding extends AsyncDisposable {
  /**
   * Aborts, with a LockError, before anybody else can get the lock. A release doesn't abort it. Only the
   * fencing token covers a pause after you read it, or one that a virtual machine's uptime leaves out.
   */
  readonly signal: AbortSignal;
  /** How long it is still safe to work with no further renewal. Zero once lost or released. */
  remainingMs(): number;
  /** Extends the lease to its full length from now. Rejects with LOST if it has ended. */
  renew(): Promise<void>;
  /** Returns false if the lease was already lost. Safe to repeat. */
  release(options?: ReleaseOptions): Promise<boolean>;
  /** Releases, and never rejects. */
  [Symbol.asyncDispose](): Promise<void>;
}

export interface Lease extends Holding {
  readonly name: string;
  /** Greater than that of every earlier grant of this name. Present it with each read and write. */
  readonly fencingToken: number;
}

/** The group is lost as soon as any of its leases is lost. */
export interface LeaseGroup extends Holding {
  /** One for each distinct name, in the order of their UTF-8 bytes. */
  readonly leases: readonly Lease[];
  /** The lease on one of the names. */
  get(name: string): Lease;
}

export interface Holder {
  owner: string;
  mode: "exclusive" | "shared" | "semaphore";
  fencingToken: number;
  heldMs: number;
  remainingMs: number;
  /** Zero unless the mode is "semaphore". */
  maxHolders: number;
  /** Revoked, or released with a cooldown. */
  ending: boolean;
}

export interface LockInfo {
  name: string;
  /** By fencing token, lowest first: up to 1,000 from `inspect`, and up to 10 from `list`. */
  holders: Holder[];
  /** How many hold the lock, listed or not. */
  holderCount: number;
  waiters: number;
  oldestWaitMs: number;
  /** The first 20 waiters, in their order. `list` leaves them out. */
  queue: Waiter[];
}

export interface Waiter {
  owner: string;
  mode: Holder["mode"];
  waitedMs: number;
}

/** Hears of an outage at most every 30 s. Default: a process warning of the type "FencelineWarning". */
export type ErrorHandler = (error: Error) => unknown;

export interface WatchOptions {
  /** Told while no gateway can serve the watch, which keeps trying. */
  onError?: ErrorHandler | undefined;
  /** Ends the iteration. */
  signal?: AbortSignal | undefined;
}

export interface TopOptions {
  /** Only names that begin with this. */
  prefix?: string | undefined;
  /** How many locks to list for each of `waitedMs`, `refusals` and `heldMs`: 1 to 50. Default: 10. */
  limit?: number | undefined;
}

export interface TopLocks {
  /** The most contended first. */
  locks: LockActivity[];
  /** How many gateways were counted. `missingGateways` didn't answer in time. */
  gateways: number;
  missingGateways: number;
}

/** In the last minute. */
export interface LockActivity {
  name: string;
  /** How many wait now. */
  waiters: number;
  /** How many had to wait, including those that still wait. `waitedMs` is their total time. */
  waits: number;
  waitedMs: number;
  refusals: number;
  heldMs: number;
}

export interface Leader {
  owner: string;
  /** Greater than that of every earlier leader. */
  fencingToken: number;
}

export interface Election {
  readonly name: string;
  /** Becomes a candidate. It waits without a limit, and stands again after each loss, until it resigns. */
  stand(options?: CandidateOptions): Candidacy;
  /** Undefined while nobody leads. */
  leader(): Promise<Leader | undefined>;
  /** Who leads now, and then at each change. */
  follow(options?: WatchOptions): AsyncGenerator<Leader | undefined, void, undefined>;
}

export interface CandidateOptions {
  /** What followers see, such as this process's address. Default: "host:pid". */
  owner?: string | undefined;
  /** How long a leader that has crashed keeps its successor waiting. Default: 30 s. */
  ttlMs?: number | undefined;
  /**
   * The term's signal aborts when it ends, for any reason. Its `release()` ends only this term. If either
   * callback fails, the candidate resigns.
   */
  onElected?: ((term: Lease) => unknown) | undefined;
  /** Called when the term ends. The successor waits for both callbacks, but not beyond the lease's end. */
  onLost?: ((reason: LockError) => unknown) | undefined;
  /** Told while no gateway can serve the candidate, and when it fails or its work outlasts its lease. */
  onError?: ErrorHandler | undefined;
}

export interface Candidacy extends AsyncDisposable {
  /** By this process's own clock. */
  readonly isLeader: boolean;
  /** Resolves once it has resigned or its client is closed. Rejects if it can't stand, or a callback fails. */
  readonly done: Promise<void>;
  /**
   * Leaves the queue or ends its term, and returns `done`. While a callback runs, it doesn't wait if that
   * callback calls it, or a timer or handler that the callback has started.
   */
  resign(): Promise<void>;
}
