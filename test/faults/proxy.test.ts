import { Redis } from "ioredis";
import { afterEach, beforeAll, beforeEach, expect, test } from "vitest";
import { until } from "../framework/processes.js";
import { TcpProxy } from "../framework/proxy.js";
import { RedisServer } from "../framework/redis.js";

let server: RedisServer;
let proxy: TcpProxy;
let redis: Redis;
beforeAll(async () => {
  server = await RedisServer.start();
});
beforeEach(async () => {
  proxy = await TcpProxy.start(server.port);
  redis = new Redis(proxy.url, { retryStrategy: null });
  await redis.flushall();
});
afterEach(() => proxy.stop());

test("a held request runs when it is let go, even after its sender has gone", async () => {
  proxy.hold("requests");
  redis.incr("count").catch(() => {});
  await until(() => proxy.held("requests").includes("count"), "the request to be held");
  redis.stream.destroy();
  expect(await server.call("GET", "count")).toBeNull();
  proxy.letGo();
  expect(await until(() => server.call("GET", "count"), "the request to run")).toBe("1");
});

test("a request whose reply is dropped has run, and its sender never hears so", async () => {
  proxy.drop("replies");
  const outcome = redis.incr("count").catch(() => "closed");
  await until(() => server.call("GET", "count"), "the request to run");
  await server.call("PING");
  proxy.heal();
  expect(await outcome).toBe("closed");
});

test("a repeated request runs twice and is answered once", async () => {
  const copy = proxy.repeat(/^incr/i, 1);
  await redis.ping();
  expect(new Set([await redis.incr("count"), await copy])).toEqual(new Set([1, 2]));
  expect(await redis.get("count")).toBe("2");
});

test("a delay holds data back for at least that long", async () => {
  proxy.delay(50, "replies");
  const startedAt = performance.now();
  await redis.ping();
  expect(performance.now() - startedAt).toBeGreaterThanOrEqual(50);
});
