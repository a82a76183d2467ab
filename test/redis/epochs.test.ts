import { Redis } from "ioredis";
import { afterAll, beforeAll, beforeEach, describe, expect, test } from "vitest";
import * as limits from "../../server/limits.js";
import { debugArgs, RedisServer } from "../framework/redis.js";
import { callsOn, Machine, request } from "../framework/vitest/machine.js";

let redis: Redis;
let machine: Machine;
beforeAll(async () => {
  redis = new Redis((await RedisServer.start(debugArgs())).port);
});
beforeEach(async () => {
  machine = await Machine.start(redis);
});
afterAll(() => redis.disconnect());

const { acquiring, acquire, renew, release, fences, lease } = callsOn(() => machine);

test("a healthy gateway notices a new epoch inside the window", () => {
  expect(limits.slowestNoticeMs).toBeLessThan(limits.recoveryWindowMs);
});

describe("the window", () => {
  test.each([0, 1, 2, 3])("opens when key %i alone is lost, and tokens still rise", async (key) => {
    const { epoch } = machine;
    const { fencingToken } = await acquire("first");
    await release("first");
    await machine.lose([machine.keys[key]]);
    expect(machine.epoch).not.toBe(epoch);
    expect((await acquire("second")).status).toBe("later");
    await machine.closeWindow();
    expect((await acquire("second")).fencingToken).toBeGreaterThan(fencingToken);
  });

  test("opens under another primary, though every key is there and the counter is right", async () => {
    await acquire("first");
    await redis.debug("CHANGE-REPL-ID");
    expect((await machine.call()).recovering).toBe(true);
  });

  test("opens on a return to a copy that lacks only a release", async () => {
    await acquire("first");
    const copy = await redis.dumpBuffer(machine.keys[0]);
    await release("first");
    await redis.restore(machine.keys[0], 0, copy, "REPLACE");
    expect((await machine.call()).recovering).toBe(true);
  });

  test("opens on a return to an intact copy that has missed an epoch", async () => {
    await acquire("first");
    const copy = await Promise.all(machine.keys.map((key) => redis.dumpBuffer(key)));
    await machine.lose();
    await Promise.all(machine.keys.map((key, i) => redis.restore(key, 0, copy[i], "REPLACE")));
    expect((await machine.call()).recovering).toBe(true);
  });

  test("is lengthened by a stall, and not started again", async () => {
    await machine.lose();
    await machine.pass(limits.recoveryWindowMs / 2);
    machine.now += 10 * limits.recoveryWindowMs;
    await machine.pass(0);
    expect((await acquire("too early")).status).toBe("later");
    await machine.pass(limits.recoveryWindowMs / 2);
    expect((await acquire("in time")).status).toBe("granted");
  });

  test("runs nothing for a caller that hasn't seen the epoch", async () => {
    machine.epoch = "an earlier one";
    expect((await acquire("delayed")).status).toBe("later");
    expect(await fences()).toEqual([]);
  });

  test("renews what survived, and declares nothing lost", async () => {
    await acquire("first", { ttlMs: 1_000 });
    await machine.lose([machine.keys[3]]);
    expect((await renew("first", { stage: "arrived" })).status).toBe("later");
    expect((await renew("first")).status).toBe("held");
    expect((await renew("unknown")).status).toBe("later");
    await machine.pass(1_001);
    expect((await renew("first")).status).toBe("later");
    await machine.pass(1_000);
    expect((await renew("first")).status).toBe("lost");
  });

  test("holds renewals back until every gateway has merged, but not for long", async () => {
    await acquire("first");
    machine.gateways = [1];
    await machine.lose([machine.keys[3]]);
    expect((await renew("first")).status).toBe("later");
    await machine.pass(limits.renewalGraceMs + 1);
    expect((await renew("first")).status).toBe("held");
  });

  test.each([
    ["a loss", "", 5_000],
    ["a promotion", "another:6379", limits.recoveryWindowMs],
  ])("after %s, waits for an absent gateway as long as it should", async (_, node, ms) => {
    Object.assign(machine, { node, gateways: [1] });
    await machine.lose([machine.keys[3]]);
    expect(await machine.pass(ms, { waitMs: 5_000 })).toMatchObject({
      recovering: true,
      peers: [{ id: "2", present: false, merged: false }],
    });
    expect((await machine.pass(1, { waitMs: 5_000 })).recovering).toBe(false);
  });

  test("waits for a gateway that is still merging, and closes as soon as it has", async () => {
    await machine.lose();
    machine.gateways = [1];
    for (let ms = 0; ms < 3 * limits.recoveryWindowMs; ms += limits.windowGapMs) {
      await machine.tick({}, { gateway: 2, stage: "renewing" });
      expect((await machine.pass(limits.windowGapMs)).recovering).toBe(true);
    }
    expect((await machine.tick({}, { gateway: 2 })).recovering).toBe(false);
  });

  test("stays open for as long as no gateway has merged", async () => {
    await redis.del(machine.keys[3]);
    for (let ms = 0; ms < 2 * limits.mergePatienceMs; ms += limits.windowGapMs) {
      machine.now += limits.windowGapMs;
      expect((await machine.tick({}, { stage: "arrived" })).recovering).toBe(true);
    }
  });

  test("waits for a merge for as long as that makes progress, and no longer", async () => {
    await machine.lose();
    machine.gateways = [1];
    const passes = async (ms, stepsAt) => {
      for (const end = machine.now + ms; machine.now < end; await machine.pass(limits.windowGapMs)) {
        await machine.tick({ steps: stepsAt() }, { gateway: 2, stage: "renewing" });
      }
      return (await machine.tick()).recovering;
    };
    expect(await passes(2 * limits.mergePatienceMs, () => machine.now)).toBe(true);
    expect(await passes(limits.mergePatienceMs + limits.windowGapMs, () => 1)).toBe(false);
  });

  test("doesn't wait for a gateway that signed off", async () => {
    expect((await machine.tick({ leaving: true }, { gateway: 2 })).enrolment).toBe(0);
    machine.gateways = [1];
    await machine.lose([machine.keys[3]]);
    expect((await machine.pass(limits.recoveryWindowMs + 1, { waitMs: 5_000 })).recovering).toBe(false);
  });

  test("stays open until a lost index is rebuilt, in bounded steps", async () => {
    const many = Array.from({ length: 3_000 }, (_, i) => acquiring(`reader ${i}`, { mode: "shared" }));
    await machine.call(many, { shortcuts: false });
    await redis.del(machine.keys.slice(1, 3));
    await machine.call();
    // Half way, everything is lost again but the hash and its cursor.
    await machine.tick();
    await redis.zremrangebyrank(machine.keys[2], 0, -2);
    await redis.del(machine.keys[3]);
    await machine.call();
    let steps = 0;
    for (let state = await machine.tick(); !state.tick; state = await machine.tick()) {
      expect(state.recovering).toBe(true);
      if (steps < 3) expect((await release("reader 0")).status).toBe("later");
      machine.now += limits.windowGapMs;
      steps++;
    }
    expect(steps).toBeGreaterThan(2);
    expect(await machine.sizes()).toEqual([3_001, 3_000, 3_001]);
  });
});

describe("the counter", () => {
  test("is copied by each tick, even one that has nothing to publish", async () => {
    await acquire("brief");
    await release("brief");
    await machine.tick();
    expect(Number(await redis.get(machine.keys[3]))).toBe(machine.floor);
  });

  test("starts above what a gateway remembers, where the clock is behind", async () => {
    const { fencingToken } = await acquire("first");
    machine.now -= 500_000;
    await machine.lose();
    await machine.closeWindow();
    expect((await acquire("second")).fencingToken).toBeGreaterThan(fencingToken);
  });

  test("starts at the clock, where no gateway remembers", async () => {
    const { fencingToken } = await acquire("first");
    machine.floor = 0;
    await machine.lose();
    await machine.closeWindow();
    expect((await acquire("second")).fencingToken).toBeGreaterThan(fencingToken);
  });

  test("is exact up to 2^53, and stops there", async () => {
    machine.floor = Number.MAX_SAFE_INTEGER - limits.epochGap - 20;
    await machine.closeWindow();
    await machine.closeWindow();
    while (machine.floor < Number.MAX_SAFE_INTEGER) {
      const next = machine.floor + 1;
      expect((await acquire(`${next}`, { mode: "shared" })).fencingToken).toBe(next);
    }
    await expect(acquire("third", { mode: "shared" })).rejects.toThrow("2^53");
  });
});

test("undo waits out a window, in which a retry may yet be restored", async () => {
  const undo = (leaseToken) => machine.run("undo", { name: "a", leaseToken, attempt: 1 });
  await acquire("unheard", { mode: "shared" });
  await acquire("retried", { mode: "shared" });
  const copy = await Promise.all(machine.keys.map((key) => redis.dumpBuffer(key)));
  const retry = await acquire("retried", { mode: "shared" }, 2);
  await Promise.all(machine.keys.map((key, i) => redis.restore(key, 0, copy[i], "REPLACE")));
  await machine.lose([machine.keys[3]]);
  expect((await undo("retried")).status).toBe("later");
  await machine.replay(retry.lease);
  await machine.closeWindow();
  expect([(await undo("retried")).status, (await undo("unheard")).status]).toEqual(["absent", "undone"]);
});

describe("a grant that was undone, and came back from a stale copy,", () => {
  async function comesBack(shape) {
    await acquire("unheard", shape);
    const copy = await redis.dumpBuffer(machine.keys[0]);
    await machine.run("undo", { name: "a", leaseToken: "unheard", attempt: 1 });
    const next = await lease("next", shape);
    await redis.restore(machine.keys[0], 0, copy, "REPLACE");
    await machine.lose(machine.keys.slice(1));
    await machine.closeWindow();
    return next;
  }

  test("never gives a retry its old fencing token", async () => {
    const { fencingToken } = await comesBack({});
    expect((await acquire("unheard", {}, 2)).lease.fencingToken).toBeGreaterThan(fencingToken);
  });

  test("is not a third permit of two", async () => {
    const two = { mode: "semaphore", maxHolders: 2 };
    await lease("holder", two);
    await machine.replay(await comesBack(two));
    expect((await acquire("unheard", two, 2)).status).toBe("crowded");
    await release("holder");
    expect((await acquire("unheard", two, 3)).status).toBe("held");
  });
});

test("a batch that was overtaken or repeated does nothing", async () => {
  const number = ++machine.batches;
  await machine.run("undo", { name: "a", leaseToken: "late", attempt: 1 });
  for (const late of [number, number + 1]) {
    expect((await machine.run(...acquiring("late"), { number: late })).status).toBe("later");
  }
  expect(await fences()).toEqual([]);
});

test("a waiter keeps its turn through a stall that is longer than a place lasts", async () => {
  await acquire("holder", { ttlMs: 1_000 });
  const waiter = { request: request("a", "waiter"), attempt: 7, stays: true, ticket: 0, waitedMs: 0 };
  await machine.run("acquire", waiter, { gateway: 2 });
  machine.now += limits.placeMs + 1_000;
  expect((await acquire("jumper")).status).toBe("later");
  expect((await machine.run("claim", waiter, { gateway: 2 })).status).toBe("queued");
  await machine.closeWindow();
  expect((await acquire("jumper")).status).toBe("busy");
});

test("an index that has gone wrong is rebuilt", async () => {
  await acquire("holder");
  await machine.run("acquire", { request: request("a", "waiter"), attempt: 7, stays: true });
  await redis.zremrangebylex(
    machine.keys[2],
    Buffer.from("[\xffa", "latin1"),
    Buffer.from("(\xffb", "latin1"),
  );
  await expect(release("holder")).rejects.toThrow("a queue with waiters has a head");
  await machine.call();
  await machine.closeWindow();
  expect((await release("holder")).status).toBe("released");
  const claim = { request: request("a", "waiter"), attempt: 7, stays: true, ticket: 0, waitedMs: 0 };
  expect((await machine.run("claim", claim)).status).toBe("granted");
});

test.for(["exclusive", "shared"])("an unreadable record fails only its own operations: %s", async (mode) => {
  const { epoch } = machine;
  await redis.hset(machine.keys[0], "a", "x");
  const other = ["acquire", { request: request("b", "token", { mode }), attempt: 2, stays: false }];
  const { results } = await machine.call([acquiring("first", { mode }), other]);
  expect(results.map(({ status }) => status)).toEqual(["failed", "granted"]);
  expect((await machine.call()).epoch).toBe(epoch);
});

test("an overdue lease has ended even where the sweep is behind", async () => {
  const others = Array.from({ length: 3 * limits.sweepStep }, (_, i) => [
    "acquire",
    { request: request(`other ${i}`, "token", { ttlMs: 100 }), attempt: 1, stays: false },
  ]);
  await machine.call([...others, acquiring("first", { ttlMs: 200 })]);
  await machine.pass(limits.publishMs);
  machine.now += 201;
  const { behind, results } = await machine.call([["renew", { name: "a", leaseToken: "first", ttlMs: 0 }]]);
  expect([behind, results[0].status]).toEqual([true, "lost"]);
});

test("data of a later format is refused and left alone", async () => {
  await acquire("first");
  const bump = `for _, field in ipairs(redis.call("HKEYS", KEYS[1])) do
    if #field > 64 then redis.call("HSET", KEYS[1], field, cmsgpack.pack({ version = 4 })) end
  end`;
  await redis.eval(bump, 1, machine.keys[0]);
  // Not DUMP: its bytes follow the hash's inner order, which even a read can change.
  const digests = () => redis.call("DEBUG", "DIGEST-VALUE", ...machine.keys);
  const before = await digests();
  await expect(machine.call()).rejects.toThrow("format 4");
  expect(await digests()).toEqual(before);
});

test("a published mutex renews alike with and without its shortcut", async () => {
  const renewing = (leaseToken, ttlMs) => ["renew", { name: "a", leaseToken, ttlMs }];
  await acquire("holder", { owner: "me", longLived: true });
  const { position } = await machine.pass(limits.publishMs);
  for (const [token, ttlMs] of [
    ["holder", 100],
    ["holder", 0],
    ["holder", 20_000],
    ["stranger", 0],
  ]) {
    const [short] = (await machine.call([renewing(token, ttlMs)])).results;
    const least = token === "holder" ? Math.max(ttlMs || 10_000, 10_000 - limits.publishMs) : undefined;
    expect(short.remainingMs).toBe(least);
    // A name that a batch has twice takes the general way.
    expect((await machine.call([renewing(token, ttlMs), renewing(token, ttlMs)])).results[0]).toEqual(short);
  }

  const { lease } = await machine.run(...renewing("holder", 30_000));
  expect((await machine.tick({ position })).changes.at(-1)).toEqual(lease);
  expect((await machine.run("undo", { name: "a", leaseToken: "holder", attempt: 1 })).status).toBe("absent");
  await machine.run("revoke", { name: "a", fencingToken: lease.fencingToken, immediate: false });
  expect((await renew("holder")).status).toBe("lost");
  await machine.pass(30_000);
  expect(await fences()).toEqual([lease.fencingToken]);
});
