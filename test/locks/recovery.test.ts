import { describe, expect, test } from "vitest";
import * as limits from "../../server/limits.js";
import { codeOf, newLeaseToken } from "../framework/vitest/calls.js";
import { simulated } from "../simulator/simulation.js";

const flush = { do: "flush" } as const;
const impatient = { maxRecoveryWaitMs: 0 };

describe("when Redis forgets", () => {
  test(
    "two flushes in a row take no lease, revocation, cooldown or place, and lose no request",
    simulated(async (world, a, b) => {
      const held = await a.acquire("held");
      const waiters = [await a.join("held"), await b.join("held"), await a.join("held")];

      const two = { mode: "semaphore", maxHolders: 2 };
      const [first, second] = [await a.acquire("pool", two), await a.acquire("pool", two)];
      await b.release("pool", second);
      const third = await b.acquire("pool", two);

      const revoked = await a.acquire("revoked");
      await b.calls.forceRelease({ name: "revoked", fencingToken: revoked.fencingToken });
      const cooled = await a.acquire("cooled");
      await b.release("cooled", cooled, { cooldownMs: 60_000 });

      world.inject(flush);
      await world.until(async () => (await a.metric("recovering")) === 1, "the window to open");
      world.inject(flush);
      const [free] = await Promise.all([b.acquire("free"), b.expectHeldBy("held", held)]);
      expect(free.fencingToken).toBeGreaterThan(cooled.fencingToken);
      await Promise.all([b.renew("held", held), a.renew("pool", first), a.renew("pool", third)]);
      expect(await codeOf(a.acquire("pool", two))).toBe("ABORTED");
      expect(await codeOf(a.renew("revoked", revoked))).toBe("NOT_FOUND");
      await a.expectHeldBy("revoked", revoked);
      await a.expectHeldBy("cooled", cooled);

      let lease = held;
      for (const { grant } of waiters) {
        await a.release("held", lease);
        lease = await grant;
      }
      expect(await a.metric("recoveries_total")).toBe(2);
      await a.logged(/replaying leases/);
      expect(JSON.stringify(a.logs)).not.toContain(held.leaseToken);
    }),
  );

  test(
    "a call whose deadline comes first gets UNAVAILABLE in time, and the rest are held back",
    simulated(async (world, a) => {
      world.inject(flush);
      const sentAt = world.now();
      const [hurried, held] = [{ timeoutMs: 1_000 }, {}].map((options) => [
        a.acquire(newLeaseToken(), {}, options),
        a.calls.renew({ name: "unknown", leaseToken: newLeaseToken() }, options),
      ]);
      expect(await Promise.all(hurried.map(codeOf))).toEqual(["UNAVAILABLE", "UNAVAILABLE"]);
      expect(world.now() - sentAt).toBeLessThan(1_000);
      expect(await Promise.all(held.map(codeOf))).toEqual(["OK", "NOT_FOUND"]);
      expect(world.now() - sentAt).toBeGreaterThan(limits.recoveryWindowMs);
    }),
  );

  test(
    "after 7 s without Redis, every gateway replays within the window",
    simulated(async (world, a, b) => {
      const leases = [await a.acquire("of-a"), await b.acquire("of-b")];
      const { grant } = await a.join("of-b");
      const backAt = world.now() + 7_000;
      world.inject({ do: "restart", from: "nothing", ms: 7_000 });
      expect(await codeOf(grant)).toBe("UNAVAILABLE");
      for (; world.now() < backAt; await world.sleep(100)) {
        expect(await codeOf(a.acquire("meanwhile"))).toBe("UNAVAILABLE");
      }
      await Promise.all([b.expectHeldBy("of-a", leases[0]), a.expectHeldBy("of-b", leases[1])]);
    }, impatient),
  );

  test(
    "a grant whose reply was in flight during a flush is never a second holder",
    simulated(async (world, a, b) => {
      b.inject({ do: "cut", only: "replies", ms: 30 });
      const early = b.take("flight");
      await world.sleep(10);
      expect(await a.fences("flight")).toHaveLength(1);
      world.inject(flush);
      const rival = a.take("flight");
      expect((await Promise.all([early, rival].map(codeOf))).sort()).toEqual(["ABORTED", "OK"]);
    }),
  );

  test(
    "a window waits for a gateway that is cut off, names it, and gives up in the end",
    simulated(
      async (world, a, b) => {
        const lease = await b.acquire("mirrored");
        await world.until(async () => (await a.metric("leases_noted")) === 1, "the lease to be mirrored");
        b.cutOff(6_000);
        world.inject(flush);
        const flushedAt = world.now();
        const { name } = b.gateway.life;
        expect(await a.logged(/the recovery window waits/)).toMatchObject({ gateway: name });
        await a.renew("mirrored", lease);
        await a.expectHeldBy("mirrored", lease);
        expect(world.now() - flushedAt).toBeGreaterThan(4_000);
        expect(JSON.stringify(await a.logged(/closed without these gateways/))).toContain(name);
        expect(await b.metric("mirror_lag_seconds")).toBeGreaterThan(4);
        await world.until(async () => (await b.metric("mirror_lag_seconds")) < 1, "the mirror to catch up");
      },
      { maxRecoveryWaitMs: 4_000 },
    ),
  );

  test(
    "a gateway doesn't retire a clone in its seat that has ticked since it started",
    simulated(async (world, a, b) => {
      const clone = await world.start({ seat: b.gateway.life.seat });
      b.cutOff(4_000);
      world.inject(flush);
      expect(await clone.logged(/the recovery window waits/)).toMatchObject({ gateway: b.gateway.life.name });
      const waitedFrom = world.now();
      await a.take("free");
      expect(world.now() - waitedFrom).toBeGreaterThan(2_500);
    }),
  );

  test(
    "the first gateway replays a lease whose renewal through a second was never answered",
    simulated(async (world, a, b) => {
      const lease = await a.acquire("moved", { ttlMs: 50_000 });
      b.inject({ do: "cut", only: "replies", ms: 100 });
      const renewal = b.renew("moved", lease, 100_000);
      await world.sleep(10);
      expect((await a.inspect("moved")).holders[0].remainingMs).toBeGreaterThan(50_000);
      b.cutOff(60_000);
      world.inject({ do: "restart", from: "nothing", ms: 100 });
      expect(await codeOf(renewal)).toBe("UNAVAILABLE");
      await a.expectHeldBy("moved", lease);
    }, impatient),
  );

  test(
    "a dead gateway's leases survive without a renewal, though they fill several replays",
    simulated(async (world, a, b) => {
      const names = Array.from({ length: limits.mergeBatchSize + 100 }, (_, i) => `idle:${i}`);
      const leases = await Promise.all(names.map((name) => a.acquire(name)));
      await world.until(async () => (await b.metric("leases_noted")) === names.length, "the mirror");
      a.inject({ do: "kill" });
      world.inject(flush);
      const rivals = await Promise.all(names.map((name) => codeOf(b.acquire(name))));
      expect(new Set(rivals)).toEqual(new Set(["ABORTED"]));
      const releases = await Promise.all(names.map((name, i) => b.release(name, leases[i])));
      expect(releases).not.toContainEqual({ released: false });
    }, impatient),
  );

  test(
    "a lease that couldn't be kept is logged and counted",
    simulated(async (world, a, b) => {
      await a.stop();
      const lost = await b.acquire("cut-off");
      b.cutOff(5_000);
      world.inject(flush);
      const next = await (await world.start()).acquire("cut-off");
      expect(next.fencingToken).toBeGreaterThan(lost.fencingToken);
      await b.logged(/not restored/, "cut-off");
      expect(await b.metric("leases_replayed_total", { outcome: "dropped" })).toBe(1);
      expect(await codeOf(b.persist(() => b.renew("cut-off", lost)))).toBe("NOT_FOUND");
    }),
  );

  test(
    "leases that ended through another gateway leave the mirror",
    simulated(async (world, a, b) => {
      const [told, untold] = [await a.acquire("told"), await a.acquire("untold")];
      await b.renew("untold", untold);
      world.inject({ do: "flush-scripts" });
      await Promise.all([b.release("told", told), b.release("untold", untold)]);
      const mirrored = async () => (await a.metric("leases_noted")) + (await b.metric("leases_noted"));
      await world.until(async () => (await mirrored()) === 0, "empty mirrors");
      world.inject(flush);
      expect([await a.fences("told"), await a.fences("untold")]).toEqual([[], []]);
    }),
  );

  test(
    "a 1 s lease that is being renewed survives the window",
    simulated(async (world, a, b) => {
      const short = await a.acquire("short", { ttlMs: 1_000 });
      world.inject(flush);
      let rival: string | undefined;
      codeOf(b.acquire("short")).then((code) => (rival = code));
      for (let renewedAt = world.now(); !rival; renewedAt = world.now()) {
        await world.sleep(333);
        await b.renew("short", short);
        expect(world.now() - renewedAt).toBeLessThan(1_000);
      }
      expect(rival).toBe("ABORTED");
    }),
  );
});
