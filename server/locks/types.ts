// The interface between the transport and the gateway's logic. Requests arrive here already validated.
import type { Call } from "./call.js";

export type Mode = "exclusive" | "shared" | "semaphore";

export type ErrorCode =
  | "ABORTED"
  | "CANCELLED"
  | "FAILED_PRECONDITION"
  | "INVALID_ARGUMENT"
  | "NOT_FOUND"
  | "PERMISSION_DENIED"
  | "RESOURCE_EXHAUSTED"
  | "UNAUTHENTICATED"
  | "UNAVAILABLE";

/** An answer other than OK. Its message goes to the caller, and never holds a secret. */
export class Refusal extends Error {
  constructor(
    readonly code: ErrorCode,
    message: string,
  ) {
    super(message);
  }
}

export interface AcquireRequest {
  name: string;
  /** Never empty: the transport makes one if the caller didn't. */
  leaseToken: string;
  ttlMs: number;
  waitMs: number;
  owner: string;
  mode: Mode;
  /** Zero unless the mode is "semaphore". */
  maxHolders: number;
  maxWaiters: number;
  /** For a swap: the fencing token of the lease to replace. Otherwise 0. */
  replaces: number;
  longLived: boolean;
}

export interface Grant {
  leaseToken: string;
  fencingToken: number;
  ttlMs: number;
  waitedMs: number;
  alreadyHeld: boolean;
}

export interface RenewRequest {
  name: string;
  leaseToken: string;
  ttlMs: number;
  /** If set, a lease with another fencing token keeps its deadline. The answer says which lease it is. */
  fencingToken?: number;
}

export interface ReleaseRequest {
  name: string;
  leaseToken: string;
  cooldownMs: number;
  fencingToken: number;
}

export interface InspectRequest {
  name: string;
  /** May be empty. */
  leaseToken: string;
}

export interface WatchRequest {
  name: string;
  /** May be empty. */
  version: string;
  waitMs: number;
}

export interface Watched {
  lock: LockInfo;
  version: string;
}

export interface TopRequest {
  /** Counts the names that start with any of these. */
  prefixes: readonly string[];
  limit: number;
}

export interface Activity {
  readonly name: string;
  waiters: number;
  waits: number;
  waitedMs: number;
  refusals: number;
  heldMs: number;
}

export interface TopLocks {
  locks: Activity[];
  gateways: number;
  missingGateways: number;
}

export interface ListRequest {
  /** Lists the names that start with any of these. */
  prefixes: readonly string[];
  /** Lists only the names that sort after this one. Empty for the first page. */
  after: string;
  /** 1 to 1,000. */
  pageSize: number;
}

export interface ForceReleaseRequest {
  name: string;
  fencingToken: number;
  immediate: boolean;
}

export interface Holder {
  owner: string;
  mode: Mode;
  fencingToken: number;
  heldMs: number;
  remainingMs: number;
  maxHolders: number;
  ending: boolean;
}

export interface LockInfo {
  name: string;
  holders: Holder[];
  holderCount: number;
  waiters: number;
  oldestWaitMs: number;
  queue: { owner: string; mode: Mode; waitedMs: number }[];
}

/**
 * Every method rejects with a `Refusal`, and settles by itself soon after its call ends.
 * A grant that `acquire` resolves with counts as reported: send it without waiting on anything.
 */
export interface LockService {
  acquire(request: AcquireRequest, call: Call): Promise<Grant>;
  renew(request: RenewRequest, call: Call): Promise<{ fencingToken: number; ttlMs: number }>;
  release(request: ReleaseRequest, call: Call): Promise<{ released: boolean }>;
  inspect(request: InspectRequest, call: Call): Promise<{ lock: LockInfo; heldByToken: boolean }>;
  /** Resolves with the lock at a change, or when the wait ends. If Redis can't answer then, call `look`. */
  watch(request: WatchRequest, call: Call): Promise<Watched | undefined>;
  look(name: string, call: Call): Promise<Watched>;
  top(request: TopRequest): Promise<TopLocks>;
  /** `next` is the `after` of the next page, and undefined on the last. */
  list(request: ListRequest, call: Call): Promise<{ locks: LockInfo[]; next: string | undefined }>;
  /** `owner` is for the log. */
  forceRelease(
    request: ForceReleaseRequest,
    call: Call,
  ): Promise<{ released: boolean; remainingMs: number; owner?: string }>;
}
