// What a driver reads on standard input and writes on standard output: one JSON object on each line.

export interface Settings {
  address: string[];
  token?: string;
  /** Paths of PEM files. Either of the first two turns TLS on. */
  caFile?: string;
  certFile?: string;
  keyFile?: string;
  retryMs?: number;
  /** Opens the `FakeLockClient`. All those of one group share their locks. */
  fakeGroup?: string;
}

/** An option that is left out keeps the client's default. */
export interface Options {
  ttlMs?: number;
  waitMs?: number;
  shared?: boolean;
  maxHolders?: number;
  maxWaiters?: number;
  owner?: string;
  autoRenew?: boolean;
}

export interface Grant {
  name: string;
  fencingToken: number;
}

export interface Lock {
  holders: {
    owner: string;
    fencingToken: number;
    /** As in the proto, such as MODE_SHARED. */
    mode: string;
    heldMs: number;
    remainingMs: number;
    ending: boolean;
  }[];
  waiters: number;
}

/** A call that a leader makes from inside a callback: to its candidacy, its term's lease or its client. */
export type InnerCall = "resign" | "release" | "close";

export interface CandidateOptions {
  ttlMs?: number;
  /** What each of the two callbacks calls just before it returns. */
  onElected?: InnerCall;
  onLost?: InnerCall;
}

/** A client or a hold (a lease, a group or a candidacy) is named by the id of the request that made it. */
export type Request =
  | ({ op: "open" } & Settings)
  | { op: "close"; client: number }
  /** Returns a Grant. `tryAcquire` returns null if the lock is taken. */
  | ({ op: "acquire" | "tryAcquire"; client: number; name: string } & Options)
  /** Returns a Grant for each lease, which the driver looks up by name with the group's `get`. */
  | ({ op: "acquireAll"; client: number; names: string[] } & Options)
  /** The work reports `working`, and waits for `finish`. Then it returns "done". */
  | ({ op: "withLock"; client: number; name: string } & Options)
  /** With `fail`, the work throws an error of its own, whose code is WORK_FAILED. */
  | { op: "finish"; hold: number; fail: boolean }
  /**
   * Returns at once. `onElected` reports the event "elected", and works until `finish`, even if its term
   * ends. `onLost` reports its reason's code as an event. An inner call's name is an event once it returns.
   */
  | ({ op: "stand"; client: number; name: string } & CandidateOptions)
  | { op: "resign"; hold: number }
  /** Ends the wait of an `acquire`. */
  | { op: "cancel"; hold: number }
  | { op: "renew"; hold: number }
  /** Returns whether the hold had lasted. */
  | { op: "release"; hold: number; cooldownMs?: number }
  /** Returns milliseconds. */
  | { op: "remaining"; hold: number }
  /** Returns a Lock. */
  | { op: "inspect"; client: number; name: string }
  /** Returns the names. */
  | { op: "list"; client: number; prefix: string }
  /** Returns whether there was such a lease. */
  | { op: "forceRelease"; client: number; name: string; fencingToken: number; immediate: boolean };

/** `code` is the condition's name in docs/clients.md. */
export interface Failure {
  code: string;
  message: string;
  cause?: Failure | null;
}

/** Each request gets one `result` or `error`. The id of any other report is the hold's. */
export type Report = { id: number } & (
  | { result: unknown }
  | { error: Failure }
  | { working: Grant }
  | { lost: Failure }
  | { event: string }
);
