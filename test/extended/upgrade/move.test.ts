// The way to change Redis that docs/redis.md gives.
import { describe, expect, test } from "vitest";
import { LockClient } from "../../../client/typescript/index.js";
import { RedisCluster } from "../../framework/cluster.js";
import { Gateway } from "../../framework/gateway.js";
import { freePort, until } from "../../framework/processes.js";
import { TcpProxy } from "../../framework/proxy.js";
import { RedisServer } from "../../framework/redis.js";
import { SentinelGroup } from "../../framework/sentinel.js";
import { codeOf } from "../../framework/vitest/calls.js";
import { GatewayClient } from "../../framework/vitest/gateway-client.js";
import { deploymentOf, expectLastingUnavailable, open, tenMinutes } from "../promises/support.js";
import { leaveLeases, startLoad } from "./support.js";

const moving = (from, to, options = {}) =>
  GatewayClient.open(to.url, { args: ["--move-from", from.url], ...options });

describe.concurrent("a move to another Redis", { timeout: 180_000 }, () => {
  test("loses no lease under load: to Cluster, to Sentinel, and back", async (context) => {
    const [plain, cluster, sentinels] = await Promise.all([
      RedisServer.start(),
      RedisCluster.start(),
      SentinelGroup.start(),
    ]);
    const addresses = [`127.0.0.1:${await freePort()}`, `127.0.0.1:${await freePort()}`];
    const gateways = await Promise.all(addresses.map((listen) => GatewayClient.open(plain.url, { listen })));
    const expectLeases = await leaveLeases(...gateways);
    const deployment = await deploymentOf(gateways[0]);
    const clients = [0, 1].map(() => new LockClient({ address: addresses, retryMs: 30_000 }));
    context.onTestFinished(() => Promise.all(clients.map((client) => client.close())));
    const renewing = await clients[0].acquire("renewing");
    const load = startLoad(clients);

    for (const [from, to] of [
      [plain, cluster],
      [cluster, sentinels],
      [sentinels, plain],
    ]) {
      for (const [index, listen] of addresses.entries()) {
        await load.goesOn();
        await gateways[index].gateway.stop();
        gateways[index] = await moving(from, to, { listen });
        await expectLeases(gateways[index]);
        if (index === 0) expect(await codeOf(gateways[1].acquire("meanwhile"))).toBe("UNAVAILABLE");
      }
      await gateways[1].gateway.process.printed(/moved already/);
    }
    await load.goesOn();
    await load.stop();
    expect([renewing.signal.aborted, await renewing.release()]).toEqual([false, true]);
    expect(await deploymentOf(gateways[0])).toBe(deployment);
  });

  test("can be made by several gateways at once, and the old ones stay stopped even if Redis forgets", async () => {
    const [from, to] = await Promise.all([RedisServer.start(), RedisServer.start()]);
    const old = await open(from.url);
    const expectLeases = await leaveLeases(old, old);
    const gateways = await Promise.all([moving(from, to), moving(from, to), moving(from, to)]);
    for (const gateway of gateways) await expectLeases(gateway);
    await expect(Gateway.start(from.url)).rejects.toThrow("the locks have moved to another Redis");

    await from.call("FLUSHALL");
    await expectLastingUnavailable(() => old.acquire("free"));
    await expect(moving(from, to)).rejects.toThrow("remove that flag");
  });

  test("changes the key prefix", async () => {
    const redis = await RedisServer.start();
    const old = await open(redis.url);
    const expectLeases = await leaveLeases(old, old);
    const args = ["--key-prefix", "shop", "--move-from", redis.url, "--move-from-key-prefix", "fenceline"];
    await expectLeases(await GatewayClient.open(redis.url, { args }));
    expect(await codeOf(old.acquire("free"))).toBe("UNAVAILABLE");
  });

  test.each(["finished", "given up"])(
    "is %s by the next gateway, if the first dies half way",
    async (fate) => {
      const [from, to] = await Promise.all([RedisServer.start(), RedisServer.start()]);
      const old = await open(from.url);
      const lease = await old.take("report", tenMinutes);
      const link = await TcpProxy.start(to.port);
      void link.onRequest(/"move":"arrive"/, () => link.refuse());
      await expect(moving(from, link)).rejects.toThrow();
      await until(async () => !(await old.gateway.http("/readyz")).ok, "the old gateway to stand aside");
      await (await moving(from, fate === "finished" ? to : from)).expectHeldBy("report", lease);
    },
  );

  test("stops nothing if a setting is wrong, or if both URLs lead to one Redis", async () => {
    const from = await RedisServer.start();
    const old = await open(from.url);
    const locked = await RedisServer.start(["--requirepass", "secret"]);
    await expect(moving(from, locked)).rejects.toThrow("NOAUTH");
    const to = await RedisServer.start();
    const withFlags = (...flags) => moving(from, to, { args: ["--move-from", from.url, ...flags] });
    await expect(withFlags("--key-prefix", "other")).rejects.toThrow("no locks with this key prefix");
    await expect(withFlags("--tokens-file", "missing.txt")).rejects.toThrow("cannot read --tokens-file");
    await moving({ url: `redis://localhost:${from.port}` }, from);
    expect(await codeOf(old.take("free"))).toBe("OK");
  });
});
