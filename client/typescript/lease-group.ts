import { realTime } from "./clock.js";
import { invalid } from "./errors.js";
import type { HeldLease } from "./lease.js";
import { lockName, type Request } from "./options.js";
import { checkedController } from "./signals.js";
import { maxGroupLag, rivalGraceMs } from "./timing.js";
import type { Lease, LeaseGroup, ReleaseOptions } from "./types.js";

type Acquire = (request: Request, ifBusy: "fail" | "undefined") => Promise<HeldLease | undefined>;

/**
 * Takes all the locks or none, within one wait. `requestFor` gives the same options for each name, and a new lease
 * token each time. It waits for a name only while it holds no later one, so two callers can't deadlock.
 */
export async function acquireAll(
  names: Iterable<string>,
  requestFor: (name: string) => Request,
  acquire: Acquire,
): Promise<LeaseGroup> {
  const distinct = typeof names === "object" && names?.[Symbol.iterator] ? [...new Set(names)] : [];
  // UTF-8 order is one that clients in every language can agree on.
  const requests = distinct
    .map((name) => Buffer.from(lockName(name)))
    .sort(Buffer.compare)
    .map((name) => requestFor(String(name)));
  if (!requests[0]) throw invalid("names must be a list of at least one name");
  const { autoRenew, ttlMs } = requests[0];
  let waitUntil = realTime.now() + requests[0].waitMs;
  const leases = requests.length > 1 ? await takeFreeStart(requests, acquire) : [];
  // A rival that tried at the same moment may be about to give the next name back. Otherwise both could fail.
  if (leases.length > 0) waitUntil = Math.max(waitUntil, realTime.now() + rivalGraceMs);
  try {
    // Even a fixed lease is renewed meanwhile, since its time is meant for the work.
    for (const { name } of requests.slice(leases.length)) {
      const waitMs = Math.max(Math.floor(waitUntil - realTime.now()), 0);
      leases.push((await acquire({ ...requestFor(name), waitMs, autoRenew: true }, "fail")) as HeldLease);
    }
    const enoughUntil =
      leases.reduce((last, lease) => Math.max(last, lease.safeUntil), 0) - ttlMs * maxGroupLag;
    await Promise.all(leases.filter((lease) => lease.safeUntil < enoughUntil).map((lease) => lease.renew()));
    for (const lease of leases) {
      if (lease.remainingMs() === 0) throw lease.loss;
      if (!autoRenew) lease.renewFor(0);
    }
    return new HeldGroup(leases);
  } catch (error) {
    await giveBack(leases);
    throw error;
  }
}

/** Tries all at once, and keeps those before the first that is taken. After an error it keeps none. */
async function takeFreeStart(requests: readonly Request[], acquire: Acquire): Promise<HeldLease[]> {
  const errors: unknown[] = [];
  const tries = await Promise.all(
    requests.map((request) =>
      acquire({ ...request, neverQueues: true, autoRenew: true }, "undefined").catch(
        (error) => void errors.push(error),
      ),
    ),
  );
  const firstMissing = errors.length > 0 ? 0 : tries.indexOf(undefined);
  if (firstMissing >= 0) await giveBack(tries.splice(firstMissing));
  if (errors.length > 0) throw errors[0];
  return tries as HeldLease[];
}

/** A release that fails is sent again in the background, and its lease is no longer renewed. */
async function giveBack(leases: readonly (Lease | undefined)[]): Promise<void> {
  await Promise.all(leases.map((lease) => lease?.[Symbol.asyncDispose]()));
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

  [Symbol.asyncDispose](): Promise<void> {
    return giveBack(this.leases);
  }
}
