import { getEventListeners, once } from "node:events";
import { createServer } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import { inspect, promisify } from "node:util";
import { credentials } from "@grpc/grpc-js";
import { beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { LockServiceStub } from "../../client/typescript/index.js";
import { Gateway } from "../framework/gateway.js";
import { until } from "../framework/processes.js";
import { settledRedis } from "../framework/vitest/settled-redis.js";
import { block, clientOf, failureOf, newName, program, proxyTo, untilWaiting } from "./support.js";

let address: string;

beforeAll(async () => {
  const gateway = await Gateway.start((await settledRedis()).url);
  await gateway.granting();
  address = gateway.address;
});

describe("taking a lock", () => {
  test("withLock releases when the work throws, and passes the error on", async () => {
    const [client, name, error] = [clientOf(address), newName(), new Error("out of stock")];
    await expect(client.withLock(name, () => Promise.reject(error))).rejects.toBe(error);
    expect(await client.tryAcquire(name)).toBeDefined();
  });

  test("a taken lock is undefined to tryAcquire, and BUSY to acquire", async () => {
    const [client, name] = [clientOf(address), newName()];
    await client.acquire(name, { owner: "first" });
    expect(await client.tryAcquire(name)).toBeUndefined();
    expect(await client.tryAcquire(name, { waitMs: 20.5 })).toBeUndefined();
    const error = await failureOf(client.acquire(name, { waitMs: 20 }));
    expect(error).toMatchObject({ code: "BUSY", message: expect.stringContaining("first") });
    client.acquire(name).catch(() => {});
    expect((await failureOf(client.acquire(name, { waitMs: Infinity, maxWaiters: 1 }))).code).toBe("BUSY");
  });

  test("one signal ends many waits, and they leave the queue", async () => {
    const [client, name, controller] = [clientOf(address), newName(), new AbortController()];
    const { signal } = controller;
    const lease = await client.acquire(name, { signal });
    expect(getEventListeners(signal, "abort")).toHaveLength(0);
    const waits = Array.from({ length: 20 }, () => failureOf(client.acquire(name, { signal })));
    await untilWaiting(client, name, 20);
    expect(getEventListeners(signal, "abort")).toHaveLength(1);
    controller.abort("shutting down");
    waits.push(failureOf(client.acquire(newName(), { signal })));
    for (const error of await Promise.all(waits)) {
      expect(error).toMatchObject({ code: "CANCELLED", cause: "shutting down" });
    }
    await untilWaiting(client, name, 0);
    expect(await lease.release()).toBe(true);
  });

  test("a burst of callers keeps its order, though it fills several streams", async () => {
    const [client, name, owner] = [clientOf(address), newName().padEnd(512, "."), "x".repeat(256)];
    const take = () => client.acquire(name, { owner, mode: "shared" });
    const leases = await Promise.all(Array.from({ length: 2_000 }, take));
    const tokens = leases.map(({ fencingToken }) => fencingToken);
    expect(tokens).toEqual(tokens.toSorted((a, b) => a - b));
  });

  test("acquireAll gives a fixed lease its whole length after a longer wait, and then lets it run out", async () => {
    const [client, name, ttlMs] = [clientOf(address), newName(), 1_000];
    await client.acquire(`${name}b`, { ttlMs: 1_300, autoRenew: false });
    const group = await client.acquireAll([`${name}a`, `${name}b`], { ttlMs, autoRenew: false });
    const [first, last] = group.leases.map((lease) => lease.remainingMs());
    expect(first).toBeGreaterThan(last - ttlMs / 50);
    expect((await until(() => group.signal.reason, "the group's end")).message).toMatch(/ran out$/);
  });

  test("the plain stub sees the same locks", async () => {
    const name = newName();
    await clientOf(address).acquire(name);
    const stub = new LockServiceStub(address, credentials.createInsecure());
    expect(await promisify(stub.inspect.bind(stub))({ name })).toMatchObject({ lock: { holderCount: 1 } });
    stub.close();
  });
});

describe("a lease", () => {
  test("is released by `await using`, which isn't a loss", async () => {
    const [client, name] = [clientOf(address), newName()];
    const lease = await client.acquire(name);
    {
      await using _scoped = lease;
    }
    expect((await client.inspect(name)).holders).toEqual([]);
    expect([await lease.release(), lease.remainingMs(), lease.signal.aborted]).toEqual([true, 0, false]);
    expect((await failureOf(lease.renew())).code).toBe("RELEASED");
  });

  test("never shows its lease token", async () => {
    const proxy = await proxyTo(address);
    const client = clientOf(proxy.address);
    await client.inspect("connect");
    proxy.hold("requests");
    const acquired = client.acquire("secretive");
    const [, token] = await until(
      () => /secretive.*?"\W([\w-]{22})/s.exec(proxy.held("requests")),
      "the Acquire",
    );
    proxy.letGo();
    const lease = await acquired;
    await client.forceRelease("secretive", { fencingToken: lease.fencingToken });
    const error = await failureOf(lease.renew());
    const everything = inspect([lease, error, client], { depth: 20, showHidden: true, customInspect: false });
    expect(everything + JSON.stringify([lease, error])).not.toContain(token);
    expect(inspect(lease)).toMatch(/name: 'secretive', fencingToken: \d+/);
  });

  test("tells the truth after a freeze, before any timer has run", async () => {
    const client = clientOf(address);
    const take = () => client.acquire(newName(), { ttlMs: 1_000 });
    const [a, b, c, d, group] = await Promise.all([
      take(),
      take(),
      take(),
      take(),
      client.acquireAll([newName()], { ttlMs: 1_000 }),
    ]);
    const [aSignal, bSignal, groupSignal] = [a.signal, b.signal, group.signal];
    block(1_000);
    expect(aSignal.aborted).toBe(true);
    expect(() => bSignal.throwIfAborted()).toThrow(/could not be renewed in time/);
    expect(c.remainingMs()).toBe(0);
    expect(d.signal.reason.code).toBe("LOST");
    expect(groupSignal.aborted).toBe(true);
  });

  test("that is revoked aborts the work, and withLock rejects with the work's error as the cause", async () => {
    const [client, name] = [clientOf(address), newName()];
    const error = await failureOf(
      client.withLock(name, { ttlMs: 3_000 }, async ({ fencingToken, signal }) => {
        expect(await client.forceRelease(name, { fencingToken, reason: "stuck" })).toMatchObject({
          released: true,
        });
        await sleep(30_000, undefined, { signal });
      }),
    );
    expect(error).toMatchObject({
      code: "LOST",
      message: expect.stringContaining("revoked"),
      cause: { name: "AbortError" },
    });
    expect(await client.tryAcquire(name)).toBeDefined();
  });
});

test("inspect and list show every field of a holder, the empty ones too", async () => {
  const [client, name] = [clientOf(address), "fields:1"];
  const { fencingToken } = await client.acquire(name, { owner: "", maxHolders: 2 });
  const times = { heldMs: expect.any(Number), remainingMs: expect.any(Number) };
  const holder = { owner: "", mode: "semaphore", fencingToken, maxHolders: 2, ending: false, ...times };
  const lock = { name, holders: [holder], holderCount: 1, waiters: 0, oldestWaitMs: 0 };
  expect([await client.inspect(name), (await client.list("fields:").next()).value]).toMatchObject([
    lock,
    lock,
  ]);
});

describe("a process", () => {
  // Only Linux has more than one loopback address to begin with.
  test.runIf(process.platform === "linux")(
    "gets past a silent gateway where one name stands for several, and exits",
    async () => {
      const port = Number(address.split(":")[1]);
      const silent = createServer((socket) => socket.on("error", () => {})).listen(port, "127.0.0.2");
      onTestFinished(() => void silent.close());
      await once(silent, "listening");
      const child = program(
        `import dns from "node:dns";
       import { syncBuiltinESMExports } from "node:module";
       dns.lookup = (_name, _options, found) => found(null, [1, 2].map((n) => ({ address: "127.0.0." + n, family: 4 })));
       syncBuiltinESMExports();
       await Promise.all(Array.from({ length: 24 }, () => new LockClient().inspect("any")));`,
        { FENCELINE_ADDRESS: `localhost:${port}` },
      );
      let tries = 0;
      silent.on("connection", () => tries++);
      expect([await child.exited, child.output]).toEqual([0, ""]);
      expect(tries).toBeGreaterThan(0);
    },
  );

  test("lives through a wait and through withLock, and exits with a lease held and no close", async () => {
    const [client, name] = [clientOf(address), newName()];
    const blocker = await client.acquire(name);
    const child = program(
      `await locks.withLock("${name}", { ttlMs: 3000 }, ({ signal }) => new Promise((end) => {
         signal.onabort = end;
         console.log("working");
       })).catch((error) => console.log(error.code));
       await locks.acquire("${name}");
       console.log("held");`,
      { FENCELINE_ADDRESS: ` ${address.replace("127.0.0.1", "localhost")},\n` },
    );
    await untilWaiting(client, name, 1);
    await blocker.release();
    await child.printed(/working/);
    await client.forceRelease(name, { fencingToken: (await client.inspect(name)).holders[0].fencingToken });
    expect([await child.exited, child.output]).toEqual([0, "working\nLOST\nheld\n"]);
  });
});
