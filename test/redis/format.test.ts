// What an earlier release stored must open in this one. Never regenerate a sample: add another.
import { readFileSync } from "node:fs";
import { Redis } from "ioredis";
import { expect, onTestFinished, test } from "vitest";
import { RedisServer, redisVersion } from "../framework/redis.js";
import { Machine, request } from "../framework/vitest/machine.js";

// The samples are dumps of Redis 7.
test.skipIf(redisVersion() < 7).each([1, 2, 3])("format %i opens whole", async (version) => {
  const redis = new Redis((await RedisServer.start()).port);
  onTestFinished(() => redis.disconnect());
  const machine = await Machine.start(redis);
  const sample = JSON.parse(readFileSync(new URL(`format-${version}.json`, import.meta.url), "utf8"));
  for (const [i, key] of machine.keys.entries()) {
    await redis.restore(key, 0, Buffer.from(sample.dumps[i], "base64"), "REPLACE");
  }
  Object.assign(machine, { now: sample.now, batches: 100 });
  await machine.call();
  await machine.closeWindow();

  const held = { owner: "shop", heldMs: 2_001, remainingMs: 7_999, maxHolders: 0, ending: false };
  expect(await machine.inspect("库存")).toMatchObject({
    holders: [{ ...held, mode: "exclusive", fencingToken: sample.fencingToken }],
    waiters: 1,
  });
  expect((await machine.inspect("mixed")).holders).toMatchObject([
    { ...held, mode: "shared", ending: true },
    { ...held, mode: "semaphore", maxHolders: 3 },
  ]);
  const scan = await machine.tick({ cursor: "0" });
  expect(scan.changes.map(({ leaseToken }) => leaseToken)).toEqual(
    expect.arrayContaining(["holder", "reader", "permit"]),
  );
  const release = { name: "库存", leaseToken: "holder", cooldownMs: 0, fencingToken: 0 };
  const { events } = await machine.call([["release", release]]);
  expect(events).toContainEqual(["wake", 2, 0]);
  const claim = { request: request("库存", "waiter"), attempt: 2, stays: true, ticket: 0, waitedMs: 0 };
  expect((await machine.run("claim", claim)).fencingToken).toBeGreaterThan(sample.fencingToken);
});
