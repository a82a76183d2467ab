// The Hold RPC, on any transport: it acquires, and then renews for a caller that may be blocked.
import { performance } from "node:perf_hooks";
import { Gauge, type Registry } from "prom-client";
import type { HoldRequest__Output } from "../../proto/generated/fenceline/v1/HoldRequest.js";
import type { HoldResponse } from "../../proto/generated/fenceline/v1/HoldResponse.js";
import { type Grant, type LockService, Refusal, type RenewRequest } from "../locks/types.js";
import type { Caller } from "./auth.js";
import type { Connection, OpenRpc } from "./connections.js";
import { type Context, maxInt32, notCovered, OpenCall } from "./handlers.js";
import { unaryWeight } from "./limits.js";
import { type HoldRequest, holdRequest } from "./requests.js";
import { cancelled, tokenRemoved } from "./status.js";
import { type Renewal, renewOnce, Watchdog } from "./watchdog.js";

/** Writes a message, and calls back once the connection has taken it. */
export type Send = (message: HoldResponse, onTaken: () => void) => void;

type LeaseKey = Pick<RenewRequest, "name" | "leaseToken">;

const takenOver = new Refusal("CANCELLED", "another Hold has taken over the lease's renewals");

/** The watchdogs that run at this gateway. */
export class Holds {
  /** A request that was sent twice can leave two for one lease. */
  private readonly byLease = new Map<string, Set<Watchdog>>();
  private count = 0;

  constructor(
    readonly locks: LockService,
    registry: Registry,
  ) {
    const gauge: Gauge = new Gauge({
      name: "fenceline_holds",
      help: "Hold calls for which this gateway renews a lease.",
      registers: [registry],
      collect: () => gauge.set(this.count),
    });
  }

  async run(lease: LeaseKey, watchdog: Watchdog): Promise<void> {
    const key = keyOf(lease);
    const watchdogs = this.byLease.get(key) ?? new Set();
    this.byLease.set(key, watchdogs.add(watchdog));
    this.count++;
    try {
      await watchdog.run();
    } finally {
      this.count--;
      watchdogs.delete(watchdog);
      if (watchdogs.size === 0) this.byLease.delete(key);
    }
  }

  /** Ends a lease's Holds, with OK unless there is a reason. A fencing token of 0 fits any. */
  end(lease: LeaseKey, fencingToken: number, reason?: Refusal): void {
    if (this.count === 0) return;
    for (const watchdog of this.byLease.get(keyOf(lease)) ?? []) {
      if (fencingToken === 0 || fencingToken === watchdog.fencingToken) watchdog.stop(reason);
    }
  }
}

/** Neither part can hold this character. */
function keyOf({ name, leaseToken }: LeaseKey): string {
  return `${leaseToken}\uFFFD${name}`;
}

export class HoldCall extends OpenCall implements OpenRpc {
  readonly outlivesConnectionAge = true;
  /** True from the grant on. */
  callerMayBlock = false;
  private readonly request: HoldRequest;
  private cancelledBy = cancelled;
  private writing = false;
  /** The newest message, if it waits behind one that the connection hasn't taken. */
  private unsent: HoldResponse | undefined = undefined;

  /** Throws if the request is invalid. */
  constructor(
    caller: Caller,
    connection: Connection,
    timeoutMs: number,
    wire: HoldRequest__Output,
    private readonly send: Send,
  ) {
    const now = performance.now();
    super(caller, connection, connection, now, now + timeoutMs);
    this.request = holdRequest(wire);
    if (!caller.covers(this.request.acquire.name)) throw notCovered;
  }

  retire(): void {
    this.end("draining");
  }

  revoke(reason: Refusal = tokenRemoved): void {
    this.cancelledBy = reason;
    this.end("cancelled");
  }

  /** A blocked caller couldn't send its request again, so the check is made here. */
  checkRights(caller: Caller): void {
    if (!caller.covers(this.request.acquire.name)) this.revoke(notCovered);
  }

  /** Resolves once the lease is released at this gateway, and rejects on any other end. */
  async run({ holds, inFlight }: Context): Promise<void> {
    const { request, connection } = this;
    const { acquire, fencingToken } = request;
    if (this.ended) throw cancelled;
    inFlight.add(fencingToken === 0 ? "acquire" : "renew", unaryWeight, connection.rpcs.size);
    connection.rpcs.add(this);
    try {
      const first = await (fencingToken === 0 ? holds.locks.acquire(acquire, this) : this.takeOver(holds));
      this.callerMayBlock = true;
      this.report(first);
      await holds.run(acquire, new Watchdog(holds.locks, request, this, first, this.report));
    } catch (error) {
      throw this.ended === "cancelled" ? this.cancelledBy : error;
    } finally {
      connection.rpcs.delete(this);
      inFlight.remove(unaryWeight);
      this.flush();
    }
  }

  private async takeOver(holds: Holds): Promise<Grant> {
    const { acquire, fencingToken } = this.request;
    const { ttlMs } = await renewOnce(holds.locks, acquire, fencingToken, this);
    if (!this.ended) holds.end(acquire, fencingToken, takenOver);
    return { leaseToken: acquire.leaseToken, fencingToken, ttlMs, waitedMs: 0, alreadyHeld: true };
  }

  private readonly report = (renewal: Renewal): void => {
    this.unsent = renewal.ttlMs > maxInt32 ? { ...renewal, ttlMs: maxInt32 } : renewal;
    if (!this.writing) this.flush();
  };

  private readonly flush = (): void => {
    const message = this.unsent;
    this.unsent = undefined;
    this.writing = message !== undefined;
    if (message) this.send(message, this.flush);
  };
}
