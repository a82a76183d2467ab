import { describe, expect, test } from "vitest";
import { maxMessageBytes } from "../../server/api/limits.js";
import { until } from "../framework/processes.js";
import { codeOf, connect, newLeaseToken, transports } from "../framework/vitest/calls.js";
import { closing, long, newName, openHttp2, park, queued, sharedCalls, sharedGateway } from "./support.js";

const shared = sharedGateway({ args: ["--max-waiters", "3"] });
const twoLeases = sharedGateway({ args: ["--max-leases", "2"] });

describe.each(transports)("over %s", (transport) => {
  const calls = sharedCalls(shared, transport);

  test("a message past the limit gets RESOURCE_EXHAUSTED, and the next call is served", async () => {
    expect(await codeOf(calls.inspect({ name: "n".repeat(maxMessageBytes) }))).toBe("RESOURCE_EXHAUSTED");
    expect(await codeOf(calls.inspect({ name: "n" }))).toBe("OK");
  });

  test("past --max-waiters a wait is refused, and everything else goes on", async () => {
    const holder = { name: newName(), leaseToken: newLeaseToken() };
    const { name } = holder;
    await calls.acquire({ ...holder, ttlMs: long });
    const waits = [await park(calls, { name }), await park(calls, { name }), await park(calls, { name })];
    expect(await codeOf(calls.acquire({ name, ttlMs: long, waitMs: long }))).toBe("RESOURCE_EXHAUSTED");
    await queued(calls, name, 3);
    expect(await codeOf(calls.acquire({ name: newName(), ttlMs: long, waitMs: long }))).toBe("OK");
    expect(await codeOf(calls.renew(holder))).toBe("OK");

    await calls.release(holder);
    await waits[0].call;
    waits.push(await park(calls, { name }));
    for (const { call } of waits) call.cancel();
    await queued(calls, name, 0);
  });

  test("past --max-leases a new lease is refused, until one is released", async () => {
    const limited = closing(connect(twoLeases.gateway.address, transport));
    const whenThereIsRoom = (lease) =>
      until(async () => (await codeOf(limited.acquire(lease))) === "OK", "room for a lease");
    const [first, second, third] = [1, 2, 3].map(() => ({
      name: newName(),
      leaseToken: newLeaseToken(),
      ttlMs: long,
    }));
    await whenThereIsRoom(first);
    await whenThereIsRoom(second);
    expect(await codeOf(limited.acquire(third))).toBe("RESOURCE_EXHAUSTED");
    expect((await limited.inspect(third)).lock.holderCount).toBe(0);
    expect(await codeOf(limited.renew(first))).toBe("OK");
    expect(await limited.acquire(second)).toMatchObject({ alreadyHeld: true });
    await limited.release(first);
    await whenThereIsRoom(third);
    await Promise.all([limited.release(second), limited.release(third)]);
  });
});

test("a message is refused on its stated length, before its bytes come", async () => {
  const { exchange } = await openHttp2(shared.gateway.address);
  expect((await exchange("Session", Buffer.from([0, 0xff, 0xff, 0xff, 0xff]))).code).toBe(
    "RESOURCE_EXHAUSTED",
  );
});
