import { expect } from "vitest";
import { Gateway, type GatewayOptions } from "../../testbed/gateway.js";
import { until } from "../../testbed/processes.js";
import { codeOf, connect, newLeaseToken } from "./calls.js";

/** A gateway and raw calls to it, with the boilerplate of a request filled in. */
export class GatewayClient {
  readonly calls;

  constructor(readonly gateway: Gateway) {
    this.calls = connect(gateway.address, "session");
  }

  static async open(redisUrl: string, options?: GatewayOptions) {
    return new GatewayClient(await Gateway.start(redisUrl, options));
  }

  acquire = (name, more = {}, options?) =>
    this.calls.acquire({ name, ttlMs: 60_000, leaseToken: newLeaseToken(), ...more }, options);
  renew = (name, { leaseToken }, ttlMs = 0) => this.calls.renew({ name, leaseToken, ttlMs });
  release = (name, { leaseToken }, more = {}) => this.calls.release({ name, leaseToken, ...more });
  inspect = async (name) => (await this.calls.inspect({ name })).lock;
  fences = async (name) => (await this.inspect(name)).holders.map((holder) => holder.fencingToken);
  metric = (name, labels?) => this.gateway.metric(`fenceline_${name}`, labels);

  /** Sends a call again while it is UNAVAILABLE, as any client would. */
  async persist(send) {
    const answer = async () => {
      const call = send();
      return (await codeOf(call)) !== "UNAVAILABLE" && { call };
    };
    return (await until(answer, "an answer other than UNAVAILABLE", 40_000)).call;
  }

  /** Acquires through an outage, with one lease token. */
  take(name, more = {}) {
    const leaseToken = newLeaseToken();
    return this.persist(() => this.acquire(name, { leaseToken, ...more }));
  }

  /** Joins the queue, and resolves once Redis shows the place. */
  async join(name, more = {}) {
    const before = (await this.inspect(name)).waiters;
    const grant = this.acquire(name, { waitMs: 50_000, ...more });
    await this.waitersAre(name, before + 1);
    return { grant };
  }

  waitersAre(name, count) {
    const counted = async () => (await this.persist(() => this.inspect(name))).waiters === count;
    return until(counted, `${count} waiters`);
  }

  /** Checks that a stranger is refused, and that exactly these leases hold the lock. */
  async expectHeldBy(name, ...leases) {
    expect(await codeOf(this.take(name))).toBe("ABORTED");
    expect(await this.persist(() => this.fences(name))).toEqual(leases.map((lease) => lease.fencingToken));
  }
}
