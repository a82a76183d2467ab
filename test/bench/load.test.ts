import { Redis } from "ioredis";
import { afterAll, beforeAll, expect, test } from "vitest";
import { joinRounds, runLoad } from "../../bench/workers/load.js";
import { RedisServer } from "../framework/redis.js";

const load = { callers: 4, contended: true };
let store: Redis;

beforeAll(async () => {
  store = new Redis((await RedisServer.start()).url);
});
afterAll(() => store.disconnect());

test("a lock that lets everyone in is caught", async () => {
  const noLock = async () => ({ release: async () => {} });
  expect((await runLoad(noLock, load, 0.1, store)).violations).toBeGreaterThan(0);
});

test("so is an update that another process has overwritten", () => {
  const round = { cycles: 5, violations: 0 };
  expect(joinRounds([round, round], 10).violations).toBe(0);
  expect(joinRounds([round, round], 9).violations).toBe(1);
});

test("a first-come lock has no violations and even turns, and every cycle is counted", async () => {
  let last = Promise.resolve();
  function firstCome() {
    const before = last;
    let release: () => void;
    last = new Promise((resolve) => {
      release = resolve;
    });
    return before.then(() => ({ release: async () => release() }));
  }
  await store.del("counter");
  const tally = await runLoad(firstCome, load, 0.1, store);
  expect(tally.violations).toBe(0);
  expect(tally.mostTurns - tally.fewestTurns).toBeLessThanOrEqual(1);
  expect(`${tally.cycles}`).toBe(await store.get("counter"));
});
