// The seam between the gateway's logic and Redis. Batching, topology and replica confirmation hide
// behind it. Times are readings of the gateway's `Clock`.
import type { AcquireRequest, LockInfo, Mode } from "./types.js";

/** A lease as Redis confirmed it: all that it takes to restore it. */
export interface Lease {
  readonly name: string;
  readonly leaseToken: string;
  readonly fencingToken: number;
  readonly mode: Mode;
  readonly maxHolders: number;
  readonly ttlMs: number;
  readonly owner: string;
  readonly replaced: number;
  readonly grantedAt: number;
  state: "held" | "revoked" | "cooldown";
  /** Counted from when the script was sent, so it is never later than Redis's own. */
  deadline: number;
  epoch: string;
}

/** When the script that gave a result was sent, and the epoch that it ran in. */
export interface Stamp {
  readonly sentAt: number;
  readonly epoch: string;
}

/** Nothing can be said yet: run the operation again once the partition has settled. */
export type Later = { status: "later" };
export type Busy = {
  status: "busy";
  waiters: number;
  holder: { fencingToken: number; remainingMs: number; owner: string } | undefined;
};
export type Confirmed<Status> = { status: Status; lease: Lease; remainingMs: number; stamp: Stamp };
export type Extended = { status: "extended"; fencingToken: number; remainingMs: number; stamp: Stamp };
type Granted = { status: "granted"; fencingToken: number; stamp: Stamp };
type Queued = { status: "queued"; ticket: number; stamp: Stamp };
type Plain<Status> = Status extends string ? { status: Status } : never;

export interface AttemptKey {
  name: string;
  leaseToken: string;
  attempt: number;
}
interface Try {
  request: AcquireRequest;
  attempt: number;
  /** Whether to keep a place where the lock can't be had now. */
  stays: boolean;
}

export interface Operations {
  acquire: {
    in: Try;
    out: Granted | Confirmed<"held"> | Queued | Busy | Plain<"full" | "ending" | "mismatch">;
  };
  /** A ticket other than 0 puts a missing place back. */
  claim: {
    in: Try & { ticket: number; waitedMs: number };
    out: Granted | Queued | Busy | Plain<"gone" | "displaced">;
  };
  leave: { in: AttemptKey; out: Plain<"done"> };
  undo: { in: AttemptKey; out: { status: "undone"; fencingToken: number } | Plain<"done"> };
  swap: { in: AcquireRequest; out: Confirmed<"held"> | Busy | Plain<"lost" | "ending" | "mismatch"> };
  /** With `noted`, a lease that this gateway last confirmed comes back as just "extended". */
  renew: {
    in: { name: string; leaseToken: string; ttlMs: number; noted: boolean };
    out: Extended | Confirmed<"held"> | Plain<"lost">;
  };
  release: {
    in: { name: string; leaseToken: string; cooldownMs: number; fencingToken: number };
    out:
      | { status: "released"; fencingToken: number; heldMs: number }
      | Confirmed<"cooled" | "cooling">
      | Plain<"absent">;
  };
  revoke: {
    in: { name: string; fencingToken: number; immediate: boolean };
    out: Confirmed<"revoked"> | Plain<"absent">;
  };
  replay: { in: Lease; out: { status: "kept" | "dropped"; stamp: Stamp } };
  check: { in: Lease; out: { status: "kept" | "dropped"; stamp: Stamp } };
  inspect: {
    in: { name: string; leaseToken: string; maxHolders: number };
    out: { status: "found"; lock: LockInfo; heldByToken: boolean };
  };
  /** `after` is empty, or at or past the prefix. */
  names: { in: { prefix: string; after: string; most: number }; out: { status: "found"; names: string[] } };
}

export type Kind = keyof Operations;
export type Input<K extends Kind> = Operations[K]["in"];
export type Output<K extends Kind> = Operations[K]["out"];

/** Redis gave no usable answer. Unless `sent` is false, the operation may have run. */
export class StoreError extends Error {
  constructor(
    message: string,
    readonly sent: boolean,
  ) {
    super(message);
  }
}

export interface PartitionListener {
  /** `previous` is empty where this gateway knew none. */
  epochChanged(previous: string): void;
  wake(attempt: number): void;
  /** A waiter was granted in the reply to some other operation, and the grant is confirmed. */
  granted(key: AttemptKey, fencingToken: number, stamp: Stamp): void;
  /** The same, but the replicas didn't confirm it. */
  unconfirmed(key: AttemptKey, fencingToken: number, error: StoreError): void;
  ended(fencingToken: number, epoch: string): void;
  expired(name: string, heldMs: number): void;
}

export interface Partition {
  /** Empty until Redis first answers. */
  readonly epoch: string;
  readonly recovering: boolean;
  /** Whether the last tick was answered. */
  readonly up: boolean;
  /** When a reply was last lost, or the epoch last changed. */
  readonly doubtedAt: number;
  listen(listener: PartitionListener): void;
  /**
   * Results come in the order of the calls. One that carries a lease is confirmed, and one that
   * says whether a lease is held is also fresh, and of the newest epoch known. Rejects with a StoreError.
   */
  run<K extends Kind>(kind: K, input: Input<K>): Promise<Output<K> | Later>;
  /** Checks the epoch and sweeps, granting nothing. "behind": there is more to do at once. */
  tick(): Promise<"settled" | "behind" | "later" | "down">;
}

export interface Store {
  readonly partitions: readonly Partition[];
  indexOf(name: string): number;
}
