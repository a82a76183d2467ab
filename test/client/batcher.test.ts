import { AsyncLocalStorage } from "node:async_hooks";
import { getEventListeners, once } from "node:events";
import { beforeAll, expect, test } from "vitest";
import type { BatcherOptions, BatchWork, Lease } from "../../client/typescript/index.js";
import { Gateway } from "../framework/gateway.js";
import { until } from "../framework/processes.js";
import { settledRedis } from "../framework/vitest/settled-redis.js";
import { clientOf, failureOf, newName, program, proxyTo, untilFree, untilWaiting } from "./support.js";

let address: string;

beforeAll(async () => {
  const gateway = await Gateway.start((await settledRedis()).url);
  await gateway.granting();
  address = gateway.address;
});

/** A batcher of one new name, which records its batches. By default each item is its own result. */
function shop(options?: BatcherOptions, work: BatchWork<number, number> = (_, items) => items) {
  const [client, name, batches] = [clientOf(address), newName(), [] as (readonly number[])[]];
  const batcher = client.batcher((lease, items: readonly number[]) => {
    batches.push(items);
    return work(lease, items);
  }, options);
  return {
    client,
    name,
    batches,
    sell: (item: number, signal?: AbortSignal) => batcher(name, item, { signal }),
  };
}

/** Each call's result, or its error's code or message. */
const outcomes = (calls: Promise<unknown>[]) =>
  Promise.all(calls.map((call) => call.catch((error) => error.code ?? error.message)));

test("one place and one lease serve all who wait at the grant, in order and up to the cap", async () => {
  const { client, name, batches, sell } = shop({ maxItems: 3 });
  const holder = await client.acquire(name);
  const calls = [sell(1)];
  await untilWaiting(client, name, 1);
  calls.push(sell(2), sell(3), sell(4));
  expect((await client.inspect(name)).waiters).toBe(1);
  await holder.release();
  expect(await Promise.all(calls)).toEqual([1, 2, 3, 4]);
  expect(batches).toEqual([[1, 2, 3], [4]]);
  expect(await client.inspect(name)).toMatchObject({ holderCount: 0, waiters: 0 });
});

test("the next batch queues while this one works, behind a rival that came first", async () => {
  const order: unknown[] = [];
  let next: Promise<number> | undefined;
  const { client, name, sell } = shop({ maxItems: 1 }, async (_, items) => {
    order.push(...items);
    if (items[0] === 1) await untilWaiting(client, name, 2);
    // A call from inside the work is for a later batch.
    if (items[0] === 2) next = sell(3);
    if (items[0] === 2) await untilWaiting(client, name, 1);
    return items;
  });
  const holder = await client.acquire(name);
  const calls = [sell(1), sell(2)];
  await untilWaiting(client, name, 1);
  const rival = clientOf(address).withLock(name, () => order.push("rival"));
  await untilWaiting(client, name, 2);
  await holder.release();
  await Promise.all([...calls, rival]);
  expect([await next, order]).toEqual([3, [1, "rival", 2, 3]]);
});

test("each caller gets its own result or error, and a promise among them runs under the lease", async () => {
  const { client, name, sell } = shop({}, (lease) => [
    10,
    new Error("sold out"),
    Promise.reject(new Error("no card")),
    client.inspect(name).then(() => Math.sign(lease.remainingMs())),
  ]);
  expect(await outcomes([1, 2, 3, 4].map((item) => sell(item)))).toEqual([10, "sold out", "no card", 1]);
});

test.for<[string, BatchWork<number, number>, RegExp]>([
  ["throws", () => Promise.reject(new Error("database down")), /database down/],
  ["returns too few results", () => [1], /has run, but returned an array of 1: it must return 2/],
  ["returns too many", () => [1, 2, 3], /an array of 3/],
  ["returns nothing", () => undefined as never, /no array/],
  ["reorders its items", (_, items) => (items as number[]).reverse(), /read only/],
])("work that %s fails its whole batch, and isn't run again", async ([, work, message]) => {
  const { client, name, batches, sell } = shop({}, work);
  expect(await outcomes([sell(1), sell(2)].map((call) => failureOf(call).then(String)))).toEqual(
    Array(2).fill(expect.stringMatching(message)),
  );
  expect([batches.length, (await client.inspect(name)).holderCount]).toEqual([1, 0]);
});

test("a lease that ended unnoticed fails its batch, and the next batch goes on", async () => {
  const { client, name, batches, sell } = shop({ maxItems: 2 }, async ({ fencingToken }, items) => {
    if (items[0] === 1) await client.forceRelease(name, { fencingToken, immediate: true });
    return items;
  });
  expect(await outcomes([sell(1), sell(2), sell(3)])).toEqual(["LOST", "LOST", 3]);
  expect(batches).toEqual([[1, 2], [3]]);
});

test("a signal takes an item out only before its batch starts, and the last one gives up the place", async () => {
  const [early, late] = [new AbortController(), new AbortController()];
  const { client, name, batches, sell } = shop({}, (_, items) => {
    expect(getEventListeners(late.signal, "abort")).toEqual([]);
    late.abort();
    return items;
  });
  const holder = await client.acquire(name);
  expect(await outcomes([sell(0, AbortSignal.abort())])).toEqual(["CANCELLED"]);
  const alone = new AbortController();
  const first = failureOf(sell(1, alone.signal));
  await untilWaiting(client, name, 1);
  alone.abort("gone");
  expect(await first).toMatchObject({ code: "CANCELLED", cause: "gone" });
  await untilWaiting(client, name, 0);

  const calls = outcomes([sell(2, early.signal), sell(3, late.signal)]);
  early.abort();
  await holder.release();
  expect([await calls, batches]).toEqual([["CANCELLED", 3], [[3]]]);
});

test("each item has its own wait", async () => {
  const { client, name, batches, sell } = shop({ waitMs: 1_000 });
  const holder = await client.acquire(name);
  const first = failureOf(sell(1));
  await until(async () => (await client.inspect(name)).oldestWaitMs > 500, "half of the wait");
  const second = sell(2);
  expect((await first).code).toBe("BUSY");
  await holder.release();
  expect([await second, batches]).toEqual([2, [[2]]]);
});

test("no wait is enough for a free lock, but not for an item beyond the cap", async () => {
  const { batches, sell } = shop({ waitMs: 0, maxItems: 1 });
  expect([await outcomes([sell(1), sell(2)]), batches]).toEqual([[1, "BUSY"], [[1]]]);
});

test("work that awaits a call for its own name gets BUSY after the wait", async () => {
  const { sell } = shop({ waitMs: 50 }, async (): Promise<number[]> => [await sell(2)]);
  expect(await outcomes([sell(1)])).toEqual(["BUSY"]);
});

test("a full queue refuses the callers at once", async () => {
  const { client, name, sell } = shop({ maxWaiters: 1, waitMs: 3_600_000 });
  await client.acquire(name);
  client.acquire(name).catch(() => {});
  await untilWaiting(client, name, 1);
  expect(await outcomes([sell(1), sell(2)])).toEqual(["BUSY", "BUSY"]);
});

test("an outage is UNAVAILABLE, even after the wait, and a later call works", async () => {
  const [proxy, name] = [await proxyTo(address), newName()];
  const sell = clientOf(proxy.address, { retryMs: 1_000 }).batcher((_, items) => items, { waitMs: 10 });
  proxy.refuse();
  expect(await outcomes([sell(name, 1), sell(name, 2)])).toEqual(["UNAVAILABLE", "UNAVAILABLE"]);
  proxy.heal();
  expect(await sell(name, 3)).toBe(3);
});

test("close ends the waits, tells the work, and waits for it", async () => {
  const { client, name, batches, sell } = shop({ maxItems: 1 }, async ({ signal }: Lease, items) => {
    await once(signal, "abort");
    return items;
  });
  const calls = outcomes([sell(1), sell(2)]);
  await until(() => batches.length, "the work");
  await client.close();
  expect([await calls, await outcomes([sell(3)]), batches]).toEqual([
    ["CLOSED", "CLOSED"],
    ["CLOSED"],
    [[1]],
  ]);
  await untilFree(clientOf(address), name);
});

test("the work doesn't see the context of a caller", async () => {
  const transaction = new AsyncLocalStorage<number>();
  const { sell } = shop({}, () => [transaction.getStore() ?? 0]);
  expect(await transaction.run(7, () => sell(1))).toBe(0);
  transaction.disable();
});

test("bad input is refused with its cause", async () => {
  const client = clientOf(address);
  expect(() => client.batcher({} as never)).toThrow(/needs a function/);
  expect(() => shop({ maxItems: 0 })).toThrow(/maxItems must be/);
  expect(() => shop({ ttlMs: 1 })).toThrow(/ttlMs must be/);
  expect(() => shop({ autoRenew: false } as never)).toThrow(/unknown option "autoRenew"/);
  const sell = client.batcher((_, items) => items);
  await expect(sell("", 1)).rejects.toThrow(/name must not be empty/);
  await expect(sell("a", 1, { waitMs: 1 } as never)).rejects.toThrow(/unknown option "waitMs"/);
});

test("a name that is done is forgotten, and an idle batcher lets the process end", async () => {
  const child = program(
    `const sell = locks.batcher((_, items) => items, { maxItems: 1 });
    const { queryObjects } = await import("node:v8");
    const sets = () => queryObjects(Set, { format: "count" });
    await sell("${newName()}", 0);
    const before = sets();
    await Promise.all(Array.from({ length: 400 }, (_, i) => sell("${newName()}:" + (i >> 1), i)));
    console.log("kept", sets() - before, typeof sell);`,
    { FENCELINE_ADDRESS: address },
  );
  expect(await child.exited).toBe(0);
  // Each name has a Set of its callers.
  expect(Number(child.output.match(/kept (\S+)/)?.[1])).toBeLessThan(50);
});
