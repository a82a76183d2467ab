import { setImmediate as nextTurn } from "node:timers/promises";
import { expect, test } from "vitest";
import { LockClient } from "../../../client/typescript/index.js";
import { Gateway } from "../../framework/gateway.js";
import { freePort, until } from "../../framework/processes.js";
import { RedisServer } from "../../framework/redis.js";
import { closing, gatewayHere, long } from "../../grpc/support.js";

/** Keeps the clients busy, holding and waiting while `disturb` runs, and checks that they noticed nothing. */
async function expectUndisturbed(clients, disturb) {
  const failures = [];
  const inside = new Set();
  let [cycles, running] = [0, true];
  const load = Array.from({ length: 24 }, async (_, index) => {
    const name = index % 2 === 0 ? `own:${index}` : `shared:${index % 3}`;
    const work = async () => {
      if (inside.has(name)) failures.push(`two holders of ${name}`);
      inside.add(name);
      await nextTurn();
      inside.delete(name);
      cycles++;
    };
    while (running && failures.length === 0)
      await clients[index % clients.length].withLock(name, work).catch((error) => failures.push(error));
  });

  const held = await Promise.all(
    clients.map((client, index) => client.acquire(`held:${index}`, { ttlMs: 4_000 })),
  );
  const [waits, served] = [[], []];
  for (let place = 0; place < 20; place++) {
    waits.push(
      clients[place % clients.length].withLock("held:0", { waitMs: long }, () => served.push(place)),
    );
    await until(
      async () => (await clients[0].inspect("held:0")).waiters === place + 1,
      "the waiter to queue",
    );
  }

  await disturb(async () => {
    const goal = cycles + 200;
    await until(() => cycles > goal || failures.length > 0, "the load to go on");
    expect(failures).toEqual([]);
  });

  running = false;
  await Promise.all(load);
  expect(failures).toEqual([]);
  expect(served).toEqual([]);
  for (const lease of held) expect([lease.signal.aborted, await lease.release()]).toEqual([false, true]);
  await Promise.all(waits);
  expect(served).toEqual([...waits.keys()]);
}

test("a rolling restart under load fails no call, and loses no lease or place", {
  timeout: long,
}, async () => {
  const redis = await RedisServer.start();
  const addresses = [`127.0.0.1:${await freePort()}`, `127.0.0.1:${await freePort()}`];
  const gateways = await Promise.all(addresses.map((listen) => Gateway.start(redis.url, { listen })));
  const clients = [0, 1, 2, 3, 4].map((index) =>
    closing(new LockClient({ address: index % 2 ? addresses : addresses.toReversed() })),
  );

  await expectUndisturbed(clients, async (progress) => {
    for (const index of [0, 1, 0, 1, 0, 1, 0, 1]) {
      await progress();
      expect(await gateways[index].stop()).toBe(0);
      await progress();
      gateways[index] = await Gateway.start(redis.url, { listen: addresses[index] });
      await gateways[index].granting();
    }
  });
});

test("connections that age under load fail no call, and lose no lease or place", {
  timeout: long,
}, async () => {
  const gateway = await gatewayHere(await RedisServer.start(), { intervals: { connectionAgeMs: 500 } });
  const clients = [0, 1, 2].map(() => closing(new LockClient({ address: gateway.address })));

  await expectUndisturbed(clients, async (progress) => {
    // Each ForceRelease logs the client's end of its connection.
    while (new Set(gateway.logs.map((entry) => entry.peer)).size < 15) {
      await clients[0].forceRelease("nobody's", { fencingToken: 1 });
      await progress();
    }
  });
});
