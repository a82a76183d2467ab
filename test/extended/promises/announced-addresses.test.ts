// Sentinels and Clusters that announce other addresses than INFO shows, or list Sentinels that are gone.
import { randomBytes } from "node:crypto";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { makeCertificates } from "../../framework/certificates.js";
import { RedisCluster } from "../../framework/cluster.js";
import { freePort, Process, scratchFolder, until } from "../../framework/processes.js";
import { RedisServer, redisServerProgram, redisVersion } from "../../framework/redis.js";
import { detach, replicating } from "../../framework/replication.js";
import { SentinelGroup } from "../../framework/sentinel.js";
import { GatewayClient } from "../../framework/vitest/gateway-client.js";

const hasHostNames = redisVersion() >= 7;

// In a Cluster of one shard no majority hides a wrong answer.
test.concurrent.for(["a host name", "another port"].slice(hasHostNames ? 0 : 1))(
  "a replica that announces %s confirms, and an unlisted one can't stand in for it",
  async (kind) => {
    const args =
      kind === "a host name"
        ? ["--cluster-announce-hostname", "localhost"]
        : ["--replica-announce-port", "1"];
    const cluster = await RedisCluster.start({ shards: 1, replicas: 1, args });
    const [primary, listed] = cluster.servers;
    const client = await GatewayClient.open(cluster.url);
    const lease = await client.take("stock");
    await client.confirmedBy("replicas", "stock", lease);

    await detach(listed);
    const unlisted = await RedisServer.start(["--replicaof", "127.0.0.1", `${primary.port}`]);
    await replicating(primary, [unlisted]);
    await until(async () => (await primary.call("WAIT", 1, 100)) === 1, "WAIT to count the unlisted one");
    await client.expectNoneConfirmed("stock", lease);

    await listed.call("CONFIG", "SET", "masterauth", "");
    await client.confirmedBy("replicas", "stock", lease);
  },
);

test.concurrent.runIf(hasHostNames)("replicas confirm under Sentinels that announce host names", async () => {
  const group = await SentinelGroup.start({
    args: ["--replica-announce-ip", "localhost"],
    sentinelConfig: ["sentinel resolve-hostnames yes", "sentinel announce-hostnames yes"],
  });
  // The Sentinels keep the names that they learnt, and learn each replica again by its address.
  for (const replica of await group.replicas()) {
    await replica.call("CONFIG", "SET", "replica-announce-ip", "127.0.0.1");
    await replica.call("CLIENT", "KILL", "TYPE", "master");
  }
  const client = await GatewayClient.open(group.url);
  await client.confirmedBy("replicas", "stock", await client.take("stock"));
});

test.concurrent.for([3, 4])(
  "beside %i dead Sentinels a gateway starts, and only replicas confirm",
  async (dead) => {
    const sentinelConfig = [];
    while (sentinelConfig.length < dead) {
      sentinelConfig.push(
        `sentinel known-sentinel locks 127.0.0.1 ${await freePort()} ${randomBytes(20).toString("hex")}`,
      );
    }
    const group = await SentinelGroup.start({ sentinelConfig, downAfterMs: 30_000 });
    const client = await GatewayClient.open(group.url);
    const lease = await client.take("stock");

    // The missing Sentinels might be alive beyond a partition, and have promoted this one.
    const [replica] = await group.replicas();
    await detach(replica);
    await client.expectNoneConfirmed("stock", lease);
    await replica.call("CONFIG", "SET", "masterauth", "");
    await client.confirmedBy("replicas", "stock", lease);
  },
);

test.concurrent("a Sentinel that has forgotten its peers is not followed alone", async () => {
  const [redis, port] = [await RedisServer.start(), await freePort()];
  const config = join(scratchFolder(), "sentinel.conf");
  writeFileSync(config, `bind 127.0.0.1\nport ${port}\nsentinel monitor locks 127.0.0.1 ${redis.port} 2\n`);
  await new Process(redisServerProgram, [config, "--sentinel"]).printed(/\+monitor/);
  const url = `redis+sentinel://127.0.0.1:${port},127.0.0.1:${await freePort()}/locks`;
  await expect(GatewayClient.open(url)).rejects.toThrow(/no majority/);
});

test.concurrent("a certificate for a name is good at the addresses that a Sentinel announces", async () => {
  const { caFile, issue } = makeCertificates();
  const { certFile, keyFile } = issue("named", "DNS:localhost");
  const [port, sentinelPort] = [await freePort(), await freePort()];
  const tls = ["--tls-ca-cert-file", caFile, "--tls-cert-file", certFile, "--tls-key-file", keyFile];
  tls.push("--tls-auth-clients", "no", "--tls-replication", "yes");
  await RedisServer.start(["--tls-port", `${port}`, ...tls]);
  const config = join(scratchFolder(), "sentinel.conf");
  writeFileSync(
    config,
    `bind 127.0.0.1\nport 0\ntls-port ${sentinelPort}\nsentinel monitor locks 127.0.0.1 ${port} 1\n`,
  );
  await new Process(redisServerProgram, [config, "--sentinel", ...tls]).printed(/\+monitor/);

  const open = (host, ...more) =>
    GatewayClient.open(`rediss+sentinel://${host}:${sentinelPort}/locks`, {
      args: ["--redis-ca", caFile, ...more],
    });
  const [byUrl, byFlag] = await Promise.all([
    open("localhost"),
    open("127.0.0.1", "--redis-tls-name", "localhost"),
    expect(open("127.0.0.1")).rejects.toThrow(/does not match.*--redis-tls-name/),
    expect(open("localhost", "--redis-tls-name", "other.test")).rejects.toThrow(/does not match/),
  ]);
  await byFlag.expectHeldBy("stock", await byUrl.take("stock"));
});
