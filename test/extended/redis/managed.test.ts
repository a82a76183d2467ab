// The restrictions of managed services, as an ACL or a proxy imposes them on a real Redis.
import { describe, expect, test } from "vitest";
import { recoveryWindowMs } from "../../../server/limits.js";
import { scriptSource } from "../../../server/redis/script.js";
import { cli, freePorts } from "../../cli/support.js";
import { RedisCluster } from "../../framework/cluster.js";
import { until } from "../../framework/processes.js";
import { TcpProxy } from "../../framework/proxy.js";
import { RedisServer } from "../../framework/redis.js";
import { quickSyncArgs } from "../../framework/replication.js";
import { codeOf } from "../../framework/vitest/calls.js";
import { documentedAcl } from "../../framework/vitest/documented-acl.js";
import { GatewayClient } from "../../framework/vitest/gateway-client.js";
import { hiddenInfoArgs, ServiceProxy } from "./service-proxy.js";

const oneReplica = { args: ["--min-replicas", "1"] };
const serverArgs = [...quickSyncArgs, ...hiddenInfoArgs];

async function follow(replica, primary) {
  await replica.call("REPLICAOF", "127.0.0.1", primary.port);
  const synced = async () =>
    `${await replica.call("ROLE").catch(() => "")}`.includes(`${primary.port},connected`);
  await until(synced, "the replica to sync");
}

/** A primary and its replicas, behind a proxy that allows INFO everywhere but in scripts. */
async function service(replicaCount = 1, args = []) {
  const start = () => RedisServer.start([...serverArgs, ...args]);
  const [primary, ...replicas] = await Promise.all(Array.from({ length: replicaCount + 1 }, start));
  await Promise.all(replicas.map((replica) => follow(replica, primary)));
  const proxy = await ServiceProxy.start(primary.port);
  proxy.hidesInfo = true;
  return { primary, replica: replicas[0], proxy };
}

describe.concurrent("a gateway and `check` refuse, name the remedy and write nothing", () => {
  const noWait = ([name]) => (name === "WAIT" ? new Error("ERR unknown command 'wait'") : undefined);
  const noUnpack = ([name, text]) =>
    name === "EVAL" && text.includes("unpack")
      ? new Error("ERR bad lua script for redis cluster")
      : undefined;

  test.each([
    ["with no INFO in scripts", [], undefined, "set --min-replicas to the number of replicas"],
    ["with too low a --min-replicas", oneReplica.args, undefined, "which is 2 or more"],
    ["with no WAIT either", ["--min-replicas", "2"], noWait, "denies this user WAIT"],
    ["if the script's text is checked", [], noUnpack, "set its script_check_enable to 0"],
    [
      "on Redis 5",
      [],
      ([name]) => (name === "INFO" ? "redis_version:5.0.14" : undefined),
      "use Redis 6.0 or later",
    ],
  ])("%s", async (_, args, answer, remedy) => {
    const { primary, proxy } = await service(2);
    if (answer) proxy.answer = answer;
    const flags = ["--redis-url", proxy.url, ...args];
    const [serve, check] = await Promise.all([
      cli(["serve", ...freePorts, ...flags]),
      cli(["check", ...flags]),
    ]);
    expect([serve.code, check.code]).toEqual([1, 1]);
    expect(serve.stderr).toContain(remedy);
    expect(check.stdout).toContain(remedy);
    expect(await primary.call("DBSIZE")).toBe(0);
  });
});

test.concurrent("a proxy that only forbids commands costs nothing, at maxmemory too", async () => {
  const redis = await RedisServer.start();
  const client = await GatewayClient.open((await ServiceProxy.start(redis.port)).url);
  const lease = await client.take("stock");
  await redis.configure({ maxmemory: 1 });
  expect(await codeOf(client.take("new"))).toBe("RESOURCE_EXHAUSTED");
  await client.expectHeldBy("stock", lease);
});

test.concurrent("a Cluster needs no ASKING", async () => {
  const cluster = await RedisCluster.start({ shards: 1, args: ["--rename-command", "ASKING", ""] });
  const client = await GatewayClient.open(cluster.url);
  await client.expectHeldBy("stock", await client.take("stock"));
});

describe.concurrent("if Redis hides its identity", () => {
  test("a failover that the proxy hides loses nothing that was reported", async () => {
    const { primary, replica, proxy } = await service();
    const [a, b] = await Promise.all([0, 1].map(() => GatewayClient.open(proxy.url, oneReplica)));
    const [held, unreleased] = await Promise.all([a.take("held"), a.take("unreleased")]);
    // Then nothing at all tells the gateways.
    await replica.call("SCRIPT", "LOAD", scriptSource);

    await replica.call("REPLICAOF", "NO", "ONE");
    expect(await codeOf(a.release("unreleased", unreleased))).toBe("UNAVAILABLE");
    expect(await codeOf(a.acquire("unconfirmed"))).toBe("UNAVAILABLE");
    await proxy.failOver(async () => replica.port);
    await follow(primary, replica);

    await b.expectHeldBy("held", held);
    await b.persist(() => b.release("unreleased", unreleased));
    await a.expectHeldBy("unconfirmed", await b.take("unconfirmed"));
    await a.expectHeldBy("unreleased", await b.take("unreleased"));
  });

  test("a gateway that is restarted after a crash costs one plain window", async () => {
    const { proxy } = await service();
    const open = () =>
      GatewayClient.open(proxy.url, { args: [...oneReplica.args, "--max-recovery-wait", "1h"] });
    const [survivor, doomed] = [await open(), await open()];
    const held = await doomed.take("held");
    await survivor.expectHeldBy("held", held);
    await doomed.gateway.process.kill();
    await (await open()).expectHeldBy("held", held);
  });

  // The counter can't give the loss away: the only gateway that saw it higher comes late.
  test.each(["a new connection", "the missing script"])(
    "%s shows a return to an old snapshot",
    async (sign) => {
      const { primary, replica, proxy } = await service();
      const [pathA, pathB] = await Promise.all([
        TcpProxy.start(proxy.port),
        ServiceProxy.start(primary.port),
      ]);
      pathB.hidesInfo = true;
      const wireB = await TcpProxy.start(pathB.port);
      const [a, b] = await Promise.all([pathA, wireB].map(({ url }) => GatewayClient.open(url, oneReplica)));
      await Promise.all([a.take("a"), b.take("b")]);
      await Promise.all([a.gateway.granting(), b.gateway.granting()]);
      const recoveries = await b.metric("recoveries_total");

      // A gateway that is frozen doesn't count the silence, and so keeps its connections.
      b.gateway.process.freeze();
      await a.take("past what b has seen");
      await primary.call("SAVE");
      const lease = await a.take("stock");
      pathA.refuse();
      await pathB.failOver(async () => {
        await primary.restart();
        if (sign === "a new connection") {
          await primary.call("SCRIPT", "LOAD", scriptSource);
          wireB.cut();
        }
        await replica.call("REPLICAOF", "NO", "ONE");
        await follow(replica, primary);
        return primary.port;
      });
      b.gateway.process.thaw();

      const stranger = codeOf(b.take("stock"));
      const noticed = until(async () => (await b.metric("recoveries_total")) > recoveries, "a new epoch");
      await Promise.race([stranger, noticed]);
      pathA.heal();
      expect(await stranger).toBe("ABORTED");
      await b.expectHeldBy("stock", lease);
    },
  );

  test("gateways that all reconnect settle on one epoch, and keep their leases and places", async () => {
    // With no proxy, which would drop connections of its own accord when this process is busy.
    const { primary } = await service();
    const clients = await Promise.all([0, 1, 2].map(() => GatewayClient.open(primary.url, oneReplica)));
    const [a, b] = clients;
    const recoveries = () => Promise.all(clients.map((client) => client.metric("recoveries_total")));
    const lease = await a.take("stock");
    const { grant } = await b.join("stock");
    const before = await recoveries();

    await primary.call("CLIENT", "KILL", "TYPE", "normal");
    await until(async () => (await recoveries()).every((count, i) => count > before[i]), "a new epoch");
    await Promise.all(clients.map(({ gateway }) => gateway.granting()));
    await a.expectHeldBy("stock", lease);
    const settled = await recoveries();
    // Each makes its first call on a new connection. The last lease outlasts a window.
    for (const client of clients) await client.expectHeldBy("stock", lease);
    await a.acquire("timer", { ttlMs: recoveryWindowMs });
    await b.acquire("timer", { waitMs: 30_000 });
    expect(await recoveries()).toEqual(settled);
    await a.release("stock", lease);
    await grant;
  });

  test("a gateway leaves a demoted primary that still takes writes", async () => {
    const { primary, replica } = await service(1, ["--replica-read-only", "no"]);
    const name = await TcpProxy.start(primary.port);
    const client = await GatewayClient.open(name.url, oneReplica);
    const lease = await client.take("stock");
    await replica.call("REPLICAOF", "NO", "ONE");
    name.retarget(replica.port);
    await follow(primary, replica);
    await client.expectHeldBy("after", await client.take("after"));
    await client.expectHeldBy("stock", lease);
    expect(await replica.call("HEXISTS", "fenceline:{0}:locks", "after")).toBe(1);
  });

  test("a Cluster whose ACL denies INFO keeps a lease through a failover", async () => {
    const cluster = await RedisCluster.start({ shards: 1, replicas: 1 });
    const [, replica] = cluster.servers;
    for (const server of cluster.servers) {
      await server.call("ACL", "SETUSER", "least", ...documentedAcl("fenceline"), "-info", ">secret");
    }
    const client = await GatewayClient.open(cluster.url.replace("//", "//least:secret@"), oneReplica);
    const lease = await client.take("stock");
    await replica.call("CLUSTER", "FAILOVER");
    await cluster.promoted([replica]);
    await client.expectHeldBy("stock", lease);
    await client.persist(() => client.renew("stock", lease));
  });
});
