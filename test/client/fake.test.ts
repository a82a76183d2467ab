import { expect, onTestFinished, test, vi } from "vitest";
import { type Lease, LockClient } from "../../client/typescript/index.js";
import { FakeLockClient } from "../../client/typescript/testing/index.js";
import { failureOf, untilWaiting } from "./support.js";

function fake() {
  const locks = new FakeLockClient();
  onTestFinished(() => locks.close());
  return locks;
}

test("it is a LockClient with locks of its own, and reads no variable", async () => {
  vi.stubEnv("FENCELINE_TOKEN_FILE", "/no/such/token.txt");
  onTestFinished(() => void vi.unstubAllEnvs());
  const [locks, other] = [fake(), fake()];
  expect(locks).toBeInstanceOf(LockClient);
  await locks.acquire("a", { owner: "me" });
  expect(await other.tryAcquire("a")).toBeDefined();
  expect(await failureOf(locks.rival().acquire("a", { waitMs: 20 }))).toMatchObject({
    code: "BUSY",
    message: expect.stringContaining('held by "me"'),
  });
});

test("rivals are served in order, one at a time, with rising fencing tokens", async () => {
  const locks = fake();
  const first = await locks.acquire("a", { mode: "shared" });
  const events = [];
  const turns = [];
  for (const [index, mode] of (["exclusive", "shared", "exclusive"] as const).entries()) {
    const turn = locks.rival().withLock("a", { mode }, async ({ fencingToken }) => {
      events.push([index, (await locks.inspect("a")).holderCount]);
      return fencingToken;
    });
    turns.push(turn);
    await untilWaiting(locks, "a", index + 1);
  }
  await first.release();
  const tokens = [first.fencingToken, ...(await Promise.all(turns))];
  expect(events).toEqual([0, 1, 2].map((index) => [index, 1]));
  expect(tokens).toEqual([...new Set(tokens)].sort((a, b) => a - b));
});

test("takeAway tells the holder before the next waiter gets the lock", async () => {
  const locks = fake();
  const lease = await locks.rival().acquire("a");
  const next = locks.withLock("a", () => lease.signal.aborted);
  await locks.takeAway("a");
  expect(lease.signal.reason.code).toBe("LOST");
  expect(await next).toBe(true);
  expect(await lease.release()).toBe(false);
  expect((await failureOf(locks.withLock("a", () => locks.takeAway("a")))).code).toBe("LOST");
});

test("takeAway refuses a name that nobody holds, and takeAwayAll ends cooldowns too", async () => {
  const locks = fake();
  await (await locks.acquire("job")).release({ cooldownMs: 60_000 });
  await expect(locks.takeAway("jbo")).rejects.toThrow('nobody holds "jbo"; these are held: ["job"]');
  expect(await locks.tryAcquire("job")).toBeUndefined();
  await locks.takeAwayAll();
  expect(await locks.tryAcquire("job")).toBeDefined();
});

test("a leader whose lease is taken away is followed by its rival, who closes with the first client", async () => {
  const locks = fake();
  const leaders = locks.election("leader").follow();
  expect((await leaders.next()).value).toBeUndefined();
  const first = locks.election("leader").stand({ owner: "first" });
  expect((await leaders.next()).value.owner).toBe("first");
  const elected = new Promise((onElected) => locks.rival().election("leader").stand({ onElected }));
  await untilWaiting(locks, "leader", 1);
  await locks.takeAway("leader");
  const term = await elected;
  expect(first.isLeader).toBe(false);
  await locks.close();
  expect(term.signal.reason.code).toBe("CLOSED");
});

test("under fake timers, the work has started by the time that the test advances them", async () => {
  vi.useFakeTimers();
  onTestFinished(() => void vi.useRealTimers());
  const work = fake().withLock("a", () => new Promise((resolve) => setTimeout(resolve, 60_000, "done")));
  await vi.advanceTimersByTimeAsync(60_000);
  expect(await work).toBe("done");
});

test("a caller that tries in a loop doesn't keep a holder's timer from firing", async () => {
  const locks = fake();
  const work = locks.withLock("a", () => new Promise((resolve) => setTimeout(resolve, 5, "done")));
  let lease: Lease | undefined;
  for (let tries = 0; !lease && tries < 200_000; tries++) lease = await locks.tryAcquire("a");
  expect(lease).toBeDefined();
  expect(await work).toBe("done");
});
