// From the last release, built from the project's own history, to this checkout.
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect, test } from "vitest";
import { LockClient } from "../../../client/typescript/index.js";
import { buildCommit } from "../../../testbed/earlier-build.js";
import { cleanEnvironment, cliPath, Gateway } from "../../../testbed/gateway.js";
import { freePort, Process, scratchFolder, until } from "../../../testbed/processes.js";
import { RedisServer } from "../../../testbed/redis.js";
import { freePorts } from "../../cli/support.js";
import { codeOf } from "../../support/calls.js";
import { documentedAcl } from "../../support/documented-acl.js";
import { GatewayClient } from "../../support/gateway-client.js";

const releasedCommit = "843234e";
const { folder: released, cli: releasedCli } = buildCommit(releasedCommit);

const tenMinutes = { ttlMs: 600_000 };
const shared = { mode: "MODE_SHARED" };
const twoPermits = { mode: "MODE_SEMAPHORE", maxHolders: 2 };

/** Takes long leases of every kind that nobody renews. Returns the check that each is there, unchanged. */
async function leaveLeases(a, b) {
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
function startLoad(clients) {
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

describe.concurrent(`an upgrade from ${releasedCommit}`, () => {
  test("loses no lease under load, and nor does a flush after it", async ({ onTestFinished }) => {
    const redis = await RedisServer.start();
    const addresses = [`127.0.0.1:${await freePort()}`, `127.0.0.1:${await freePort()}`];
    const old = await Promise.all(
      addresses.map((listen) => GatewayClient.open(redis.url, { listen, cli: releasedCli })),
    );
    const expectLeases = await leaveLeases(...old);
    const clients = [0, 1, 2].map(() => new LockClient({ address: addresses }));
    onTestFinished(() => Promise.all(clients.map((client) => client.close())));
    const renewing = await Promise.all(
      clients.map((client, index) => client.acquire(`renewing:${index}`, { ttlMs: 8_000 })),
    );
    const [waits, served] = [[], []];
    for (let place = 0; place < 6; place++) {
      waits.push(clients[place % 3].withLock("renewing:0", { waitMs: 60_000 }, () => served.push(place)));
      await old[0].waitersAre("renewing:0", place + 1);
    }
    const load = startLoad(clients);
    await load.goesOn();

    expect(await old[0].gateway.stop()).toBe(0);
    await load.goesOn();
    const first = await GatewayClient.open(redis.url, { listen: addresses[0] });
    await until(async () => !(await old[1].gateway.http("/readyz")).ok, "the old gateway to stand aside");
    expect(await codeOf(old[1].acquire("meanwhile"))).toBe("UNAVAILABLE");
    await load.goesOn();
    await expectLeases(first);

    await old[1].gateway.stop();
    const second = await GatewayClient.open(redis.url, { listen: addresses[1] });
    await second.gateway.granting();
    await load.goesOn();
    await expectLeases(second);

    await redis.call("FLUSHALL");
    await expectLeases(first);
    await load.goesOn();
    await load.stop();
    expect(served).toEqual([]);
    for (const lease of renewing)
      expect([lease.signal.aborted, await lease.release()]).toEqual([false, true]);
    await Promise.all(waits);
    // In any order: a gateway that stands aside can't keep its waiters' places alive.
    expect(served.toSorted()).toEqual([...waits.keys()]);
  });

  test.each(["SIGTERM", "SIGKILL"])("opens the private data folder that was left by %s", async (signal) => {
    const dataDir = scratchFolder();
    const serve = async (cli) => {
      const args = [cli, "serve", ...freePorts, "--data-dir", dataDir];
      return new GatewayClient(
        await Gateway.attach(new Process(process.execPath, args, { env: cleanEnvironment() })),
      );
    };
    const old = await serve(releasedCli);
    const expectLeases = await leaveLeases(old, old);
    await old.gateway.process.kill(signal);
    await expectLeases(await serve(cliPath));
  });

  test("works, recovery included, under the least ACL of that release", async () => {
    const redis = await RedisServer.start();
    const rules = documentedAcl("fenceline", join(released, "docs/redis.md"));
    await redis.call("ACL", "SETUSER", "least", ...rules, ">secret");
    const url = `redis://least:secret@127.0.0.1:${redis.port}`;
    const old = await GatewayClient.open(url, { cli: releasedCli });
    const expectLeases = await leaveLeases(old, old);
    await old.gateway.stop();

    const [a, b] = await Promise.all([GatewayClient.open(url), GatewayClient.open(url)]);
    await Promise.all([a.gateway.granting(), b.gateway.granting()]);
    await expectLeases(a);
    const held = await a.take("queue");
    const { grant } = await b.join("queue");
    for (const forget of [["DEL", "fenceline:{0}:order"], ["FLUSHALL"]]) {
      expect(await redis.call(...forget)).toBeTruthy();
      await expectLeases(b);
    }
    await a.release("queue", held);
    await grant;
    expect(await a.gateway.stop()).toBe(0);
    expect(await redis.call("ACL", "LOG")).toEqual([]);
  });
});
