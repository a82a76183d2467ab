import { appendFileSync, readdirSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { LockClient } from "../../client/typescript/index.js";
import { freePort, scratchFolder, until } from "../framework/processes.js";
import { RedisServer } from "../framework/redis.js";
import { cli, freePorts, isAlive, logged, startCli } from "./support.js";

async function servePrivately(dataDir, options = {}) {
  const child = startCli(["serve", ...freePorts, "--data-dir", dataDir], {}, options);
  const { address, metricsAddress } = await logged(child, "listening");
  const { redisPid } = await logged(child, "started a private redis-server");
  return { child, address, metricsAddress, redisPid };
}

async function expectRefusal(args, env, message) {
  const { code, stderr } = await cli(["serve", ...freePorts, ...args], {
    XDG_STATE_HOME: scratchFolder(),
    ...env,
  });
  expect(stderr).toMatch(/^.+\n$/);
  expect(stderr).toMatch(message);
  expect(code).toBe(1);
  return stderr;
}

describe.concurrent("the private redis-server", () => {
  test("dies with a killed gateway, and keeps its leases through a power cut, on a path too long for a socket", async () => {
    const dataDir = join(scratchFolder(), "库存 100% #1?", "deep".repeat(30));
    const first = await servePrivately(dataDir);
    const holder = new LockClient({ address: first.address, retryMs: 5_000 });
    const { fencingToken } = await holder.acquire("kept", { ttlMs: 600_000 });
    await first.child.kill("SIGKILL");
    await until(() => !isAlive(first.redisPid), "Redis to die");
    const torn = `*1\r\n$5\r\nMULTI\r\n*4\r\n$4\r\nHS${"\0".repeat(4_096)}`;
    appendFileSync(join(dataDir, "appendonlydir/appendonly.aof.1.incr.aof"), torn);

    const second = await servePrivately(dataDir);
    const client = new LockClient({ address: second.address });
    expect(await client.tryAcquire("kept")).toBeUndefined();
    expect((await client.inspect("kept")).holders).toMatchObject([{ fencingToken }]);
    await client.close();
    expect(await second.child.kill("SIGTERM")).toBe(0);
    expect(isAlive(second.redisPid)).toBe(false);
    expect(readdirSync(dataDir)).toEqual(["appendonlydir"]);
  });

  test("is out of reach of Ctrl-C, and stops after the drain", async () => {
    const { child, redisPid } = await servePrivately(join(scratchFolder(), "库 1%"), { detached: true });
    // While the gateway is frozen, only the signal itself could end Redis.
    child.freeze();
    process.kill(-child.child.pid, "SIGINT");
    await expect(until(() => !isAlive(redisPid), "Redis to die", 1_000)).rejects.toThrow("timed out");
    child.thaw();
    expect(await child.exited).toBe(0);
    expect(isAlive(redisPid)).toBe(false);
  });

  test("is started again when it dies, and ends the gateway when that fails", async () => {
    const dataDir = scratchFolder();
    const { child, address, redisPid } = await servePrivately(dataDir);
    const client = new LockClient({ address });
    const lease = await client.acquire("through");
    process.kill(redisPid, "SIGKILL");
    const [, nextPid] = await child.printed(/starting it again[\s\S]*"redisPid":(\d+)/);
    await lease.renew();
    expect(await lease.release()).toBe(true);
    await client.close();

    writeFileSync(join(dataDir, "appendonlydir/appendonly.aof.manifest"), "damaged\n");
    process.kill(Number(nextPid), "SIGKILL");
    expect(await child.exited).toBe(1);
    expect(child.output).toMatch(/^fenceline: the private redis-server did not start in .*manifest.*$/im);
  });

  test("serves one of several gateways that start on one folder together", async () => {
    const dataDir = scratchFolder();
    const children = [1, 2, 3].map(() => startCli(["serve", ...freePorts, "--data-dir", dataDir]));
    await Promise.all(children.map((child) => child.printed(/"listening"|in use/)));
    const losers = children.filter((child) => !child.output.includes('"listening"'));
    expect(losers).toHaveLength(2);
    for (const loser of losers) {
      expect(await loser.exited).toBe(1);
      expect(loser.output).toMatch(/^fenceline: the data folder .* is in use by another gateway.*\n$/);
    }
  });

  test("lives in the user's state folder by default, closed to others", async () => {
    const HOME = scratchFolder();
    const child = startCli(["serve", ...freePorts], { HOME, XDG_STATE_HOME: "" });
    await logged(child, "listening");
    const folder = join(HOME, ".local/state/fenceline");
    expect(statSync(folder).mode & 0o777).toBe(0o700);
    expect(statSync(join(folder, "redis.sock")).mode & 0o777).toBe(0o600);
    expect(await child.kill("SIGTERM")).toBe(0);
  });
});

describe.concurrent("a gateway that can't start says why in one line", () => {
  test("an unreachable Redis, without its password", async () => {
    const address = `127.0.0.1:${await freePort()}`;
    const stderr = await expectRefusal(["--redis-url", `redis://:hunter2@${address}`], {}, address);
    expect(stderr).not.toContain("hunter2");
  });

  test.for(["--listen", "--metrics-listen"])("a taken port for %s", async (flag) => {
    const redis = await RedisServer.start();
    const address = `127.0.0.1:${redis.port}`;
    await expectRefusal(
      ["--redis-url", redis.url, flag, address],
      {},
      new RegExp(`${address}.*(in use|taken)`),
    );
  });

  test("an empty Redis URL, which must not select a private Redis", () =>
    expectRefusal([], { FENCELINE_REDIS_URL: "" }, /FENCELINE_REDIS_URL is empty/));

  test.for([
    ["--redis-ca", ["--redis-url", "rediss://127.0.0.1:1"]],
    ["--tls-key", ["--tls-cert", import.meta.filename]],
  ])("a secret in place of the path for %s, without repeating it", async ([flag, more]) => {
    const args = [...more, `${flag}=-----BEGIN PRIVATE KEY-----\nhunter2`, "--log-level", "silent"];
    expect(await expectRefusal(args, {}, `cannot read ${flag}`)).not.toContain("hunter2");
  });

  test("a password with the quotes of an env file, which work where they are a part of it", async () => {
    const redis = await RedisServer.start(["--requirepass", "hunter2"]);
    const env = { FENCELINE_REDIS_URL: redis.url, FENCELINE_REDIS_PASSWORD: '"hunter2"' };
    const cause = /FENCELINE_REDIS_PASSWORD has quotes/;
    expect(await expectRefusal(["--wait-for-redis"], env, cause)).not.toContain("hunter2");
    expect((await cli(["check"], env)).stdout).toMatch(cause);
    const quoted = await RedisServer.start(["--requirepass", '"hunter2"']);
    expect((await cli(["check"], { ...env, FENCELINE_REDIS_URL: quoted.url })).code).toBe(0);
  });

  test("no redis-server", () =>
    expectRefusal([], { PATH: scratchFolder() }, /redis-server is not on the PATH/));

  test("a data folder that is a file", async () => {
    const file = join(scratchFolder(), "file");
    writeFileSync(file, "");
    await expectRefusal(["--data-dir", file], {}, /cannot use the data folder/);
  });
});

test.concurrent("takes its settings from the environment, as files and templates leave them", async () => {
  const redis = await RedisServer.start(["--requirepass", " pass word "]);
  const [port, metricsPort] = [await freePort(), await freePort()];
  const child = startCli(["serve"], {
    FENCELINE_LISTEN: `127.0.0.1:${port}\r\n`,
    FENCELINE_METRICS_LISTEN: `127.0.0.1:${metricsPort}\n`,
    FENCELINE_REDIS_URL: `${redis.url}\r`,
    FENCELINE_REDIS_PASSWORD: " pass word \n",
    FENCELINE_LOG_LEVEL: "INFO",
    FENCELINE_MAX_LEASES: "",
    FENCELINE_REDIS_CA: "\n",
  });
  const addresses = { address: `127.0.0.1:${port}`, metricsAddress: `127.0.0.1:${metricsPort}` };
  expect(await logged(child, "listening")).toMatchObject(addresses);
  expect(await child.kill("SIGTERM")).toBe(0);
});
