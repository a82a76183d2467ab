import { setTimeout as sleep } from "node:timers/promises";
import { expect } from "vitest";
import { until } from "../../framework/processes.js";
import { codeOf } from "../../framework/vitest/calls.js";

const tenMinutes = { ttlMs: 600_000 };
const shared = { mode: "MODE_SHARED" };
const twoPermits = { mode: "MODE_SEMAPHORE", maxHolders: 2 };

/** Takes long leases of every kind that nobody renews. Returns the check that each is there, unchanged. */
export async function leaveLeases(a, b) {
  const take = (client, name, more = {}) =>
    client.take(name, { ...tenMinutes, owner: `${name}'s owner`, ...more });
  const leases = {
    exclusive: [await take(a, "exclusive")],
    "库存 {1}": [await take(b, "库存 {1}")],
    readers: [await take(a, "readers", shared), await take(b, "readers", shared)],
    permits: [await take(a, "permits", twoPermits), await take(b, "permits", twoPermits)],
    cooling: [await take(a, "cooling")],
    revoked: [await take(b, "revoked")],
  };
  await b.release("cooling", leases.cooling[0], { cooldownMs: 600_000 });
  await a.calls.forceRelease({ name: "revoked", fencingToken: leases.revoked[0].fencingToken });
  const holdersAt = async (client, name) => (await client.persist(() => client.inspect(name))).holders;
  const before = {};
  for (const name of Object.keys(leases)) before[name] = await holdersAt(a, name);

  return async (client) => {
    for (const [name, own] of Object.entries(leases)) {
      await client.expectHeldBy(name, ...own);
      const unchanged = before[name].map(
        ({ heldMs, remainingMs, owner, mode, fencingToken, maxHolders, ending }) => ({
          ...{ owner, mode, fencingToken, maxHolders, ending },
          heldMs: expect.toSatisfy((now) => now >= heldMs - 1_000),
          remainingMs: expect.toSatisfy((now) => now > 500_000 && now < remainingMs + 1_000),
        }),
      );
      expect(await holdersAt(client, name)).toMatchObject(unchanged);
      const { heldByToken } = await client.calls.inspect({ name, leaseToken: own[0].leaseToken });
      if (!before[name][0].ending) expect(heldByToken).toBe(true);
    }
    expect(await codeOf(client.take("permits", twoPermits))).toBe("ABORTED");
    expect(await codeOf(client.persist(() => client.renew("revoked", leases.revoked[0])))).toBe("NOT_FOUND");
    const fresh = await client.take("fresh");
    expect(fresh.fencingToken).toBeGreaterThan(leases.revoked[0].fencingToken);
    await client.release("fresh", fresh);
  };
}

/** Callers that compete for a few locks, and note whatever goes wrong. */
export function startLoad(clients) {
  const failures = [];
  const inside = new Set();
  const lastToken = new Map();
  let [cycles, running] = [0, true];
  const callers = Array.from({ length: 16 }, async (_, index) => {
    const name = index % 2 === 0 ? `own:${index}` : `contended:${index % 3}`;
    const work = async ({ fencingToken }) => {
      if (inside.has(name)) failures.push(`two holders of ${name}`);
      if (fencingToken <= lastToken.get(name)) failures.push(`the fencing token of ${name} fell`);
      inside.add(name);
      lastToken.set(name, fencingToken);
      await sleep(10);
      inside.delete(name);
      cycles++;
    };
    while (running && failures.length === 0)
      await clients[index % clients.length].withLock(name, work).catch((error) => failures.push(error));
  });
  return {
    async goesOn() {
      const goal = cycles + 200;
      await until(() => cycles > goal || failures.length > 0, "the load to go on");
      expect(failures).toEqual([]);
    },
    async stop() {
      running = false;
      await Promise.all(callers);
      expect(failures).toEqual([]);
    },
  };
}
