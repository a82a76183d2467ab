import { readFileSync } from "node:fs";
import fc from "fast-check";
import { Redis } from "ioredis";
import { afterAll, beforeAll, expect, test } from "vitest";
import { RedisServer } from "../framework/redis.js";

const json = `local json = (function() ${readFileSync("server/redis/lua/json.lua", "utf8")} end)()`;
const text = fc.oneof(
  fc.string({ unit: "binary" }),
  fc.string({ unit: "binary-ascii" }),
  fc.constant("\\u0041"),
);
const options = { seed: 1, numRuns: 200 };

let redis: Redis;
beforeAll(async () => {
  redis = new Redis((await RedisServer.start()).port);
});
afterAll(() => redis.disconnect());

test("the stand-in for cjson reads any text and number, at any depth", async () => {
  const script = `${json} local call = json.decode(ARGV[1])
    return { call.ops, call.tick.covered, tostring(call.tick.yes), tostring(call.no), call.last }`;
  const readsBack = async (ops, last) => {
    const call = { empty: {}, ops, tick: { covered: [], yes: true }, no: false, last };
    expect(await redis.eval(script, 0, JSON.stringify(call))).toEqual([ops, [], "true", "false", last]);
  };
  const ops = fc.array(fc.oneof(text, fc.integer({ min: -1, max: 2 ** 52 })));
  await fc.assert(fc.asyncProperty(ops, text, readsBack), options);
});

// Copying the text at each escape stalled Redis. With the collector off, memory shows such copies.
test("the stand-in for cjson reads many escapes with work in proportion to their number", async () => {
  const script = `${json} collectgarbage("stop")
    local before = collectgarbage("count")
    local text = json.decode(ARGV[1])
    local bytes = (collectgarbage("count") - before) * 1024
    collectgarbage("restart")
    return { text, bytes }`;
  const escapes = "\u0001".repeat(5_000);
  const [read, bytes] = await redis.eval(script, 0, JSON.stringify(escapes));
  expect(read).toBe(escapes);
  expect(bytes / escapes.length).toBeLessThan(200);
});

test("the stand-in for cjson writes any text", async () => {
  const writes = async (texts) => {
    const written = await redis.eval(`${json} return json.encode(ARGV)`, 0, ...texts);
    expect(JSON.parse(`${written}`)).toEqual(texts);
  };
  await fc.assert(fc.asyncProperty(fc.array(text, { minLength: 1 }), writes), options);
});
