import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect, test } from "vitest";
import { TcpProxy } from "../../framework/proxy.js";
import { RedisServer } from "../../framework/redis.js";
import { SentinelGroup } from "../../framework/sentinel.js";
import { codeOf } from "../../framework/vitest/calls.js";
import { deploy, expectEnded, open, outlastLastTicks, tenMinutes } from "./support.js";

describe.concurrent("a released lease stays released", () => {
  test("if the gateway that granted it has 20,000 others, and Redis restarts with its AOF", async () => {
    const redis = await RedisServer.start(["--appendonly", "yes"]);
    const [a, b] = await Promise.all([open(redis.url), open(redis.url)]);
    let other: unknown;
    for (let first = 0; first < 20_000; first += 500) {
      const names = Array.from({ length: 500 }, (_, index) => `other:${first + index}`);
      other = (await Promise.all(names.map((name) => a.take(name, tenMinutes)))).at(-1);
    }
    const lease = await a.take("report", tenMinutes);
    await b.renew("report", lease);
    expect(await b.release("report", lease)).toEqual({ released: true });

    await redis.process.kill("SIGTERM");
    await redis.launch();
    await expectEnded(a, "report", lease);
    await b.expectHeldBy("other:19999", other);
  });

  test.each([
    ["at once", async (_, clients) => clients],
    ["after a deploy", deploy],
  ])("if Redis restarts %s from a snapshot that has it", async (_, meanwhile) => {
    const redis = await RedisServer.start();
    const [a, b] = await Promise.all([open(redis.url), open(redis.url)]);
    const [lasting, kept] = [await a.take("lasting", tenMinutes), await a.take("kept", tenMinutes)];
    await outlastLastTicks();
    const brief = await a.take("brief", tenMinutes);
    await redis.call("SAVE");
    await Promise.all([a.release("brief", brief), b.release("lasting", lasting)]);

    const [c, d] = await meanwhile(redis.url, [a, b]);
    await redis.restart();
    await Promise.all([expectEnded(c, "lasting", lasting), expectEnded(d, "brief", brief)]);
    await d.expectHeldBy("kept", kept);
  });

  test("if the replica that is promoted never heard of the release", async () => {
    const group = await SentinelGroup.start({ replicas: 1 });
    const [primary, replica] = group.servers;
    const [a, b] = await Promise.all([open(group.url), open(group.url)]);
    const lease = await a.take("report", tenMinutes);
    await replica.configure({ masterauth: "wrong", masteruser: "nobody" });
    await replica.call("CLIENT", "KILL", "TYPE", "master");
    expect(await a.release("report", lease)).toEqual({ released: true });

    await primary.stop();
    await group.promoted(primary);
    await expectEnded(b, "report", lease);
  });

  test("if its Release finds only the place that it once had, and its gateway is late", async () => {
    const redis = await RedisServer.start();
    const [toLate, toPrompt] = await Promise.all([TcpProxy.start(redis.port), TcpProxy.start(redis.port)]);
    const [late, prompt] = await Promise.all([open(toLate.url), open(toPrompt.url)]);
    const first = await late.take("report");
    const { grant } = await late.join("report", tenMinutes);
    const failOver = await redis.prepareSuccessor();
    await late.take("other"); // A first replica changes the primary's id, which opens a window.
    toPrompt.refuse();
    await late.release("report", first);
    const lease = await grant;
    toLate.refuse();
    await failOver();

    toPrompt.heal();
    await prompt.persist(() => prompt.release("report", lease));
    toLate.heal();
    await late.gateway.granting();
    await expectEnded(prompt, "report", lease);
  });

  test("because a deposed primary, which doesn't know the lease, can't answer its Release", async () => {
    const group = await SentinelGroup.start();
    const [behind, current] = await Promise.all([open(group.url), open(group.url)]);
    // The Sentinels can't demote it, and this gateway sleeps through the failover.
    await group.servers[0].call("ACL", "SETUSER", "default", "-replicaof", "-slaveof");
    behind.gateway.process.freeze();
    await group.failover();
    await current.gateway.process.printed(/changed its primary/);
    const lease = await current.take("report", tenMinutes);
    for (const { process } of group.sentinels) process.freeze();
    behind.gateway.process.thaw();

    // It reconnects first, and waits out the stall that the old primary saw.
    for (const end = performance.now() + 4_000; performance.now() < end; await sleep(100)) {
      expect(await codeOf(behind.release("report", lease))).toBe("UNAVAILABLE");
    }
    for (const { process } of group.sentinels) process.thaw();
    await behind.persist(() => behind.release("report", lease));
    await expectEnded(current, "report", lease);
  });
});

// Alone, since it must finish within the 3 s that the place lasts.
test("a place that comes back with an old snapshot, after its waiter has gone, becomes no lease", async () => {
  const redis = await RedisServer.start();
  const client = await open(redis.url);
  const holder = await client.take("report", tenMinutes);
  const { grant } = await client.join("report", tenMinutes);
  await redis.call("SAVE");
  grant.cancel();
  await client.waitersAre("report", 0);
  await redis.restart();

  await client.take("other");
  await client.release("report", holder);
  expect(await codeOf(client.take("report", { waitMs: 6_000 }))).toBe("OK");
});

describe.concurrent("a recovery window closes", () => {
  test.each([
    ["Redis", (redis) => redis.process],
    ["the only gateway", (_, client) => client.gateway.process],
  ])("while %s stalls for 0.6 s in every 2 s", async (_, victim) => {
    const redis = await RedisServer.start();
    const client = await open(redis.url);
    const lease = await client.take("report", tenMinutes);
    await redis.call("FLUSHALL");

    let granted = false;
    const grant = client.take("other").then(() => (granted = true));
    for (let stalls = 0; stalls < 6 && !granted; stalls++) {
      await Promise.race([grant, sleep(1_400)]);
      victim(redis, client).freeze();
      await sleep(600);
      victim(redis, client).thaw();
    }
    expect(granted).toBe(true);
    await client.expectHeldBy("report", lease);
  });
});
