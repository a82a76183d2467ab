// Real look-ups that are slow, fail or never end.
import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect, test } from "vitest";
import { startupPatienceMs } from "../../../server/limits.js";
import { makeCertificates } from "../../framework/certificates.js";
import { RedisCluster } from "../../framework/cluster.js";
import { freePort, until } from "../../framework/processes.js";
import { RedisServer, redisVersion } from "../../framework/redis.js";
import { SentinelGroup } from "../../framework/sentinel.js";
import { documentedAcl } from "../../framework/vitest/documented-acl.js";
import { NameServer } from "../../framework/vitest/name-server.js";

const hasHostNames = redisVersion() >= 7;

describe("behind a plain address", () => {
  test.concurrent.for([600, startupPatienceMs + 1_000])(
    "look-ups of %i ms only delay the start",
    async (delayMs) => {
      const [dns, redis] = [await NameServer.start(), await RedisServer.start()];
      dns.delayMs = delayMs;
      // Nothing listens at the first address.
      dns.answer = () => ["127.0.0.9", "127.0.0.1"];
      const url = `redis://redis.test:${redis.port}`;
      const [client, checked] = await Promise.all([
        dns.gateway(url),
        dns.fenceline("check", "--redis-url", url).exited,
      ]);
      expect(checked).toBe(0);
      await client.expectHeldBy("stock", await client.take("stock"));
    },
  );

  test.concurrent("`check` blames the name if it fails slowly", async () => {
    const dns = await NameServer.start();
    dns.delayMs = 600;
    dns.answer = () => [];
    const check = dns.fenceline("check", "--redis-url", "redis://redis.test");
    expect(await check.exited).toBe(1);
    expect(check.output).toContain("ENOTFOUND redis.test");
    expect(check.output).not.toContain("TLS");
  });

  test.concurrent.for(["hangs", "fails"])(
    "the last answer serves while DNS %s, and no longer",
    async (fault) => {
      const [dns, port] = [await NameServer.start(), await freePort()];
      const hosts = ["127.0.0.2", "127.0.0.3"];
      const [old] = await Promise.all(hosts.map((host) => RedisServer.start(["--bind", host], port)));
      dns.answer = () => [hosts[0]];
      const client = await dns.gateway(`redis://redis.test:${port}`);
      const lease = await client.take("stock");

      const resume = fault === "hangs" ? dns.hang() : () => {};
      dns.answer = () => [];
      await old.restart();
      await client.expectHeldBy("stock", lease);
      expect(await client.metric("recoveries_total")).toBe(1);

      // The old primary goes on taking writes, so only DNS tells of the failover.
      dns.answer = () => [hosts[1]];
      resume();
      await until(async () => (await client.metric("recoveries_total")) === 2, "the gateway to move");
      await old.stop();
      await client.expectHeldBy("stock", lease);
    },
  );
});

test.concurrent.runIf(hasHostNames)("a Sentinel's failover is followed while DNS hangs", async () => {
  const dns = await NameServer.start();
  const group = await SentinelGroup.start({
    replicas: 1,
    args: ["--replica-announce-ip", "localhost"],
    sentinelConfig: ["sentinel resolve-hostnames yes", "sentinel announce-hostnames yes"],
  });
  dns.delayMs = 600;
  const seeds = group.sentinels.map(({ port }, index) => `sentinel${index}.test:${port}`);
  const client = await dns.gateway(`redis+sentinel://${seeds}/${group.name}`);
  const lease = await client.take("stock");
  await until(() => dns.answered.has("localhost"), "a look-up of the replica");

  dns.hang();
  await group.servers[0].stop();
  await client.gateway.process.printed(/"to":"localhost:\d+"/, 40_000);
  await client.expectHeldBy("stock", lease);
  await client.persist(() => client.renew("stock", lease));
});

describe.runIf(hasHostNames)("a Cluster with host names", () => {
  async function named(options, preferred: string) {
    const cluster = await RedisCluster.start(options);
    for (const server of cluster.servers) {
      await server.configure({
        "cluster-announce-hostname": `node${server.port}.test`,
        "cluster-preferred-endpoint-type": preferred,
      });
    }
    for (const server of cluster.servers) {
      const names = async () => `${await server.call("CLUSTER", "NODES")}`.match(/\.test/g).length;
      await until(async () => (await names()) === cluster.servers.length, "the names to spread");
    }
    return cluster;
  }

  test.concurrent("fails over while a dead primary's name takes a second to fail, and the others never answer", async () => {
    const [dns, cluster] = [await NameServer.start(), await named({ replicas: 1 }, "hostname")];
    const client = await dns.gateway(`redis+cluster://seed.test:${cluster.servers[0].port}`);
    const names = Array.from({ length: 30 }, (_, i) => `stock:${i}`);
    const leases = await Promise.all(names.map((name) => client.take(name)));
    await until(() => cluster.servers.every(({ port }) => dns.answered.has(`node${port}`)), "every look-up");

    const [, dead] = cluster.servers;
    dns.answer = (label) => (label === `node${dead.port}` ? sleep(1_000, []) : new Promise(() => {}));
    await dead.stop();
    await client.gateway.process.printed(/following a new primary/, 40_000);
    await Promise.all(names.map((name, i) => client.expectHeldBy(name, leases[i])));
    await Promise.all(names.map((name, i) => client.persist(() => client.renew(name, leases[i]))));
  });

  test.concurrent.for([
    ["don't resolve", 2, [], []],
    ["don't resolve, and it has one node", 1, [], []],
    ["lead elsewhere", 2, ["127.0.0.9"], []],
    ["don't resolve, for a user without CLUSTER SLOTS", 2, [], ["+cluster|slots"]],
  ] as const)("is reached by IP address if it prefers that, and they %s", async ([, shards, ips, denied]) => {
    const [dns, cluster] = [await NameServer.start(), await named({ shards }, "ip")];
    dns.answer = () => [...ips];
    const rules = documentedAcl("fenceline").filter((rule) => !denied.includes(rule));
    for (const server of cluster.servers) await server.call("ACL", "SETUSER", "least", ...rules, ">secret");
    const client = await dns.gateway(cluster.url.replace("//", "//least:secret@"));
    await client.expectHeldBy("stock", await client.take("stock"));
  });

  test.concurrent("is not reached by IP address if it prefers its names", async () => {
    const [dns, cluster] = [await NameServer.start(), await named({ shards: 2 }, "hostname")];
    dns.answer = () => [];
    await expect(dns.gateway(cluster.url)).rejects.toThrow(/ENOTFOUND node/);
  });

  test.concurrent("may have them in its certificates, though it prefers IP addresses", async () => {
    const { caFile, issue } = makeCertificates();
    const { certFile, keyFile } = issue("named", "DNS:seed.test");
    const tls = ["--tls-ca-cert-file", caFile, "--tls-cert-file", certFile, "--tls-key-file", keyFile];
    const [dns, port] = [await NameServer.start(), await freePort(10_000)];
    const redis = await RedisServer.start(
      [
        ...["--cluster-enabled", "yes", "--cluster-announce-ip", "127.0.0.1", "--tls-cluster", "yes"],
        ...[
          "--cluster-announce-hostname",
          "one.nodes.test",
          "--tls-port",
          `${port}`,
          "--tls-auth-clients",
          "no",
        ],
        ...tls,
      ],
      await freePort(10_000),
    );
    await redis.call("CLUSTER", "ADDSLOTSRANGE", 0, 16_383);
    await until(async () => `${await redis.call("CLUSTER", "INFO")}`.includes("state:ok"), "the Cluster");
    const open = (seed: string) => dns.gateway(`rediss+cluster://${seed}:${port}`, "--redis-ca", caFile);
    await expect(open("other.test")).rejects.toThrow(/does not match/);
    // From now on, only the node's own name vouches for it.
    const own = issue("own", "DNS:one.nodes.test");
    const client = await open("seed.test");
    const lease = await client.take("stock");
    await redis.call("CONFIG", "SET", "tls-cert-file", own.certFile, "tls-key-file", own.keyFile);
    await redis.call("CLIENT", "KILL", "TYPE", "normal");
    await client.expectHeldBy("stock", lease);
  });
});
