// What a world and its client processes say to each other.
import type { LanguageName } from "../../conformance/drivers/languages.js";
import type { Attempt } from "../history.js";
import type { Subject } from "../subjects.js";

export interface ClientPlan {
  index: number;
  /** Differs for each start of the process. */
  life: string;
  seed: number;
  subject: Subject;
  /** Whether it makes unary calls, and never renews. */
  plain: boolean;
  /** Another language's client, in place of the TypeScript one. */
  language?: LanguageName;
  gateways: string[];
  redisUrl: string;
}

export interface Request {
  name: string;
  /** As in Attempt. */
  maxHolders?: number;
  ttlMs: number;
  waitMs: number;
  /** The rest is for the plain client. It asks this gateway first. */
  gateway?: number;
  /** It sends its Release to this gateway first. */
  releaseAt?: number;
  cooldownMs?: number;
}

export type ToClient =
  | { type: "take"; id: string; request: Request }
  | { type: "release"; id: string }
  /** The plain client cancels its call, and leaves the rest to the gateway. */
  | { type: "hang-up"; id: string }
  | { type: "finish-work" }
  | { type: "count-waiters"; id: string; name: string }
  /** Absent if the counter refused the fencing token. */
  | { type: "value"; id: string; value?: number };

export type FromClient =
  | { type: "ready" }
  | { type: "attempt"; attempt: Attempt }
  | { type: "waiters"; id: string; count: number }
  | { type: "read"; id: string; name: string; fencingToken?: number }
  | { type: "write"; id: string; name: string; fencingToken?: number; value: number };

/** Sends the messages of one turn of the event loop together, since a write costs more than a lock. */
export function batching<T>(write: (messages: T[]) => void): (message: T) => void {
  const waiting: T[] = [];
  return (message) => {
    if (waiting.push(message) === 1) setImmediate(() => write(waiting.splice(0)));
  };
}
