import { once } from "node:events";
import { status } from "@grpc/grpc-js";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { until } from "../framework/processes.js";
import { newLeaseToken } from "../framework/vitest/calls.js";
import {
  encode,
  frame,
  long,
  newName,
  openHttp2,
  openSession,
  queued,
  sharedCalls,
  sharedGateway,
} from "./support.js";

const shared = sharedGateway();

describe("a session", () => {
  const calls = sharedCalls(shared, "unary");
  const open = () => openSession(shared.gateway.address);

  /** A session whose operation 1 waits for a lock. */
  async function waiting() {
    const holder = { name: newName(), leaseToken: newLeaseToken() };
    await calls.acquire({ ...holder, ttlMs: long });
    const session = open();
    session.send({ id: 1, acquire: { name: holder.name, ttlMs: long, waitMs: long } });
    await queued(calls, holder.name, 1);
    return { session, holder, name: holder.name };
  }

  test("gets response headers before it has sent anything, and is counted while open", async () => {
    const { stream } = open();
    await once(stream, "metadata");
    expect(await shared.gateway.metric("fenceline_sessions")).toBe(1);
    stream.cancel();
    await until(
      async () => (await shared.gateway.metric("fenceline_sessions")) === 0,
      "the session to close",
    );
  });

  test("starts operations in order, and answers each once with its own status", async () => {
    const session = open();
    const lease = { name: newName(), leaseToken: newLeaseToken() };
    const invalid = () => shared.gateway.metric("fenceline_refusals_total", { code: "INVALID_ARGUMENT" });
    const before = await invalid();
    session.send(
      { id: 0, acquire: { ...lease, ttlMs: long } },
      { id: 1, acquire: { name: lease.name, ttlMs: long } },
      { id: 2, renew: {} },
      { id: 3 },
      { id: 2 ** 32 - 1, inspect: lease },
    );
    session.stream.end();
    expect(await session.ended).toMatchObject({ code: "OK" });
    expect(session.answers().sort((a, b) => a.id - b.id)).toMatchObject([
      { id: 0, code: status.OK, response: "acquire" },
      { id: 1, code: status.ABORTED },
      { id: 2, code: status.INVALID_ARGUMENT },
      { id: 3, code: status.INVALID_ARGUMENT },
      { id: 2 ** 32 - 1, code: status.OK, inspect: { heldByToken: true } },
    ]);
    expect(await invalid()).toBe(before + 2);
  });

  test("answers later operations while an earlier one waits", async () => {
    const { session, holder } = await waiting();
    session.send({ id: 2, renew: holder });
    await session.answer(2);
    expect(session.answers()).toHaveLength(1);
  });

  test("may use an id again once it is answered", async () => {
    const session = open();
    for (const count of [1, 2]) {
      session.send({ id: 7, inspect: { name: "a" } });
      await until(() => session.answers().length === count, "the answer");
    }
    expect(session.answers()).toMatchObject([{ code: status.OK }, { code: status.OK }]);
  });

  test("ends with INVALID_ARGUMENT on an id that has no answer yet, and cancels its waits", async () => {
    const { session, name } = await waiting();
    session.send({ id: 1, inspect: { name } });
    expect(await session.ended).toEqual({
      code: "INVALID_ARGUMENT",
      details: expect.stringMatching(/^id 1 /),
    });
    await queued(calls, name, 0);
  });

  test("answers a cancelled operation CANCELLED, and the Cancel not at all", async () => {
    const { session, holder } = await waiting();
    const cancel = (id) => ({ id, cancel: {} });
    session.send(cancel(1), cancel(1), cancel(9), { id: 2, renew: holder }, cancel(2));
    session.stream.end();
    await session.ended;
    expect(
      session
        .answers()
        .map(({ id, code }) => [id, code])
        .sort(),
    ).toEqual([
      [1, status.CANCELLED],
      [2, status.CANCELLED],
    ]);
  });

  test("frees a lock whose Acquire is cancelled on its way, and keeps one that was answered", async () => {
    const session = open();
    const [undone, kept] = [newName(), newName()];
    session.send({ id: 1, acquire: { name: undone, ttlMs: long } }, { id: 1, cancel: {} });
    expect((await session.answer(1)).code).toBe(status.CANCELLED);
    await calls.acquire({ name: undone, ttlMs: long, waitMs: 20_000 });

    session.send({ id: 2, acquire: { name: kept, ttlMs: long } });
    await session.answer(2);
    session.send({ id: 2, cancel: {} }, { id: 3, inspect: { name: kept } });
    expect((await session.answer(3)).inspect.lock.holderCount).toBe(1);
  });

  test("when it breaks, the leases that it reported stay, and a retry takes its place over", async () => {
    const holder = { name: newName(), leaseToken: newLeaseToken() };
    await calls.acquire({ ...holder, ttlMs: long });
    const acquire = { name: holder.name, leaseToken: newLeaseToken(), ttlMs: long, waitMs: long };
    const cancelled = () => shared.gateway.metric("fenceline_acquires_total", { outcome: "cancelled" });
    const [broken, next, before] = [open(), open(), await cancelled()];
    const lease = { name: newName(), leaseToken: newLeaseToken() };
    broken.send({ id: 1, acquire }, { id: 2, acquire: { ...lease, ttlMs: long } });
    await broken.answer(2);
    await queued(calls, holder.name, 1);
    next.send({ id: 1, acquire: { ...acquire, leaseToken: newLeaseToken() } });
    await queued(calls, holder.name, 2);

    broken.stream.cancel();
    await until(async () => (await cancelled()) > before, "the gateway to end the wait");
    await calls.release(holder);
    await calls.acquire({ ...acquire, waitMs: 0 });
    expect(next.answers()).toEqual([]);
    expect((await calls.inspect(lease)).heldByToken).toBe(true);
  });

  test("ends with DEADLINE_EXCEEDED at its deadline, and is then no longer counted", async () => {
    const { request } = await openHttp2(shared.gateway.address);
    const [trailers] = await once(request("Session", { "grpc-timeout": "20m" }).resume(), "trailers");
    expect(Number(trailers["grpc-status"])).toBe(status.DEADLINE_EXCEEDED);
    await until(
      async () => (await shared.gateway.metric("fenceline_sessions")) === 0,
      "the session to close",
    );
  });

  test.each([
    ["a deadline beyond any timer", { "grpc-timeout": "99999999H" }, 0, "OK"],
    ["a malformed deadline", { "grpc-timeout": "soon" }, 0, "INTERNAL"],
    ["an unknown compression", { "grpc-encoding": "zstd" }, 1, "UNIMPLEMENTED"],
    ["an encoding that its message doesn't use", { "grpc-encoding": "gzip" }, 0, "OK"],
  ])("with %s", async (_, headers, compressedFlag, expected) => {
    const { exchange } = await openHttp2(shared.gateway.address);
    const ping = frame(encode("Session", { operations: [{ id: 1, ping: {} }] })).fill(compressedFlag, 0, 1);
    const { code, messages } = await exchange("Session", ping, headers);
    expect([code, messages.length]).toEqual([expected, expected === "OK" ? 1 : 0]);
  });

  test("answers a Ping", async () => {
    const session = open();
    session.send({ id: 1, ping: {} });
    expect(await session.answer(1)).toMatchObject({ code: status.OK });
  });

  test("after a half-close, finishes its waits and then ends with OK", async () => {
    const { session, holder } = await waiting();
    session.send({ id: 2, renew: holder });
    session.stream.end();
    await session.answer(2);
    await calls.release(holder);
    expect(await session.ended).toMatchObject({ code: "OK" });
    expect(await session.answer(1)).toMatchObject({ code: status.OK, response: "acquire" });
  });

  test("takes 1,000 operations in a message, each with the longest fields", async () => {
    const session = open();
    const acquire = { leaseToken: "t".repeat(128), owner: "o".repeat(256), ttlMs: long, waitMs: 3_600_000 };
    session.send(
      ...Array.from({ length: 1_000 }, (_, index) => ({
        id: 2 ** 32 - 1 - index,
        timeoutMs: 2 ** 32 - 1,
        acquire: {
          ...acquire,
          name: newName().padEnd(512, "n"),
          mode: 3,
          maxHolders: 1_000_000,
          maxWaiters: 2 ** 32 - 1,
        },
      })),
    );
    session.stream.end();
    await session.ended;
    expect(session.answers().map((answer) => answer.code)).toEqual(Array(1_000).fill(status.OK));
  });

  test("ends with INVALID_ARGUMENT on 1,001, and starts none of them", async () => {
    const session = open();
    const name = newName();
    session.send(...Array.from({ length: 1_001 }, (_, id) => ({ id, acquire: { name, ttlMs: long } })));
    expect(await session.ended).toEqual({
      code: "INVALID_ARGUMENT",
      details: expect.stringMatching(/^operations /),
    });
    expect((await calls.inspect({ name })).lock.holderCount).toBe(0);
  });

  test("that is damaged at random gets answers or a refusal, and harms nobody", async () => {
    const bystander = await waiting();
    const { exchange } = await openHttp2(shared.gateway.address);
    const lease = { name: "fuzz:a", leaseToken: "0123456789abcdef" };
    const whole = encode("Session", {
      operations: [
        { id: 1, timeoutMs: 100, acquire: { ...lease, ttlMs: 100, mode: 3, maxHolders: 2, owner: "o" } },
        { id: 2, renew: { ...lease, ttlMs: 100 } },
        { id: 3, inspect: lease },
        { id: 4, listLocks: { prefix: "fuzz", pageSize: 5 } },
        { id: 5, forceRelease: { name: lease.name, fencingToken: 5, reason: "r" } },
        { id: 6, release: { ...lease, fencingToken: 2 ** 40 } },
        { id: 6, cancel: {} },
      ],
    });
    const splice = fc.tuple(fc.nat(whole.length), fc.nat(3), fc.uint8Array({ maxLength: 3 }));
    const overwrite = fc.tuple(
      fc.nat(whole.length),
      fc.constant(1),
      fc.uint8Array({ minLength: 1, maxLength: 1 }),
    );
    const damaged = fc
      .array(fc.oneof(splice, overwrite), { minLength: 1, maxLength: 3 })
      .map((edits) =>
        edits.reduce(
          (bytes, [at, cut, put]) => Buffer.concat([bytes.subarray(0, at), put, bytes.subarray(at + cut)]),
          whole,
        ),
      );

    const endings = new Set();
    await fc.assert(
      fc.asyncProperty(
        fc.oneof({ arbitrary: damaged, weight: 5 }, { arbitrary: fc.uint8Array(), weight: 1 }),
        async (bytes) => {
          const { code, messages } = await exchange("Session", frame(bytes));
          endings.add(code);
          expect(messages.flatMap(({ answers }) => answers.map((answer) => answer.code))).not.toContain(
            status.INTERNAL,
          );
        },
      ),
      { seed: 20_240_611, numRuns: 400 },
    );
    expect(endings).toEqual(new Set(["OK", "INVALID_ARGUMENT"]));
    await calls.release(bystander.holder);
    expect((await bystander.session.answer(1)).code).toBe(status.OK);
  });
});
