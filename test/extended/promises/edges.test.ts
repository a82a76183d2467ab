import { execFile, execFileSync } from "node:child_process";
import { truncateSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { describe, expect, test } from "vitest";
import { freePort, Process, scratchFolder, until } from "../../framework/processes.js";
import { TcpProxy } from "../../framework/proxy.js";
import { RedisServer, redisServerProgram } from "../../framework/redis.js";
import { quickSyncArgs } from "../../framework/replication.js";
import { codeOf } from "../../framework/vitest/calls.js";
import { GatewayClient } from "../../framework/vitest/gateway-client.js";
import { deploymentOf, open, takeMany, tenMinutes } from "./support.js";

const clockLibrary = join(scratchFolder(), "clock.so");
execFileSync("cc", ["-shared", "-fPIC", "-o", clockLibrary, join(import.meta.dirname, "clock.c")]);

/** A Redis whose wall clock the test sets. */
async function redisWithClock() {
  const [port, file] = [await freePort(), join(scratchFolder(), "clock")];
  const setAhead = (seconds) => truncateSync(file, 86_400 + seconds);
  writeFileSync(file, "");
  setAhead(0);
  const env = { ...process.env, LD_PRELOAD: clockLibrary, CLOCK_FILE: file };
  const args = ["--port", `${port}`, "--bind", "127.0.0.1", "--save", ""];
  await new Process(redisServerProgram, args, { env }).printed(/ready to accept connections/i);
  return { port, url: `redis://127.0.0.1:${port}`, setAhead };
}

describe.concurrent("a lock has one holder", () => {
  test("if Redis's clock steps forward, and a dead holder's lease still ends if it steps back", async () => {
    const redis = await redisWithClock();
    const [a, b] = await Promise.all([open(redis.url), open(redis.url)]);
    const lease = await a.take("report", { ttlMs: 50_000 });
    redis.setAhead(60);
    await b.expectHeldBy("report", lease);
    await a.gateway.process.printed(/"stepMs":(599|600)\d\d.*clock has stepped/);

    await a.take("abandoned", { ttlMs: 2_000 });
    redis.setAhead(-3_600);
    await b.take("abandoned", { waitMs: 20_000 });
    await b.expectHeldBy("report", lease);
    expect(await a.metric("recoveries_total")).toBe(0);
  });

  test.each(["has stopped", "is still running"])(
    "if the address comes to lead to a Redis that was tried for an hour, whose gateway %s",
    async (fate) => {
      const address = await TcpProxy.start((await RedisServer.start()).port);
      const [a, b] = await Promise.all([open(address.url), open(address.url)]);
      const lease = await a.take("report", tenMinutes);

      const tried = await redisWithClock();
      const trial = await open(tried.url);
      tried.setAhead(3_700);
      await trial.gateway.process.printed(/clock has stepped/);
      const trials = await trial.take("trial", tenMinutes);
      expect(await deploymentOf(trial)).not.toBe(await deploymentOf(a));
      if (fate === "has stopped") {
        await trial.take("report");
        await trial.gateway.stop();
      }

      address.retarget(tried.port);
      address.cut();
      await a.gateway.process.printed(/the two histories are now one/);
      await Promise.all([b.expectHeldBy("report", lease), b.expectHeldBy("trial", trials)]);
      expect(await deploymentOf(b)).toBe(await deploymentOf(a));
    },
  );
});

describe("with many leases, a lock has one holder", () => {
  test("if the only mirror takes longer to restore than any wait", { timeout: 240_000 }, async () => {
    const redis = await RedisServer.start();
    const link = await TcpProxy.start(redis.port);
    const slow = await open(link.url);
    const leases = await takeMany(slow, 45_000);
    link.delay(200);
    await redis.call("FLUSHALL");
    const flushedAt = performance.now();
    const other = await GatewayClient.open(redis.url);
    await until(async () => (await other.metric("recovering")) === 0, "the window to close", 200_000);
    expect(performance.now() - flushedAt).toBeGreaterThan(30_000);
    expect(await other.metric("leases_noted")).toBe(leases.length);
    await other.expectHeldBy("many:7", leases[7]);
  });

  test("if holders with waiters release while a lost index is rebuilt", async () => {
    const redis = await RedisServer.start();
    const a = await open(redis.url);
    const leases = await takeMany(a, 30_000);
    const waits = [];
    for (let i = 0; i < 20; i++) waits.push((await a.join(`many:${i}`)).grant);
    await redis.call("DEL", "fenceline:{0}:order");
    await Promise.all(waits.map((_, i) => a.persist(() => a.release(`many:${i}`, leases[i]))));
    await Promise.all(waits);
    expect(await a.metric("recoveries_total")).toBe(1);
  });
});

describe.concurrent("grants go on", () => {
  test("without a wait for the last gateway, after Redis and then that gateway have restarted", async () => {
    const redis = await RedisServer.start(["--appendonly", "yes"]);
    const options = { listen: `127.0.0.1:${await freePort()}`, env: { FENCELINE_MAX_RECOVERY_WAIT: "10m" } };
    const before = await GatewayClient.open(redis.url, options);
    const lease = await before.take("report", tenMinutes);
    await redis.process.kill("SIGTERM");
    await before.gateway.stop();

    await redis.launch();
    const after = await GatewayClient.open(redis.url, options);
    await after.take("free");
    await after.expectHeldBy("report", lease);
  });

  test("with no window through a backup, and when Redis frees the backlog that it made for that", async () => {
    const redis = await RedisServer.start([...quickSyncArgs, "--repl-backlog-ttl", "1"]);
    const a = await open(redis.url);
    const replid = async () => /master_replid:(\w+)/.exec(await redis.call("INFO", "replication"))[1];
    const ids = new Set([await replid()]);
    await promisify(execFile)("redis-cli", ["-p", redis.port, "--rdb", join(scratchFolder(), "backup")]);
    await until(async () => ids.add(await replid()).size === 3, "the id to change twice");
    expect(await codeOf(a.acquire("free"))).toBe("OK");
    expect(await a.metric("recoveries_total")).toBe(0);
  });
});
