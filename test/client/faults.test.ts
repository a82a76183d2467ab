import { setTimeout as sleep } from "node:timers/promises";
import { beforeAll, describe, expect, onTestFinished, test, vi } from "vitest";
import { maxRenewalsInFlight } from "../../client/typescript/timing.js";
import { Gateway } from "../framework/gateway.js";
import { until } from "../framework/processes.js";
import { settledRedis } from "../framework/vitest/settled-redis.js";
import { block, clientOf, clientOfTwo, failureOf, newName, proxyTo } from "./support.js";

let a: Gateway;
let b: Gateway;

beforeAll(async () => {
  const redis = await settledRedis();
  [a, b] = await Promise.all([Gateway.start(redis.url), Gateway.start(redis.url)]);
  await Promise.all([a.granting(), b.granting()]);
});

/** Resolves once the lease has gained time, and rejects where it is lost first. */
async function untilRenewed(lease) {
  const end = performance.now() + lease.remainingMs();
  await until(
    () => lease.signal.throwIfAborted() ?? performance.now() + lease.remainingMs() > end + 50,
    "a renewal",
  );
}

describe("renewal", () => {
  test("the watchdog keeps a lease past its length, whatever the wall clock does", async () => {
    const [client, name] = [clientOf(a.address), newName()];
    onTestFinished(() => void vi.useRealTimers());
    await client.withLock(name, { ttlMs: 2_000 }, async (lease) => {
      for (const hours of [1, -2, 1, 1]) {
        vi.setSystemTime(Date.now() + hours * 3_600_000);
        await untilRenewed(lease);
        expect(lease.remainingMs()).toBeLessThan(2_000);
      }
      expect((await client.inspect(name)).holders[0].heldMs).toBeGreaterThan(2_000);
    });
  });

  test("more renewals than may be in flight all get their turn", async () => {
    const client = clientOf(a.address);
    const take = () => client.acquire(newName(), { ttlMs: 6_000 });
    const leases = await Promise.all(Array.from({ length: maxRenewalsInFlight + 100 }, take));
    // Every renewal is due once this ends.
    block(2_000);
    await Promise.all(leases.map(untilRenewed));
  });

  test("concurrent calls of renew share one renewal", async () => {
    const lease = await clientOf(a.address).acquire("shared:1", { autoRenew: false });
    await sleep(100);
    await Promise.all([untilRenewed(lease), lease.renew(), lease.renew(), lease.renew()]);
    expect(await a.metric("fenceline_renewals_total", { group: "shared" })).toBe(1);
  });
});

test("a call that failed is never sent later", async () => {
  const [proxy, name] = [await proxyTo(a.address), newName()];
  const client = clientOf(proxy.address, { retryMs: 500 });
  proxy.hold();
  expect((await failureOf(client.acquire(name))).message).toContain(`${proxy.address}: no answer`);
  proxy.letGo();
  const lock = await until(() => client.inspect(name).catch(() => undefined), "an answer");
  expect(lock.holderCount).toBe(0);
});

describe("gateways that come and go", () => {
  test("the calls that have no home spread over the addresses", async () => {
    const proxies = [await proxyTo(a.address), await proxyTo(b.address)];
    for (let i = 0; i < 24; i++) await clientOf(proxies.map(({ address }) => address).join()).inspect("a");
    expect(Math.min(...proxies.map(({ connections }) => connections))).toBeGreaterThan(0);
  });

  test("an idle client that holds a lease connects to the next gateway before it needs to", async () => {
    const { client, first, second } = await clientOfTwo(a.address, b.address);
    await client.acquire(newName(), { ttlMs: 600_000, autoRenew: false });
    const connected = second.onRequest(/^PRI \* HTTP/);
    first.refuse();
    await expect(connected).resolves.toBeUndefined();
  });
});
