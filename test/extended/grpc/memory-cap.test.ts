// Each limit is passed on a gateway whose heap is capped, while another caller goes on.
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { request as post } from "node:http";
import { afterEach, beforeEach, describe, expect, onTestFinished, test } from "vitest";
import * as limits from "../../../server/api/limits.js";
import { defaultMaxLeases } from "../../../server/limits.js";
import { Gateway } from "../../framework/gateway.js";
import { until } from "../../framework/processes.js";
import { RedisServer } from "../../framework/redis.js";
import { codeOf, connect, newLeaseToken } from "../../framework/vitest/calls.js";
import { word } from "../../framework/vitest/names.js";
import { closing, encode, frame, long, newName, openHttp2, openSession } from "../../grpc/support.js";

const heapCapMb = 512;
/** Buffers and HTTP/2 streams live outside the heap. */
const residentCapMb = 900;
const patience = 100_000;
const closed = /closed a connection that ties up/;

let redis: RedisServer;
let gateway: Gateway;
let bystander: { name: string; leaseToken: string; ttlMs: number };
let peakMb = 0;
let sampler: NodeJS.Timeout;

beforeEach(async () => {
  redis = await RedisServer.start();
  gateway = await Gateway.start(redis.url, {
    nodeArgs: [`--max-old-space-size=${heapCapMb}`],
    args: ["--max-waiters", "200000"],
  });
  await gateway.granting();
  bystander = { name: newName(), leaseToken: newLeaseToken(), ttlMs: 600_000 };
  await open().acquire(bystander);
  peakMb = 0;
  sampler = setInterval(() => {
    if (!gateway.process.alive) return;
    peakMb = Math.max(
      peakMb,
      execFileSync("ps", ["-o", "rss=", "-p", `${gateway.process.child.pid}`]) / 1024,
    );
  }, 250);
});

afterEach(async ({ task }) => {
  clearInterval(sampler);
  try {
    console.log(`${task.name}: peak ${Math.round(peakMb)} MB`);
    expect(gateway.process.alive, gateway.process.output).toBe(true);
    expect(await codeOf(open().renew(bystander))).toBe("OK");
    expect(peakMb).toBeLessThan(residentCapMb);
  } finally {
    await gateway.process.kill();
    await redis.stop();
  }
});

const open = (transport = "session") => closing(connect(gateway.address, transport));
const times = (count, make) => Array.from({ length: count }, (_, index) => make(index));
const tally = async (calls) => {
  const counts = {};
  for (const code of await Promise.all(calls.map(codeOf))) counts[code] = (counts[code] ?? 0) + 1;
  return counts;
};
const wait = (calls) => calls.acquire({ name: bystander.name, ttlMs: long, waitMs: 600_000 });
const waiters = (count) =>
  until(async () => (await gateway.metric("fenceline_waiters")) === count, `${count} waiters`, patience);
const servesOthers = async () =>
  expect(await codeOf(open("unary").acquire({ name: newName(), ttlMs: 100 }))).toBe("OK");

describe("operations in flight", { timeout: 2 * patience }, () => {
  test("a session with all its waits parked is refused more, and still renews and releases", async () => {
    const calls = open();
    const waits = times(limits.sessionRefusesAt, () => wait(calls));
    await waiters(limits.sessionRefusesAt);
    await expect(wait(calls)).rejects.toThrow(/RESOURCE_EXHAUSTED: this session/);
    await servesOthers();
    // More than pause the session: none is refused.
    expect(await tally(times(30_000, () => calls.renew(bystander)))).toEqual({ OK: 30_000 });
    await calls.release(bystander);
    bystander.leaseToken = (await waits[0]).leaseToken;
    calls.close();
    await waiters(0);
  });

  test("a full gateway refuses new work from its heavy users, still renews, and has room again afterwards", async () => {
    const clients = times(4, () => open());
    for (const [index, calls] of clients.entries()) {
      times(limits.gatewayRefusesAt / 4, () => wait(calls));
      await waiters((limits.gatewayRefusesAt / 4) * (index + 1));
    }
    await servesOthers();
    const light = times(2, (index) => open(index ? "session" : "unary"));
    for (const calls of light) times(limits.lightSource, () => wait(calls));
    await waiters(limits.gatewayRefusesAt + light.length * limits.lightSource);
    for (const calls of [...light, clients[0]]) {
      await expect(wait(calls)).rejects.toThrow(/RESOURCE_EXHAUSTED: the gateway/);
      expect(await codeOf(calls.renew(bystander))).toBe("OK");
    }
    for (const calls of clients) calls.close();
    await until(async () => (await codeOf(light[1].inspect(bystander))) === "OK", "room", patience);
  });

  test("unary waits count for more, and their connection still renews", async () => {
    const calls = open("unary");
    const most = limits.gatewayRefusesAt / limits.unaryWeight;
    for (let parked = 0; parked < most; parked += 2_000) {
      times(2_000, () => wait(calls));
      await waiters(parked + 2_000);
    }
    expect(await codeOf(wait(calls))).toBe("RESOURCE_EXHAUSTED");
    expect(await codeOf(calls.renew(bystander))).toBe("OK");
  });

  test("sessions past the limit are refused, and unary calls go on", async () => {
    const { request, connection } = await openHttp2(gateway.address);
    for (let count = 0; count < limits.maxSessions; count += 500) {
      await Promise.all(times(500, () => once(request("Session"), "response")));
    }
    expect((await openSession(gateway.address).ended).code).toBe("RESOURCE_EXHAUSTED");
    await servesOthers();
    connection.destroy();
    await until(
      async () => (await gateway.metric("fenceline_sessions")) === 1,
      "all but the bystander's to close",
    );
  });
});

test("leases of the largest size stop at the default limit, and those held go on", {
  timeout: 2 * patience,
}, async () => {
  const calls = open();
  const largest = (index) => ({
    // Names and owners that are alike would stop before the limit.
    name: `${word(index)}:`.padEnd(512, "n"),
    leaseToken: newLeaseToken().padEnd(128, "t"),
    owner: `${index}`.padEnd(256, "o"),
    ttlMs: 600_000,
  });
  // The bystander holds the first.
  let held = 1;
  await Promise.all(
    times(500, async () => {
      while (held < defaultMaxLeases) await calls.acquire(largest(held++));
    }),
  );
  await expect(calls.acquire(largest(held))).rejects.toThrow(/RESOURCE_EXHAUSTED.*--max-leases/);
});

describe("a client that never reads", { timeout: 2 * patience }, () => {
  /** Writes until the gateway closes the connection, and gives the number of messages that took. */
  async function flood(message) {
    const stream = (await openHttp2(gateway.address)).request("Session");
    let count = 0;
    while (!stream.destroyed) await new Promise((resolve) => stream.write(message(count++), resolve));
    return count;
  }
  const noRequests = frame(encode("Session", { operations: times(1_000, (id) => ({ id })) }));

  /** Makes a page of ListLocks as large as it can be. */
  async function fillPage(filler = "o") {
    const calls = open();
    const reader = { mode: "MODE_SHARED", owner: filler.repeat(256), ttlMs: 600_000 };
    await Promise.all(
      times(10_000, (index) => calls.acquire({ ...reader, name: `big:${index % 1_000}:`.padEnd(512, "n") })),
    );
    return { prefix: "big:", pageSize: 1_000 };
  }

  test("loses its connection", async () => {
    await Promise.all([flood(() => noRequests), servesOthers()]);
    await gateway.process.printed(closed);
  });

  test("loses it too where there are many of them", async () => {
    await Promise.all([...times(12, () => flood(() => noRequests)), servesOthers()]);
    const unread = () =>
      [...gateway.process.output.matchAll(/"bufferedBytes":(\d+)/g)].map(([, bytes]) => Number(bytes));
    // A log line can arrive after its connection has closed.
    await until(() => unread().length === 12, "a line for each connection");
    expect(Math.min(...unread())).toBeLessThan(limits.maxBufferedBytesOfConnection / 2);
  });

  test("loses it over HTTP/1.1 too", async () => {
    await fillPage("\u0001"); // JSON writes each as six bytes, so a page overflows the kernel's buffers.
    const url = `http://${gateway.address}/fenceline.v1.LockService/ListLocks`;
    const options = { method: "POST", agent: false, headers: { "content-type": "application/json" } };
    for (let count = 0; count < 8; count++) {
      const request = post(url, options).on("error", () => {});
      onTestFinished(() => request.destroy());
      request.end('{"prefix": "big:", "pageSize": 1000}');
      await new Promise((resolve) => request.on("response", resolve).on("close", resolve));
    }
    await Promise.all([gateway.process.printed(closed), servesOthers()]);
  });

  test.each(["Session", "ListLocks"])(
    "is refused further large answers from %s, which a reader gets",
    async (rpc) => {
      const page = await fillPage();
      const { request } = await openHttp2(gateway.address);
      if (rpc === "Session")
        request(rpc).write(
          frame(encode(rpc, { operations: times(1_000, (id) => ({ id, listLocks: page })) })),
        );
      else times(1_000, () => request(rpc).end(frame(encode(rpc, page))));
      const refused = () => gateway.metric("fenceline_refusals_total", { code: "RESOURCE_EXHAUSTED" });
      await until(async () => (await refused()) > 990, "the refusals", patience);

      const reader = open();
      for (let round = 0; round < 6; round++) {
        const pages = await Promise.all([reader.listLocks(page), reader.listLocks(page)]);
        expect(pages.map(({ locks }) => locks.length)).toEqual([1_000, 1_000]);
      }
    },
  );

  test("of reflection is no longer read", async () => {
    const stream = (await openHttp2(gateway.address)).request(
      "/grpc.reflection.v1.ServerReflection/ServerReflectionInfo",
    );
    const symbol = Buffer.from("fenceline.v1.LockService");
    const describeSymbol = frame(Buffer.concat([Buffer.from([0x22, symbol.length]), symbol]));
    let taken = false;
    stream.write(Buffer.concat(times(100_000, () => describeSymbol)), () => {
      taken = true;
    });
    await once(stream, "response");
    for (let round = 0; round < 300; round++) await servesOthers();
    expect(taken).toBe(false);
  });
});

describe("requests that no client would send", { timeout: 2 * patience }, () => {
  test("half a million empty operations in a message, on many streams at once, are refused", async () => {
    const { exchange } = await openHttp2(gateway.address);
    const message = frame(Buffer.alloc(limits.maxMessageBytes, Buffer.from([0x0a, 0x00])));
    const attempts = times(20, () => exchange("Session", message));
    await servesOthers();
    for (const { code } of await Promise.all(attempts)) expect(code).toBe("INVALID_ARGUMENT");
  });

  test.each(["/grpc.health.v1.Health/Check", "Session"])(
    "large requests to %s that never finish lose their connection",
    async (path) => {
      const { request } = await openHttp2(gateway.address);
      const unfinished = frame(Buffer.alloc(limits.maxMessageBytes)).subarray(0, -1);
      times(200, () => request(path).write(unfinished));
      await Promise.all([gateway.process.printed(closed), servesOthers()]);
    },
  );

  test("a session's large messages count only until they are whole", async () => {
    const { exchange } = await openHttp2(gateway.address);
    const message = frame(
      encode("Session", { operations: [{ id: 1, inspect: { name: "n".repeat(500_000) } }] }),
    );
    const count = Math.ceil((2 * limits.maxBufferedBytesOfConnection) / message.length);
    const { code, messages } = await exchange("Session", Buffer.concat(times(count, () => message)));
    expect([code, messages.length]).toEqual(["OK", count]);
  });

  test("streams whose request never comes lose their connection", async () => {
    for (const { request, connection } of [
      await openHttp2(gateway.address),
      await openHttp2(gateway.address),
    ]) {
      for (let count = 0; count < limits.maxStreamsOfGateway * 0.51 && !connection.destroyed; count += 500) {
        times(500, () => request("Acquire"));
        await new Promise((resolve) => connection.ping(resolve));
      }
    }
    await Promise.all([gateway.process.printed(closed), servesOthers()]);
  });
});
