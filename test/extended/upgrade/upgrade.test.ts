// From the last release of each stored format, built from the project's own history, to this checkout.
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { LockClient } from "../../../client/typescript/index.js";
import { freePorts } from "../../cli/support.js";
import { buildCommit } from "../../framework/earlier-build.js";
import { cleanEnvironment, cliPath, Gateway } from "../../framework/gateway.js";
import { freePort, Process, scratchFolder, until } from "../../framework/processes.js";
import { RedisServer } from "../../framework/redis.js";
import { codeOf } from "../../framework/vitest/calls.js";
import { documentedAcl } from "../../framework/vitest/documented-acl.js";
import { GatewayClient } from "../../framework/vitest/gateway-client.js";
import { leaveLeases, startLoad } from "./support.js";

describe.concurrent.each([
  ["843234e", 1],
  ["83b9fc7", 2],
])("an upgrade from %s, of format %i,", (commit) => {
  const { folder: released, cli: releasedCli } = buildCommit(commit);

  test("loses no lease under load, and nor does a flush after it", async ({ onTestFinished }) => {
    const redis = await RedisServer.start();
    const addresses = [`127.0.0.1:${await freePort()}`, `127.0.0.1:${await freePort()}`];
    const old = await Promise.all(
      addresses.map((listen) => GatewayClient.open(redis.url, { listen, cli: releasedCli })),
    );
    const expectLeases = await leaveLeases(...old);
    const clients = [0, 1, 2].map(() => new LockClient({ address: addresses }));
    onTestFinished(() => Promise.all(clients.map((client) => client.close())));
    const renewing = await Promise.all(
      clients.map((client, index) => client.acquire(`renewing:${index}`, { ttlMs: 8_000 })),
    );
    const [waits, served] = [[], []];
    for (let place = 0; place < 6; place++) {
      waits.push(clients[place % 3].withLock("renewing:0", { waitMs: 60_000 }, () => served.push(place)));
      await old[0].waitersAre("renewing:0", place + 1);
    }
    const load = startLoad(clients);
    await load.goesOn();

    expect(await old[0].gateway.stop()).toBe(0);
    await load.goesOn();
    const first = await GatewayClient.open(redis.url, { listen: addresses[0] });
    await until(async () => !(await old[1].gateway.http("/readyz")).ok, "the old gateway to stand aside");
    expect(await codeOf(old[1].acquire("meanwhile"))).toBe("UNAVAILABLE");
    await load.goesOn();
    await expectLeases(first);

    await old[1].gateway.stop();
    const second = await GatewayClient.open(redis.url, { listen: addresses[1] });
    await second.gateway.granting();
    await load.goesOn();
    await expectLeases(second);

    await redis.call("FLUSHALL");
    await expectLeases(first);
    await load.goesOn();
    await load.stop();
    expect(served).toEqual([]);
    for (const lease of renewing)
      expect([lease.signal.aborted, await lease.release()]).toEqual([false, true]);
    await Promise.all(waits);
    // In any order: a gateway that stands aside can't keep its waiters' places alive.
    expect(served.toSorted()).toEqual([...waits.keys()]);
  });

  test.each(["SIGTERM", "SIGKILL"])("opens the private data folder that was left by %s", async (signal) => {
    const dataDir = scratchFolder();
    const serve = async (cli) => {
      const args = [cli, "serve", ...freePorts, "--data-dir", dataDir];
      return new GatewayClient(
        await Gateway.attach(new Process(process.execPath, args, { env: cleanEnvironment() })),
      );
    };
    const old = await serve(releasedCli);
    const expectLeases = await leaveLeases(old, old);
    await old.gateway.process.kill(signal);
    await expectLeases(await serve(cliPath));
  });

  test("works, recovery included, under the least ACL of that release", async () => {
    const redis = await RedisServer.start();
    const rules = documentedAcl("fenceline", join(released, "docs/redis.md"));
    await redis.call("ACL", "SETUSER", "least", ...rules, ">secret");
    const url = `redis://least:secret@127.0.0.1:${redis.port}`;
    const old = await GatewayClient.open(url, { cli: releasedCli });
    const expectLeases = await leaveLeases(old, old);
    await old.gateway.stop();

    const [a, b] = await Promise.all([GatewayClient.open(url), GatewayClient.open(url)]);
    await Promise.all([a.gateway.granting(), b.gateway.granting()]);
    await expectLeases(a);
    const held = await a.take("queue");
    const { grant } = await b.join("queue");
    for (const forget of [["DEL", "fenceline:{0}:order"], ["FLUSHALL"]]) {
      expect(await redis.call(...forget)).toBeTruthy();
      await expectLeases(b);
    }
    await a.release("queue", held);
    await grant;
    expect(await a.gateway.stop()).toBe(0);
    expect(await redis.call("ACL", "LOG")).toEqual([]);
  });
});
