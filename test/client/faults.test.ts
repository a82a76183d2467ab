import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { beforeAll, describe, expect, onTestFinished, test, vi } from "vitest";
import { maxRenewalsInFlight } from "../../client/typescript/timing.js";
import { Gateway } from "../../testbed/gateway.js";
import { until } from "../../testbed/processes.js";
import { RedisServer } from "../../testbed/redis.js";
import {
  block,
  clientOf,
  clientOfTwo,
  failureOf,
  newName,
  proxyTo,
  untilFree,
  untilWaiting,
} from "./support.js";

let redis: RedisServer;
let a: Gateway;
let b: Gateway;

beforeAll(async () => {
  redis = await RedisServer.start();
  [a, b] = await Promise.all([Gateway.start(redis.url), Gateway.start(redis.url)]);
  await Promise.all([a.granting(), b.granting()]);
});

const untilHeld = (client, name) => until(async () => (await client.inspect(name)).holders[0], "a holder");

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
    await client.withLock(name, { ttlMs: 1_000 }, async (lease) => {
      for (const hours of [1, -2, 1, 1]) {
        vi.setSystemTime(Date.now() + hours * 3_600_000);
        await untilRenewed(lease);
        expect(lease.remainingMs()).toBeLessThan(1_000);
      }
      expect((await client.inspect(name)).holders[0].heldMs).toBeGreaterThan(1_000);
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

  test("failed renewals are tried again until one gets through", async () => {
    const proxy = await proxyTo(a.address);
    const lease = await clientOf(proxy.address).acquire(newName(), { ttlMs: 2_400 });
    await proxy.onRequest(new RegExp(lease.name), () => proxy.refuse());
    await until(() => lease.remainingMs() < 1_000, "most of the lease to pass");
    proxy.heal();
    await untilRenewed(lease);
    expect(await lease.release()).toBe(true);
  });

  test("where renewals hang, the holder is told before the next grant", async () => {
    const [proxy, name] = [await proxyTo(a.address), newName()];
    const lease = await clientOf(proxy.address).acquire(name, { ttlMs: 1_000 });
    const events = [];
    lease.signal.addEventListener("abort", () => events.push("told"));
    proxy.blackHole();
    await clientOf(b.address).acquire(name);
    expect([...events, "granted"]).toEqual(["told", "granted"]);
    expect(lease.signal.reason).toMatchObject({ code: "LOST", cause: { code: "UNAVAILABLE" } });
  });

  test("a renewal that a frozen gateway sits on goes to the other", async () => {
    const { client } = await clientOfTwo(a.address, b.address);
    const lease = await client.acquire(newName(), { ttlMs: 1_500 });
    a.process.freeze();
    onTestFinished(() => a.process.thaw());
    await untilRenewed(lease);
    expect(await lease.release()).toBe(true);
  });

  test("a renewal gets round a black-holed connection to the only address", async () => {
    const proxy = await proxyTo(a.address);
    const lease = await clientOf(proxy.address).acquire(newName(), { ttlMs: 1_500 });
    proxy.silence();
    await untilRenewed(lease);
    expect(await lease.release()).toBe(true);
  });

  test("a connection that goes silent is replaced, and its waiter keeps its place", async () => {
    const [proxy, observer, name] = [await proxyTo(a.address), clientOf(b.address), newName()];
    const client = clientOf(proxy.address);
    const blocker = await observer.acquire(name);
    const served = [];
    const first = client.withLock(name, () => served.push("first"));
    await untilWaiting(observer, name, 1);
    const second = observer.withLock(name, () => served.push("second"));
    await untilWaiting(observer, name, 2);
    // The gateway still hears the client, so closing the old connection too soon would cancel the wait.
    proxy.hold("replies");
    await proxy.onRequest(/^PRI \* HTTP/);
    proxy.letGo();
    await client.inspect(name);
    await blocker.release();
    await Promise.all([first, second]);
    expect(served).toEqual(["first", "second"]);
  });

  test("a renewal's answer that comes after the lease was lost doesn't bring it back", async () => {
    const proxy = await proxyTo(a.address);
    const lease = await clientOf(proxy.address).acquire(newName(), { ttlMs: 600 });
    proxy.hold("replies");
    await once(lease.signal, "abort");
    proxy.letGo();
    expect((await failureOf(lease.renew())).code).toBe("LOST");
    expect([await lease.release(), lease.remainingMs()]).toEqual([false, 0]);
  });

  test("a release that races a renewal is no loss, and ends the renewals", async () => {
    const proxy = await proxyTo(a.address);
    const lease = await clientOf(proxy.address).acquire(newName(), { ttlMs: 900 });
    const { signal } = lease;
    await proxy.onRequest(new RegExp(lease.name), () => proxy.hold("replies"));
    const released = lease.release();
    proxy.letGo();
    expect(await released).toBe(true);
    const more = proxy.onRequest(new RegExp(lease.name)).then(() => "another request");
    expect(await Promise.race([more, sleep(1_000, "silence")])).toBe("silence");
    expect(signal.aborted).toBe(false);
  });

  test("concurrent calls of renew share one renewal", async () => {
    const lease = await clientOf(a.address).acquire("shared:1", { autoRenew: false });
    await sleep(100);
    await Promise.all([untilRenewed(lease), lease.renew(), lease.renew(), lease.renew()]);
    expect(await a.metric("fenceline_renewals_total", { group: "shared" })).toBe(1);
  });
});

describe("lost and repeated messages", () => {
  test("a call cancelled while its grant is on the way leaves the lock free", async () => {
    const [{ client, first }, observer, name] = [
      await clientOfTwo(a.address, b.address),
      clientOf(b.address),
      newName(),
    ];
    const controller = new AbortController();
    first.hold("replies");
    const cancelled = failureOf(client.acquire(name, { signal: controller.signal }));
    await untilHeld(observer, name);
    controller.abort();
    expect((await cancelled).code).toBe("CANCELLED");
    await untilFree(observer, name);
  });

  test("an Acquire whose reply is lost gets the same lease through another gateway", async () => {
    const [{ client, first }, observer, name] = [
      await clientOfTwo(a.address, b.address),
      clientOf(b.address),
      newName(),
    ];
    first.drop("replies");
    const acquired = client.tryAcquire(name);
    const { fencingToken } = await untilHeld(observer, name);
    first.refuse();
    expect((await acquired).fencingToken).toBe(fencingToken);
    await (await acquired).release();
    expect((await observer.inspect(name)).holderCount).toBe(0);
  });

  test("an Acquire that arrives after its retry was granted and released doesn't strand the lock", async () => {
    const [{ client, first }, observer] = [await clientOfTwo(a.address, b.address), clientOf(b.address)];
    const granted = () => a.metric("fenceline_acquires_total", { group: "straggler", outcome: "granted" });
    await client.withLock("straggler:0", () => {});
    first.hold("requests");
    await client.withLock("straggler:1", () => {});
    first.letGo();
    await until(async () => (await granted()) > 1, "the late grant");
    await untilFree(observer, "straggler:1");
  });

  test("a Release whose reply is lost is no loss, and spares the next holder", async () => {
    const [{ client, first }, observer, name] = [
      await clientOfTwo(a.address, b.address),
      clientOf(b.address),
      newName(),
    ];
    const lease = await client.acquire(name);
    first.drop("replies");
    const released = lease.release();
    const next = await observer.acquire(name);
    first.refuse();
    expect([await released, lease.signal.aborted, await next.release()]).toEqual([true, false, true]);
  });

  test("a release that failed can be called again, and that is no loss either", async () => {
    const [proxy, observer, name] = [await proxyTo(a.address), clientOf(b.address), newName()];
    const lease = await clientOf(proxy.address, { retryMs: 1_000 }).acquire(name);
    proxy.drop("replies");
    const failure = failureOf(lease.release());
    await untilFree(observer, name);
    proxy.refuse();
    expect((await failure).code).toBe("UNAVAILABLE");
    proxy.heal();
    expect([await lease.release(), lease.signal.aborted]).toEqual([true, false]);
  });

  test("a grant that arrives spent is not handed out", async () => {
    const [{ client, first }, observer, name] = [
      await clientOfTwo(a.address, b.address),
      clientOf(b.address),
      newName(),
    ];
    first.hold("replies");
    const attempt = client.tryAcquire(name, { ttlMs: 400 });
    await untilHeld(observer, name);
    await observer.acquire(name);
    first.letGo();
    expect(await attempt).toBeUndefined();
  });

  test("a lease is timed from its request, not from its answer", async () => {
    const [{ client, first }, name] = [await clientOfTwo(a.address, b.address), newName()];
    first.delay(300, "replies");
    const lease = await client.acquire(name, { ttlMs: 2_000, autoRenew: false });
    const { holders } = await clientOf(b.address).inspect(name);
    expect(lease.remainingMs()).toBeLessThan(holders[0].remainingMs);
  });

  test("withLock gives its result though the release finds no gateway", async () => {
    const proxy = await proxyTo(a.address);
    const work = () => proxy.refuse() ?? "sold";
    expect(await clientOf(proxy.address, { retryMs: 500 }).withLock(newName(), work)).toBe("sold");
  });

  test("a call that failed is never sent later", async () => {
    const [proxy, name] = [await proxyTo(a.address), newName()];
    const client = clientOf(proxy.address, { retryMs: 500 });
    proxy.hold();
    expect((await failureOf(client.acquire(name))).message).toContain(`${proxy.address}: no answer`);
    proxy.letGo();
    expect((await client.inspect(name)).holderCount).toBe(0);
  });
});

describe("waiting", () => {
  test("a wait longer than the lease costs none of it", async () => {
    const [client, name] = [clientOf(a.address), "patient:1"];
    await client.acquire(name, { ttlMs: 1_200, autoRenew: false });
    const lease = await client.acquire(name, { ttlMs: 1_000, autoRenew: false });
    expect(lease.remainingMs()).toBeGreaterThan(500);
    const { holders } = await client.inspect(name);
    expect(lease.remainingMs()).toBeLessThan(holders[0].remainingMs);
    // The client didn't take its grant for a spent one, and ask again.
    expect(await a.metric("fenceline_acquires_total", { group: "patient" })).toBe(2);
  });

  test("a retry waits only for what is left of waitMs", async () => {
    const [{ client, first }, observer, name] = [
      await clientOfTwo(a.address, b.address),
      clientOf(b.address),
      newName(),
    ];
    await observer.acquire(name, { ttlMs: 1_500, autoRenew: false });
    const attempt = client.tryAcquire(name, { waitMs: 1_000 });
    await sleep(700);
    first.refuse();
    expect(await attempt).toBeUndefined();
  });
});

describe("gateways that come and go", () => {
  test("clients spread over the addresses", async () => {
    const granted = (gateway) => gateway.metric("fenceline_acquires_total", { group: "spread" });
    for (let i = 0; i < 24; i++) await clientOf(`${a.address},${b.address}`).withLock("spread:1", () => {});
    expect(Math.min(await granted(a), await granted(b))).toBeGreaterThan(0);
  });

  test("a drain fails no call, and loses no lease or place", async () => {
    const leaving = await Gateway.start(redis.url);
    const [{ client }, observer, name] = [
      await clientOfTwo(leaving.address, b.address),
      clientOf(b.address),
      newName(),
    ];
    const lease = await client.acquire(name);
    const served = [];
    const waits = [];
    for (const [turn, each] of [client, observer, client, observer].entries()) {
      waits.push(each.withLock(name, () => served.push(turn)));
      await untilWaiting(observer, name, turn + 1);
    }
    const traffic = Array.from({ length: 8 }, async () => {
      while (leaving.process.alive) await client.withLock(newName(), { waitMs: 0 }, () => {});
    });
    await Promise.all([leaving.stop(), ...traffic]);
    expect(await lease.release()).toBe(true);
    await Promise.all(waits);
    expect(served).toEqual([0, 1, 2, 3]);
  });

  test("a gateway that has lost Redis is left for one that hasn't", async () => {
    const toRedis = await proxyTo(`${redis.port}`);
    const cutOff = await Gateway.start(toRedis.url);
    onTestFinished(() => void cutOff.process.kill());
    const { client } = await clientOfTwo(cutOff.address, b.address);
    const lease = await client.acquire(newName(), { ttlMs: 1_500 });
    toRedis.refuse();
    await untilRenewed(lease);
    const error = await failureOf(clientOf(cutOff.address, { retryMs: 500 }).tryAcquire(newName()));
    expect(error).toMatchObject({ code: "UNAVAILABLE", message: expect.stringContaining("Redis") });
  });

  test("an idle client that holds a lease connects to the next gateway before it needs to", async () => {
    const { client, first, second } = await clientOfTwo(a.address, b.address);
    await client.acquire(newName(), { ttlMs: 600_000, autoRenew: false });
    const connected = second.onRequest(/^PRI \* HTTP/).then(() => "connected");
    first.refuse();
    expect(await Promise.race([connected, sleep(8_000, "idle", { ref: false })])).toBe("connected");
  });

  test("after its gateway dies, an idle client's leases survive a flush without a renewal", async () => {
    const own = await RedisServer.start();
    // The window would wait for the dead gateway for 30 s.
    const start = () => Gateway.start(own.url, { args: ["--max-recovery-wait", "1s"] });
    const [doomed, staying] = await Promise.all([start(), start()]);
    onTestFinished(() => void staying.process.kill());
    const { client } = await clientOfTwo(doomed.address, staying.address);
    const take = (i) => client.acquire(`idle:${i}`, { ttlMs: 600_000, autoRenew: false });
    const leases = await Promise.all(Array.from({ length: 600 }, (_, i) => take(i)));
    await until(async () => (await staying.metric("fenceline_leases_noted")) === leases.length, "the mirror");
    await doomed.process.kill();
    await client.inspect("reconnect");
    await own.call("FLUSHALL");
    const rival = clientOf(staying.address);
    const stolen = await Promise.all(leases.map(({ name }) => rival.tryAcquire(name)));
    expect(stolen.filter(Boolean)).toEqual([]);
    expect(await staying.metric("fenceline_renewals_total")).toBe(0);
    expect(await Promise.all(leases.map((lease) => lease.release()))).not.toContain(false);
  });
});
