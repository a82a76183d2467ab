import { setTimeout as sleep } from "node:timers/promises";
import { beforeAll, expect, test } from "vitest";
import { Gateway } from "../framework/gateway.js";
import { until } from "../framework/processes.js";
import type { RedisServer } from "../framework/redis.js";
import { settledRedis } from "../framework/vitest/settled-redis.js";
import { clientOf, failureOf, newName, proxyTo, untilWaiting } from "./support.js";

let redis: RedisServer;
let gateway: Gateway;
beforeAll(async () => {
  redis = await settledRedis();
  gateway = await Gateway.start(redis.url);
  await gateway.granting();
});

/** A leads, and B stands behind it. `events` is what they were told, in order. */
async function twoCandidates({ tidyUp = () => sleep(50), ttlMs = 2_000 } = {}) {
  const proxy = await proxyTo(gateway.address);
  const [name, events] = [newName(), []];
  const [a, b] = [clientOf(proxy.address, { retryMs: 300 }), clientOf(gateway.address)];
  const stand = (client, owner) =>
    client.election(name).stand({
      owner,
      ttlMs,
      onElected: () => events.push(`${owner} won`),
      onError() {},
      async onLost({ code }) {
        // Its successor must wait for this.
        await tidyUp();
        events.push(`${owner} ${code}`);
      },
    });
  const first = stand(a, "a");
  await until(() => first.isLeader, "a to lead");
  const second = stand(b, "b");
  await untilWaiting(b, name, 1);
  return { name, events, proxy, a, b, first, second };
}

test.each([
  ["resigns", "RELEASED", ({ first }) => first.resign()],
  ["closes its client", "CLOSED", ({ a }) => a.close()],
  [
    "is revoked",
    "LOST",
    async ({ b, name }) =>
      b.forceRelease(name, { fencingToken: (await b.election(name).leader()).fencingToken }),
  ],
])("a leader that %s is told before its successor", async (_, code, end) => {
  const contest = await twoCandidates();
  await end(contest);
  await until(() => contest.second.isLeader, "b to lead");
  expect(contest.events).toEqual(["a won", `a ${code}`, "b won"]);
  expect(contest.first.isLeader).toBe(false);
  expect(await contest.b.election(contest.name).leader()).toMatchObject({ owner: "b" });
  if (code !== "LOST") await contest.first.done;
});

test("a leader whose time runs out keeps the lock through its margin, while it is being told", async () => {
  const { events, proxy, a, first, second } = await twoCandidates({
    async tidyUp() {
      proxy.letGo();
      await until(() => a.inspect("any").catch(() => false), "a to be connected again");
      // Time for a Release that was sent too early to let the successor in.
      await sleep(100);
    },
  });
  // Redis still runs the renewals, so the lease doesn't end by itself.
  proxy.hold("replies");
  await until(() => second.isLeader, "b to lead");
  expect(events).toEqual(["a won", "a LOST", "b won"]);
  await first.resign();
});

test("a leader that is cut off is told first, and stands again through the outage", async () => {
  // Its successor can't wait for a leader that is out of reach.
  const { name, events, proxy, a, b, first, second } = await twoCandidates({ tidyUp() {}, ttlMs: 3_000 });
  proxy.refuse();
  await until(() => second.isLeader, "b to lead");
  // By then its own Acquire has been given up too.
  expect((await failureOf(a.inspect(name))).code).toBe("UNAVAILABLE");
  proxy.heal();
  await untilWaiting(b, name, 1);
  await second.resign();
  await until(() => first.isLeader, "a to lead again");
  expect(events).toEqual(["a won", "a LOST", "b won", "b RELEASED", "a won"]);
});

test("a candidate that resigns leaves the queue, and one whose work fails steps down", async () => {
  const { name, b, first, second } = await twoCandidates();
  await second.resign();
  await untilWaiting(b, name, 0);
  const failing = b
    .election(name)
    .stand({ onElected: () => Promise.reject(new Error("broken")), onError() {} });
  const failure = failureOf(failing.done);
  await first.resign();
  expect((await failure).message).toBe("broken");
  expect(await b.election(name).leader()).toBeUndefined();
  expect(await gateway.metric("fenceline_acquires_total", { group: "(long-lived)" })).toBeGreaterThan(0);
});

test("a follower arrives at the leader through a restart of its gateway and a flush, until it is stopped", async () => {
  const near = await Gateway.start(redis.url);
  const [name, stop, seen] = [newName(), new AbortController(), []];
  const election = clientOf(gateway.address).election(name);
  const following = (async () => {
    const follower = clientOf(near.address, { retryMs: 3_000 });
    for await (const leader of follower.election(name).follow({ signal: stop.signal, onError() {} }))
      seen.push(leader?.owner);
  })();
  await until(() => seen.length === 1, "the first state");
  const first = election.stand({ owner: "a" });
  await until(() => seen.at(-1) === "a", "the first leader");

  await near.stop();
  await redis.call("FLUSHALL");
  election.stand({ owner: "b" });
  await first.resign();
  await until(async () => (await election.leader())?.owner === "b", "b to lead");
  const restarted = await Gateway.start(redis.url, { listen: near.address });
  await until(() => seen.at(-1) === "b", "the second leader");
  expect(seen).toEqual([undefined, "a", "b"]);

  await until(async () => (await restarted.metric("fenceline_watchers")) === 1, "the next watch");
  stop.abort();
  await following;
  await until(async () => (await restarted.metric("fenceline_watchers")) === 0, "the watch to end");
});

test("close ends a watch", async () => {
  const client = clientOf(gateway.address);
  const states = client.watch(newName());
  expect((await states.next()).value).toMatchObject({ holders: [], queue: [] });
  const next = states.next();
  await client.close();
  expect((await next).done).toBe(true);
});
