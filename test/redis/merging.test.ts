import { Redis } from "ioredis";
import { afterAll, beforeAll, beforeEach, describe, expect, test } from "vitest";
import * as limits from "../../server/limits.js";
import { covers } from "../../server/locks/mirror.js";
import { RedisServer } from "../framework/redis.js";
import { callsOn, Machine, request } from "../framework/vitest/machine.js";

let redis: Redis;
let machine: Machine;
beforeAll(async () => {
  redis = new Redis((await RedisServer.start()).port);
});
beforeEach(async () => {
  machine = await Machine.start(redis);
});
afterAll(() => redis.disconnect());

const { acquire, release, fences, lease } = callsOn(() => machine);
const ofCallers = ({ changes }) =>
  changes.filter((change) => typeof change === "number" || change.name === "a");

describe("the log", () => {
  test("has only the leases that last, and the mark stays below the others", async () => {
    const { position } = await machine.tick();
    await acquire("brief");
    await release("brief");
    const held = await lease("lasting", { owner: '库\0"\\' });
    const early = await machine.tick({ position });
    expect([ofCallers(early), covers(early.complete.covered, held.fencingToken)]).toEqual([[], false]);

    machine.now += limits.publishMs;
    const late = await machine.tick({ position });
    expect([ofCallers(late), covers(late.complete.covered, held.fencingToken)]).toEqual([[held], true]);
    await release("lasting");
    expect(ofCallers(await machine.tick({ position: late.position }))).toEqual([held.fencingToken]);
  });

  test("isn't needed for a young lease to be listed, and the roster never is", async () => {
    await acquire("young");
    expect((await machine.run("names", { prefix: "", after: "", most: 9 })).names).toEqual(["a"]);
  });

  test("has a swap's two halves together", async () => {
    const old = await lease("same");
    const { position } = await machine.pass(limits.publishMs);
    const swap = await machine.run("swap", request("a", "same", { replaces: old.fencingToken }));
    expect(ofCallers(await machine.tick({ position }))).toEqual([old.fencingToken, swap.lease]);
  });

  test("is capped, and tells a reader that has fallen off", async () => {
    const { position } = await machine.tick();
    await machine.pass(limits.logMs - 1);
    expect((await machine.tick({ position })).position).toBeGreaterThan(position);
    await machine.pass(3 * limits.logMs);
    expect((await machine.tick({ position })).position).toBeUndefined();
    const fields = await redis.hlen(machine.keys[0]);
    await machine.pass(10 * limits.logMs);
    expect(await redis.hlen(machine.keys[0])).toBeLessThan(fields + 6);
  });
});

describe.each(["oldest first", "newest first"])("replay, %s,", (order) => {
  async function replayed(...copies) {
    await machine.lose();
    for (const copy of order === "oldest first" ? copies : copies.reverse()) await machine.replay(copy);
    await machine.closeWindow();
    return fences();
  }

  test.each([
    ["exclusive", "exclusive"],
    ["exclusive", "shared"],
    ["shared", "exclusive"],
  ])("lets an ended %s lease give way to a later %s one", async (earlier, later) => {
    const old = await lease("old", { mode: earlier });
    await release("old");
    const current = await lease("current", { mode: later });
    expect(await replayed(old, current)).toEqual([current.fencingToken]);
  });

  test("restores a semaphore beyond its limit, and admits nobody until it is within it", async () => {
    const two = { mode: "semaphore", maxHolders: 2 };
    const [a, b] = [await lease("a", two), await lease("b", two)];
    await release("b");
    const c = await lease("c", two);
    expect(await replayed(a, b, c)).toEqual([a, b, c].map((copy) => copy.fencingToken));
    await release("b");
    expect((await acquire("d", two)).status).toBe("busy");
  });

  test("keeps only the later of a swapped pair", async () => {
    const old = await lease("same", { mode: "shared" });
    const swap = request("a", "same", { mode: "shared", replaces: old.fencingToken });
    const swapped = (await machine.run("swap", swap)).lease;
    expect(await replayed(old, swapped)).toEqual([swapped.fencingToken]);
    expect((await machine.run("swap", swap)).lease.fencingToken).toBe(swapped.fencingToken);
  });

  test("keeps a revocation, with the later deadline", async () => {
    const copy = await lease("first");
    await replayed({ ...copy, state: "revoked", deadline: copy.deadline - 5_000 }, copy);
    const remainingMs = copy.deadline - machine.now;
    expect((await machine.inspect("a")).holders).toMatchObject([{ ending: true, remainingMs }]);
  });

  test("keeps a cooldown, with its own deadline", async () => {
    const copy = await lease("first");
    const cooldown = (await release("first", { cooldownMs: 5_000 })).lease;
    await replayed(copy, cooldown);
    const remainingMs = cooldown.deadline - machine.now;
    expect((await machine.inspect("a")).holders).toMatchObject([{ ending: true, remainingMs }]);
  });

  test("lets a tombstone end its lease, through a second loss", async () => {
    const copy = await lease("first");
    await machine.lose();
    const { position } = await machine.closeWindow();
    await release("first");
    const [tombstone] = (await machine.tick({ position })).changes;
    expect(await replayed(copy, tombstone)).toEqual([]);
  });
});

describe("a late replay", () => {
  let copy: Awaited<ReturnType<typeof lease>>;
  beforeEach(async () => {
    copy = await lease("first", { ttlMs: limits.maxLongTtlMs });
    await machine.lose();
    await machine.closeWindow();
  });

  test("is kept if nobody knows better, for ever if need be", async () => {
    expect(await machine.replay(copy)).toBe("kept");
    const renewal = await machine.run("renew", { name: "a", leaseToken: "first", ttlMs: 0 });
    expect(renewal.remainingMs).toBe(limits.maxLongTtlMs);
  });

  test.each([
    ["a mirror covered it", () => machine.tick({ covered: [copy.fencingToken - 1, copy.fencingToken] })],
    ["a gateway erased it", () => machine.tick({ erasures: [copy] })],
    ["its holder released it", () => release("first")],
    ["its holder released it by both tokens", () => release("first", { fencingToken: copy.fencingToken })],
  ])("is refused once %s", async (_, end) => {
    await end();
    expect(await machine.replay(copy)).toBe("ended");
  });

  test("takes the cooldown that its holder put on the lease from before its swap", async () => {
    await machine.replay(copy);
    await release("first", { cooldownMs: 5_000 });
    const fencingToken = copy.fencingToken + 1;
    await machine.replay({ ...copy, fencingToken, extra: copy.fencingToken });
    expect((await machine.inspect("a")).holders).toMatchObject([
      { fencingToken, ending: true, remainingMs: 5_000 },
    ]);
  });

  test("doesn't take a cooldown that its lease token had before it", async () => {
    await machine.replay(copy);
    await release("first", { cooldownMs: 5_000 });
    const later = { ...copy, fencingToken: machine.floor + 1, extra: 1 };
    await machine.lose([machine.keys[3]]);
    await machine.replay(later);
    await machine.closeWindow();
    expect((await machine.inspect("a")).holders).toMatchObject([{ ending: false }]);
  });

  test("is kept after a release with another lease token or fencing token", async () => {
    await release("stranger", { fencingToken: copy.fencingToken });
    await release("first", { fencingToken: copy.fencingToken + 1 });
    expect(await machine.replay(copy)).toBe("kept");
  });

  test("is refused after the seal, and the tombstones go", async () => {
    const tombstones = async () =>
      (await machine.tick({ cursor: "0" })).changes.filter(({ name }) => name.endsWith("tombstones"));
    await release("other");
    expect(await tombstones()).toHaveLength(1);
    machine.now += limits.sealMs;
    await machine.pass(2 * limits.recoveryWindowMs);
    await release("other");
    expect([await machine.replay(copy), await tombstones()]).toEqual(["ended", []]);
  });
});
