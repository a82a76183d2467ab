import { describe, expect, test } from "vitest";
import { until } from "../framework/processes.js";
import { TcpProxy } from "../framework/proxy.js";
import { RedisServer, redisVersion } from "../framework/redis.js";
import { quickSyncArgs, replicating } from "../framework/replication.js";
import { SentinelGroup } from "../framework/sentinel.js";
import { codeOf } from "../framework/vitest/calls.js";
import { documentedAcl } from "../framework/vitest/documented-acl.js";
import { GatewayClient } from "../framework/vitest/gateway-client.js";

async function pair() {
  const primary = await RedisServer.start(quickSyncArgs);
  const replica = await RedisServer.start(["--replicaof", "127.0.0.1", `${primary.port}`]);
  await replicating(primary, [replica]);
  return { primary, replica };
}

describe.concurrent("behind a plain address", () => {
  test("a grant that --min-replicas don't acknowledge is UNAVAILABLE, and not stranded", async () => {
    const { primary, replica } = await pair();
    const client = await GatewayClient.open(primary.url, { args: ["--min-replicas", "1"] });
    const read = await client.take("upgrade", { mode: "MODE_SHARED" });
    const held = await client.take("queue");
    const { grant } = await client.join("queue");

    replica.process.freeze();
    expect(await codeOf(client.acquire("fresh"))).toBe("UNAVAILABLE");
    expect(await client.release("queue", held)).toEqual({ released: true });
    expect(await codeOf(grant)).toBe("UNAVAILABLE");
    const upgrade = { leaseToken: read.leaseToken, replaces: read.fencingToken };
    expect(await codeOf(client.acquire("upgrade", upgrade))).toBe("UNAVAILABLE");
    expect([await client.fences("fresh"), await client.fences("queue")]).toEqual([[], []]);

    replica.process.thaw();
    await client.expectHeldBy("upgrade", await client.take("upgrade", upgrade));
  });

  test("a gateway leaves a demoted primary whose connection stays open", async () => {
    const { primary, replica } = await pair();
    const name = await TcpProxy.start(primary.port);
    const client = await GatewayClient.open(name.url);
    await client.gateway.granting();
    await replica.call("REPLICAOF", "NO", "ONE");
    const unreplicated = await client.acquire("demoted");
    name.retarget(replica.port);
    await primary.call("REPLICAOF", "127.0.0.1", replica.port);
    await client.expectHeldBy("demoted", unreplicated);
    expect(await client.metric("recoveries_total")).toBe(1);
  });
});

describe.concurrent("under Sentinel", () => {
  test("every replica confirms, or else a majority does, or else nothing is reported", async () => {
    const group = await SentinelGroup.start({ downAfterMs: 5_000 });
    const hasAcl = redisVersion() > 6;
    for (const sentinel of hasAcl ? group.sentinels : []) {
      await sentinel.call("ACL", "SETUSER", "watcher", ...documentedAcl("fenceline-sentinel"), ">secret");
    }
    // One address is enough to find the others.
    const url = `redis+sentinel://127.0.0.1:${group.sentinels[0].port}/${group.name}`;
    const env = { FENCELINE_SENTINEL_USERNAME: "watcher", FENCELINE_SENTINEL_PASSWORD: "secret" };
    const client = await GatewayClient.open(url, hasAcl ? { env } : {});
    const lease = await client.take("stock");
    await client.confirmedBy("replicas", "stock", lease);

    const [replica] = await group.replicas();
    replica.process.freeze();
    group.sentinels[0].process.freeze();
    await client.confirmedBy("majority", "stock", lease);
    await client.persist(() => client.renew("stock", lease));

    // What a gateway sees when it is cut off with the primary and one Sentinel.
    group.sentinels[1].process.freeze();
    expect(await codeOf(client.renew("stock", lease))).toBe("UNAVAILABLE");
    expect(await codeOf(client.renew("granted-on-the-other-side", lease))).toBe("UNAVAILABLE");
    expect(await codeOf(client.acquire("other"))).toBe("UNAVAILABLE");
    await until(async () => (await client.fences("other")).length === 0, "the undo");

    replica.process.thaw();
    await client.confirmedBy("replicas", "stock", lease);
  });

  // Before Redis 7, Sentinel looks at the replicas only every 10 s.
  test("the promotion of the one replica that lacks a grant gives no second holder", {
    timeout: 120_000,
  }, async () => {
    const group = await SentinelGroup.start();
    const [a, b] = await Promise.all([GatewayClient.open(group.url), GatewayClient.open(group.url)]);
    await Promise.all([a.gateway.granting(), b.gateway.granting()]);
    const primary = await group.primary();
    const [behind, current] = await group.replicas();
    await current.call("CONFIG", "SET", "replica-priority", 0);
    await until(async () => {
      const lists = await Promise.all(
        group.sentinels.map((each) => each.call("SENTINEL", "REPLICAS", group.name)),
      );
      return lists.every((list) => `${list}`.includes("slave-priority,0"));
    }, "the Sentinels to see the priority");
    await behind.configure({ masterauth: "wrong", masteruser: "nobody" });
    await behind.call("CLIENT", "KILL", "TYPE", "master");

    const lease = await a.take("stock");
    expect(await behind.call("HEXISTS", "fenceline:{0}:locks", "stock")).toBe(0);
    // Frozen, so that no closed connection tells the gateways.
    primary.process.freeze();
    expect(await group.promoted(primary)).toBe(behind);
    await b.expectHeldBy("stock", lease);
    await b.persist(() => b.release("stock", lease));
    expect((await b.take("stock")).fencingToken).toBeGreaterThan(lease.fencingToken);
  });
});
