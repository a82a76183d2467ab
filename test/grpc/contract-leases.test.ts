import { describe, expect, test } from "vitest";
import { until } from "../framework/processes.js";
import { codeOf, newLeaseToken, transports } from "../framework/vitest/calls.js";
import { long, newName, park, queued, sharedCalls, sharedGateway } from "./support.js";

const shared = sharedGateway({ args: ["--long-hold", "100ms", "--long-wait", "100ms"] });

describe.concurrent.each(transports)("over %s", (transport) => {
  const calls = sharedCalls(shared, transport);
  const take = async (request = {}) => {
    const name = request.name ?? newName();
    return { name, ...(await calls.acquire({ name, ttlMs: long, ...request })) };
  };
  const lease = ({ name, leaseToken }) => ({ name, leaseToken });
  const lock = async (name) => (await calls.inspect({ name })).lock;
  const freed = (name) => until(async () => (await lock(name)).holderCount === 0, "the lease to end");

  describe("Acquire", () => {
    test("grants a free lock, with a new lease token where none was sent", async () => {
      const [first, second] = [await take(), await take()];
      expect(first).toMatchObject({
        alreadyHeld: false,
        ttlMs: long,
        leaseToken: expect.stringMatching(/^.{16,128}$/),
      });
      expect(first.leaseToken).not.toBe(second.leaseToken);
      expect(await calls.release(lease(first))).toEqual({ released: true });
    });

    test("gives fencing tokens that rise and stay below 2^53", async () => {
      const name = newName();
      let last = 0;
      for (let round = 0; round < 5; round++) {
        const grant = await take({ name });
        expect(grant.fencingToken).toBeGreaterThan(last);
        last = grant.fencingToken;
        await calls.release(lease(grant));
      }
      expect(Number.isSafeInteger(last)).toBe(true);
    });

    test("compares names byte for byte", async () => {
      const base = newName();
      for (const suffix of ["a", "A", "a ", "a\0", "\u00e9", "e\u0301", "库存", "😀"]) {
        expect(await codeOf(take({ name: base + suffix }))).toBe("OK");
      }
    });

    test("answers ABORTED for a taken lock, naming the holder and not its lease token", async () => {
      const { name, leaseToken } = await take({ owner: "主机:42 100%" });
      const error = await take({ name, owner: "主机:42 100%" }).catch((error) => error);
      expect(error).toMatchObject({ code: "ABORTED", details: expect.stringContaining("主机:42 100%") });
      expect(error.details).not.toContain(leaseToken);
    });

    test("waits for wait_ms, and then answers ABORTED", async () => {
      const { name } = await take();
      const sent = performance.now();
      expect(await codeOf(take({ name, waitMs: 300 }))).toBe("ABORTED");
      expect(performance.now() - sent).toBeGreaterThan(290);
      await queued(calls, name, 0);
    });

    test("serves waiters in order of arrival, without one that was cancelled", async () => {
      let holder = await take();
      const { name } = holder;
      const waits = [];
      for (let count = 0; count < 4; count++) waits.push((await park(calls, { name })).call);
      const [cancelled] = waits.splice(1, 1);
      cancelled.cancel();
      expect(await codeOf(cancelled)).toBe("CANCELLED");
      await queued(calls, name, 3);
      for (const wait of waits) {
        await calls.release({ name, leaseToken: holder.leaseToken });
        holder = await wait;
      }
      expect(await lock(name)).toMatchObject({
        waiters: 0,
        holders: [{ fencingToken: holder.fencingToken }],
      });
    });

    test("holds at least until sending + waited_ms + ttl_ms, counting the lease from the grant", async () => {
      const { name } = await take({ ttlMs: 400 });
      const sent = performance.now();
      const grant = await take({ name, ttlMs: 500, waitMs: long });
      expect(grant.ttlMs).toBe(500);
      expect(grant.waitedMs).toBeLessThanOrEqual(performance.now() - sent + 1);
      await take({ name, waitMs: long });
      expect(performance.now() + 1).toBeGreaterThanOrEqual(sent + grant.waitedMs + grant.ttlMs);
    });

    test("reports how long it waited, and logs that from --long-wait and --long-hold on", async () => {
      const holder = await take();
      const { call } = await park(calls, { name: holder.name });
      await until(async () => (await lock(holder.name)).oldestWaitMs > 200, "the wait to age");
      await calls.release(lease(holder));
      expect((await call).waitedMs).toBeGreaterThanOrEqual(195);
      for (const msg of ["long wait", "long hold"]) {
        await shared.gateway.process.printed(new RegExp(`${holder.name}.*"msg":"${msg}"`));
      }
    });

    test("gives the same lease, renewed, to the same lease token", async () => {
      const first = await take({ leaseToken: newLeaseToken(), ttlMs: 30_000 });
      const again = await take(lease(first));
      expect(again).toMatchObject({ ...lease(first), fencingToken: first.fencingToken, alreadyHeld: true });
      expect((await lock(first.name)).holders[0].remainingMs).toBeGreaterThan(30_000);
      await calls.release(lease(first));
      expect((await lock(first.name)).holderCount).toBe(0);
    });

    test("answers FAILED_PRECONDITION where that lease differs or is ending", async () => {
      const permit = lease(await take({ mode: "MODE_SEMAPHORE", maxHolders: 2 }));
      expect(await codeOf(take({ ...permit, mode: "MODE_SHARED" }))).toBe("FAILED_PRECONDITION");
      expect(await codeOf(take({ ...permit, mode: "MODE_SEMAPHORE", maxHolders: 3 }))).toBe(
        "FAILED_PRECONDITION",
      );
      await calls.release({ ...permit, cooldownMs: long });
      expect(await codeOf(take({ ...permit, mode: "MODE_SEMAPHORE", maxHolders: 2 }))).toBe(
        "FAILED_PRECONDITION",
      );
    });

    test("hands a place to another Acquire with its token, and answers the first UNAVAILABLE", async () => {
      const holder = await take();
      const request = { name: holder.name, leaseToken: newLeaseToken() };
      const first = await park(calls, request);
      const behind = await park(calls, { name: holder.name });
      const second = take({ ...request, waitMs: long });
      expect(await codeOf(first.call)).toBe("UNAVAILABLE");
      await calls.release(lease(holder));
      expect(await second).toMatchObject(request);
      await calls.release(request);
      expect(await codeOf(behind.call)).toBe("OK");
    });

    test("answers ABORTED at once where max_waiters already wait", async () => {
      const { name } = await take();
      await park(calls, { name, maxWaiters: 2 });
      await park(calls, { name, maxWaiters: 2 });
      expect(await codeOf(take({ name, waitMs: long, maxWaiters: 2 }))).toBe("ABORTED");
      await park(calls, { name });
    });

    test.each(["MODE_UNSPECIFIED", "MODE_EXCLUSIVE"])("%s admits nobody else", async (mode) => {
      const { name } = await take({ mode });
      for (const other of [{ mode }, { mode: "MODE_SHARED" }, { mode: "MODE_SEMAPHORE", maxHolders: 5 }]) {
        expect(await codeOf(take({ name, ...other }))).toBe("ABORTED");
      }
    });

    test("MODE_SHARED admits readers, but not past a waiting writer", async () => {
      const name = newName();
      const readers = await Promise.all([1, 2, 3].map(() => take({ name, mode: "MODE_SHARED" })));
      const writer = await park(calls, { name });
      expect(await codeOf(take({ name, mode: "MODE_SHARED" }))).toBe("ABORTED");
      await Promise.all(readers.map((reader) => calls.release(lease(reader))));
      expect(await codeOf(writer.call)).toBe("OK");
    });

    test("MODE_SEMAPHORE admits up to the smallest max_holders", async () => {
      const name = newName();
      const permit = (maxHolders) => take({ name, mode: "MODE_SEMAPHORE", maxHolders });
      await permit(5);
      expect(await codeOf(permit(1))).toBe("ABORTED");
      const strictest = await permit(2);
      expect(await codeOf(permit(5))).toBe("ABORTED");
      await calls.release(lease(strictest));
      expect(await Promise.all([codeOf(permit(5)), codeOf(permit(5))])).toEqual(["OK", "OK"]);
    });
  });

  describe("Acquire with replaces", () => {
    const swap = (old, request) => take({ ...lease(old), replaces: old.fencingToken, ...request });

    test("upgrades ahead of the queue, and is safe to repeat", async () => {
      const reader = await take({ mode: "MODE_SHARED" });
      await park(calls, { name: reader.name });
      const writer = await swap(reader);
      expect(writer.fencingToken).toBeGreaterThan(reader.fencingToken);
      expect((await swap(reader)).fencingToken).toBe(writer.fencingToken);
      expect(await lock(reader.name)).toMatchObject({ waiters: 1, holders: [{ mode: "MODE_EXCLUSIVE" }] });
    });

    test("downgrades, which admits the readers that wait", async () => {
      const writer = await take();
      const reader = await park(calls, { name: writer.name, mode: "MODE_SHARED" });
      await swap(writer, { mode: "MODE_SHARED" });
      await reader.call;
      expect((await lock(writer.name)).holderCount).toBe(2);
    });

    test("shortens a lease", async () => {
      const { name, ttlMs } = await swap(await take(), { ttlMs: 100 });
      expect(ttlMs).toBe(100);
      await freed(name);
    });

    test("answers ABORTED without waiting where others are in the way, and keeps the old lease", async () => {
      const reader = await take({ mode: "MODE_SHARED" });
      await take({ name: reader.name, mode: "MODE_SHARED" });
      expect(await codeOf(swap(reader, { waitMs: long }))).toBe("ABORTED");
      expect((await calls.renew(lease(reader))).fencingToken).toBe(reader.fencingToken);
    });

    test("answers NOT_FOUND for another fencing token, an ending lease and an ended one", async () => {
      const [held, ending, ended] = [await take(), await take(), await take()];
      await calls.release({ ...lease(ending), cooldownMs: long });
      await calls.release(lease(ended));
      expect(await codeOf(swap(held, { replaces: held.fencingToken - 1 }))).toBe("NOT_FOUND");
      expect(await codeOf(swap(ending))).toBe("NOT_FOUND");
      expect(await codeOf(swap(ended))).toBe("NOT_FOUND");
    });
  });

  describe("Renew", () => {
    test("extends a lease, and keeps its fencing token", async () => {
      const grant = await take({ ttlMs: 30_000 });
      expect(await calls.renew({ ...lease(grant), ttlMs: long })).toEqual({
        longTtlMs: long,
        fencingToken: grant.fencingToken,
        ttlMs: long,
      });
      expect((await lock(grant.name)).holders[0].remainingMs).toBeGreaterThan(30_000);
    });

    test("takes zero as the length that it was acquired with", async () => {
      const grant = await take({ ttlMs: 45_000 });
      expect((await calls.renew(lease(grant))).ttlMs).toBe(45_000);
    });

    test("never shortens a lease", async () => {
      const grant = await take();
      await calls.renew({ ...lease(grant), ttlMs: 100 });
      expect((await lock(grant.name)).holders[0].remainingMs).toBeGreaterThan(long / 2);
    });

    test("answers NOT_FOUND for another's lease, and never revives an ended one", async () => {
      const { name } = await take();
      expect(await codeOf(calls.renew({ name, leaseToken: newLeaseToken() }))).toBe("NOT_FOUND");
      const expired = await take({ ttlMs: 100 });
      await freed(expired.name);
      expect(await codeOf(calls.renew(lease(expired)))).toBe("NOT_FOUND");
      expect((await lock(expired.name)).holderCount).toBe(0);
    });
  });

  describe("Release", () => {
    test("is safe to repeat, and ends nobody else's lease", async () => {
      const first = await take();
      expect(await calls.release(lease(first))).toEqual({ released: true });
      const second = await take({ name: first.name });
      expect(await calls.release(lease(first))).toEqual({ released: false });
      expect(await codeOf(calls.renew(lease(second)))).toBe("OK");
    });

    test("ends the caller's own wait, which is answered CANCELLED", async () => {
      const { name } = await take();
      const request = { name, leaseToken: newLeaseToken() };
      const { call } = await park(calls, request);
      await calls.release(request);
      expect(await codeOf(call)).toBe("CANCELLED");
      expect(await lock(name)).toMatchObject({ holderCount: 1, waiters: 0 });
    });

    test("with a fencing token, ends only the lease that has it", async () => {
      const grant = await take();
      const release = (fencingToken) => calls.release({ ...lease(grant), fencingToken });
      expect(await release(grant.fencingToken + 1)).toEqual({ released: false });
      expect(await release(grant.fencingToken)).toEqual({ released: true });
    });

    test("with a cooldown, keeps the lock taken for that long, whatever Release follows", async () => {
      const grant = await take();
      const sent = performance.now();
      expect(await calls.release({ ...lease(grant), cooldownMs: 500 })).toEqual({ released: true });
      await calls.release(lease(grant));
      await calls.release({ ...lease(grant), cooldownMs: long });
      expect(await codeOf(calls.renew(lease(grant)))).toBe("NOT_FOUND");
      await take({ name: grant.name, waitMs: 20_000 });
      expect(performance.now() - sent).toBeGreaterThan(498);
    });
  });

  describe("Inspect", () => {
    test("shows a free name with no holders", async () => {
      const name = newName();
      expect(await calls.inspect({ name })).toEqual({
        lock: { name, holders: [], holderCount: 0, waiters: 0, oldestWaitMs: 0, queue: [] },
        heldByToken: false,
      });
    });

    test("shows holders by fencing token, the queue, and no lease token", async () => {
      const permit = { name: newName(), mode: "MODE_SEMAPHORE", maxHolders: 2 };
      const grants = [await take({ ...permit, owner: "z" }), await take({ ...permit, owner: "a" })];
      await park(calls, permit);
      await until(async () => (await lock(permit.name)).oldestWaitMs > 50, "the wait to age");

      const info = await lock(permit.name);
      expect(info).toMatchObject({ name: permit.name, holderCount: 2, waiters: 1 });
      expect(info.holders).toEqual(
        ["z", "a"].map((owner, index) => ({
          owner,
          mode: "MODE_SEMAPHORE",
          maxHolders: 2,
          fencingToken: grants[index].fencingToken,
          heldMs: expect.toSatisfy((ms) => ms >= 50 && ms < long / 2),
          remainingMs: expect.toSatisfy((ms) => ms <= long - 50 && ms > long / 2),
          longRemainingMs: expect.any(Number),
          ending: false,
        })),
      );
    });

    test("says whether a lease token holds the lock", async () => {
      const grant = await take();
      expect((await calls.inspect(lease(grant))).heldByToken).toBe(true);
      expect((await calls.inspect({ name: grant.name, leaseToken: newLeaseToken() })).heldByToken).toBe(
        false,
      );
    });
  });

  describe("Watch", () => {
    test("answers when the holders change, or with the same version when its wait ends", async () => {
      const name = newName();
      const free = await calls.watch({ name });
      const changed = calls.watch({ name, version: free.version, waitMs: long });
      await take({ name, owner: "first" });
      const { version, lock } = await changed;
      expect(lock.holders).toMatchObject([{ owner: "first", mode: "MODE_EXCLUSIVE" }]);

      await park(calls, { name, owner: "next", mode: "MODE_SHARED" });
      expect(await calls.watch({ name, version, waitMs: 50 })).toMatchObject({
        version,
        lock: { queue: [{ owner: "next", mode: "MODE_SHARED" }] },
      });
    });
  });

  describe("ForceRelease", () => {
    const revoke = ({ name, fencingToken }, more = {}) => calls.forceRelease({ name, fencingToken, ...more });

    test("stops renewal, and leaves the lock taken until its holder releases it", async () => {
      const grant = await take();
      expect(await revoke(grant)).toEqual({
        released: true,
        remainingMs: expect.toSatisfy((ms) => ms > long / 2 && ms <= long),
        longRemainingMs: expect.any(Number),
      });
      expect(await codeOf(calls.renew(lease(grant)))).toBe("NOT_FOUND");
      expect(await codeOf(take({ name: grant.name }))).toBe("ABORTED");
      expect((await lock(grant.name)).holders).toMatchObject([{ ending: true }]);
      await calls.release(lease(grant));
      expect(await codeOf(take({ name: grant.name }))).toBe("OK");
    });

    test("lets a revoked lease run to its deadline", async () => {
      const sent = performance.now();
      const grant = await take({ ttlMs: 700 });
      await revoke(grant);
      await take({ name: grant.name, waitMs: long });
      expect(performance.now() - sent).toBeGreaterThan(698);
    });

    test("with immediate, hands the lock on at once", async () => {
      const grant = await take();
      const next = await park(calls, { name: grant.name });
      expect(await revoke(grant, { immediate: true })).toEqual({
        released: true,
        remainingMs: 0,
        longRemainingMs: 0,
      });
      expect((await next.call).fencingToken).toBeGreaterThan(grant.fencingToken);
      expect(await codeOf(calls.renew(lease(grant)))).toBe("NOT_FOUND");
    });

    test("never hits a later holder", async () => {
      const earlier = await take();
      await calls.release(lease(earlier));
      const later = await take({ name: earlier.name });
      expect(await revoke(earlier, { immediate: true })).toEqual({
        released: false,
        remainingMs: 0,
        longRemainingMs: 0,
      });
      expect(await codeOf(calls.renew(lease(later)))).toBe("OK");
    });

    test("logs the owner, and the reason as text", async () => {
      const grant = await take({ owner: "hung" });
      const reason = 'stuck\n{"msg":"forged"}';
      await revoke(grant, { reason });
      const [line] = await shared.gateway.process.printed(
        new RegExp(`^.*${grant.name}.*"msg":"force-release".*$`, "m"),
      );
      expect(JSON.parse(line)).toMatchObject({
        name: grant.name,
        fencingToken: grant.fencingToken,
        owner: "hung",
        reason,
        released: true,
      });
    });
  });
});
