import { expect, test } from "vitest";
import { Gateway } from "../framework/gateway.js";
import { RedisServer } from "../framework/redis.js";

test("the testbed tells a metric that is zero from one that is missing", async () => {
  const gateway = await Gateway.start((await RedisServer.start()).url);
  expect(await gateway.metric("fenceline_acquires_total", { outcome: "granted" })).toBe(0);
  await expect(gateway.metric("fenceline_acquires")).rejects.toThrow("no series");
  await expect(gateway.metric("fenceline_acquires_total", { outcome: "won" })).rejects.toThrow("no series");
});
