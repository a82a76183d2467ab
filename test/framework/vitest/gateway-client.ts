import { expect } from "vitest";
import { Gateway, type GatewayOptions } from "../gateway.js";
import { until } from "../processes.js";
import { type Calls, codeOf, connect, newLeaseToken } from "./calls.js";

/** Raw calls to one gateway, real or simulated, with the boilerplate of a request filled in. */
export class Caller {
  constructor(
    readonly calls: Calls,
    private readonly poll: typeof until,
  ) {}

  acquire = (name, more = {}, options?) =>
    this.calls.acquire({ name, ttlMs: 60_000, leaseToken: newLeaseToken(), ...more }, options);
  renew = (name, { leaseToken }, ttlMs = 0) => this.calls.renew({ name, leaseToken, ttlMs });
  release = (name, { leaseToken }, more = {}) => this.calls.release({ name, leaseToken, ...more });
  inspect = async (name) => (await this.calls.inspect({ name })).lock;
  fences = async (name) => (await this.inspect(name)).holders.map((holder) => holder.fencingToken);

  /** Sends a call again while it is UNAVAILABLE, as any client would. */
  async persist(send) {
    const answer = async () => {
      const call = send();
      return (await codeOf(call)) !== "UNAVAILABLE" && { call };
    };
    return (await this.poll(answer, "an answer other than UNAVAILABLE", 40_000)).call;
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
    return this.poll(counted, `${count} waiters`);
  }

  /** Checks that a stranger is refused, and that exactly these leases hold the lock. */
  async expectHeldBy(name, ...leases) {
    expect(await codeOf(this.take(name))).toBe("ABORTED");
    expect(await this.persist(() => this.fences(name))).toEqual(leases.map((lease) => lease.fencingToken));
  }
}

/** A gateway process, and a session with it. */
export class GatewayClient extends Caller {
  constructor(readonly gateway: Gateway) {
    super(connect(gateway.address, "session"), until);
  }

  static async open(redisUrl: string, options?: GatewayOptions) {
    return new GatewayClient(await Gateway.start(redisUrl, options));
  }

  metric = (name, labels?) => this.gateway.metric(`fenceline_${name}`, labels);

  /** Renews until a renewal is confirmed in this way. */
  async confirmedBy(outcome, name, lease) {
    const count = () => this.metric("confirmations_total", { outcome });
    const before = await count();
    await until(async () => (await codeOf(this.renew(name, lease))) && (await count()) > before, outcome);
  }

  /** Tries several times, so that it is not a gateway that has yet to notice, nor a rest after a slow replica. */
  async expectNoneConfirmed(name, lease) {
    for (let round = 0; round < 3; round++) expect(await codeOf(this.renew(name, lease))).toBe("UNAVAILABLE");
  }
}
