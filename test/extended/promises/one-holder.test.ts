import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect, test } from "vitest";
import { RedisCluster } from "../../framework/cluster.js";
import { until } from "../../framework/processes.js";
import { TcpProxy } from "../../framework/proxy.js";
import { RedisServer } from "../../framework/redis.js";
import { quickSyncArgs, replicating } from "../../framework/replication.js";
import { codeOf } from "../../framework/vitest/calls.js";
import { GatewayClient } from "../../framework/vitest/gateway-client.js";
import { deploy, expectLastingUnavailable, open, outlastLastTicks, tenMinutes } from "./support.js";

describe.concurrent("a lock has one holder", () => {
  test.each([
    ["is flushed", (redis) => redis.call("FLUSHALL")],
    ["restarts empty", (redis) => redis.restart()],
  ])("if every gateway is replaced, and then Redis %s", async (_, forget) => {
    const redis = await RedisServer.start();
    const [a, b] = await Promise.all([open(redis.url), open(redis.url)]);
    const [lease, cooled] = [await a.take("report", tenMinutes), await b.take("cooled")];
    await b.release("cooled", cooled, { cooldownMs: 600_000 });

    const [c, d] = await deploy(redis.url, [a, b]);
    await forget(redis);
    await Promise.all([d.expectHeldBy("report", lease), c.expectHeldBy("cooled", cooled)]);
    expect((await c.inspect("report")).holders[0].remainingMs).toBeGreaterThan(500_000);
    expect(await d.release("report", lease)).toEqual({ released: true });
  });

  test("if its gateway is killed together with Redis", async () => {
    const redis = await RedisServer.start();
    const [doomed, other] = await Promise.all([open(redis.url, "8s"), open(redis.url, "8s")]);
    const lease = await doomed.take("report", tenMinutes);
    await outlastLastTicks();
    // Nobody else has heard of this one, so only the wait for its gateway protects it.
    const lastHeldUntil = performance.now() + 6_000;
    await doomed.take("last", { ttlMs: 6_000 });
    await Promise.all([doomed.gateway.process.kill(), redis.stop()]);
    await redis.launch();

    await other.take("last", { waitMs: 30_000 });
    expect(performance.now()).toBeGreaterThan(lastHeldUntil);
    await other.expectHeldBy("report", lease);
  });

  test("if its gateway reaches a promoted replica 8 s late, behind a plain address", async () => {
    const redis = await RedisServer.start();
    const slowName = await TcpProxy.start(redis.port);
    const [late, prompt] = await Promise.all([open(slowName.url), open(redis.url)]);
    const failOver = await redis.prepareSuccessor();
    const lease = await late.take("report", tenMinutes);
    slowName.blackHole();
    await failOver();

    await Promise.all([prompt.expectHeldBy("report", lease), sleep(8_000).then(() => slowName.heal())]);
    expect((await late.persist(() => late.renew("report", lease))).fencingToken).toBe(lease.fencingToken);
  });

  test("if its primary becomes a replica that takes writes", async () => {
    const primary = await RedisServer.start([...quickSyncArgs, "--replica-read-only", "no"]);
    const replica = await RedisServer.start([
      ...quickSyncArgs,
      "--replicaof",
      "127.0.0.1",
      `${primary.port}`,
    ]);
    await replicating(primary, [replica]);
    const name = await TcpProxy.start(primary.port);
    const client = await open(name.url);
    const lease = await client.take("report", tenMinutes);
    await primary.call("FAILOVER");
    await replicating(replica, [primary]);

    await expectLastingUnavailable(
      () => client.acquire("other"),
      () => client.renew("report", lease),
    );
    name.retarget(replica.port);
    await client.expectHeldBy("report", lease);
  });
});

describe.concurrent("a Cluster of one shard", () => {
  async function oneShard() {
    const cluster = await RedisCluster.start({ shards: 1, replicas: 1 });
    const [primary, replica] = cluster.servers;
    const client = await open(cluster.url);
    return { cluster, primary, replica, client, lease: await client.take("report", tenMinutes) };
  }

  test("grants nothing on its old primary after a takeover that it didn't hear of", async () => {
    const { cluster, replica, client, lease } = await oneShard();
    const buses = await Promise.all(cluster.busPorts.map((port) => TcpProxy.start(port)));
    for (const [index, server] of cluster.servers.entries()) {
      await server.call("CONFIG", "SET", "cluster-announce-bus-port", buses[index].port);
    }
    for (const [index, server] of cluster.servers.entries()) {
      const other = `@${buses[1 - index].port}`;
      await until(async () => `${await server.call("CLUSTER", "NODES")}`.includes(other), "the bus to move");
    }
    for (const bus of buses) bus.refuse();
    await replica.call("CLUSTER", "FAILOVER", "TAKEOVER");

    await expectLastingUnavailable(
      () => client.acquire("other"),
      () => client.renew("report", lease),
    );
    const newcomer = await GatewayClient.open(`redis+cluster://127.0.0.1:${replica.port}`);
    await newcomer.expectHeldBy("report", lease);
  });

  test("grants nothing while a listed replica is dead, and goes on once it is forgotten", async () => {
    const { primary, replica, client, lease } = await oneShard();
    const id = await replica.call("CLUSTER", "MYID");
    await replica.stop();
    await expectLastingUnavailable(() => client.acquire("other"));

    await primary.call("CLUSTER", "FORGET", `${id}`);
    expect(await codeOf(client.take("other", { waitMs: 5_000 }))).toBe("OK");
    await client.expectHeldBy("report", lease);
  });
});
