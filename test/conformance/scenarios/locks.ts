import { expect } from "vitest";
import { codeOf, needing, type Scenario } from "../stage.js";

export const locks: Record<string, Scenario> = {
  async "an exclusive lease shuts others out, and each grant has a higher fencing token"(stage) {
    const [client, { name }] = [await stage.client(), stage];
    const first = await client.acquire(name);
    expect(await stage.holders()).toMatchObject([
      { fencingToken: first.fencingToken, mode: "MODE_EXCLUSIVE", owner: expect.stringMatching(/.:\d+\b/) },
    ]);
    expect(await client.tryAcquire(name)).toBeNull();
    expect(await first.release()).toBe(true);
    expect((await client.tryAcquire(name)).fencingToken).toBeGreaterThan(first.fencingToken);
  },

  async "readers share a lock, and shut a writer out"(stage) {
    const [client, { name }] = [await stage.client(), stage];
    for (let i = 0; i < 3; i++) expect(await client.tryAcquire(name, { shared: true })).not.toBeNull();
    expect(await client.tryAcquire(name)).toBeNull();
  },

  async "a semaphore admits its number"(stage) {
    const client = await stage.client();
    const take = async () => (await client.tryAcquire(stage.name, { maxHolders: 2 })) !== null;
    expect([await take(), await take(), await take()]).toEqual([true, true, false]);
  },

  async "a wait that ends is BUSY, names the holder and leaves the queue"(stage) {
    const [client, { name }] = [await stage.client(), stage];
    await client.acquire(name, { owner: "checkout-7" });
    await expect(client.acquire(name, { waitMs: 300 })).rejects.toThrow(/^BUSY.*checkout-7/);
    expect(await client.tryAcquire(name, { waitMs: 50 })).toBeNull();
    await stage.untilWaiters(0);
  },

  "a wait lasts its whole time, since the holder might release": needing("rivals", async (stage) => {
    const client = await stage.client();
    await stage.observer.take(stage.name);
    const startedAt = performance.now();
    expect(await codeOf(client.acquire(stage.name, { waitMs: 1_300 }))).toBe("BUSY");
    expect(performance.now() - startedAt).toBeGreaterThan(1_200);
  }),

  "waiters are served in order, and maxWaiters refuses at once": needing("rivals", async (stage) => {
    const { name, observer } = stage;
    const blocker = await observer.take(name);
    const turns = [];
    for (const place of [1, 2, 3]) {
      const granted = (await stage.client()).acquire(name);
      turns.push(granted.then(async (lease) => (await lease.release()) && lease.fencingToken));
      await stage.untilWaiters(place);
    }
    const late = (await stage.client()).acquire(name, { waitMs: 600_000, maxWaiters: 3 });
    expect(await codeOf(late)).toBe("BUSY");
    await observer.release(name, blocker);
    const [first, second, third] = await Promise.all(turns);
    expect([first < second, second < third]).toEqual([true, true]);
  }),

  "a wait that is cancelled leaves the queue": needing("background", async (stage) => {
    await stage.observer.take(stage.name);
    const wait = (await stage.client()).acquire(stage.name, { waitMs: 600_000 });
    await stage.untilWaiters(1);
    wait.cancel();
    expect(await codeOf(wait)).toBe("CANCELLED");
    await stage.untilWaiters(0);
  }),

  async "withLock holds the lock during the work, and releases it however the work ends"(stage) {
    const client = await stage.client();
    for (const [fail, outcome] of [
      [false, "OK"],
      [true, "WORK_FAILED"],
    ] as const) {
      const { lease, finish } = await client.withLock(stage.name);
      expect(await stage.holders()).toMatchObject([{ fencingToken: lease.fencingToken }]);
      expect(await codeOf(finish({ fail }))).toBe(outcome);
      expect(await stage.holders()).toEqual([]);
    }
  },

  async "the work may release early"(stage) {
    const { lease, finish } = await (await stage.client()).withLock(stage.name);
    expect([await lease.release(), await finish()]).toEqual([true, "done"]);
  },

  "a value out of range is refused before anything is sent": needing("network", async (stage) => {
    const link = await stage.link(stage.address);
    link.refuse();
    const client = await stage.client({ address: [link.address] });
    const calls = [
      ...["", "库".repeat(171)].map((name) => client.acquire(name)),
      ...[
        { ttlMs: 99 },
        { waitMs: -1 },
        { waitMs: 3_600_001 },
        { maxHolders: 0 },
        { maxHolders: 1_000_001 },
        { maxWaiters: -1 },
        { owner: "o".repeat(257) },
      ].map((options) => client.acquire(stage.name, options)),
    ];
    expect(await Promise.all(calls.map(codeOf))).toEqual(calls.map(() => "INVALID_ARGUMENT"));
  }),

  async "a name is any text, and a prefix is literal"(stage) {
    const client = await stage.client();
    const endings = ["{}", "a*", "ab", "库存", "😀", "a b", "a\r\nb", "a\0", "%41", '"\\'];
    const names = [...endings.map((ending) => stage.name + ending), stage.name.padEnd(512, "n")];
    for (const name of names) {
      const { fencingToken } = await client.acquire(name, { waitMs: 0, owner: "é".repeat(128) });
      expect(await stage.holders(name)).toMatchObject([{ fencingToken }]);
      expect((await client.inspect(name)).holders).toMatchObject([{ owner: "é".repeat(128) }]);
    }
    expect(await client.list(`${stage.name}a*`)).toEqual([`${stage.name}a*`]);
  },

  async "list goes through every page"(stage) {
    const names = Array.from({ length: 1_010 }, (_, i) => `${stage.name}${1_000 + i}`);
    await Promise.all(names.map((name) => stage.observer.take(name)));
    expect(await (await stage.client()).list(stage.name)).toEqual(names);
  },
};
