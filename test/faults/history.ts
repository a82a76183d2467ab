// What a run records. It is all that the checker knows.

/** Milliseconds on the machine's monotonic clock, which every process reads alike. */
export function now(): number {
  return Number(process.hrtime.bigint() / 1_000n) / 1_000;
}

/** One request for a lock, as its client saw it. */
export interface Attempt {
  /** It is also the `owner` of its lease. */
  id: string;
  client: number;
  name: string;
  /** The most holders that it tolerates, itself included: 1 if exclusive, and absent for a reader. */
  maxHolders?: number;
  ttlMs: number;
  askedAt: number;
  /** Only for the plain client: the gateway that it asked first. */
  gateway?: number;
  /** When it was seen to have a place in the queue. */
  queuedAt?: number;
  /** Only for the plain client: when its call last failed with an unknown outcome, and was sent again. */
  interruptedAt?: number;
  grantedAt?: number;
  fencingToken?: number;
  endedAt?: number;
  /** A lease is `taken` when it is declared lost ahead of its holder's deadline, and else `ran-out`. */
  ending?: "released" | "taken" | "ran-out" | "killed" | "not-granted";
  /** When a gateway answered its Release. */
  releasedAt?: number;
  /** The cooldown that this Release began. */
  cooldownMs?: number;
}

export interface Fault {
  kind: string;
  startedAt: number;
  /** When everything had been put back. */
  healedAt: number;
  /** Clients that it froze, or kept from their gateway. */
  stranded: number[];
  /** Gateways that it froze, cut off or killed along with Redis, or whose messages it tampered with. */
  cutOff: number[];
  /** It destroyed every copy of the writes between these times: Redis's, and those of the gateways. */
  unguarded?: { from: number; until: number };
  /** From the primary being there until fresh names were granted on every shard. */
  resumeMs?: number;
  /** A gateway was late or had just been killed, so the recovery window had a reason to wait. */
  gatewayMissing?: boolean;
}

/** A lease that ListLocks showed. */
export interface Sighting {
  /** When the list was asked for. */
  at: number;
  name: string;
  owner: string;
  fencingToken: number;
  remainingMs: number;
  ending: boolean;
}

/** A write that a lock's counter accepted. */
export interface Write {
  attempt: string;
  name: string;
  at: number;
  value: number;
}

export interface History {
  clients: number;
  /** The locks that are wanted all the time. */
  busyLocks: string[];
  attempts: Attempt[];
  faults: Fault[];
  writes: Write[];
  sightings: Sighting[];
  endedAt: number;
}
