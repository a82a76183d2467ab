import { describe, expect, test } from "vitest";
import * as limits from "../../server/limits.js";
import { codeOf } from "../framework/vitest/calls.js";
import { simulated } from "../simulator/simulation.js";

/** `next` waits for longer than a test may take, so only a change answers it. */
async function follow({ calls }, name) {
  let { version } = await calls.watch({ name });
  return async () => {
    const answer = await calls.watch({ name, version, waitMs: 600_000 });
    ({ version } = answer);
    return answer.lock.holders.map(({ owner, ending }) => `${owner}${ending ? " ending" : ""}`);
  };
}

describe("a watcher", () => {
  test(
    "hears of each lasting change at another gateway",
    simulated(async (world, a, b) => {
      const name = "changing";
      const next = await follow(b, name);
      // The change comes once the watcher is at rest, so that only the mirror can tell it.
      const heardOf = async (change) => (await Promise.all([next(), world.sleep(500).then(change)]))[0];
      const shared = { mode: "shared", leaseToken: "0123456789abcdef" };
      expect(await heardOf(() => a.acquire(name, { ...shared, owner: "first" }))).toEqual(["first"]);
      await a.renew(name, shared);
      const [fencingToken] = await a.fences(name);
      expect(await heardOf(() => a.calls.forceRelease({ name, fencingToken }))).toEqual(["first ending"]);
      expect(await heardOf(() => a.release(name, shared))).toEqual([]);
      expect(await heardOf(() => a.acquire(name, { owner: "second", ttlMs: 2_000 }))).toEqual(["second"]);
      expect(await next()).toEqual([]);
    }),
  );

  test(
    "gets the same version when its wait ends, or just before its deadline",
    simulated(async (world, a, b) => {
      const name = "quiet";
      await a.acquire(name);
      const { version } = await a.calls.watch({ name });
      await a.join(name, { owner: "next" });
      const timedOut = await b.calls.watch({ name, version, waitMs: 200 });
      expect(timedOut).toMatchObject({ version, lock: { queue: [{ owner: "next" }] } });
      const sentAt = world.now();
      const cut = await b.calls.watch({ name, version, waitMs: 600_000 }, { timeoutMs: 1_000 });
      expect(cut.version).toBe(version);
      expect(world.now() - sentAt).toBeGreaterThanOrEqual(1_000 - limits.deadlineMarginMs);
      expect(world.now() - sentAt).toBeLessThan(1_000);
    }),
  );

  test(
    "hears of a change beyond the holders that a list would show",
    simulated(async (_, a, b) => {
      const name = "readers";
      const join = (i) => a.acquire(name, { mode: "shared", owner: `${i}` });
      const leases = await Promise.all(Array.from({ length: limits.holdersInList + 2 }, (_, i) => join(i)));
      const next = await follow(b, name);
      await Promise.all([a.release(name, leases.at(-1)), join("late")]);
      expect((await next()).at(-1)).toBe("late");
    }),
  );

  test(
    "shares its looks at a crowded lock with the other watchers, and none shows an earlier state",
    simulated(async (world, a, b) => {
      const name = "crowded";
      const join = () => a.acquire(name, { mode: "shared" });
      await Promise.all(Array.from({ length: limits.holdersInQuickLook + 1 }, join));
      const looks = [];
      const before = world.traffic.length;
      for (let holders = limits.holdersInQuickLook + 2; looks.length < 200; holders++) {
        await join();
        looks.push(b.calls.watch({ name }).then(({ lock }) => lock.holderCount >= holders));
      }
      expect(await Promise.all(looks)).not.toContain(false);
      const inspects = world.traffic.slice(before).filter((line) => line.includes('"inspect"'));
      expect(inspects.length).toBeLessThan(50);
    }),
  );

  test(
    "counts as a waiter, leaves with its call, and is sent on by a drain or an outage",
    simulated(
      async (world, one, other) => {
        await one.acquire("limit");
        const { version } = await other.calls.watch({ name: "limit" });
        const watch = ({ calls }) => calls.watch({ name: "limit", version, waitMs: 600_000 });
        const watching = (gateway, count) =>
          world.until(async () => (await gateway.metric("watchers")) === count, "watchers");

        const first = watch(one);
        await watching(one, 1);
        expect(await codeOf(watch(one))).toBe("RESOURCE_EXHAUSTED");
        expect(await codeOf(one.acquire("limit", { waitMs: 1_000 }))).toBe("RESOURCE_EXHAUSTED");
        first.cancel();
        await watching(one, 0);

        const [drained, cutOff] = [watch(one), watch(other)];
        await Promise.all([watching(one, 1), watching(other, 1)]);
        await one.stop();
        other.cutOff(600_000);
        expect(await Promise.all([drained, cutOff].map(codeOf))).toEqual(["UNAVAILABLE", "UNAVAILABLE"]);
      },
      { maxWaiters: 1 },
    ),
  );
});

test(
  "Inspect lists the first waiters in their order, and ListLocks none",
  simulated(async (_, a, b) => {
    await a.acquire("queue");
    await b.join("queue", { owner: "writer" });
    for (let i = 0; i < limits.waitersInInspect; i++)
      await a.join("queue", { owner: "reader", mode: "shared" });
    const { queue, waiters, oldestWaitMs } = await b.inspect("queue");
    expect([queue.length, waiters]).toEqual([limits.waitersInInspect, limits.waitersInInspect + 1]);
    expect(queue.slice(0, 2)).toMatchObject([
      { owner: "writer", mode: "exclusive", waitedMs: oldestWaitMs },
      { owner: "reader", mode: "shared" },
    ]);
    expect(oldestWaitMs).toBeGreaterThan(queue.at(-1).waitedMs);
    expect((await a.calls.listLocks({})).locks).toMatchObject([{ queue: [], waiters }]);
  }),
);
