import { beforeAll, expect, test } from "vitest";
import { until } from "../../framework/processes.js";
import { RedisServer } from "../../framework/redis.js";
import { codeOf } from "../../framework/vitest/calls.js";
import { GatewayClient } from "../../framework/vitest/gateway-client.js";

const count = 100_000;
let redis: RedisServer;
let a: GatewayClient;
let b: GatewayClient;
beforeAll(async () => {
  redis = await RedisServer.start();
  // A heap that can't hold what 100,000 finished calls would leave behind, and so dies of a leak.
  [a, b] = await Promise.all([
    GatewayClient.open(redis.url),
    GatewayClient.open(redis.url, { nodeArgs: ["--max-old-space-size=48"] }),
  ]);
});

async function forEachName(act) {
  let next = 0;
  const worker = async () => {
    while (next < count) await act(`name:${next}`, next++);
  };
  await Promise.all(Array.from({ length: 500 }, worker));
}

async function expectNothingLeft() {
  await until(
    async () => (await a.metric("leases_noted")) + (await b.metric("leases_noted")) === 0,
    "empty mirrors",
  );
  expect(await b.metric("waiters")).toBe(0);
  expect(await redis.call("DBSIZE")).toBe(4);
  // The roster, the stamps and the last pages of the log stay.
  await until(async () => (await redis.call("HLEN", "fenceline:{0}:locks")) < 30, "the log to be trimmed");
  expect(await redis.call("ZCARD", "fenceline:{0}:order")).toBe(3);
  // Each gateway has a term too.
  expect(await redis.call("ZCARD", "fenceline:{0}:deadlines")).toBe(5);
  expect(await redis.call("PUBSUB", "CHANNELS")).toHaveLength(2);
}

test("100,000 names, each locked and waited on once, leave nothing behind", {
  timeout: 180_000,
}, async () => {
  await forEachName(async (name) => {
    const [held, next] = [b.acquire(name), b.acquire(name, { waitMs: 60_000 })];
    await b.release(name, await held);
    await a.release(name, await next);
  });
  expect(await b.metric("acquires_contended_total")).toBe(count);
  await expectNothingLeft();
});

test("leases that moved to another gateway don't pile up in the mirror", { timeout: 180_000 }, async () => {
  let most = 0;
  await forEachName(async (name, i) => {
    const lease = await a.acquire(name, { ttlMs: 600_000 });
    await b.renew(name, lease);
    await b.release(name, lease);
    if (i % 5_000 === 0) most = Math.max(most, await a.metric("leases_noted"));
  });
  expect(most).toBeLessThan(count / 2);
  await expectNothingLeft();
});

test("100,000 leases all survive a flush after a deploy", { timeout: 180_000 }, async () => {
  await b.gateway.stop();
  const leases = [];
  await forEachName(async (name, i) => {
    leases[i] = await a.acquire(name, { ttlMs: 600_000 });
  });
  b = await GatewayClient.open(redis.url);
  expect(await b.metric("leases_noted")).toBe(count);
  await a.gateway.stop();
  await redis.call("FLUSHALL");
  expect(await codeOf(b.take(`name:${count - 1}`))).toBe("ABORTED");
  await forEachName(async (name, i) => expect((await b.release(name, leases[i])).released).toBe(true));
  expect(await b.metric("leases_noted")).toBe(0);
});

test("a gateway that was frozen until it fell off the log scans again", { timeout: 180_000 }, async () => {
  a = await GatewayClient.open(redis.url);
  const ended = await a.acquire("ended", { ttlMs: 600_000 });
  await until(async () => (await b.metric("leases_noted")) === 1, "the lease to be mirrored");
  b.gateway.process.freeze();
  await a.release("ended", ended);
  await forEachName((name) => a.acquire(name, { ttlMs: 600_000, owner: "o".repeat(250) }));
  b.gateway.process.thaw();
  await b.gateway.process.printed(/fallen off the end of the log/);
  await until(async () => (await b.metric("leases_noted")) === count, "the scan");
  await a.gateway.stop();
  await redis.call("FLUSHALL");
  expect([await codeOf(b.take("name:0")), await codeOf(b.take("ended"))]).toEqual(["ABORTED", "OK"]);
});
