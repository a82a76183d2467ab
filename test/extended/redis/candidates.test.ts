// Which followers of a primary can take its place, and so must have each write.
import { describe, expect, test } from "vitest";
import { cli } from "../../cli/support.js";
import { RedisCluster } from "../../framework/cluster.js";
import { Process, until } from "../../framework/processes.js";
import { RedisServer, redisVersion } from "../../framework/redis.js";
import { detach, infoFields, replicating } from "../../framework/replication.js";
import { SentinelGroup } from "../../framework/sentinel.js";
import { codeOf } from "../../framework/vitest/calls.js";
import { documentedAcl } from "../../framework/vitest/documented-acl.js";
import { GatewayClient } from "../../framework/vitest/gateway-client.js";

const replication = async (server) => infoFields(await server.call("INFO", "replication"));

/** Starts a backup that outlasts the test. */
async function beginBackup(primary) {
  await primary.configure({ "repl-diskless-sync": "yes", "repl-diskless-sync-delay": 600 });
  const backup = new Process("redis-cli", ["-p", `${primary.port}`, "--rdb", `${primary.folder}/backup.rdb`]);
  await until(async () => `${await primary.call("INFO", "replication")}`.includes("port=0,"), "the backup");
  return backup;
}

describe.runIf(redisVersion() > 6)("a replica that Sentinel doesn't announce", () => {
  test.concurrent.for([
    ["beside another", 2, []],
    ["alone", 1, []],
    ["beside another, for a user without SENTINEL MASTER", 2, ["+sentinel|master"]],
    ["alone, for that user", 1, ["+sentinel|master"]],
  ] as const)(
    "stops a primary that is cut off from it and from the majority: %s",
    async ([, replicas, denied]) => {
      const group = await SentinelGroup.start({ replicas, downAfterMs: 30_000 });
      const [hidden] = await group.replicas();
      await hidden.configure({ "replica-announced": "no" });
      const rules = documentedAcl("fenceline-sentinel").filter((rule) => !denied.includes(rule));
      for (const sentinel of group.sentinels) {
        await sentinel.call("ACL", "SETUSER", "watcher", ...rules, ">secret");
        const announced = async () =>
          ((await sentinel.call("SENTINEL", "REPLICAS", group.name)) as []).length;
        await until(async () => (await announced()) < replicas, "the Sentinel to hide it");
      }
      // So the gateway never sees it.
      await detach(hidden);
      const env = { FENCELINE_SENTINEL_USERNAME: "watcher", FENCELINE_SENTINEL_PASSWORD: "secret" };
      const client = await GatewayClient.open(group.url, { env });
      const lease = await client.take("stock");
      const { stdout } = await cli(["check", "--redis-url", group.url], env);
      expect(stdout).toContain(denied.length > 0 ? "+sentinel|master" : "replica-announced");

      for (const sentinel of group.sentinels.slice(1)) sentinel.process.freeze();
      await client.expectNoneConfirmed("stock", lease);
      expect(await codeOf(client.acquire("other"))).toBe("UNAVAILABLE");
      for (const sentinel of group.sentinels.slice(1)) sentinel.process.thaw();
      await client.confirmedBy("majority", "stock", lease);
    },
  );
});

test.concurrent("under Sentinel, the replicas confirm during a backup and after it", async () => {
  const group = await SentinelGroup.start({ replicas: 1, downAfterMs: 30_000 });
  const client = await GatewayClient.open(group.url);
  const lease = await client.take("stock");
  const backup = await beginBackup(await group.primary());
  const listed = async () => `${await group.sentinels[0].call("SENTINEL", "REPLICAS", group.name)}`;
  await until(async () => (await listed()).includes("127.0.0.1:0"), "a Sentinel to list the backup");
  // The gateway has read that list by the time that `check` has.
  expect((await cli(["check", "--redis-url", group.url])).stdout).toContain("1 of 1 confirm");
  await client.confirmedBy("replicas", "stock", lease);
  await backup.kill();
  await client.confirmedBy("replicas", "stock", lease);
});

describe("a Cluster of one shard", () => {
  async function locking(replicas: number) {
    const cluster = await RedisCluster.start({ shards: 1, replicas });
    const client = await GatewayClient.open(cluster.url);
    return { cluster, primary: cluster.servers[0], client, lease: await client.take("stock") };
  }

  test.concurrent.for([0, 1])("with %i replicas grants during a backup", async (replicas) => {
    const { primary, client, lease } = await locking(replicas);
    await beginBackup(primary);
    await client.expectHeldBy("during", await client.take("during"));
    await client.persist(() => client.renew("stock", lease));
  });

  test.concurrent.for([0, 1])(
    "with %i replicas grants while another makes its first sync",
    async (replicas) => {
      const { cluster, primary, client, lease } = await locking(replicas);
      await primary.configure({ "repl-diskless-sync": "yes", "repl-diskless-sync-delay": 600 });
      await primary.call(
        "EVAL",
        "for i = 1, 40000 do redis.call('SET', '{a}' .. i, redis.sha1hex(i)) end",
        1,
        "a",
      );
      // It answers between keys, as one that loads gigabytes does. Before Redis 7 that can't be set.
      const slowly = ["--key-load-delay", "1000", "--loading-process-events-interval-bytes", "1024"];
      const added = await cluster.addReplica(primary, redisVersion() >= 7 ? slowly : []);
      await until(
        async () => Number((await replication(primary)).connected_slaves) > replicas,
        "it to attach",
      );

      // It may have taken over.
      added.process.freeze();
      await until(async () => (await codeOf(client.renew("stock", lease))) === "UNAVAILABLE", "a refusal");
      await client.expectNoneConfirmed("stock", lease);
      added.process.thaw();
      await client.expectHeldBy("waiting", await client.take("waiting"));
      if (redisVersion() < 7) return;

      await primary.configure({ "repl-diskless-sync-delay": 0 });
      const isLoading = async () => infoFields(await added.call("INFO", "persistence")).loading === "1";
      await until(isLoading, "it to load");
      await client.expectHeldBy("loading", await client.take("loading"));
      await client.persist(() => client.renew("stock", lease));
      expect(await isLoading()).toBe(true);
    },
  );

  test.concurrent.for(["was cut off", "has restarted with its data"])(
    "grants nothing while a replica that %s syncs again",
    async (kind) => {
      const { cluster, primary, client, lease } = await locking(1);
      const [, replica] = cluster.servers;
      await primary.configure({ "repl-diskless-sync": "yes", "repl-diskless-sync-delay": 600 });
      await primary.configure({ "repl-backlog-size": 16_384 });
      await replica.call("SAVE");
      await (kind === "was cut off" ? detach(replica) : replica.stop());
      for (let i = 0; i < 100; i++) await primary.call("SET", "past the backlog", "x".repeat(20_000));
      await (kind === "was cut off" ? replica.configure({ masterauth: "" }) : replica.launch());
      await until(async () => /wait_bgsave/.test((await replication(primary)).slave0 ?? ""), "a full sync");
      await client.expectNoneConfirmed("stock", lease);

      await primary.configure({ "repl-diskless-sync-delay": 0 });
      await replicating(primary, [replica]);
      await client.confirmedBy("replicas", "stock", lease);
    },
  );

  test.concurrent("waits for a replica that has lost its address, until it is forgotten", async () => {
    const { cluster, primary, client, lease } = await locking(2);
    const [, , replaced] = cluster.servers;
    const id = await replaced.call("CLUSTER", "MYID");
    await replaced.call("CLUSTER", "RESET", "HARD");
    await until(async () => `${await primary.call("CLUSTER", "NODES")}`.includes("noaddr"), "noaddr");
    expect((await cli(["check", "--redis-url", cluster.url])).stdout).toContain("CLUSTER FORGET");
    await client.expectNoneConfirmed("stock", lease);
    for (const server of cluster.servers.slice(0, 2)) await server.call("CLUSTER", "FORGET", `${id}`);
    await client.confirmedBy("replicas", "stock", lease);
  });

  test.concurrent("needs its replica beside a node that has lost its address, and one that it is meeting", async () => {
    const { cluster, primary, client, lease } = await locking(1);
    const stranger = await cluster.addNode();
    const nodes = async () => `${await primary.call("CLUSTER", "NODES")}`;
    const id = await stranger.call("CLUSTER", "MYID");
    await until(async () => (await nodes()).includes(`${id}`), "them to meet");
    await stranger.call("CLUSTER", "RESET", "HARD");
    await until(async () => (await nodes()).includes("noaddr"), "noaddr");
    await client.confirmedBy("replicas", "stock", lease);

    await cluster.servers[1].stop();
    for (let round = 0; round < 50; round++) {
      // Each time, a line with the primary's own address appears for a moment.
      await primary.call("CLUSTER", "MEET", "127.0.0.1", primary.port);
      await client.expectNoneConfirmed("stock", lease);
    }
  });
});

test.concurrent("behind a plain address, a backup neither confirms nor stops a grant", async () => {
  const primary = await RedisServer.start(["--repl-diskless-sync-delay", "0"]);
  const replica = await RedisServer.start(["--replicaof", "127.0.0.1", `${primary.port}`]);
  await replicating(primary, [replica]);
  await beginBackup(primary);
  const client = await GatewayClient.open(primary.url, { args: ["--min-replicas", "1"] });
  const lease = await client.take("stock");
  const { stdout } = await cli(["check", "--redis-url", primary.url, "--min-replicas", "1"]);
  expect(stdout).toMatch(/^ok +replicas +1 of 1/m);
  await replica.stop();
  await client.expectNoneConfirmed("stock", lease);
});
