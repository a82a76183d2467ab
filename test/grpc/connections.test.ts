import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { status } from "@grpc/grpc-js";
import { describe, expect, onTestFinished, test } from "vitest";
import { Gateway } from "../framework/gateway.js";
import { until } from "../framework/processes.js";
import { TcpProxy } from "../framework/proxy.js";
import { codeOf, connect, newLeaseToken, transports } from "../framework/vitest/calls.js";
import {
  closing,
  encode,
  frame,
  gatewayHere,
  long,
  newName,
  openHealth,
  openHttp2,
  openReflection,
  openSession,
  park,
  queued,
  sharedCalls,
  sharedGateway,
} from "./support.js";

const shared = sharedGateway();
const elsewhere = sharedCalls(shared, "unary");

async function taken() {
  const holder = { name: newName(), leaseToken: newLeaseToken() };
  await elsewhere.acquire({ ...holder, ttlMs: long });
  return holder;
}

async function proxyTo(address) {
  const proxy = await TcpProxy.start(address);
  onTestFinished(() => proxy.stop());
  return proxy;
}

describe("keepalive", () => {
  test.each(["unary", "session"])("ends the wait of a host that vanished, over %s", async (transport) => {
    const gateway = await gatewayHere(shared.redis, { intervals: { keepaliveMs: 100 } });
    const proxy = await proxyTo(gateway.address);
    const { name } = await taken();
    await park(closing(connect(proxy.address, transport)), { name });
    proxy.blackHole();
    const ended = /^fenceline_acquires_total.*"cancelled".* 1$/m;
    await until(async () => ended.test(await gateway.scrape()), "the wait to end");
  });

  test("spares a unary wait on an aged connection, until its host vanishes", async () => {
    const intervals = { keepaliveMs: 100, connectionAgeMs: 500 };
    const proxy = await proxyTo((await gatewayHere(shared.redis, { intervals })).address);
    const { name } = await taken();
    const { connection, request } = await openHttp2(proxy.address);
    const stream = request("Acquire").end(frame(encode("Acquire", { name, ttlMs: long, waitMs: long })));
    await once(connection, "goaway");
    await sleep(intervals.keepaliveMs * 8); // Twice what it takes to drop a silent connection.
    expect(stream.closed).toBe(false);
    await queued(elsewhere, name, 1);
    proxy.blackHole();
    await queued(elsewhere, name, 0);
  });
});

describe("an aged connection", () => {
  const intervals = { connectionAgeMs: 1_500 };

  test("ends its session with UNAVAILABLE, which counts as no failed acquire, and a retry finds its place", async () => {
    const holder = await taken();
    const gateway = await gatewayHere(shared.redis, { intervals });
    const session = openSession(gateway.address);
    const acquire = { name: holder.name, leaseToken: newLeaseToken(), ttlMs: long, waitMs: long };
    session.send({ id: 1, acquire });
    await queued(elsewhere, holder.name, 1);
    await park(elsewhere, { name: holder.name });

    expect((await session.ended).code).toBe("UNAVAILABLE");
    expect(session.answers()).toMatchObject([{ id: 1, code: status.UNAVAILABLE }]);
    await elsewhere.release(holder);
    expect(await codeOf(elsewhere.acquire({ ...acquire, waitMs: 10_000 }))).toBe("OK");
    const metrics = await gateway.scrape();
    expect(metrics).toMatch(/^fenceline_acquires_contended_total.* 1$/m);
    expect(metrics).not.toMatch(/^fenceline_acquires_total.* [1-9]/m);
  });

  test.each(["unary", "json"])(
    "makes a busy client connect again, without failing a call or cutting its %s wait",
    async (transport) => {
      const gateway = await gatewayHere(shared.redis, { intervals: { connectionAgeMs: 300 } });
      const calls = closing(connect(gateway.address, transport));
      const holder = await taken();
      const { call } = await park(calls, { name: holder.name });
      const peers = () => new Set(gateway.logs.filter((entry) => entry.peer).map((entry) => entry.peer));
      // Each ForceRelease logs the client's end of its connection.
      while (peers().size < 3) await calls.forceRelease({ name: "nobody's", fencingToken: 1 });
      await elsewhere.release(holder);
      expect(await codeOf(call)).toBe("OK");
    },
  );
});

describe("SIGTERM", () => {
  test("ends waits, streams and watches, and callers go on elsewhere with their leases and places", async () => {
    const gateway = await Gateway.start(shared.redis.url);
    const [unary, session, json] = transports.map((transport) =>
      closing(connect(gateway.address, transport)),
    );
    const holder = { name: newName(), leaseToken: newLeaseToken() };
    const { fencingToken } = await session.acquire({ ...holder, ttlMs: long });
    const waiters = transports.map(() => ({ name: holder.name, leaseToken: newLeaseToken() }));
    const waits = [
      await park(unary, waiters[0]),
      await park(session, waiters[1]),
      await park(json, waiters[2]),
    ];
    const later = await park(elsewhere, { name: holder.name });
    const [idle, watch, reflection] = [
      openSession(gateway.address),
      openHealth(gateway.address).watch(),
      openReflection(gateway.address),
    ];
    reflection.stream.write({ listServices: "" });
    await Promise.all([idle, watch, reflection].map(({ stream }) => once(stream, "metadata")));

    const exited = gateway.stop();
    expect(await Promise.all(waits.map(({ call }) => codeOf(call)))).toEqual(
      transports.map(() => "UNAVAILABLE"),
    );
    const retries = waiters
      .toReversed()
      .map((waiter) => elsewhere.acquire({ ...waiter, ttlMs: long, waitMs: long }));
    for (const { ended } of [idle, watch, reflection]) {
      expect(await ended).toEqual({
        code: "UNAVAILABLE",
        details: expect.stringMatching(/^the gateway is closing/),
      });
    }
    expect(watch.messages).toEqual([{ status: "SERVING" }, { status: "NOT_SERVING" }]);
    expect(await exited).toBe(0);

    expect((await elsewhere.renew(holder)).fencingToken).toBe(fencingToken);
    await elsewhere.release(holder);
    for (const wait of retries.toReversed())
      await elsewhere.release({ name: holder.name, leaseToken: (await wait).leaseToken });
    expect(await codeOf(later.call)).toBe("OK");
  });
});

describe("a drain", () => {
  test.each(transports)("reports a grant that was on its way, over %s", async (transport) => {
    const redis = await proxyTo(shared.redis.port);
    const gateway = await gatewayHere(redis, { intervals: { drainMs: 3_000 } });
    const calls = closing(connect(gateway.address, transport));
    const lease = { name: newName(), leaseToken: newLeaseToken() };
    await calls.inspect(lease);
    const sent = redis.onRequest(new RegExp(lease.name), () => redis.hold("replies"));
    const grant = calls.acquire({ ...lease, ttlMs: long });
    await sent;
    const stopped = gateway.stop();
    redis.letGo();
    expect(await grant).toMatchObject({ leaseToken: lease.leaseToken });
    await stopped;
    expect((await elsewhere.inspect(lease)).heldByToken).toBe(true);
  });

  test("ends although a client is stuck", async () => {
    const gateway = await gatewayHere(shared.redis);
    const proxy = await proxyTo(gateway.address);
    const { connection, request } = await openHttp2(proxy.address);
    request("Acquire"); // Its message never comes.
    await once(request("Session"), "response");
    proxy.hold();
    await gateway.stop();
    proxy.letGo();
    await until(() => connection.destroyed, "the connection to close");
  });
});
