import { beforeAll, expect, test } from "vitest";
import type { LockClient } from "../../client/typescript/index.js";
import { Gateway } from "../framework/gateway.js";
import { until } from "../framework/processes.js";
import { settledRedis } from "../framework/vitest/settled-redis.js";
import { clientOf, failureOf, newName, proxyTo, untilWaiting } from "./support.js";

let address: string;

beforeAll(async () => {
  const gateway = await Gateway.start((await settledRedis()).url);
  await gateway.granting();
  address = gateway.address;
});

function newNames(length: number) {
  const prefix = newName();
  return Array.from({ length }, (_, index) => `${prefix}:${1_000 + index}`);
}

const holderCounts = (client: LockClient, names: string[]) =>
  Promise.all(names.map(async (name) => (await client.inspect(name)).holderCount));

const untilCounts = (client: LockClient, names: string[], count: number) =>
  until(async () => (await holderCounts(client, names)).every((each) => each === count), `${count} holders`);

/** A connected client behind a proxy. */
async function behindProxy() {
  const proxy = await proxyTo(address);
  const client = clientOf(proxy.address);
  await client.inspect("connect");
  return { proxy, client, observer: clientOf(address) };
}

test("200 free names are taken in one round trip, and released in one", async () => {
  const [{ proxy, client, observer }, names] = [await behindProxy(), newNames(200)];
  proxy.hold("replies");
  const granted = client.acquireAll(names);
  await untilCounts(observer, names, 1);
  proxy.letGo();
  const group = await granted;
  proxy.hold("replies");
  const released = group.release();
  await untilCounts(observer, names, 0);
  proxy.letGo();
  expect(await released).toBe(true);
});

test("while it waits, it holds the earlier names and none of the later ones", async () => {
  const [client, rival, names] = [clientOf(address), clientOf(address), newNames(4)];
  const taken = await rival.acquire(names[1]);
  const granted = client.acquireAll(names);
  await untilWaiting(rival, names[1], 1);
  expect(await holderCounts(rival, names)).toEqual([1, 1, 0, 0]);
  await taken.release();
  const group = await granted;
  expect(group.leases.map(({ name }) => name)).toEqual(names);
  expect([await holderCounts(rival, names), await group.release()]).toEqual([[1, 1, 1, 1], true]);
});

test("it doesn't pass a waiter", async () => {
  const [client, names] = [clientOf(address), newNames(2)];
  await client.acquire(names[1], { mode: "shared" });
  client.acquire(names[1]).catch(() => {});
  await untilWaiting(client, names[1], 1);
  expect((await failureOf(client.acquireAll(names, { mode: "shared", waitMs: 0 }))).code).toBe("BUSY");
  expect(await holderCounts(client, names)).toEqual([0, 1]);
});

test("a try that has its first name queues briefly for the next, and one without it doesn't", async () => {
  const [client, names] = [clientOf(address), newNames(3)];
  await client.acquire(names[1]);
  const waits = async () => (await client.top({ prefix: names[1] })).locks[0]?.waits;
  await failureOf(client.acquireAll(names.slice(1), { waitMs: 0 }));
  expect(await waits()).toBe(0);
  await failureOf(client.acquireAll(names, { waitMs: 0 }));
  expect(await waits()).toBe(1);
});

test("an error for one name leaves none held", async () => {
  const gateway = await Gateway.start((await settledRedis()).url, { args: ["--max-leases", "3"] });
  await gateway.granting();
  const [client, names] = [clientOf(gateway.address), newNames(6)];
  expect((await failureOf(client.acquireAll(names))).code).toBe("RESOURCE_EXHAUSTED");
  expect(await holderCounts(client, names)).toEqual(names.map(() => 0));
});

test("a cancellation leaves none held, though the grants were on their way", async () => {
  const [{ proxy, client, observer }, names] = [await behindProxy(), newNames(3)];
  const controller = new AbortController();
  proxy.hold("replies");
  const failure = failureOf(client.acquireAll(names, { signal: controller.signal, ttlMs: 600_000 }));
  await untilCounts(observer, names, 1);
  controller.abort();
  expect((await failure).code).toBe("CANCELLED");
  proxy.letGo();
  await untilCounts(observer, names, 0);
});

test("its tries outlast a delay that is longer than the retry time, as its wait would", async () => {
  const [proxy, names] = [await proxyTo(address), newNames(2)];
  const client = clientOf(proxy.address, { retryMs: 100 });
  await until(() => client.inspect("connect").catch(() => {}), "a connection");
  proxy.delay(900, "replies");
  expect((await client.acquireAll(names)).leases).toHaveLength(2);
});
