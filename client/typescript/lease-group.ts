import { realTime } from "./clock.js";
import { invalid } from "./errors.js";
import type { HeldLease } from "./lease.js";
import { lockName, type Request } from "./options.js";
import { checkedController } from "./signals.js";
import { maxGroupLag } from "./timing.js";
import type { Lease, LeaseGroup, ReleaseOptions } from "./types.js";

/** Takes all the locks or none, within one wait. `requestFor` gives the same options for each name. */
export async function acquireAll(
  names: Iterable<string>,
  requestFor: (name: string) => Request,
  acquire: (request: Request) => Promise<HeldLease>,
): Promise<LeaseGroup> {
  const distinct = typeof names === "object" && names?.[Symbol.iterator] ? [...new Set(names)] : [];
  // UTF-8 order is one that clients in every language can agree on.
  const requests = distinct
    .map((name) => Buffer.from(lockName(name)))
    .sort(Buffer.compare)
    .map((name) => requestFor(String(name)));
  if (!requests[0]) throw invalid("names must be a list of at least one name");
  const { autoRenew, ttlMs } = requests[0];
  const waitUntil = realTime.now() + requests[0].waitMs;
  const leases: HeldLease[] = [];
  try {
    // Even a fixed lease is renewed meanwhile, since its time is meant for the work.
    for (const request of requests) {
      const waitMs = Math.max(Math.floor(waitUntil - realTime.now()), 0);
      leases.push(await acquire({ ...request, waitMs, autoRenew: true }));
    }
    const enoughUntil = (leases.at(-1) as HeldLease).safeUntil - ttlMs * maxGroupLag;
    await Promise.all(leases.filter((lease) => lease.safeUntil < enoughUntil).map((lease) => lease.renew()));
    for (const lease of leases) {
      if (lease.remainingMs() === 0) throw lease.loss;
      if (!autoRenew) lease.renewFor(0);
    }
    return new HeldGroup(leases);
  } catch (error) {
    await new HeldGroup(leases)[Symbol.asyncDispose]();
    throw error;
  }
}

class HeldGroup implements LeaseGroup {
  readonly #byName: ReadonlyMap<string, Lease>;
  #controller: AbortController | undefined;

  constructor(readonly leases: readonly Lease[]) {
    this.#byName = new Map(leases.map((lease) => [lease.name, lease]));
  }

  get(name: string): Lease {
    const lease = this.#byName.get(name);
    if (!lease) throw invalid(`${JSON.stringify(name)} is not among the names that were acquired`);
    return lease;
  }

  get signal(): AbortSignal {
    if (!this.#controller) {
      const controller = checkedController(() => this.remainingMs());
      this.#controller = controller;
      for (const { signal } of this.leases) {
        if (signal.aborted) controller.abort(signal.reason);
        else signal.addEventListener("abort", () => controller.abort(signal.reason));
      }
    }
    return this.#controller.signal;
  }

  remainingMs(): number {
    return this.leases.reduce((least, lease) => Math.min(least, lease.remainingMs()), Infinity);
  }

  async renew(): Promise<void> {
    await Promise.all(this.leases.map((lease) => lease.renew()));
  }

  async release(options?: ReleaseOptions): Promise<boolean> {
    return (await Promise.all(this.leases.map((lease) => lease.release(options)))).every(Boolean);
  }

  async [Symbol.asyncDispose](): Promise<void> {
    await Promise.all(this.leases.map((lease) => lease[Symbol.asyncDispose]()));
  }
}
