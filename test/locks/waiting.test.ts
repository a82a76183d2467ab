import { describe, expect, test } from "vitest";
import * as limits from "../../server/limits.js";
import { redisVersion } from "../framework/redis.js";
import { codeOf, newLeaseToken } from "../framework/vitest/calls.js";
import { simulated } from "../simulator/simulation.js";

const shared = { mode: "shared" };
const claims = (world) => world.traffic.filter((line) => line.includes('"claim"')).length;

describe("a queue", () => {
  test(
    "moves on when a lease expires, and counts that once across gateways",
    simulated(async (world, a, b) => {
      await a.acquire("expiry:never-asked-again", { ttlMs: 100 });
      await a.release("expiry:cooled", await a.acquire("expiry:cooled"), { cooldownMs: 100 });
      await a.acquire("expiry:1", { ttlMs: 2_500 });
      const { waitedMs } = await b.acquire("expiry:1", { waitMs: 50_000 });
      expect(waitedMs).toBeGreaterThan(2_490);
      expect(waitedMs).toBeLessThan(2_500 + 2 * limits.tickMs);
      await world.sleep(1_000);
      const expired = (gateway) => gateway.metric("leases_expired_total", { group: "expiry" });
      expect((await expired(a)) + (await expired(b))).toBe(2);
    }),
  );

  test(
    "serves waiters in their order across gateways, each woken by the release before",
    simulated(async (world, a, b) => {
      const first = await a.acquire("order");
      const waiters = [];
      for (let i = 0; i < 30; i++) waiters.push(await (i % 2 ? a : b).join("order"));
      const served = [];
      const all = waiters.map(async ({ grant }, i) => {
        const lease = await grant;
        served.push(i);
        await (i % 2 ? a : b).release("order", lease);
      });
      const releasedAt = world.now();
      await a.release("order", first);
      await Promise.all(all);
      expect(served).toEqual([...waiters.keys()]);
      // Without hints, each hand-over would wait for a tick or a claim.
      expect(world.now() - releasedAt).toBeLessThan(3 * limits.tickMs);
    }),
  );

  test(
    "takes a waiter that comes behind another in the script call of the next release, or soon by itself",
    simulated(async (world, a) => {
      const held = await a.acquire("busy");
      const { grant } = await a.join("busy");
      a.acquire("busy", { waitMs: 50_000, owner: "second" });
      await world.sleep(limits.lingerMs / 2);
      await a.release("busy", held);
      await grant;
      const callsOf = (owner) => world.traffic.filter((line) => line.includes(`"${owner}"`));
      expect(callsOf("second")).toEqual([expect.stringContaining('"release"')]);

      a.acquire("busy", { waitMs: 50_000, owner: "third" });
      await world.sleep(10 * limits.lingerMs);
      expect(callsOf("third")).toHaveLength(1);
    }),
  );

  test(
    "is not jumped by a try-once request while its head is being woken",
    simulated(async (_, a, b) => {
      const held = await a.acquire("jump");
      const { grant } = await b.join("jump");
      const [, jumper] = await Promise.all([a.release("jump", held), codeOf(a.acquire("jump"))]);
      expect(jumper).toBe("ABORTED");
      await b.expectHeldBy("jump", await grant);
    }),
  );

  test(
    "keeps a live waiter's place, and gives it the whole of a short lease",
    simulated(async (world, a, b) => {
      await a.acquire("patient", { ttlMs: 2 * limits.placeMs + 1_000 });
      const askedAt = world.now();
      const first = await b.join("patient", { ttlMs: 1_000 });
      const second = await a.join("patient");
      const [early, late] = await Promise.all([first.grant, second.grant]);
      expect(early.waitedMs).toBeGreaterThan(2 * limits.placeMs);
      expect(early.ttlMs).toBe(1_000);
      expect(late.fencingToken).toBeGreaterThan(early.fencingToken);
      expect(world.now()).toBeGreaterThan(askedAt + early.waitedMs + early.ttlMs);
    }),
  );

  test(
    "ends a wait with ABORTED just before a deadline that comes sooner",
    simulated(async (world, a) => {
      await a.acquire("deadline");
      const sentAt = world.now();
      expect(await codeOf(a.acquire("deadline", { waitMs: 50_000 }, { timeoutMs: 1_500 }))).toBe("ABORTED");
      expect(world.now() - sentAt).toBeGreaterThanOrEqual(1_500 - limits.deadlineMarginMs);
      expect(world.now() - sentAt).toBeLessThan(1_500);
    }),
  );

  test(
    "serves a writer in its turn while readers keep arriving",
    simulated(async (_, a, b) => {
      const reader = await a.acquire("turns", shared);
      const writer = await b.join("turns");
      const lateReader = await a.join("turns", shared);
      expect(await codeOf(b.acquire("turns", shared))).toBe("ABORTED");
      await a.release("turns", reader);
      await a.expectHeldBy("turns", await writer.grant);
      await b.release("turns", await writer.grant);
      await a.expectHeldBy("turns", await lateReader.grant);
    }),
  );

  test(
    "admits the readers behind a writer that gives up",
    simulated(async (_, a, b) => {
      await a.acquire("gives-up", shared);
      const writer = await b.join("gives-up");
      const readers = [await a.join("gives-up", shared), await b.join("gives-up", shared)];
      writer.grant.cancel();
      await Promise.all(readers.map(({ grant }) => grant));
      expect(await a.inspect("gives-up")).toMatchObject({ holderCount: 3, waiters: 0 });
    }),
  );

  test(
    "admits more readers than fit in one reply",
    simulated(async (_, a) => {
      const writer = await a.acquire("crowd");
      const count = 3 * limits.directGrants;
      const grants = Array.from({ length: count }, () => a.acquire("crowd", { ...shared, waitMs: 50_000 }));
      await a.waitersAre("crowd", count);
      await a.release("crowd", writer);
      expect(new Set((await Promise.all(grants)).map((grant) => grant.fencingToken)).size).toBe(count);
    }),
  );

  test.each([
    ["new", 0],
    ["parked", 3 * limits.keepPlaceEveryMs],
  ])("loses a dead gateway's 300 %s places together, but for one that is taken over", (_, ageMs) =>
    simulated(async (world, a, doomed) => {
      const held = await a.acquire("orphans");
      const leaseToken = newLeaseToken();
      for (let i = 0; i < 300; i++)
        doomed.acquire("orphans", { waitMs: 50_000, ...(i === 150 && { leaseToken }) });
      await a.waitersAre("orphans", 300);
      const last = await a.join("orphans");
      await world.sleep(ageMs);
      doomed.inject({ do: "kill" });
      const diedAt = world.now();
      const retried = a.acquire("orphans", { waitMs: 50_000, leaseToken });
      await a.release("orphans", held);
      await a.expectHeldBy("orphans", await retried);
      await a.release("orphans", await retried);
      await last.grant;
      expect(world.now() - diedAt).toBeLessThan(limits.placeMs + 5 * limits.tickMs);
    })(),
  );

  test(
    "keeps the place of a broken session for a retry, and then lets it lapse",
    simulated(async (world, a) => {
      await a.acquire("broken");
      const { grant } = await a.join("broken");
      await world.sleep(2 * limits.placeMs);
      grant.cancel("disconnected");
      await world.sleep(limits.placeMs - limits.tickMs);
      expect((await a.inspect("broken")).waiters).toBe(1);
      await world.sleep(3 * limits.tickMs);
      expect((await a.inspect("broken")).waiters).toBe(0);
    }),
  );

  test(
    "serves a waiter whose holder released before it had even heard that it waits",
    simulated(async (world, a, slow) => {
      const held = await a.acquire("early");
      // Only the connection for calls, so that the hint comes before the reply.
      slow.inject({ do: "cut", only: "replies", connection: 0, ms: 50 });
      const askedAt = world.now();
      const grant = slow.acquire("early", { waitMs: 50_000 });
      await a.waitersAre("early", 1);
      await a.release("early", held);
      expect(await slow.metric("waiters")).toBe(0);
      await a.expectHeldBy("early", await grant);
      expect(world.now() - askedAt).toBeLessThan(limits.keepPlaceEveryMs);
    }),
  );

  test(
    "costs no claim while it is idle, and its head is served although the hint is lost",
    simulated(async (world, a, b) => {
      const held = await a.acquire("idle");
      const { grant } = await b.join("idle");
      await world.sleep(3 * limits.placeMs);
      expect(claims(world)).toBe(1);

      for (const { channels } of world.redis.primary.sockets) channels.clear();
      const releasedAt = world.now();
      await a.release("idle", held);
      await a.expectHeldBy("idle", await grant);
      expect(world.now() - releasedAt).toBeLessThan(3 * limits.tickMs);
    }),
  );

  // The simulator's replicas need COPY.
  test.skipIf(redisVersion() < 6.2)(
    "goes on claiming a place until the replicas have confirmed that it is parked",
    simulated(
      async (world, a, b) => {
        await a.acquire("parking");
        await b.join("parking");
        await world.sleep(limits.keepPlaceEveryMs / 2);
        world.inject({ do: "lag", replica: 0, ms: 2 * limits.keepPlaceEveryMs });
        await world.sleep(3 * limits.keepPlaceEveryMs);
        const untilConfirmed = claims(world);
        expect(untilConfirmed).toBeGreaterThan(1);
        await world.sleep(3 * limits.placeMs);
        expect(claims(world)).toBe(untilConfirmed);
        expect((await a.inspect("parking")).waiters).toBe(1);
      },
      { redis: { minReplicas: 1 } },
    ),
  );
});
