import { setTimeout as sleep } from "node:timers/promises";
import { expect } from "vitest";
import { codeOf, eventually, needing, type Scenario } from "../stage.js";

export const leases: Record<string, Scenario> = {
  async "the margin is a tenth of the lease, 1 s at most, plus 0.1%"(stage) {
    const client = await stage.client();
    for (const [ttlMs, marginMs] of [
      [5_000, 505],
      [60_000, 1_060],
      [3_600_000, 4_600],
    ]) {
      const sentAt = performance.now();
      const lease = await client.acquire(stage.name, { ttlMs, autoRenew: false });
      const remainingMs = await lease.remainingMs();
      expect(remainingMs).toBeLessThanOrEqual(ttlMs - marginMs);
      expect(remainingMs).toBeGreaterThan(ttlMs - marginMs - (performance.now() - sentAt) - 5);
      await lease.release();
    }
  },

  "a lease is timed from its request, not from its answer": needing("network", async (stage) => {
    const { client, link } = await stage.linkedClient();
    link.delay(700, "replies");
    const lease = await client.acquire(stage.name, { ttlMs: 10_000, autoRenew: false });
    expect(await lease.remainingMs()).toBeLessThanOrEqual(9_000 - 700);
    await lease.renew();
    expect(await lease.remainingMs()).toBeLessThanOrEqual(9_000 - 700);
  }),

  async "a wait longer than the lease costs none of it"(stage) {
    await stage.observer.take(stage.name, { ttlMs: 3_000 });
    const lease = await (await stage.client()).acquire(stage.name, { ttlMs: 2_500, autoRenew: false });
    const [{ remainingMs }] = await stage.holders();
    const claimedMs = await lease.remainingMs();
    expect(claimedMs).toBeLessThan(remainingMs);
    expect(claimedMs).toBeGreaterThan(500);
  },

  async "a lease that ran out is not revived, and its release spares the next holder"(stage) {
    const lease = await (await stage.client()).acquire(stage.name, { ttlMs: 1_000, autoRenew: false });
    const { fencingToken } = await stage.observer.take(stage.name, { waitMs: 10_000 });
    expect(await lease.remainingMs()).toBe(0);
    expect(await codeOf(lease.renew())).toBe("LOST");
    expect(await lease.release()).toBe(false);
    expect(await stage.holders()).toMatchObject([{ fencingToken }]);
  },

  async "a release is safe to repeat, and is no loss"(stage) {
    const lease = await (await stage.client()).acquire(stage.name);
    expect([await lease.release(), await lease.release(), await lease.remainingMs()]).toEqual([
      true,
      true,
      0,
    ]);
    expect(await codeOf(lease.renew())).toMatch(/^(RELEASED|LOST)$/);
    expect([lease.loss, await stage.holders()]).toEqual([undefined, []]);
  },

  async "a cooldown keeps the lock taken, and one out of range changes nothing"(stage) {
    const lease = await (await stage.client()).acquire(stage.name, { ttlMs: 10_000 });
    expect(await codeOf(lease.release(2 ** 32))).toBe("INVALID_ARGUMENT");
    expect(await lease.remainingMs()).toBeGreaterThan(0);
    expect(await lease.release(60_000)).toBe(true);
    const [holder] = await stage.holders();
    expect([holder.ending, holder.remainingMs > 30_000]).toEqual([true, true]);
  },

  async "a holder learns of a revocation at its next renewal, and its release frees the lock"(stage) {
    const client = await stage.client();
    const lease = await stage.hold(client, { ttlMs: 6_000 });
    expect(await client.forceRelease(stage.name, lease.fencingToken + 1)).toBe(false);
    expect(await client.forceRelease(stage.name, lease.fencingToken)).toBe(true);
    await eventually(() => expect(lease.loss?.code).toBe("LOST"));
    expect(await stage.holders()).toHaveLength(1);
    expect([await lease.remainingMs(), await lease.release()]).toEqual([0, false]);
    await stage.untilFree();
  },

  async "withLock is LOST if the work outlived the lease"(stage) {
    const { finish } = await (await stage.client()).withLock(stage.name, { ttlMs: 1_000, autoRenew: false });
    await stage.untilFree();
    expect(await codeOf(finish())).toBe("LOST");
  },

  async "withLock is LOST if its release finds that the lease was ended"(stage) {
    const { lease, finish } = await (await stage.client()).withLock(stage.name);
    await stage.revoke(lease, { immediate: true });
    expect(await codeOf(finish())).toBe("LOST");
  },

  "a pause of the process counts against a lease, but not against a gateway": needing(
    "network",
    async (stage) => {
      const { client, link } = await stage.linkedClient({ ownProcess: true, retryMs: 2_000 });
      const short = await client.acquire(`${stage.name}short`, { ttlMs: 3_000 });
      const expectPlaceKept = await stage.queueAheadOfRival(client);
      // A client that blamed the gateway for the pause would find no other.
      link.refuseNew();
      client.driver.process.freeze();
      await sleep(4_000);
      const remainingMs = short.remainingMs();
      client.driver.process.thaw();
      await sleep(500);
      await expectPlaceKept();
      expect([await remainingMs, await short.release()]).toEqual([0, false]);
    },
  ),

  "a pause of the process does not count against the retry time": needing("network", async (stage) => {
    const { client, link } = await stage.linkedClient({ ownProcess: true, retryMs: 3_000 });
    link.refuse();
    const attempt = client.tryAcquire(stage.name);
    await sleep(300);
    client.driver.process.freeze();
    await sleep(4_000);
    client.driver.process.thaw();
    await sleep(500);
    link.heal();
    expect(await attempt).not.toBeNull();
  }),
};
