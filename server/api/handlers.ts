// What each RPC does, whether it came as a unary call, in a session or as JSON: it validates the request,
// checks the permission, and passes the request to the LockService.
import type { Logger } from "pino";
import type { Answer } from "../../proto/generated/fenceline/v1/Answer.js";
import type { LockInfo as WireLockInfo } from "../../proto/generated/fenceline/v1/LockInfo.js";
import type { Operation__Output } from "../../proto/generated/fenceline/v1/Operation.js";
import { Call } from "../locks/call.js";
import { type Grant, type LockInfo, type LockService, Refusal } from "../locks/types.js";
import type { Caller, Credentials } from "./auth.js";
import { ConcurrencyLimit } from "./concurrency-limit.js";
import type { Connection, Connections } from "./connections.js";
import type { Holds } from "./hold.js";
import * as limits from "./limits.js";
import * as requests from "./requests.js";
import { cancelled, draining, type Status } from "./status.js";

export type Method = NonNullable<Answer["response"]>;
export type Request<M extends Method> = NonNullable<Operation__Output[M]>;
export type Response<M extends Method> = NonNullable<Answer[M]>;

/** A handler throws or rejects with a `Refusal`. */
export type Handlers = { [M in Method]: (request: Request<M>, call: OpenCall) => Promise<Response<M>> };

/** What every kind of call shares. */
export interface Context {
  readonly handlers: Handlers;
  readonly holds: Holds;
  readonly credentials: Credentials;
  readonly connections: Connections;
  readonly inFlight: OperationsInFlight;
  statusOf(error: unknown): Status;
}

/** A call, with who made it and on which connection. */
export class OpenCall extends Call {
  constructor(
    readonly caller: Caller,
    readonly connection: Connection,
    source: object,
    arrivedAt: number,
    timesOutAt: number,
  ) {
    super(source, arrivedAt, timesOutAt);
  }
}

export function createHandlers(locks: LockService, holds: Holds, log: Logger): Handlers {
  const inspects = new ConcurrencyLimit(limits.inspectsAtOnce);
  const lists = new ConcurrencyLimit(limits.listsAtOnce);
  const tops = new ConcurrencyLimit(limits.topsAtOnce);

  return {
    acquire: (wire, call) =>
      locks.acquire(permitted(requests.acquireRequest(wire), call), call).then(wireGrant),
    renew: (wire, call) => locks.renew(permitted(requests.renewRequest(wire), call), call).then(wireRenewal),

    release(wire, call) {
      const request = permitted(requests.releaseRequest(wire), call);
      // First, so that the lease also runs out if the release fails.
      holds.end(request, request.fencingToken);
      return locks.release(request, call);
    },

    inspect(wire, call) {
      const request = permitted(requests.inspectRequest(wire), call);
      return inspects.run(call.source, async () => {
        checkAnswerIsWanted(call);
        const { lock, heldByToken } = await locks.inspect(request, call);
        return { lock: wireLock(lock), heldByToken };
      });
    },

    async watch(wire, call) {
      const request = permitted(requests.watchRequest(wire), call);
      const changed = await locks.watch(request, call);
      // One change may wake very many watchers, so their answers are built a few at a time.
      return inspects.run(call.source, async () => {
        checkAnswerIsWanted(call);
        const { lock, version } = changed ?? (await locks.look(request.name, call));
        return { lock: wireLock(lock), version };
      });
    },

    top(wire, call) {
      const { prefix, limit } = requests.topRequest(wire);
      return tops.run(call.source, async () => {
        checkAnswerIsWanted(call);
        return locks.top({ prefixes: call.caller.visibleWithin(prefix), limit });
      });
    },

    listLocks(wire, call) {
      const { prefix, after, pageSize } = requests.listRequest(wire);
      const prefixes = call.caller.visibleWithin(prefix);
      if (prefixes.length === 0) return Promise.resolve({ locks: [], nextPageToken: "" });
      return lists.run(call.source, async () => {
        checkAnswerIsWanted(call);
        const page = await locks.list({ prefixes, after, pageSize }, call);
        return {
          locks: page.locks.map(wireLock),
          nextPageToken: page.next === undefined ? "" : requests.encodePageToken(page.next),
        };
      });
    },

    async forceRelease(wire, call) {
      const { reason, ...request } = requests.forceReleaseRequest(wire);
      const { peer, certificateSubject } = call.connection;
      const entry = { caller: call.caller.name, certificateSubject, peer, ...request, reason };
      try {
        if (!call.caller.mayForceRelease) {
          throw new Refusal("PERMISSION_DENIED", "this credential may not force-release");
        }
        const { owner, ...response } = await locks.forceRelease(permitted(request, call), call);
        log.warn({ ...entry, ...response, owner }, "force-release");
        return wireRemaining(response);
      } catch (error) {
        // After UNAVAILABLE the lease may be revoked all the same, so a failure is logged too.
        log.warn(
          { ...entry, code: error instanceof Refusal ? error.code : "INTERNAL" },
          "force-release failed",
        );
        throw error;
      }
    },
  };
}

export const notCovered: Refusal = new Refusal(
  "PERMISSION_DENIED",
  "this credential does not cover that name",
);

function permitted<T extends { name: string }>(request: T, call: OpenCall): T {
  if (!call.caller.covers(request.name)) throw notCovered;
  return request;
}

/** Call this before building an answer that may be large. */
function checkAnswerIsWanted(call: OpenCall): void {
  if (call.ended) throw call.listening ? draining : cancelled;
  if (call.connection.usage.bufferedBytes > limits.unreadBytesRefusingReads) {
    throw new Refusal(
      "RESOURCE_EXHAUSTED",
      `this connection has over ${limits.unreadBytesRefusingReads} bytes of unread answers; read them first`,
    );
  }
}

const wireModes = {
  exclusive: "MODE_EXCLUSIVE",
  shared: "MODE_SHARED",
  semaphore: "MODE_SEMAPHORE",
} as const;

function wireLock(lock: LockInfo): WireLockInfo {
  return {
    ...lock,
    holders: lock.holders.map((holder) => ({ ...wireRemaining(holder), mode: wireModes[holder.mode] })),
    queue: lock.queue.map((waiter) => ({ ...waiter, mode: wireModes[waiter.mode] })),
  };
}

/** Java reads a uint32 as a signed number, so the 32-bit fields are capped at this. */
export const maxInt32: number = 2 ** 31 - 1;

function wireGrant({ leaseToken, fencingToken, ttlMs, waitedMs, alreadyHeld }: Grant): Response<"acquire"> {
  return {
    leaseToken,
    fencingToken,
    ttlMs: Math.min(ttlMs, maxInt32),
    waitedMs,
    alreadyHeld,
    longTtlMs: ttlMs,
  };
}

function wireRenewal({ fencingToken, ttlMs }: { fencingToken: number; ttlMs: number }): Response<"renew"> {
  return { fencingToken, ttlMs: Math.min(ttlMs, maxInt32), longTtlMs: ttlMs };
}

function wireRemaining<T extends { remainingMs: number }>(lease: T): T & { longRemainingMs: number } {
  return { longRemainingMs: lease.remainingMs, ...lease, remainingMs: Math.min(lease.remainingMs, maxInt32) };
}

/** Renew, Release and ForceRelease keep or end leases, so they still run when new work is refused. */
export function isNewWork(method: Method): boolean {
  return method !== "renew" && method !== "release" && method !== "forceRelease";
}

const gatewayFull = new Refusal("RESOURCE_EXHAUSTED", "the gateway is at its limit of operations in flight");

/** Counts the operations that the whole gateway has started and not yet answered. */
export class OperationsInFlight {
  private count = 0;

  /** Throws if there is no room. `ofSource` is how many calls the same session or connection has in flight. */
  add(method: Method, weight: number, ofSource: number): void {
    const forNewWork = ofSource < limits.lightSource ? limits.gatewayRefusesLightAt : limits.gatewayRefusesAt;
    if (this.count + weight > (isNewWork(method) ? forNewWork : limits.gatewayRefusesAllAt))
      throw gatewayFull;
    this.count += weight;
  }

  remove(weight: number): void {
    this.count -= weight;
  }
}
