// What the simulator only imitates: real sockets to Redis, and a real restart.

import { afterEach, beforeAll, expect, test } from "vitest";
import { until } from "../framework/processes.js";
import { TcpProxy } from "../framework/proxy.js";
import type { RedisServer } from "../framework/redis.js";
import { codeOf } from "../framework/vitest/calls.js";
import { GatewayClient } from "../framework/vitest/gateway-client.js";
import { settledRedis } from "../framework/vitest/settled-redis.js";

let redis: RedisServer;
let proxy: TcpProxy;
/** Reaches Redis through the proxy. */
let shaky: GatewayClient;
let sound: GatewayClient;
beforeAll(async () => {
  redis = await settledRedis();
  proxy = await TcpProxy.start(redis.port);
  [shaky, sound] = await Promise.all([
    GatewayClient.open(proxy.url),
    GatewayClient.open(redis.url, { args: ["--max-recovery-wait", "0"] }),
  ]);
});
afterEach(() => proxy.heal());

test("a Release that its own copy overtakes doesn't say that nothing was held", async () => {
  const lease = await shaky.take("overtaken");
  proxy.onRequest(/"release","overtaken"/, () => proxy.hold("requests"));
  const copy = proxy.repeat(/"release","overtaken"/);
  const release = shaky.release("overtaken", lease);
  await copy;
  proxy.letGo();
  expect(await codeOf(release)).toBe("UNAVAILABLE");
  await sound.expectHeldBy("overtaken", await sound.take("overtaken"));
});

test("calls in flight when Redis goes silent all end, and none runs later", async () => {
  const held = await shaky.take("silent");
  proxy.blackHole();
  const calls = Array.from({ length: 1_000 }, (_, i) => shaky.acquire(`silent:${i}`));
  const codes = await Promise.all([...calls, shaky.release("silent", held)].map(codeOf));
  expect(new Set(codes)).toEqual(new Set(["UNAVAILABLE"]));
  expect((await shaky.gateway.http("/readyz")).status).toBe(503);
  expect((await shaky.gateway.http("/healthz")).status).toBe(200);

  proxy.heal();
  await shaky.expectHeldBy("silent", held);
  expect((await sound.calls.listLocks({ prefix: "silent:" })).locks).toEqual([]);
  expect((await shaky.gateway.http("/readyz")).status).toBe(200);
});

test.each(["killed", "silent"])("a queue goes on when the subscriber's connection is %s", async (fault) => {
  const name = `hints:${fault}`;
  const subscribers = async () =>
    `${await redis.call("CLIENT", "LIST", "TYPE", "pubsub")}`.match(/^id=\d+/gm) ?? [];
  const held = await sound.take(name);
  const { grant } = await shaky.join(name);
  const before = await until(async () => {
    const ids = await subscribers();
    return ids.length >= 2 && ids;
  }, "both subscriptions");

  if (fault === "killed") await redis.call("CLIENT", "KILL", "TYPE", "pubsub");
  else proxy.silence();
  await sound.release(name, held);
  await sound.expectHeldBy(name, await grant);
  const fresh = async () => (await subscribers()).filter((id) => !before.includes(id)).length;
  await until(async () => (await fresh()) >= (fault === "killed" ? 2 : 1), "a new subscription");
});

test("a restart from an old snapshot gives no second holder, and waits no longer than --max-recovery-wait", async () => {
  const old = await shaky.take("stock");
  await redis.call("SAVE");
  await shaky.persist(() => shaky.release("stock", old));
  const [current, unsaved] = [await sound.take("stock"), await sound.take("unsaved")];
  await shaky.gateway.process.kill();
  await redis.restart();
  await sound.gateway.process.printed(/closed without these gateways/, 20_000);
  await sound.expectHeldBy("stock", current);
  await sound.expectHeldBy("unsaved", unsaved);
  expect(await codeOf(sound.renew("stock", old))).toBe("NOT_FOUND");
});
