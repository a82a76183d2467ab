import fc from "fast-check";
import { Redis } from "ioredis";
import { afterAll, beforeAll, expect, test } from "vitest";
import { publishMs } from "../../server/limits.js";
import { RedisServer } from "../framework/redis.js";
import { Machine, request } from "../framework/vitest/machine.js";
import { ModelLock, placeMs } from "./model.js";

let redis: Redis;
beforeAll(async () => {
  redis = new Redis((await RedisServer.start()).port);
});
afterAll(() => redis.disconnect());

const names = ["a", "a\0库"];
const kinds = ["acquire", "acquire", "acquire", "claim", "claim", "release", "release"];
const choice = fc.record({
  kind: fc.constantFrom(...kinds, "renew", "undo", "leave", "swap", "revoke"),
  name: fc.constantFrom(names[0], ...names),
  leaseToken: fc.constantFrom("t1", "t2", "t3", "t4", "t5"),
  shape: fc.constantFrom(
    ["exclusive", 0],
    ["shared", 0],
    ["semaphore", 1],
    ["semaphore", 2],
    ["semaphore", 3],
  ),
  ttlMs: fc.constantFrom(100, 1_000, 10_000),
  rare: fc.constantFrom(false, false, false, true),
  maxWaiters: fc.constantFrom(0, 0, 0, 2),
});
const step = fc.record({
  gateway: fc.constantFrom(1, 2),
  elapsedMs: fc.constantFrom(0, 0, 0, 0, 0, 1, 99, 100, 101, 1_000, 1_000),
  choices: fc.array(choice, { minLength: 1, maxLength: 5 }),
  /** Which key Redis then loses. */
  loses: fc.oneof({ weight: 30, arbitrary: fc.constant(undefined) }, { weight: 1, arbitrary: fc.nat(3) }),
});

/** What the shortcuts are for. */
const onlyMutexes = (steps) =>
  steps.map((step) => ({
    ...step,
    choices: step.choices.map((each) => ({ ...each, shape: ["exclusive", 0] })),
  }));

let attempts = 0;
function inputFor({ kind, name, leaseToken, shape: [mode, maxHolders], ttlMs, rare, maxWaiters }, lock) {
  const entry = lock.lease(leaseToken) ?? lock.place(leaseToken);
  const asked = request(name, leaseToken, { mode, maxHolders, ttlMs, maxWaiters, owner: leaseToken });
  const attempt = entry?.attempt || 0.5;
  const fencingToken = entry?.fencingToken ?? 7;
  return {
    acquire: { request: asked, attempt: ++attempts, stays: !rare },
    claim: { request: asked, attempt, stays: !rare, ticket: 0, waitedMs: 0 },
    leave: { name, leaseToken, attempt },
    undo: { name, leaseToken, attempt },
    swap: { ...asked, replaces: (rare && entry?.swappedFrom) || fencingToken },
    renew: { name, leaseToken, ttlMs: rare ? 0 : ttlMs },
    release: { name, leaseToken, cooldownMs: rare ? ttlMs : 0, fencingToken: maxWaiters ? fencingToken : 0 },
    revoke: { name, fencingToken, immediate: rare },
  }[kind];
}

/** Compares a lock with its model, and learns the fencing tokens of new leases, which must be the highest yet. */
async function expectSame(machine, name, lock) {
  const real = await machine.inspect(name);
  expect(real.holders.map((h) => [h.owner, h.mode, h.maxHolders, h.remainingMs, h.ending])).toEqual(
    lock.holders.map((h) => [h.owner, h.mode, h.maxHolders, h.deadline - machine.now, h.state !== "held"]),
  );
  expect([real.holderCount, real.waiters]).toEqual([lock.holders.length, lock.queue.length]);
  expect(real.queue.map((w) => [w.owner, w.mode])).toEqual(lock.queue.map((w) => [w.owner, w.mode]));
  for (const [i, { fencingToken }] of real.holders.entries()) {
    if (lock.holders[i].fencingToken === undefined) expect(fencingToken).toBeGreaterThan(lock.highest ?? 0);
    lock.holders[i].fencingToken ??= fencingToken;
    expect(fencingToken).toBe(lock.holders[i].fencingToken);
    lock.highest = Math.max(lock.highest ?? 0, fencingToken);
  }
}

/**
 * Loses a key, and replays every lease as a mirror would. Only the hash takes the places with it.
 * The parked ones are claimed again, and the others are left as an old copy's.
 */
async function loseAndReplay(machine, locks, key) {
  await machine.lose([machine.keys[key]]);
  for (const lock of locks.values()) {
    if (key === 0) lock.queue = [];
    for (const place of lock.queue) {
      place.fromOldCopy = place.deadline !== Infinity;
      if (place.fromOldCopy) continue;
      const claim = { request: place, attempt: place.attempt, stays: true, ticket: 0, waitedMs: 0 };
      expect(await machine.run("claim", claim, { gateway: place.gateway })).toMatchObject({
        status: "queued",
      });
      place.deadline = machine.now + placeMs;
    }
    for (const lease of lock.holders) {
      lease.attempt = 0;
      expect(await machine.replay({ extra: 0, gateway: 0, ...lease, grantedAt: machine.now })).toBe("kept");
    }
  }
  await machine.closeWindow();
  begin(locks, machine.now, 0);
  ticked(locks, machine.now);
}

function ticked(locks, now) {
  for (const lock of locks.values()) lock.tickedAt = now;
}

/** Starts a script call in the model. A tick grants nothing, as if no waiter were its gateway's. */
function begin(locks, now, gateway) {
  for (const lock of locks.values()) {
    const before = lock.holders.length + lock.queue.length;
    lock.begin(now, gateway);
    if (lock.holders.length + lock.queue.length < before) lock.advance();
  }
}

function expectEvents(events, locks) {
  const eventsOf = (kind) => events.filter((event) => event[0] === kind).map((event) => event[1]);
  const all = [...locks.values()];
  expect(eventsOf("granted").sort()).toEqual(all.flatMap((lock) => lock.direct).sort());
  expect(eventsOf("wake")).toEqual(expect.arrayContaining(all.flatMap((lock) => lock.woken)));
  expect(eventsOf("expired").length).toBe(all.reduce((sum, lock) => sum + lock.expired, 0));
}

/** Publishes every lease, so that the sweep sees it. */
async function tick(machine, locks) {
  begin(locks, machine.now, 0);
  expectEvents((await machine.tick()).events, locks);
  await machine.tick({}, { gateway: 2 });
  ticked(locks, machine.now);
}

test("the Lua does what the model does, and leaves nothing behind", async () => {
  const seen = new Set();
  const scenario = async (steps) => {
    const machine = await Machine.start(redis);
    const locks = new Map(names.map((name) => [name, new ModelLock()]));
    ticked(locks, machine.now);
    for (const { gateway, elapsedMs, choices, loses } of steps) {
      const end = machine.now + elapsedMs;
      if (elapsedMs >= publishMs) {
        machine.now += publishMs;
        await tick(machine, locks);
      }
      machine.now = end;
      const ops = choices.map((each) => [each.kind, inputFor(each, locks.get(each.name))]);
      const overdue = [...locks.values()].some(({ holders, queue }) =>
        [...holders, ...queue].some(({ deadline }) => deadline < machine.now),
      );
      begin(locks, machine.now, gateway);
      const expected = ops.map(([kind, input], i) => {
        const lock = locks.get(choices[i].name);
        const status = lock[kind](input);
        if (status !== "held") return { status };
        return { status, remainingMs: lock.lease(choices[i].leaseToken).deadline - machine.now };
      });

      // The shortcuts leave the sweep to the general path, which this makes run after them.
      const look = overdue ? [["names", { prefix: "none", after: "", most: 1 }]] : [];
      const { results, events } = await machine.call([...ops, ...look], { gateway });
      expect(results.slice(0, ops.length)).toMatchObject(expected);
      expectEvents(events, locks);
      for (const [i, { status }] of expected.entries()) seen.add(`${ops[i][0]} ${status}`);

      await Promise.all([...locks].map(([name, lock]) => expectSame(machine, name, lock)));
      if (loses !== undefined) await loseAndReplay(machine, locks, loses);
    }
    machine.now += 20_000;
    await machine.closeWindow();
    expect(await machine.sizes()).toEqual([0, 0, 0]);
  };
  const steps = fc.array(step, { minLength: 10, maxLength: 50, size: "max" });
  // Side by side, since each spends its time on round trips.
  const seeds = [1, 2, 3, 4, 5, 6, 7, 8, 9, 10];
  const property = (seed) => fc.asyncProperty(seed % 3 ? steps : steps.map(onlyMutexes), scenario);
  await Promise.all(seeds.map((seed) => fc.assert(property(seed), { seed, numRuns: 12 })));

  // The scenarios must reach every outcome, or agreeing with the model says little.
  const outcomes = {
    acquire: "granted held queued busy ending mismatch",
    claim: "granted parked busy gone displaced",
    leave: "done granted",
    undo: "undone absent",
    swap: "held busy lost mismatch",
    renew: "held lost",
    release: "released cooled cooling absent",
    revoke: "revoked released absent",
  };
  const wanted = Object.entries(outcomes).flatMap(([kind, all]) => all.split(" ").map((s) => `${kind} ${s}`));
  expect([...seen].sort()).toEqual(wanted.sort());
});
