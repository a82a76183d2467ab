// The interface between the gateway's logic and Redis. It hides batching, topology and confirmation. Times
// are readings of the gateway's clock, except in a `Lease`, which keeps Redis's.
import type { AcquireRequest, Activity, LockInfo, Mode, RenewRequest, TopRequest } from "./types.js";

/** The names of the roster and of the tombstones start with this. A caller's name can't contain it. */
export const reservedPrefix = "\uFFFD";
export const rosterName: string = `${reservedPrefix}roster`;

/** A lease as Redis confirmed it, with all that is needed to restore it. */
export interface Lease {
  readonly name: string;
  readonly leaseToken: string;
  readonly fencingToken: number;
  readonly mode: Mode;
  readonly maxHolders: number;
  readonly ttlMs: number;
  readonly owner: string;
  readonly longLived: boolean;
  /** A number that only the script reads, and that a replay must bring back. See records.lua. */
  readonly extra: number;
  grantedAt: number;
  deadline: number;
  state: "held" | "revoked" | "cooldown";
  /** The gateway that granted it. Zero in that gateway's own note. */
  readonly gateway: number;
  /** The attempt that may still undo it. Zero once it is known to have been reported. */
  attempt: number;
}

export interface EndedLease {
  readonly name: string;
  readonly fencingToken: number;
}

/** Ranges of fencing tokens, as a flat ascending list: from, to, from, to. Each excludes its `from`. */
export type Ranges = readonly number[];

/** When the script call was sent, and Redis's time when it ran. */
export interface Timing {
  readonly sentAt: number;
  readonly redisNow: number;
}

/**
 * There is no answer yet: run the operation again. `outdated` is its result in a past epoch. Redis may or may
 * not have kept that write.
 */
export type Later = { status: "later"; outdated?: { status: string } };
export type Busy = {
  status: "busy";
  waiters: number;
  holder: { fencingToken: number; remainingMs: number; owner: string } | undefined;
};
type Confirmed<Status> = { status: Status; lease: Lease; remainingMs: number; timing: Timing };
export type Granted = { status: "granted"; fencingToken: number; timing: Timing };
/**
 * A parked place needs no more claims until it is woken. `waitedMs` includes the wait of earlier attempts.
 */
export type Queued = { status: "queued" | "parked"; ticket: number; waitedMs: number; timing: Timing };
/** `ended` is set after a revocation, or if the lease was held for `describesFromMs` or longer. */
type Released = { status: "released"; fencingToken: number; heldMs: number; ended?: Lease };
type Plain<Status> = Status extends string ? { status: Status } : never;

export interface AttemptKey {
  name: string;
  leaseToken: string;
  attempt: number;
}
export interface Try {
  request: AcquireRequest;
  attempt: number;
  /** Whether to keep a place if the lock can't be had now. */
  stays: boolean;
}

export interface Operations {
  /** With `canLinger`, it waits a moment for another operation to share a script call with. */
  acquire: {
    in: Try & { canLinger: boolean };
    out: Granted | Confirmed<"held"> | Queued | Busy | Plain<"full" | "ending" | "mismatch" | "crowded">;
  };
  /** A ticket other than 0 puts a missing place back. */
  claim: {
    in: Try & { ticket: number; waitedMs: number };
    out: Granted | Queued | Busy | Plain<"gone" | "displaced" | "crowded">;
  };
  leave: { in: AttemptKey; out: Granted | Plain<"done" | "crowded"> };
  undo: { in: AttemptKey; out: Plain<"undone" | "absent"> };
  swap: {
    in: AcquireRequest;
    out: Confirmed<"held"> | Busy | Plain<"lost" | "ending" | "mismatch" | "crowded">;
  };
  renew: { in: RenewRequest; out: Confirmed<"held"> | Plain<"lost"> };
  release: {
    in: {
      name: string;
      leaseToken: string;
      cooldownMs: number;
      fencingToken: number;
      describesFromMs: number;
    };
    /**
     * "unsure": a late gateway may still have the lease. It can't restore it now, but Redis can't tell if
     * there was one.
     */
    out: Released | Confirmed<"cooled" | "cooling"> | Plain<"absent" | "unsure">;
  };
  revoke: {
    in: { name: string; fencingToken: number; immediate: boolean };
    out: Released | Confirmed<"revoked"> | Plain<"absent">;
  };
  inspect: {
    in: { name: string; leaseToken: string; maxHolders: number; maxWaiters: number };
    out: { status: "found"; lock: LockInfo; heldByToken: boolean };
  };
  /** `after` is empty, or at or past the prefix. The result may also have earlier names, and repeats. */
  names: { in: { prefix: string; after: string; most: number }; out: { status: "found"; names: string[] } };
}

export type Kind = keyof Operations;
export type Input<K extends Kind> = Operations[K]["in"];
export type Output<K extends Kind> = Operations[K]["out"];

/**
 * How far this gateway has come in an epoch. Redis lets it do more at each stage.
 * "arrived": it has restored nothing. "renewing": it has restored the urgent leases.
 * "merged": it has merged its whole mirror. "serving": its peers also know of it.
 */
export type Stage = "arrived" | "renewing" | "merged" | "serving";

/** Another gateway on the roster. */
export interface Peer {
  id: string;
  host: string;
  /** Whether it has ticked lately. */
  present: boolean;
  merged: boolean;
  mark: number;
  /** Redis's time at a recent tick of it, or 0 if it hasn't come in this epoch. */
  tickedAt: number;
  /** Whether it has this gateway's machine and port. False in the window after Redis has lost everything. */
  sameSeat: boolean;
  /** The fencing token of its lease on the roster. */
  enrolment: number;
}

/** See move.lua. */
export type MoveStep = "read" | "freeze" | "finish" | "arrive" | "thaw";

/** What gateways tell each other through the log. One may be lost, or arrive twice. */
export type Message = { id: string; gateway: number } & (
  | { is: "question"; request: TopRequest }
  | { is: "answer"; counts: Activity[] }
);

/** `server/redis/lua/tick.lua` explains the fields from `covered` on. */
export interface TickRequest {
  replays: readonly Lease[];
  erasures: readonly EndedLease[];
  covered: Ranges;
  position: number;
  cursor: string;
  mark: number;
  steps: number;
  waitMs: number;
  hasWaited: boolean;
  leaving: boolean;
  listsPeers: boolean;
  messages: readonly Message[];
  history: string;
  move: MoveStep | false;
}

export interface Tick {
  status: "ticked";
  /** There is more to do at once. */
  behind: boolean;
  counter: number;
  /** For each replay: "dropped" if a later lease holds its lock. */
  replayed: ("kept" | "ended" | "dropped" | "later")[];
  /** The last page read. Undefined if the log has dropped pages that the mirror needs. */
  position: number | undefined;
  /** In order: the leases that were published or changed, and the fencing tokens of those that ended. */
  changes: (Lease | number)[];
  /** This gateway's attempts whose places are no longer parked. */
  unparked: number[];
  messages: Message[];
  cursor: string;
  /** Set if the mirror now has every published lease. */
  complete: { mark: number; covered: Ranges } | undefined;
  /** The fencing token of this gateway's lease on the roster. Zero once it has signed off. */
  enrolment: number;
  /** See parking.lua. If it changes, the places that this gateway has parked before may expire. */
  parkingId: number;
  /** Undefined unless they were asked for. */
  peers: Peer[] | undefined;
  recovering: boolean;
  /** See history.lua. It may be empty or change while a window is open. */
  history: string;
  /** Whether the locks are stopped here, for a move. */
  frozen: boolean;
}

/** Redis gave no usable answer. Unless `sent` is false, the operation may have run. */
export class StoreError extends Error {
  constructor(
    message: string,
    readonly sent: boolean,
  ) {
    super(message);
  }
}

export interface EpochChange {
  /** Empty if this gateway knew none. */
  previous: string;
  /** What to add to the times in the mirror, since Redis's time may have jumped. */
  skewMs: number;
  /** Redis has kept every write that this gateway relied on, and its log goes on. */
  intact: boolean;
}

export interface PartitionListener {
  readonly stage: Stage;
  /** Whether this gateway has served in any epoch. */
  readonly ready: boolean;
  mirrors(fencingToken: number): boolean;
  epochChanged(change: EpochChange): void;
  wake(attempt: number): void;
  /** A waiter was granted in the reply to some other operation, and the grant is confirmed. */
  granted(attempt: number, grant: Granted): void;
  /** `published` and `ended` report confirmed writes of this gateway's own. */
  published(lease: Lease): void;
  ended(lease: EndedLease): void;
  expired(lease: Lease): void;
}

export interface Partition {
  /** Empty until Redis first answers. */
  readonly epoch: string;
  readonly recovering: boolean;
  /** Whether the last tick was answered. */
  readonly up: boolean;
  /** Whether the locks have moved to another Redis. Every call fails from then on. */
  readonly moved: boolean;
  /** The highest value of the counter that this gateway has seen. */
  floor: number;
  /** Redis's time in its latest reply. */
  readonly redisNow: number;
  /** When a reply was last lost, or the epoch last changed. */
  readonly doubtedAt: number;
  listen(listener: PartitionListener): void;
  /**
   * Results come in the order in which Redis ran the operations. For one lease, that is the order of the
   * calls. A result about a lease is confirmed, and is from the newest known epoch. If it says whether the
   * lease is held, it also came within `freshReplyMs`. Rejects with a StoreError. `source` is `Call.source`.
   */
  run<K extends Kind>(kind: K, input: Input<K>, source?: object): Promise<Output<K> | Later>;
  /**
   * Run one tick at a time. A tick grants nothing. "behind": Redis is rebuilding an index, so send it again
   * at once. "failed": Redis is down, or its answer wasn't confirmed.
   */
  tick(request: TickRequest): Promise<Tick | { status: "behind" | "later" | "failed" }>;
}

export interface Store {
  readonly partitions: readonly Partition[];
  indexOf(name: string): number;
  /** Closes idle connections, and keeps the subscription to hints on a working node. */
  tick(): void;
}
