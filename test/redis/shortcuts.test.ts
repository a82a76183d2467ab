import fc from "fast-check";
import { Redis } from "ioredis";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { placeMs, publishMs, stallMs } from "../../server/limits.js";
import { debugArgs, RedisServer } from "../framework/redis.js";
import { Machine, request } from "../framework/vitest/machine.js";

let redis: Redis;
beforeAll(async () => {
  redis = new Redis((await RedisServer.start(debugArgs())).port);
});
afterAll(() => redis.disconnect());

async function copyOf(machine) {
  const copy = Object.assign(Object.create(Machine.prototype), machine);
  copy.keys = machine.keys.map((key) => `${key}:copy`);
  const dumps = await Promise.all(machine.keys.map((key) => redis.dumpBuffer(key)));
  await Promise.all(copy.keys.map((key, i) => redis.restore(key, 0, dumps[i], "REPLACE")));
  return copy;
}

async function stored({ keys: [locks, deadlines, order] }) {
  const [hash, scored, unpublished, listed] = await Promise.all([
    redis.callBuffer("HGETALL", locks),
    redis.zrangebyscoreBuffer(deadlines, 0, "+inf", "WITHSCORES"),
    // A shortcut may give these a lower score.
    redis.zrangebyscoreBuffer(deadlines, "-inf", "(0"),
    redis.zrangeBuffer(order, 0, -1),
  ]);
  const text = (list) => list.map((bytes) => bytes.toString("latin1"));
  const records = text(hash).flatMap((field, i, all) => (i % 2 ? [] : [[field, all[i + 1]]]));
  // It also leaves a new mutex out of the order, and says so in the record's first byte.
  const unlisted = records.filter(([field, bytes]) => field[0] !== "\xff" && bytes[0] === "\x03");
  for (const record of unlisted) record[1] = `\x01${record[1].slice(1)}`;
  const names = [...text(listed), ...unlisted.map(([name]) => name)];
  return [Object.fromEntries(records), text(scored), text(unpublished).sort(), names.sort()];
}

const choice = fc.record({
  kind: fc.constantFrom("acquire", "acquire", "release", "release", "renew"),
  name: fc.constantFrom("a", "a", "库", "shared", "shared"),
  leaseToken: fc.constantFrom("t1", "t2", "t3"),
  sharing: fc.constantFrom(
    { mode: "shared" },
    ...[2, 3].map((maxHolders) => ({ mode: "semaphore", maxHolders })),
  ),
  rare: fc.constantFrom(...Array(9).fill(false), true),
});
const step = fc.record({
  gateway: fc.constantFrom(1, 1, 1, 1, 2),
  elapsedMs: fc.constantFrom(0, 0, 1, 60),
  choices: fc.array(choice, { minLength: 1, maxLength: 3 }),
});

test("the shortcuts answer and store exactly what the general path does", async () => {
  const seen = new Set();
  let attempt = 0;
  const inputOf = ({ kind, name, leaseToken, sharing, rare }) =>
    ({
      acquire: {
        request: request(name, leaseToken, { owner: "店", ...(rare !== (name === "shared") && sharing) }),
        attempt: ++attempt,
        // A waiter would keep the shortcuts away from the shared lock for most of a run.
        stays: name !== "shared" || rare,
      },
      release: { name, leaseToken, cooldownMs: 0, fencingToken: 0 },
      renew: { name, leaseToken, ttlMs: rare ? 60_000 : 0 },
    })[kind];
  // A release's own result already says that its lease has ended.
  const answer = ({ results, events, counter }) => [
    results,
    events.filter(([kind]) => kind !== "ended"),
    counter,
  ];

  const scenario = async (steps) => {
    const machine = await Machine.start(redis);
    for (const { gateway, elapsedMs, choices } of steps) {
      if (elapsedMs > 0) await machine.pass(elapsedMs);
      const ops = choices.map((each) => [each.kind, inputOf(each)]);
      const copy = await copyOf(machine);
      const reply = await machine.call(ops, { gateway });
      if (!reply.onlyShortcuts) continue;
      expect(answer(reply)).toEqual(answer(await copy.call(ops, { gateway, shortcuts: false })));
      expect(await stored(machine)).toEqual(await stored(copy));
      for (const [i, { status }] of reply.results.entries()) {
        seen.add(status);
        if (choices[i].name === "shared" && !choices[i].rare) seen.add(`shared ${status}`);
      }
      if (reply.events.length > 0) seen.add("handed over");
    }
  };
  const steps = fc.array(step, { minLength: 30, maxLength: 30 });
  await Promise.all(
    [1, 2, 3, 4].map((seed) => fc.assert(fc.asyncProperty(steps, scenario), { seed, numRuns: 10 })),
  );
  const kinds = ["granted", "handed over", "held", "queued", "released", "shared granted", "shared released"];
  expect([...seen]).toEqual(expect.arrayContaining(kinds));
});

describe("no shortcut runs", () => {
  const waiting = (token, attempt, more = {}) => [
    "acquire",
    { request: request("a", token, more), attempt, stays: true },
  ];
  const releasing = (more = {}) => [
    "release",
    { name: "a", leaseToken: "holder", cooldownMs: 0, fencingToken: 0, ...more },
  ];
  const renewing = ["renew", { name: "a", leaseToken: "holder", ttlMs: 0 }];
  const forget = (key) => (machine) => redis.del(machine.keys[key]);
  const later = (ms) => (machine) => Object.assign(machine, { now: machine.now + ms });
  const newEpoch = (machine) => machine.lose([machine.keys[3]]).then(() => machine.closeWindow());

  /** A published holder, and one waiter. */
  async function start(ttlMs = 10_000) {
    const machine = await Machine.start(redis);
    const { onlyShortcuts } = await machine.call([waiting("holder", 1, { ttlMs }), waiting("waiter", 2)]);
    expect(onlyShortcuts).toBe(true);
    await machine.pass(publishMs);
    return machine;
  }

  test.for([
    ["after the deadlines are lost", forget(1)],
    ["after the order is lost", forget(2)],
    ["after the counter is lost", forget(3)],
    ["on a copy that lacks a write which the caller has seen", (machine) => machine.floor++],
    ["on another primary", () => redis.call("DEBUG", "CHANGE-REPL-ID")],
    ["for a caller of another epoch", (machine) => Object.assign(machine, { epoch: "0".repeat(16) })],
    ["for a batch that was overtaken", (machine) => machine.batches--],
    ["for a gateway that its peers don't know yet", () => {}, { stage: "merged" }],
    ["in a window", (machine) => machine.lose([machine.keys[3]])],
    ["after a stall", later(stallMs + 1)],
    ["in the pause that follows a stall", (machine) => later(stallMs + 1)(machine).pass(0)],
    ["after Redis's clock has stepped forward", later(stallMs), { expected: 0 }],
  ])("%s", async ([, change, options]) => {
    const machine = await start();
    await change(machine);
    expect((await machine.call([waiting("late", 3)], options)).results).toEqual([{ status: "later" }]);
  });

  test.for([
    ["a release with a fencing token", releasing({ fencingToken: 7 })],
    ["a release with a cooldown", releasing({ cooldownMs: 100 })],
    ["a release that must describe its lease", releasing({ describesFromMs: publishMs })],
    ["a release of a lease that has expired", releasing(), later(100), 100],
    ["a renewal of a lease that has expired", renewing, later(100), 100],
    ["a waiter behind a lease that has expired", waiting("late", 3), later(100), 100],
    ["a waiter with a limit on the queue", waiting("late", 3, { maxWaiters: 1 })],
    ["a second try of a waiter", waiting("waiter", 3)],
    [
      "a hand-over to a place that its attempt has left",
      releasing(),
      (machine) => machine.run("leave", { name: "a", leaseToken: "waiter", attempt: 2 }),
    ],
    [
      "a hand-over to a place that has lapsed",
      releasing({ describesFromMs: 60_000 }),
      async (machine) => {
        await machine.pass(placeMs - publishMs);
        machine.now++;
      },
    ],
    [
      "a release of an earlier epoch's lease",
      releasing({ describesFromMs: 60_000 }),
      async (machine) => {
        await machine.run("undo", { name: "a", leaseToken: "waiter", attempt: 2 });
        await newEpoch(machine);
      },
    ],
    [
      "a hand-over to an earlier epoch's place",
      releasing({ describesFromMs: 60_000 }),
      async (machine) => {
        await newEpoch(machine);
        // An Acquire gives a lease that nobody has heard of a fencing token of this epoch.
        await machine.call([waiting("holder", 3)]);
      },
    ],
  ])("for %s", async ([, op, change, ttlMs]) => {
    const machine = await start(ttlMs);
    await change?.(machine);
    expect((await machine.call([op])).onlyShortcuts).toBe(false);
  });
});
