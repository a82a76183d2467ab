// A schedule as data: made from a seed, written by hand, or shrunk. All times are virtual milliseconds.
import type { ErrorCode } from "../../server/locks/types.js";

export type Topology = "plain" | "sentinel" | "cluster" | "one-shard-cluster";

/** The most holders that a request tolerates: 1 is exclusive, Infinity shared, and the rest a semaphore. */
export type Limit = number;

export type Request =
  | { do: "acquire"; ttlMs: number; limit?: Limit; waitMs?: number; maxWaiters?: number }
  | { do: "swap"; ttlMs: number; limit: Limit }
  /** With no `ttlMs`, for as long as it was acquired. */
  | { do: "renew"; ttlMs?: number }
  | { do: "release"; cooldownMs?: number }
  /** Revokes the lease that the client `whose` last heard of. */
  | { do: "revoke"; whose: string; immediate?: boolean }
  | { do: "inspect" };

/** A client has one lock and one lease token, and makes its calls in their order. */
export type CallStep = Request & {
  client: string;
  lock: string;
  /** The call is sent no sooner than `at`, and than `afterMs` after the client's last call ended. */
  at: number;
  afterMs?: number;
  /** A gateway's slot for each try. The next try follows a try whose outcome is unknown. */
  via: number[];
  retryMs?: number;
  /** How the client leaves its first try. With "silently", the gateway goes on with the call. */
  leaves?: { afterMs: number; how: "cancel" | "disconnect" | "deadline" | "silently" };
  /** The first try's answer is lost between the gateway and the client. */
  losesAnswer?: boolean;
  /** Lets faults follow the moments "LABEL sent" and "LABEL answered". */
  label?: string;
  /** For a schedule that is written by hand. */
  expect?: "OK" | ErrorCode;
};

/** `connection` picks one of the gateway's connections to Redis. With none, the fault hits them all. */
export type GatewayFault = { slot: number } & (
  | { do: "start" | "drain" | "kill" }
  | { do: "pause"; ms: number }
  | { do: "break"; connection?: number }
  | { do: "slow"; ms: number; latencyMs: number }
  /** Redis runs each script call a second time, and nobody reads that reply. */
  | { do: "repeat"; ms: number; afterMs: number }
  /**
   * Messages wait until the cut ends. With `late`, requests arrive even if their connection has closed.
   * With `node`, only that Redis node is out of reach.
   */
  | {
      do: "cut";
      ms: number;
      only?: "requests" | "replies";
      connection?: number;
      node?: number;
      late?: boolean;
    }
);

export interface Failover {
  do: "failover";
  replica: number;
  /** One that "lingers" still takes writes. Behind a plain address that would be two histories. */
  old: "dies" | "hangs" | "lingers" | "demoted";
  /** From the fault to the promotion. */
  afterMs: number;
  /** From the promotion until each voter knows of it or, behind a plain address, each slot's DNS. */
  learnMs: number[];
  /** From the promotion until the old primary is a replica, at the least. */
  rejoinMs: number;
  /** The new primary's clock, against the old one's. */
  clockAheadMs?: number;
}

/** By then, the last leases of another gateway's trial are overdue. */
export const trialEndsMs = 3_000;

/** The last two were used by another gateway, and take `trialEndsMs` or longer. The copy is the snapshot's. */
export type Source =
  "its data" | "nothing" | "the snapshot" | "another history" | "a copy that was tried out";

export type RedisFault =
  | { do: "flush" | "save" | "flush-scripts" }
  | { do: "evict"; key: number; lock: string }
  | { do: "stall"; ms: number }
  | { do: "step-clock"; ms: number }
  /** With an `ms` of 0, a proxy keeps the connections open. */
  | { do: "restart"; ms: number; from: Source }
  | { do: "lag"; replica: number; ms: number }
  | Failover;

/** With `follows`, `at` counts from that moment of a call. */
export type FaultStep = (GatewayFault | RedisFault) & { at: number; follows?: string };

export type Step = CallStep | FaultStep;

export interface Plan {
  /** Decides the delay of each message and timer. */
  seed: string;
  topology: Topology;
  replicas: number;
  minReplicas: number;
  /** As with `replica-read-only no`. */
  writableReplicas: boolean;
  /** How many start at time 0. */
  gateways: number;
  maxRecoveryWaitMs: number;
  /** The most that a message takes while nothing is wrong. */
  latencyMs: number;
  /** The most fields that one HSCAN returns. */
  scanPage: number;
  /** A lock that a client watches throughout. */
  watched?: string;
  /** No step starts later. Then everything heals, and the clients release what they know of. */
  endsAt: number;
  steps: Step[];
}

export const isCall = (step: Step): step is CallStep => "client" in step;
