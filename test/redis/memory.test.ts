import { Redis } from "ioredis";
import { describe, expect, test } from "vitest";
import { until } from "../framework/processes.js";
import { debugArgs, RedisServer } from "../framework/redis.js";
import { codeOf } from "../framework/vitest/calls.js";
import { GatewayClient } from "../framework/vitest/gateway-client.js";
import { callsOn, Machine } from "../framework/vitest/machine.js";
import { settledRedis } from "../framework/vitest/settled-redis.js";

async function world() {
  const redis = await settledRedis(debugArgs());
  const client = await GatewayClient.open(redis.url);
  const [kept, freed] = await Promise.all([client.acquire("kept"), client.acquire("freed")]);
  return { redis, client, kept, freed };
}

describe.concurrent("at maxmemory", () => {
  test("with nothing that the policy may evict, only new leases and places are refused", async () => {
    const { redis, client, kept } = await world();
    for (const policy of ["noeviction", "volatile-lru", "volatile-lfu", "volatile-random", "volatile-ttl"]) {
      const held = await client.acquire(policy);
      const { grant } = await client.join(policy);
      await redis.configure({ "maxmemory-policy": policy, maxmemory: 1 });
      await until(async () => (await client.metric("redis_full")) === 1, "Redis to be full");

      expect(await codeOf(client.acquire("new"))).toBe("RESOURCE_EXHAUSTED");
      expect(await codeOf(client.acquire("kept", { waitMs: 1_000 }))).toBe("RESOURCE_EXHAUSTED");
      await client.renew("kept", kept);
      await client.expectHeldBy("kept", kept);
      expect(await client.release(policy, held)).toEqual({ released: true });
      await client.expectHeldBy(policy, await grant);

      await redis.call("CONFIG", "SET", "maxmemory", 0);
      await until(async () => (await client.metric("redis_full")) === 0, "Redis to have room");
    }
    expect(await client.metric("recoveries_total")).toBe(0);
  });

  test("recovery and undo go on", async () => {
    const { redis, client, kept, freed } = await world();
    await redis.configure({ maxmemory: 1 });
    await redis.call("FLUSHALL");
    await client.expectHeldBy("kept", kept);
    expect(await client.metric("recoveries_total")).toBe(1);
    await client.renew("kept", kept);
    expect(await client.release("freed", freed)).toEqual({ released: true });
    expect(await codeOf(client.acquire("freed"))).toBe("RESOURCE_EXHAUSTED");

    await redis.configure({ maxmemory: 0 });
    const machine = await Machine.start(new Redis(redis.port).on("error", () => {}));
    const { acquire, fences } = callsOn(() => machine);
    await acquire("unreported");
    await redis.configure({ maxmemory: 1 });
    const undo = { name: "a", leaseToken: "unreported", attempt: 1 };
    expect(await machine.run("undo", undo)).toEqual({ status: "undone" });
    expect(await fences()).toEqual([]);
    machine.redis.disconnect();
  });

  test.each(["allkeys-lru", "allkeys-lfu", "allkeys-random"])(
    "%s evicts no lease for good",
    async (policy) => {
      const { redis, client, kept, freed } = await world();
      await redis.configure({ "maxmemory-policy": policy, maxmemory: 1 });
      await until(async () => (await client.metric("recoveries_total")) > 0, "an eviction");
      // Room for the locks, in a Redis that stays full of cached values.
      await redis.call("CONFIG", "SET", "maxmemory", "8mb");
      await redis.call("DEBUG", "POPULATE", 10_000, "cached", 1_000);

      await client.expectHeldBy("kept", kept);
      await client.renew("kept", kept);
      expect(await client.release("freed", freed)).toEqual({ released: true });
      expect((await client.take("freed")).fencingToken).toBeGreaterThan(freed.fencingToken);
    },
  );
});

test("each tick counts as a use of every key, so that a cache doesn't evict a quiet one", async () => {
  const redis = new Redis((await RedisServer.start()).port);
  const machine = await Machine.start(redis);
  for (const key of machine.keys) {
    await redis.restore(key, 0, await redis.dumpBuffer(key), "REPLACE", "IDLETIME", 1_000);
  }
  await machine.tick();
  for (const key of machine.keys) expect(await redis.object("IDLETIME", key), key).toBeLessThan(1_000);
  redis.disconnect();
});
