import { setTimeout as sleep } from "node:timers/promises";
import { expect } from "vitest";
import { codeOf, eventually, needing, type Scenario } from "../stage.js";

export const messages: Record<string, Scenario> = {
  async "an Acquire whose reply is lost gets the same lease from another gateway"(stage) {
    const { client, link } = await stage.clientOfTwo();
    link.drop("replies");
    const granted = client.tryAcquire(stage.name);
    const { fencingToken } = await stage.untilHeld();
    expect((await granted).fencingToken).toBe(fencingToken);
    expect([await (await granted).release(), await stage.holders()]).toEqual([true, []]);
  },

  async "a Release whose reply is lost is no loss, and spares the next holder"(stage) {
    const { client, link } = await stage.clientOfTwo();
    const lease = await client.acquire(stage.name);
    link.drop("replies");
    const released = lease.release();
    const { fencingToken } = await stage.observer.take(stage.name, { waitMs: 10_000 });
    link.refuse();
    expect([await released, lease.loss]).toEqual([true, undefined]);
    expect(await stage.holders()).toMatchObject([{ fencingToken }]);
  },

  async "a release that finds no gateway is UNAVAILABLE, and can be called again"(stage) {
    const { client, link } = await stage.linkedClient({ retryMs: 1_000 });
    const lease = await client.acquire(stage.name);
    link.refuse();
    expect(await codeOf(lease.release())).toBe("UNAVAILABLE");
    link.heal();
    expect([await lease.release(), await stage.holders()]).toEqual([true, []]);
  },

  async "a plain release keeps the cooldown of one that failed before it"(stage) {
    const { client, link } = await stage.linkedClient({ retryMs: 1_000 });
    const lease = await client.acquire(stage.name);
    link.refuse();
    expect(await codeOf(lease.release(60_000))).toBe("UNAVAILABLE");
    link.heal();
    await lease.release();
    expect(await stage.holders()).toMatchObject([{ ending: true }]);
  },

  async "withLock returns its result though the release finds no gateway"(stage) {
    const { client, link } = await stage.linkedClient({ retryMs: 1_000 });
    const { finish } = await client.withLock(stage.name);
    link.refuse();
    expect(await finish()).toBe("done");
  },

  async "withLock is LOST in an outage too, if the work outlived the lease"(stage) {
    const { client, link } = await stage.linkedClient({ retryMs: 1_000 });
    const { finish } = await client.withLock(stage.name, { ttlMs: 1_500 });
    link.refuse();
    await stage.untilFree();
    expect(await codeOf(finish())).toBe("LOST");
  },

  async "an Acquire that is given up with its outcome unknown is released"(stage) {
    const { client, link } = await stage.linkedClient({ retryMs: 1_000 });
    link.drop("replies");
    const attempt = client.tryAcquire(stage.name, { ttlMs: 600_000 });
    await stage.untilHeld();
    expect(await codeOf(attempt)).toBe("UNAVAILABLE");
    link.heal();
    await stage.untilFree();
  },

  "a wait that is cancelled while its grant is on the way leaves the lock free": needing(
    "background",
    async (stage) => {
      const { client, link } = await stage.clientOfTwo();
      link.hold("replies");
      const wait = client.acquire(stage.name, { ttlMs: 600_000 });
      await stage.untilHeld();
      wait.cancel();
      expect(await codeOf(wait)).toBe("CANCELLED");
      await stage.untilFree();
    },
  ),

  "an Acquire that arrives after its retry was released strands nothing": needing(
    "background",
    async (stage) => {
      const { client, link } = await stage.clientOfTwo();
      link.hold("requests");
      await (await client.acquire(stage.name, { ttlMs: 600_000 })).release();
      link.letGo();
      await sleep(500);
      await stage.untilFree();
    },
  ),

  async "an Acquire that arrives after its retry leaves the lease alone"(stage) {
    const { client, link } = await stage.clientOfTwo();
    link.hold("requests");
    const lease = await client.acquire(stage.name);
    link.letGo();
    await stage.expectToLast(lease, 1_000);
  },

  async "a grant that arrives with under a third of its lease left is not handed out"(stage) {
    const { client, link } = await stage.linkedClient();
    link.hold("replies");
    const granted = client.acquire(stage.name, { ttlMs: 2_000, autoRenew: false });
    await eventually(async () => expect((await stage.untilHeld()).heldMs).toBeGreaterThan(1_250));
    link.letGo();
    expect(await (await granted).remainingMs()).toBeGreaterThan(600);
  },

  async "a retry waits only for what is left of the wait"(stage) {
    const { client, link } = await stage.clientOfTwo();
    await stage.observer.take(stage.name, { ttlMs: 3_300 });
    const attempt = client.tryAcquire(stage.name, { waitMs: 2_000 });
    await sleep(1_600);
    link.refuse();
    expect(await attempt).toBeNull();
  },

  async "a connection that was closed while idle costs no call"(stage) {
    const { client, link } = await stage.linkedClient();
    const lease = await client.acquire(stage.name);
    link.cut();
    expect([await lease.release(), await stage.holders()]).toEqual([true, []]);
  },

  async "a waiter keeps its place when its connection goes silent"(stage) {
    const { client, link } = await stage.linkedClient();
    const expectPlaceKept = await stage.queueAheadOfRival(client);
    // The gateway still hears the client, so a hang-up before the retry could end the wait.
    link.silence("replies");
    await sleep(4_000);
    await expectPlaceKept();
  },

  "a waiter keeps its place when its connection is cut": needing("session", async (stage) => {
    const { client, link } = await stage.linkedClient();
    const expectPlaceKept = await stage.queueAheadOfRival(client);
    link.cut();
    await sleep(3_500);
    await expectPlaceKept();
  }),
};
