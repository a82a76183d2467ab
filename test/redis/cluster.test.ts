import { beforeAll, expect, test } from "vitest";
import { clusterPartitionOf, clusterPartitions, partitionKeys } from "../../server/redis/keys.js";
import { RedisCluster } from "../framework/cluster.js";
import { Gateway } from "../framework/gateway.js";
import { codeOf } from "../framework/vitest/calls.js";
import { documentedAcl } from "../framework/vitest/documented-acl.js";
import { GatewayClient } from "../framework/vitest/gateway-client.js";

let cluster: RedisCluster;
let a: GatewayClient;
let b: GatewayClient;
beforeAll(async () => {
  cluster = await RedisCluster.start({ replicas: 1 });
  for (const server of cluster.servers) {
    await server.call("ACL", "SETUSER", "least", ...documentedAcl("fenceline"), ">secret");
  }
  const url = `redis+cluster://least:secret@127.0.0.1:${cluster.servers[5].port}`;
  [a, b] = await Promise.all([GatewayClient.open(url), GatewayClient.open(url)]);
});

const keyOf = (name) => partitionKeys("fenceline", clusterPartitions[clusterPartitionOf(name)].tag)[0];

test("names keep their partitions, which keep their slots", async () => {
  const slots = await Promise.all(clusterPartitions.map(({ tag }) => cluster.slotOf(`{${tag}}`)));
  expect(slots).toEqual(clusterPartitions.map(({ slot }) => slot));
  expect(["stock:1", "stock:2", "小米11库存", "😀"].map(clusterPartitionOf)).toEqual([1, 6, 9, 13]);
  const used = new Set(Array.from({ length: 200 }, (_, i) => clusterPartitionOf(`stock:${i}`)));
  expect(used.size).toBe(clusterPartitions.length);
});

test("a plain URL is refused with the right one's form", async () => {
  await expect(Gateway.start(cluster.servers[0].url)).rejects.toThrow("use a redis+cluster:// URL");
});

test("odd names are distinct locks, listed in order across shards by a literal prefix", async () => {
  const names = ["\0", " a b\n", "__proto__", "a*", "a*b", "ab", "a{b}c", "{}", "库存", "ｚ", "😀"];
  const leases = await Promise.all(names.map((name) => a.take(name)));
  await Promise.all(names.map((name, i) => b.expectHeldBy(name, leases[i])));
  const listed = async (prefix, pageToken = "") => {
    const { locks, nextPageToken } = await b.calls.listLocks({ prefix, pageSize: 2, pageToken });
    return [...locks.map((lock) => lock.name), ...(nextPageToken ? await listed(prefix, nextPageToken) : [])];
  };
  expect(await listed("")).toEqual(names);
  expect(await listed("a*")).toEqual(["a*", "a*b"]);
});

test("a lease and its queue live through every stage of a slot's migration", async () => {
  const lease = await a.take("moving");
  const { grant } = await b.join("moving");
  const migration = await cluster.beginMigration(keyOf("moving"));
  await a.persist(() => a.renew("moving", lease));

  await migration.moveKeys(2);
  expect(await codeOf(a.calls.inspect({ name: "moving" }, { timeoutMs: 300 }))).toBe("UNAVAILABLE");
  await migration.moveKeys(2);
  await b.expectHeldBy("moving", lease);

  await migration.finish();
  await a.persist(() => a.renew("moving", lease));
  await a.persist(() => a.release("moving", lease));
  await a.expectHeldBy("moving", await grant);
});

test("a failover to a replica that lacks a grant gives no second holder", async () => {
  const primary = await cluster.owner(keyOf("stock"));
  const [replica] = await cluster.replicasOf(primary);
  await replica.configure({ masterauth: "wrong", masteruser: "nobody" });
  await replica.call("CLIENT", "KILL", "TYPE", "master");
  const lease = await a.take("stock");
  expect(await replica.call("ROLE")).not.toContain("connected");

  primary.process.freeze();
  await cluster.promoted([replica]);
  await b.expectHeldBy("stock", lease);
  await b.persist(() => b.release("stock", lease));
  expect((await b.take("stock")).fencingToken).toBeGreaterThan(lease.fencingToken);
  // Either gateway may be the first to replay it.
  const kept = (client) => client.metric("leases_replayed_total", { outcome: "kept" });
  expect((await kept(a)) + (await kept(b))).toBeGreaterThan(0);
});
