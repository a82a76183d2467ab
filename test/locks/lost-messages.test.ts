import { expect, test } from "vitest";
import { freshReplyMs } from "../../server/limits.js";
import { codeOf, newLeaseToken } from "../framework/vitest/calls.js";
import { simulated } from "../simulator/simulation.js";

/** Too short for a gateway to drop the connection. */
const lateReplies = { do: "cut", only: "replies", ms: 300 };

/** An Acquire that Redis has granted, and whose reply hasn't reached the gateway. */
async function grantOnItsWay(world, shaky, sound) {
  const leaseToken = newLeaseToken();
  shaky.inject(lateReplies);
  const call = shaky.acquire("a", { leaseToken });
  await world.until(async () => (await sound.fences("a")).length === 1, "the grant");
  return { call, leaseToken };
}

test(
  "a call cancelled while its grant is on the way frees the lock",
  simulated(async (world, shaky, sound) => {
    const { call } = await grantOnItsWay(world, shaky, sound);
    call.cancel();
    expect(await codeOf(call)).toBe("CANCELLED");
    await world.sleep(10);
    expect(await sound.fences("a")).toEqual([]);
  }),
);

test(
  "a grant whose reply is lost with the connection is undone once Redis is back",
  simulated(async (world, shaky, sound) => {
    const { call } = await grantOnItsWay(world, shaky, sound);
    shaky.cutOff(2_000);
    expect(await codeOf(call)).toBe("UNAVAILABLE");
    await world.sleep(3_000);
    expect(await sound.fences("a")).toEqual([]);
  }),
);

test(
  "a retry through another gateway gets the same lease, which the first attempt's undo leaves",
  simulated(async (world, shaky, sound) => {
    const { call, leaseToken } = await grantOnItsWay(world, shaky, sound);
    const [fencingToken] = await sound.fences("a");
    const lease = await sound.acquire("a", { leaseToken });
    expect(lease).toMatchObject({ fencingToken, alreadyHeld: true });

    call.cancel();
    await world.until(() => world.traffic.some((line) => line.includes('"undo"')), "the undo");
    await shaky.expectHeldBy("a", lease);
    expect(await sound.release("a", lease)).toEqual({ released: true });
    expect(await sound.fences("a")).toEqual([]);
  }),
);

test(
  "a waiter whose grant was in a lost reply still gets it",
  simulated(async (_, shaky, sound) => {
    const held = await shaky.acquire("a");
    const { grant } = await shaky.join("a");
    shaky.inject(lateReplies);
    const release = shaky.release("a", held);
    await sound.waitersAre("a", 0);
    shaky.inject({ do: "break" });
    expect(await codeOf(release)).toBe("UNAVAILABLE");
    await sound.expectHeldBy("a", await grant);

    expect(await shaky.release("a", held)).toEqual({ released: false });
    await sound.expectHeldBy("a", await grant);
  }),
);

test(
  "a script call that the network repeats grants once",
  simulated(async (world, shaky, sound) => {
    shaky.inject({ do: "repeat", ms: 10, afterMs: 20 });
    const lease = await shaky.acquire("a", { mode: "shared" });
    await world.sleep(50);
    await sound.expectHeldBy("a", lease);
  }),
);

test(
  "a Release with a cooldown whose reply is slow still says that it released",
  simulated(async (world, shaky) => {
    const held = await shaky.acquire("a");
    shaky.inject(lateReplies);
    const release = shaky.release("a", held, { cooldownMs: 60_000 });
    await world.sleep(10);
    shaky.inject({ do: "pause", ms: freshReplyMs + 100 });
    expect(await release).toEqual({ released: true });
  }),
);

test(
  "a repeated Acquire's ttl_ms is true",
  simulated(async (world, a, b) => {
    const { leaseToken } = await a.acquire("a", { ttlMs: 3_000 });
    await world.sleep(500);
    const sentAt = world.now();
    const again = await b.acquire("a", { ttlMs: 3_000, leaseToken });
    const [{ remainingMs }] = (await a.inspect("a")).holders;
    expect(again.ttlMs).toBe(3_000);
    expect(world.now() + remainingMs + 1).toBeGreaterThanOrEqual(sentAt + again.waitedMs + again.ttlMs);
  }),
);

test(
  "an upgrade that is cancelled on its way leaves the holder one of its two leases",
  simulated(async (world, shaky, sound) => {
    const read = await sound.acquire("a", { mode: "shared" });
    shaky.inject(lateReplies);
    const call = shaky.acquire("a", { leaseToken: read.leaseToken, replaces: read.fencingToken });
    await world.until(async () => (await sound.fences("a"))[0] > read.fencingToken, "the swap");
    call.cancel();
    shaky.inject({ do: "break" });
    await world.sleep(2_000);
    await shaky.expectHeldBy("a", await sound.renew("a", read));
  }),
);
