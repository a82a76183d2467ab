import { setTimeout as sleep } from "node:timers/promises";
import { expect } from "vitest";
import type { Gateway } from "../../framework/gateway.js";
import { RedisServer } from "../../framework/redis.js";
import { codeOf, type Scenario } from "../stage.js";

/** A holder, a waiter and a busy caller all use a gateway that then fails. */
const surviving =
  (fault: (gateway: Gateway) => unknown): Scenario =>
  async (stage) => {
    const gateway = await stage.gateway();
    const [holder, waiter, caller] = await Promise.all(
      [0, 1, 2].map(() => stage.clientOfTwo(gateway.address)),
    );
    const expectPlaceKept = await stage.queueAheadOfRival(waiter.client);
    const lease = await stage.hold(holder.client, { ttlMs: 4_000 });
    const calls = stage.keepCalling(caller.client, 3_000);
    await Promise.all([calls, fault(gateway), expectPlaceKept(), stage.expectToLast(lease, 4_200)]);
  };

export const gateways: Record<string, Scenario> = {
  "a killed gateway costs no call, lease or place": surviving((gateway) => gateway.process.kill()),
  "a drained gateway costs no call, lease or place": surviving((gateway) => gateway.stop()),
  "a frozen gateway costs no call, lease or place": surviving((gateway) => gateway.process.freeze()),

  async "a gateway that has lost Redis is left, or else tried for the longer of the wait and the retry time"(
    stage,
  ) {
    const toRedis = await stage.link(`${stage.deployment.redis.port}`);
    const { address } = await stage.gateway([], toRedis.url);
    const { client } = await stage.clientOfTwo(address);
    const [brief, patient] = await Promise.all(
      [0, 1].map(() => stage.client({ address: [address], retryMs: 1_000 })),
    );
    const lease = await stage.hold(client, { ttlMs: 4_000 });
    toRedis.refuse();
    const granted = patient.acquire(`${stage.name}patient`, { waitMs: 30_000 });
    await expect(brief.tryAcquire(`${stage.name}brief`)).rejects.toThrow(/^UNAVAILABLE.*Redis/s);
    await stage.expectToLast(lease, 3_200);
    toRedis.heal();
    expect(await codeOf(granted)).toBe("OK");
  },

  async "a lease and its holder outlast a Redis that restarts empty"(stage) {
    const redis = await RedisServer.start();
    stage.afterwards(() => redis.stop());
    const client = await stage.client({ address: [(await stage.gateway([], redis.url)).address] });
    const lease = await client.acquire(stage.name);
    await redis.restart();
    expect(await client.tryAcquire(stage.name)).toBeNull();
    await lease.renew();
    expect(await lease.release()).toBe(true);
  },

  async "with no gateway, a call is UNAVAILABLE after the retry time, however long its wait"(stage) {
    const { client, link } = await stage.linkedClient({ retryMs: 1_500 });
    link.refuse();
    const startedAt = performance.now();
    const attempt = client.acquire(stage.name, { waitMs: 600_000 });
    await expect(attempt).rejects.toThrow(new RegExp(`^UNAVAILABLE.*${link.address}`, "s"));
    expect(performance.now() - startedAt).toBeGreaterThan(1_200);
    // A call that has failed is never sent later.
    link.heal();
    await client.inspect(stage.name);
    expect(await stage.holders()).toEqual([]);
  },

  async "a wait outlasts the retry time, and a cut after it"(stage) {
    const { client, link } = await stage.linkedClient({ retryMs: 1_500 });
    const blocker = await stage.observer.take(stage.name);
    const granted = client.acquire(stage.name, { waitMs: 600_000 });
    await sleep(2_500);
    link.cut();
    await stage.observer.release(stage.name, blocker);
    expect(await codeOf(granted)).toBe("OK");
  },
};
