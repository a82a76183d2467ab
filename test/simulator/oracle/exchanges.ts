// What the clients sent and heard.
import type { ErrorCode, LockInfo } from "../../../server/locks/types.js";
import type { CallStep, Limit } from "../plan.js";
import type { Life } from "./history.js";

export interface Reply {
  fencingToken?: number;
  ttlMs?: number;
  waitedMs?: number;
  released?: boolean;
  lock?: LockInfo;
}

/** One try of one call. A time that hasn't come is Infinity. */
export interface Exchange {
  readonly step: CallStep;
  readonly client: Client;
  /** The lease that the client meant. */
  readonly lease: Lease | undefined;
  readonly life: Life;
  readonly isRetry: boolean;
  readonly sentAt: number;
  /** When the client heard the outcome, or stopped listening. */
  endedAt: number;
  outcome: "pending" | "unheard" | "OK" | ErrorCode;
  reply?: Reply;
  /** When the gateway answered or died, and what it said. The client may not have heard it. */
  answeredAt: number;
  answer?: "OK" | ErrorCode;
}

export interface Lease {
  readonly client: Client;
  readonly fencingToken: number;
  readonly grant: Exchange;
  limit: Limit;
  /** Each answer that said for how long it lasts. */
  promises: { exchange: Exchange; until: number }[];
  /** From then on its client no longer relies on it, whatever was promised. */
  givenUpAt: number;
  /** Whether anyone has asked to revoke it, and to do so at once. */
  threatened: "no" | "revoke" | "revoke now";
  /** The answer that it was revoked. */
  revoked?: Exchange;
}

export interface Client {
  readonly name: string;
  readonly lock: string;
  readonly exchanges: Exchange[];
  /** The last that it was granted. */
  lease?: Lease;
  /** While a swap's outcome is unknown: what the old lease allowed. */
  swapping?: Pick<Lease, "limit" | "givenUpAt"> | undefined;
  releasing: boolean;
  /** The first answer to a release. */
  released?: Exchange;
}

export const newClient = (name: string, lock: string): Client => ({
  name,
  lock,
  exchanges: [],
  releasing: false,
});

export const isUnknown = ({ outcome }: Exchange): boolean =>
  outcome === "unheard" || outcome === "UNAVAILABLE";

export const validUntil = ({ promises, givenUpAt }: Lease): number =>
  Math.min(givenUpAt, Math.max(...promises.map(({ until }) => until)));

export const limitOf = (step: CallStep): Limit => ("limit" in step ? step.limit : undefined) ?? 1;

export const waitOf = (step: CallStep): number => (step.do === "acquire" ? (step.waitMs ?? 0) : 0);

/** The one admission rule. */
export const fitTogether = (limits: readonly Limit[]): boolean => limits.length <= Math.min(...limits);

/** The longest life that a call can have given its client's lease. */
export function lifeAskedBy({ step, client }: Exchange): number {
  if (step.do === "release") return step.cooldownMs ?? 0;
  if (step.do === "revoke" || step.do === "inspect") return 0;
  return (
    step.ttlMs ??
    Math.max(
      0,
      ...client.exchanges.map(({ step }) => (step.do === "acquire" || step.do === "swap" ? step.ttlMs : 0)),
    )
  );
}
