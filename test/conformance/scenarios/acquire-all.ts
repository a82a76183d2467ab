import { setTimeout as sleep } from "node:timers/promises";
import { expect } from "vitest";
import { codeOf, eventually, needing, type Scenario, type Stage } from "../stage.js";

const namesOf = (stage: Stage, ...endings: string[]) => endings.map((ending) => stage.name + ending);

const withFixedLease =
  (busyMs: number): Scenario =>
  async (stage) => {
    const [client, names] = [await stage.client(), namesOf(stage, "0", "1")];
    await client.inspect(names[0]); // Connects, which could take as long as the wait.
    await stage.observer.take(names[1], { ttlMs: busyMs });
    const group = await client.acquireAll(names, { ttlMs: 2_500, autoRenew: false });
    const [early, late] = [await stage.untilHeld(names[0]), await stage.untilHeld(names[1])];
    expect(early.fencingToken).toBe(group.fencingToken);
    expect(early.remainingMs).toBeGreaterThan(late.remainingMs - 300);
    expect(await group.remainingMs()).toBeGreaterThan(1_000);
    await Promise.all(names.map(stage.untilFree));
  };

export const acquireAll: Record<string, Scenario> = {
  "a fixed lease counts from the last grant, after a wait longer than it": withFixedLease(3_300),
  "a fixed lease counts from the last grant, after a short wait too": withFixedLease(700),

  async "it takes each name once, in the order of their UTF-8 bytes"(stage) {
    const client = await stage.client();
    const group = await client.acquireAll(namesOf(stage, "😀", "ｚ", "b", "a", "b"));
    expect(group.grants.map(({ name }) => name)).toEqual(namesOf(stage, "a", "b", "ｚ", "😀"));
    const fencingTokens = group.grants.map(({ fencingToken }) => fencingToken);
    expect(fencingTokens).toEqual(fencingTokens.toSorted((a, b) => a - b));
    expect([await group.release(), await client.list(stage.name)]).toEqual([true, []]);
  },

  async "names that look like numbers are ordered and told apart as text"(stage) {
    const group = await (await stage.client()).acquireAll(["9", "10", "1e1", "010"]);
    expect(group.grants.map(({ name }) => name)).toEqual(["010", "10", "1e1", "9"]);
    await group.release();
  },

  async "no names, or one bad name, is refused before any is taken"(stage) {
    const client = await stage.client();
    await stage.observer.take(stage.name);
    for (const names of [[], [stage.name, "z".repeat(513)]]) {
      expect(await codeOf(client.acquireAll(names, { waitMs: 0 }))).toBe("INVALID_ARGUMENT");
    }
  },

  async "it keeps none if one stays taken, and all names share one wait"(stage) {
    const [client, names] = [await stage.client(), namesOf(stage, "0", "1", "2")];
    await stage.observer.take(names[1], { ttlMs: 1_500 });
    await stage.observer.take(names[2], { ttlMs: 3_200 });
    expect(await codeOf(client.acquireAll(names, { waitMs: 2_000 }))).toBe("BUSY");
    expect([await stage.holders(names[0]), await stage.holders(names[1])]).toEqual([[], []]);
  },

  async "it keeps an early lease through a longer wait for a later one"(stage) {
    const names = namesOf(stage, "0", "1");
    await stage.observer.take(names[1], { ttlMs: 4_000 });
    const granted = (await stage.client()).acquireAll(names, { ttlMs: 2_500 });
    const { fencingToken } = await stage.untilHeld(names[0]);
    expect((await granted).grants[0].fencingToken).toBe(fencingToken);
    await stage.expectToLast(await granted, 0);
  },

  "it is LOST, and keeps none, if an early lease ends during the wait for a later one": needing(
    "rivals",
    async (stage) => {
      const names = namesOf(stage, "0", "1");
      await stage.observer.take(names[1], { ttlMs: 3_500 });
      const granted = (await stage.client()).acquireAll(names, { ttlMs: 2_500 });
      const { fencingToken } = await stage.untilHeld(names[0]);
      await stage.observer.calls.forceRelease({ name: names[0], fencingToken, immediate: true });
      expect(await codeOf(granted)).toBe("LOST");
      await stage.untilFree(names[1]);
    },
  ),

  "opposite orders do not deadlock": needing("rivals", async (stage) => {
    const names = namesOf(stage, "0", "1", "2");
    const shop = async (order: string[]) => {
      const client = await stage.client();
      for (let i = 0; i < 10; i++) expect(await (await client.acquireAll(order)).release()).toBe(true);
    };
    await Promise.all([shop(names), shop(names.toReversed())]);
  }),

  async "a group renews all its leases, and is lost when any is"(stage) {
    const names = namesOf(stage, "0", "1");
    const group = await (await stage.client()).acquireAll(names, { autoRenew: false });
    await sleep(500);
    await group.renew();
    for (const name of names) {
      const [{ heldMs, remainingMs }] = await stage.holders(name);
      expect(heldMs + remainingMs).toBeGreaterThan(30_400);
    }
    await stage.revoke(group);
    expect(await codeOf(group.renew())).toBe("LOST");
    expect([await group.remainingMs(), await group.release()]).toEqual([0, false]);
    await eventually(async () => expect(await Promise.all(names.map(stage.holders))).toEqual([[], []]));
  },
};
