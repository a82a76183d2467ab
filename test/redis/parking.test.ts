import { Redis } from "ioredis";
import { afterAll, beforeAll, beforeEach, expect, test } from "vitest";
import * as limits from "../../server/limits.js";
import { RedisServer } from "../framework/redis.js";
import { callsOn, Machine, request } from "../framework/vitest/machine.js";

let redis: Redis;
let machine: Machine;
const { acquire, release } = callsOn(() => machine);
beforeAll(async () => {
  redis = new Redis((await RedisServer.start()).port);
});
afterAll(() => redis.disconnect());
beforeEach(async () => {
  machine = await Machine.start(redis);
  await acquire("holder", { ttlMs: 600_000 });
});

/** Gateway 2's attempts 1 to `count` wait for the lock. */
async function park(count) {
  const tries = Array.from({ length: count }, (_, i) => ({
    request: request("a", `waiter ${i + 1}`),
    attempt: i + 1,
    stays: true,
    ticket: 0,
    waitedMs: 0,
  }));
  const all = (kind) =>
    machine.call(
      tries.map((input) => [kind, input]),
      { gateway: 2 },
    );
  await all("acquire");
  expect((await all("claim")).results.every(({ status }) => status === "parked")).toBe(true);
}
const waiters = async () => (await machine.inspect("a")).waiters;

test("parked places last as long as their gateway ticks, and then end together", async () => {
  const count = 2 * limits.sweepStep + 10;
  await park(count);
  await machine.pass(10 * limits.placeMs);
  machine.gateways = [1];
  await machine.pass(limits.placeMs);
  expect(await waiters()).toBe(count);
  await machine.pass(1);
  while ((await machine.pass(0)).behind);
  expect(await waiters()).toBe(0);
  await release("holder");
  expect(await machine.sizes()).toEqual([0, 0, 0]);
  expect((await redis.zrange(machine.keys[1], 0, -1)).filter((member) => /term/.test(member))).toHaveLength(
    1,
  );
});

test("a dead gateway's parked head holds the queue up no longer than its last check-in allows", async () => {
  await park(3);
  machine.gateways = [1];
  await machine.pass(limits.placeMs - 100);
  await release("holder");
  expect((await acquire("next")).status).toBe("busy");
  await machine.pass(101);
  expect((await acquire("next")).status).toBe("granted");
});

test.each([
  ["its turn comes", () => release("holder")],
  ["a Release ends its wait", () => release("waiter 1")],
  ["a retry takes it over", () => acquire("waiter 1", {}, 9)],
])("the log tells a parked place's own gateway when %s", async (_, change) => {
  await park(2);
  const { position } = await machine.tick();
  await change();
  expect((await machine.tick({ position }, { gateway: 1 })).unparked).toEqual([]);
  expect((await machine.tick({ position }, { gateway: 2 })).unparked).toEqual([1]);
});

test.each([1, 2, 3])("after the loss of key %i, a parked place ends unless it is claimed", async (key) => {
  await park(1);
  await machine.lose([machine.keys[key]]);
  await machine.pass(limits.placeMs + 1);
  expect(await waiters()).toBe(0);
});
