import { describe, expect, test } from "vitest";
import * as limits from "../../server/limits.js";
import { RecentActivity } from "../../server/locks/activity.js";
import { codeOf } from "../framework/vitest/calls.js";
import { word } from "../framework/vitest/names.js";
import { simulated } from "../simulator/simulation.js";

const times = (count, make) => Promise.all(Array.from({ length: count }, (_, i) => make(i)));

describe("top", () => {
  test(
    "adds up every gateway's counts, with the most contended first, whichever is asked",
    simulated(async (world, a, b) => {
      await Promise.all([
        a.acquire("top:hot"),
        a.acquire("top:stuck"),
        b.acquire("top:held"),
        a.acquire("other"),
      ]);
      await times(900, (i) => codeOf((i % 3 ? a : b).acquire("top:hot")));
      await a.join("top:stuck");
      await b.join("top:stuck");
      await world.sleep(300);
      const late = await world.start();
      for (const { calls } of [a, b, late]) {
        const answer = await calls.top({ prefixes: ["top:"] });
        expect(answer).toMatchObject({ gateways: 3, missingGateways: 0 });
        expect(answer.locks).toMatchObject([
          { name: "top:hot", refusals: 900, waits: 0 },
          { name: "top:stuck", refusals: 0, waits: 2, waiters: 2 },
          { name: "top:held", refusals: 0, waits: 0, waitedMs: 0 },
        ]);
        expect(
          Math.min(answer.locks[1].waitedMs, ...answer.locks.map(({ heldMs }) => heldMs)),
        ).toBeGreaterThan(300);
      }
      late.inject({ do: "kill" });
      expect(await a.calls.top({})).toMatchObject({ gateways: 2, missingGateways: 1 });
    }),
  );

  test(
    "puts only a small answer in the log, however long the names",
    simulated(async (_, a, b) => {
      const long = (i) => `long:${i}`.padEnd(500, "\u0001");
      await times(200, async (i) => [await a.acquire(long(i)), await codeOf(a.acquire(long(i)))]);
      const refused = (await b.calls.top({ limit: 50 })).locks.filter(({ refusals }) => refusals);
      expect(refused.length).toBeGreaterThan(0);
      expect(JSON.stringify(refused).length).toBeLessThan(limits.topAnswerBytes);
    }),
  );

  test("keeps the leaders among any number of names, and forgets after a minute", () => {
    const activity = new RecentActivity(0);
    for (let i = 0; i < 100_000; i++) {
      activity.held(`held ${i}`, 1 + (i % 3));
      activity.refused(i % 200 ? `refused ${i}` : "hot");
      if (i === 500) activity.waited("slow", 9_000);
    }
    const all = [...activity.all()];
    expect(all.length).toBeLessThanOrEqual(limits.namesCounted);
    expect(all.find(({ name }) => name === "hot").refusals).toBe(500);
    expect(all.find(({ name }) => name === "slow").waitedMs).toBe(9_000);
    for (let now = 0; now < limits.activityMs; now += limits.tickMs) activity.tick(now);
    expect([...activity.all()].length).toBeLessThanOrEqual(4 * limits.namesKept);
    expect([...activity.all()].map(({ name }) => name)).toContain("hot");
    activity.tick(limits.activityMs);
    expect([...activity.all()]).toEqual([]);
  });

  test.for([
    ["ids", (i) => `app:busy:${i}`, "app:quiet:1"],
    ["words", (i) => `busy:${word(i)}`, "quiet:1"],
  ])("keeps a quiet service's name beside any number of busier %s", ([, nameOf, quiet]) => {
    const activity = new RecentActivity(0);
    for (let i = 0; i < 3 * limits.namesCounted; i++) {
      activity.waited(nameOf(i), 1_000);
      if (i === 1_000) activity.waited(quiet, 1);
    }
    activity.tick(limits.activitySliceMs);
    expect([...activity.all()].map(({ name }) => name)).toContain(quiet);
  });
});

test(
  "a long-lived lease stays so through a swap",
  simulated(async (world, a, b) => {
    const { leaseToken, fencingToken } = await a.acquire("swapped:job", { longLived: true });
    await b.acquire("swapped:job", { leaseToken, replaces: fencingToken, ttlMs: 100 });
    await world.sleep(500);
    const expired = (gateway) => gateway.metric("leases_expired_total", { group: "(long-lived)" });
    expect((await expired(a)) + (await expired(b))).toBe(1);
  }),
);

test(
  "the oldest hold shows on every gateway, the oldest wait on its own, and long-lived ones apart",
  simulated(async (world, a, b) => {
    const oldest = async (gateway, what, group = "age") =>
      Math.round(await gateway.metric(`oldest_${what}_seconds`, { group }));
    await a.acquire("age:leader", { longLived: true });
    await b.join("age:leader", { longLived: true });
    await world.sleep(2_000);
    expect([await oldest(b, "hold", "(long-lived)"), await oldest(b, "wait", "(long-lived)")]).toEqual([
      2, 2,
    ]);

    const held = await a.acquire("age:stuck");
    const leaseToken = "0123456789abcdef";
    await a.join("age:stuck", { leaseToken });
    await world.sleep(3_000);
    // A wait keeps its age when it moves.
    const moved = b.acquire("age:stuck", { leaseToken, waitMs: 50_000 });
    await world.sleep(10);
    expect([await oldest(b, "wait"), await oldest(b, "hold")]).toEqual([3, 3]);
    expect(await oldest(b, "hold", "(long-lived)")).toBe(5);
    await a.release("age:stuck", held);
    await b.release("age:stuck", await moved, { cooldownMs: 60_000 });
    await world.sleep(1_000);
    expect([await oldest(a, "hold"), await oldest(b, "wait")]).toEqual([0, 0]);
  }),
);

describe("the trail", () => {
  const name = "trail:1";

  test(
    "names the owner and fencing token of a long hold, a long wait and an expiry",
    simulated(async (world, a, b) => {
      await a.release("trail:brief", await a.acquire("trail:brief"));
      const slow = await a.acquire(name, { owner: "slow" });
      const { grant } = await b.join(name, { owner: "patient" });
      await world.sleep(limits.defaultLongHoldMs);
      await b.release(name, slow);
      const { fencingToken, leaseToken } = await grant;
      await a.calls.forceRelease({ name, fencingToken, immediate: true });
      const crashed = await a.acquire(name, { owner: "crashed", ttlMs: 100 });
      await world.sleep(500);

      expect(await b.logged(/long hold/, name)).toMatchObject({
        owner: "slow",
        fencingToken: slow.fencingToken,
      });
      expect(await b.logged(/long wait/, name)).toMatchObject({
        owner: "patient",
        fencingToken,
        outcome: "granted",
      });
      const logs = [...a.logs, ...b.logs];
      expect(logs.filter(({ msg }) => msg === "lease expired")).toMatchObject([
        { name, owner: "crashed", fencingToken: crashed.fencingToken, heldMs: 100 },
      ]);
      for (const absent of ["trail:brief", slow.leaseToken, leaseToken, crashed.leaseToken]) {
        expect(JSON.stringify(logs)).not.toContain(absent);
      }
    }),
  );

  test(
    "has the length of a long hold that was ended by force",
    simulated(async (world, a, b) => {
      const { fencingToken } = await a.acquire(name, { owner: "hung" });
      await world.sleep(limits.defaultLongHoldMs);
      await b.calls.forceRelease({ name, fencingToken, immediate: true });
      expect(await b.logged(/long hold/, name)).toMatchObject({ owner: "hung", fencingToken });
    }),
  );

  test(
    "leaves out what is beyond its rate, and says how much",
    simulated(async (world, a, b) => {
      const count = 10 * limits.trailBurst;
      await times(count, (i) => a.acquire(`flood:${i}`, { ttlMs: 100 }));
      await world.sleep(3_000);
      const logs = [...a.logs, ...b.logs];
      const shown = logs.filter(({ msg }) => msg === "lease expired").length;
      const leftOut = logs.reduce((sum, { kind, lines }) => sum + (kind === "lease expired" ? lines : 0), 0);
      expect(shown + leftOut).toBe(count);
      expect(shown).toBeLessThan(count / 2);
    }),
  );

  test(
    "has one service's expiry during another's flood",
    simulated(async (world, a, b) => {
      await b.stop();
      for (let round = 0; round < 8; round++) {
        await times(limits.trailBurst, (i) => a.acquire(`job-${round}${i}:import`, { ttlMs: 100 }));
        await a.acquire(`stock:${round}`, { ttlMs: 101 });
        await world.sleep(500);
      }
      expect(a.logs.filter(({ name }) => `${name}`.startsWith("stock:"))).toHaveLength(8);
    }),
  );

  test(
    "at debug has every grant and release",
    simulated(
      async (_, a) => {
        const lease = await a.acquire(name, { owner: "me" });
        await a.release(name, lease);
        for (const message of [/^granted/, /^released/]) {
          expect(await a.logged(message, name)).toMatchObject({
            owner: "me",
            fencingToken: lease.fencingToken,
          });
        }
        expect(JSON.stringify(a.logs)).not.toContain(lease.leaseToken);
      },
      { logLevel: "debug" },
    ),
  );
});
