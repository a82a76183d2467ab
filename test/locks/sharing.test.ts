import { describe, expect, test } from "vitest";
import * as limits from "../../server/limits.js";
import { Cap } from "../../server/locks/cap.js";
import { codeOf, newLeaseToken } from "../framework/vitest/calls.js";
import { word } from "../framework/vitest/names.js";
import { simulated } from "../simulator/simulation.js";

const most = 100;
const times = (count, make) => Promise.all(Array.from({ length: count }, (_, i) => make(i)));
const hex = (i) => (Math.imul(i + 1, 0x85ebca6b) >>> 0).toString(16);

describe("a cap", () => {
  const fill = (cap, userOf) => {
    for (let i = 0; cap.usedShare < 2; i++) {
      try {
        cap.check(userOf(i));
      } catch (error) {
        return error.message;
      }
      // Fencing tokens are large, and rise in steps.
      cap.count(userOf(i), 1_798_678_047_341_076 + 50 * i, 1);
    }
  };

  test.for([
    ["one group", (i) => `leak:${i}`, "stock:1"],
    ["no colon", (i) => `leak${i}`, "stock"],
    ["other separators", (i) => `leak/${i}.lock`, "stock/1.lock"],
    ["a first segment for each", (i) => `job-${i}:import`, "job:nightly"],
    ["bare ids", (i) => `${hex(i)}-${hex(i + 1)}`, "stock:1"],
    ["words for ids", (i) => `cart:${word(i)}`, "stock:ana"],
    ["a prefix that the other shares", (i) => `prod:leak:${i}`, "prod:stock:1"],
    ["one name", () => "stock:1", "stock:2"],
  ])("keeps room for another name, even of the same owner: %s", ([, nameOf, other]) => {
    for (const size of [most, 20_000]) {
      const cap = new Cap(size, "leases", "--flag");
      expect(fill(cap, (i) => ({ name: nameOf(i), owner: "one" }))).toMatch(/--flag.*kept for other callers/);
      expect(cap.usedShare).toBeGreaterThanOrEqual(0.9);
      expect(() => cap.check({ name: other, owner: "one" })).not.toThrow();
    }
  });

  test("keeps room for another owner if the names have nothing in common, and is never passed", () => {
    const cap = new Cap(most, "leases", "--flag");
    expect(fill(cap, (i) => ({ name: word(i), owner: "one" }))).toMatch(/this owner/);
    expect(cap.used).toBeLessThan(most);
    expect(fill(cap, (i) => ({ name: `x${word(i)}`, owner: `${i}` }))).toMatch(/--flag\) is reached/);
    expect(cap.used).toBe(most);
  });

  test("of the default size gives one service 240,000 leases, and each later one most of the rest", () => {
    const cap = new Cap(limits.defaultMaxLeases, "leases", "--flag");
    const got = ["first", "second", "third"].map((owner) => {
      const before = cap.used;
      fill(cap, (i) => ({ name: `${owner}:${i}`, owner }));
      return cap.used - before;
    });
    expect(got[0]).toBeGreaterThan(240_000);
    expect(got[1]).toBeGreaterThan(5_000);
    expect(got[2]).toBeGreaterThan(100);
    // The shares of a large cap are estimates.
    expect(cap.usedShare).toBeLessThan(1.001);
  });
});

describe("a service that fills --max-leases", () => {
  test.for([
    ["long leases", (a, i) => a.acquire(`leak:${i}`)],
    ["readers of one name", (a) => a.acquire("leak:all", { mode: "shared" })],
    [
      "cooldowns",
      async (a, i) => a.release(`leak:${i}`, await a.acquire(`leak:${i}`), { cooldownMs: 60_000 }),
    ],
  ])("with %s is refused at every gateway, and stops nobody else", ([, take]) =>
    simulated(
      async (world, a, b) => {
        let count = 0;
        while ((await codeOf(take(a, count))) === "OK" && count < 2 * most) count++;
        expect(count).toBeLessThan(most);
        await world.until(async () => (await b.metric("leases_noted")) === count, "the mirror");
        expect(await codeOf(take(b, count))).toBe("RESOURCE_EXHAUSTED");
        for (const gateway of [a, b]) await gateway.release("stock:1", await gateway.acquire("stock:1"));
      },
      { maxLeases: most },
    )(),
  );

  test(
    "through two gateways at once, and so overshoots it, stops nobody, also after a flush",
    simulated(
      async (world, a, b) => {
        await times(4 * most, (i) => codeOf((i % 2 ? a : b).acquire(`leak:${i}`)));
        await world.sleep(1_000);
        expect(await a.metric("leases_noted")).toBeGreaterThan(1.5 * most);
        await a.release("stock:1", await a.acquire("stock:1"));
        world.inject({ do: "flush" });
        await world.sleep(2 * limits.recoveryWindowMs);
        expect(await codeOf(b.acquire("leak:1000"))).toBe("RESOURCE_EXHAUSTED");
        await b.acquire("stock:1");
      },
      { maxLeases: most },
    ),
  );

  test(
    "is named in the log before anybody is refused, once a minute, until its leases end",
    simulated(
      async (world, a, b) => {
        const warnings = () => b.logs.filter(({ msg }) => msg === "a limit is nearly reached");
        const take = (i) =>
          a.acquire(`job-${i}:import`, { owner: "batch", ttlMs: 1.5 * limits.capWarningMs });
        await times(79, take);
        await world.sleep(1_000);
        expect(warnings()).toEqual([]);
        await take(79);
        await world.sleep(1_000);
        expect(await b.metric("limit_used_ratio", { limit: "leases" })).toBe(0.8);
        expect(warnings()).toMatchObject([
          { limit: "--max-leases", used: 80, patterns: [["job-*:import", 80]], owners: [["batch", 80]] },
        ]);
        await world.sleep(1.6 * limits.capWarningMs);
        expect(warnings()).toHaveLength(2);
        expect(await b.metric("limit_used_ratio", { limit: "leases" })).toBe(0);
      },
      { maxLeases: most },
    ),
  );
});

describe("a name that fills --max-waiters", () => {
  const wait = (gateway, name, fields = {}) => gateway.acquire(name, { waitMs: 50_000, ...fields });

  test.for(["waiters", "watchers"])(
    "with %s leaves room to wait for other names, and to watch them",
    (kind) =>
      simulated(
        async (world, a) => {
          const [, held] = [await a.acquire("stock:1"), await a.acquire("stock:2")];
          const watch = async (name) => {
            const { version } = await a.calls.watch({ name });
            return a.calls.watch({ name, version, waitMs: 50_000 });
          };
          const codes = [];
          for (let i = 0; i < most; i++) {
            codeOf(kind === "waiters" ? wait(a, "stock:1") : watch("stock:1")).then((code) =>
              codes.push(code),
            );
          }
          await world.sleep(1_000);
          expect(codes).toEqual(Array(most / 10).fill("RESOURCE_EXHAUSTED"));
          expect(await a.logged(/nearly reached/)).toMatchObject({ names: [["stock:1", 0.9 * most]] });
          const [watched, { grant }] = [watch("stock:2"), await a.join("stock:2")];
          await world.sleep(100);
          await a.release("stock:2", held);
          await Promise.all([watched, grant]);
          expect(await a.metric("limit_used_ratio", { limit: "waiters" })).toBe(0.9);
        },
        { maxWaiters: most },
      )(),
  );

  test(
    "still takes the retry of a waiter that has a place",
    simulated(
      async (world, a, b) => {
        const [held, leaseToken] = [await a.acquire("hot"), newLeaseToken()];
        const { grant } = await b.join("hot", { leaseToken });
        for (let i = 0; i < 3; i++) await a.join("hot");
        expect(await codeOf(wait(a, "hot"))).toBe("RESOURCE_EXHAUSTED");
        grant.cancel("disconnected");
        await world.sleep(10);
        const retried = wait(a, "hot", { leaseToken });
        await world.sleep(100);
        await a.release("hot", held);
        await a.expectHeldBy("hot", await retried);
      },
      { maxWaiters: 3 },
    ),
  );
});
