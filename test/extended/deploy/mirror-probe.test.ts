// A new gateway must not replace an old one while that has leases which it lacks.
import { expect, test } from "vitest";
import { RedisCluster } from "../../framework/cluster.js";
import { Gateway } from "../../framework/gateway.js";
import { until } from "../../framework/processes.js";
import { RedisServer } from "../../framework/redis.js";

const passes = async (gateway: Gateway, path = "/mirrorz") => (await gateway.http(path)).ok;

test("a new gateway has no mirror while one shard is down", async () => {
  const cluster = await RedisCluster.start({ args: ["--cluster-require-full-coverage", "no"] });
  const old = await Gateway.start(cluster.url);
  await until(() => passes(old), "the first mirror");

  cluster.servers[2].process.freeze();
  const young = await Gateway.start(cluster.url, { args: ["--wait-for-redis"] });
  expect([await passes(old), await passes(young)]).toEqual([true, false]);
  cluster.servers[2].process.thaw();
  await until(() => passes(young), "the second mirror");
});

test("a new gateway has no mirror while the recovery window waits for an old one", async () => {
  const redis = await RedisServer.start();
  const options = { args: ["--max-recovery-wait", "10m"] };
  const [prompt, late] = [await Gateway.start(redis.url, options), await Gateway.start(redis.url, options)];
  await until(() => passes(prompt), "the first mirror");

  late.process.freeze();
  await redis.call("FLUSHALL");
  const young = await Gateway.start(redis.url, options);
  await until(() => passes(young, "/readyz"), "the new gateway to serve");
  expect([await passes(prompt), await passes(young)]).toEqual([true, false]);
  late.process.thaw();
  await until(() => passes(young), "the second mirror");
});
