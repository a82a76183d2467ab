import { beforeAll, describe, expect, test } from "vitest";
import { RedisCluster } from "../framework/cluster.js";
import { RedisServer } from "../framework/redis.js";
import { quickSyncArgs, replicating } from "../framework/replication.js";
import { documentedAcl } from "../framework/vitest/documented-acl.js";
import { GatewayClient } from "../framework/vitest/gateway-client.js";
import { cli } from "./support.js";

let primary: RedisServer;
let replica: RedisServer;
beforeAll(async () => {
  primary = await RedisServer.start([
    ...quickSyncArgs,
    "--maxmemory",
    "1gb",
    "--maxmemory-policy",
    "allkeys-lru",
  ]);
  replica = await RedisServer.start(["--replicaof", "127.0.0.1", `${primary.port}`]);
  await replicating(primary, [replica]);
});

async function userUrl(user, ...changes) {
  await primary.call("ACL", "SETUSER", user, ...documentedAcl("fenceline"), ">hunter2", ...changes);
  return `redis://${user}:hunter2@127.0.0.1:${primary.port}`;
}

async function check(url, ...args) {
  const { code, stdout, stderr } = await cli(["check", "--json", "--redis-url", url, ...args]);
  expect(stdout + stderr).not.toContain("hunter");
  const { fit, findings, promises } = JSON.parse(stdout);
  expect(code).toBe(fit ? 0 : 1);
  for (const { level, remedy } of findings) expect(level === "ok" || remedy.length > 0).toBe(true);
  return { fit, promises, ...Object.fromEntries(findings.map((finding) => [finding.topic, finding])) };
}

describe.concurrent("fenceline check", () => {
  test("reports on a fit Redis under the least ACL, and disturbs no lock", async () => {
    const url = await userUrl("least");
    const client = await GatewayClient.open(url);
    const lease = await client.take("stock");
    const [plain, waiting] = await Promise.all([check(url), check(url, "--min-replicas", "1")]);
    expect(plain).toMatchObject({
      fit: true,
      version: { level: "ok", message: expect.stringMatching(/^(Redis|Valkey) \d+\.\d+/) },
      topology: { level: "ok" },
      permissions: { level: "ok" },
      identity: { level: "ok" },
      eviction: { level: "warning", message: expect.stringContaining("allkeys-lru") },
      replicas: { level: "warning", remedy: expect.stringContaining("--min-replicas 1") },
      "round trip": { message: expect.stringMatching(/^[\d.]+ ms/) },
    });
    const failing = ({ promises }) =>
      promises.filter(({ holds }) => !holds).map(({ condition }) => condition);
    expect(failing(plain)).toEqual([
      "--min-replicas counts every replica",
      expect.stringContaining("appendonly"),
    ]);
    expect(failing(waiting)).toEqual([expect.stringContaining("appendonly")]);
    await client.expectHeldBy("stock", lease);
    expect(await client.metric("recoveries_total")).toBe(0);
    expect(JSON.stringify(await primary.call("ACL", "LOG"))).not.toContain("least");
  });

  test("writes nothing to a Cluster, and says which shard is full", async () => {
    const cluster = await RedisCluster.start({ shards: 2 });
    await cluster.servers[1].configure({ maxmemory: 1 });
    const { code, stdout } = await cli(["check"], { FENCELINE_REDIS_URL: cluster.url });
    expect(stdout).toMatch(
      new RegExp(`^warning +eviction +\\S+:${cluster.servers[1].port}: it is at maxmemory`, "m"),
    );
    expect(stdout).toMatch(/A gateway would start on this Redis.\n$/);
    expect(code).toBe(0);
    for (const server of cluster.servers)
      expect(await server.call("INFO", "persistence")).toContain("last_save:0\r");
  });

  test.each([
    ["a denied command", () => userUrl("denied", "-hscan"), "permissions", /HSCAN.*allow them/],
    [
      "a wrong password",
      async () => (await userUrl("wrong")).replace("2@", "3@"),
      "connection",
      /correct the user/,
    ],
    ["a replica", () => replica.url, "connection", /READONLY.*the primary's address/],
    ["a bad URL", () => "redis://:hunter2@", "settings", /invalid host/],
  ])("fails on %s", async (_, url, topic, expected) => {
    const report = await check(await url());
    expect(report).toMatchObject({ fit: false, promises: [], [topic]: { level: "failure" } });
    expect(`${report[topic].message} ${report[topic].remedy}`).toMatch(expected);
  });

  test("fails on locks of a later format", async () => {
    const anchor = `"\\255\\255 this member keeps the key in being, and in its fast encoding ....."`;
    const store = `redis.call("HSET", KEYS[1], ${anchor}, cmsgpack.pack({ version = 99 }))`;
    await primary.call("EVAL", store, 1, "later:{0}:locks");
    const { connection } = await check(primary.url, "--key-prefix", "later");
    expect(connection.message).toContain("format 99");
  });

  test("needs a URL, and starts no private Redis", async () => {
    const { code, stderr } = await cli(["check"]);
    expect([code, stderr]).toEqual([1, expect.stringContaining("--redis-url")]);
  });
});
