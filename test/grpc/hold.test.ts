import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { createConnection } from "node:net";
import { join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { LockServiceStub } from "../../proto/contract.js";
import { scratchFolder, until } from "../framework/processes.js";
import { TcpProxy } from "../framework/proxy.js";
import { connect } from "../framework/vitest/calls.js";
import { holdTransports, newLease, openHold } from "./holds.js";
import {
  closing,
  encode,
  frame,
  gatewayHere,
  long,
  openHttp2,
  queued,
  sharedCalls,
  sharedGateway,
} from "./support.js";

const shared = sharedGateway();
const calls = sharedCalls(shared, "unary");
const holderOf = async ({ name }) => (await calls.inspect({ name })).lock.holders[0];
/** It outlasts a pause of the test's machine, and is renewed three times a second. */
const short = 900;

describe.each(holdTransports)("over %s, a Hold", (transport) => {
  const hold = (request, options = {}) => openHold(shared.gateway.address, transport, request, options);

  test("waits for its grant, renews, counts time from its arrival, and ends with OK at a release", async () => {
    const acquire = { ...newLease(short), waitMs: long, mode: 2 };
    const first = newLease(long, acquire.name);
    await calls.acquire(first);
    const sent = performance.now();
    const call = hold({ acquire });
    await queued(calls, acquire.name, 1);
    await calls.release(first);
    const grant = await call.message(0);
    const { fencingToken } = grant;
    expect(grant).toMatchObject({ leaseToken: acquire.leaseToken, ttlMs: short, alreadyHeld: false });

    const renewal = await call.message(1);
    expect(renewal).toMatchObject({ fencingToken, ttlMs: short, leaseToken: "" });
    expect(renewal.waitedMs - grant.waitedMs).toBeGreaterThan(short / 3 - 10);
    expect(renewal.waitedMs).toBeLessThan(performance.now() - sent);
    expect(await holderOf(acquire)).toMatchObject({ fencingToken, mode: "MODE_SHARED" });
    expect(await calls.release(acquire)).toEqual({ released: true });
    expect(await call.ended).toBe("OK");
  });

  test("that is closed leaves its lease to run out, and leaves the queue if it waits", async () => {
    const acquire = newLease(long);
    const holder = hold({ acquire });
    const { fencingToken } = await holder.message(0);
    const waiter = hold({ acquire: { ...newLease(long, acquire.name), waitMs: long } });
    await queued(calls, acquire.name, 1);
    expect(await shared.gateway.metric("fenceline_holds")).toBe(1);
    waiter.close();
    holder.close();
    await queued(calls, acquire.name, 0);
    await until(async () => (await shared.gateway.metric("fenceline_holds")) === 0, "the Hold to end");
    expect(await holderOf(acquire)).toMatchObject({ fencingToken, ending: false });
  });

  test("is refused as an Acquire is", async () => {
    const taken = newLease(long);
    await calls.acquire(taken);
    const requests = [
      { acquire: newLease(long, taken.name) },
      {},
      { acquire: newLease(99) },
      { acquire: newLease(long), maxHoldMs: 2 ** 31 },
      { acquire: newLease(long), graceMs: 2 ** 31 },
      { acquire: newLease(long), fencingToken: -1 },
      { acquire: { ...newLease(long), leaseToken: "" }, fencingToken: 1 },
    ];
    const codes = await Promise.all(requests.map((request) => hold(request).ended));
    expect(codes).toEqual(["ABORTED", ...Array(6).fill("INVALID_ARGUMENT")]);
  });

  test("gets its grace from a gateway that stops, and another gateway takes it over", async () => {
    const gateway = await gatewayHere(shared.redis, { intervals: { drainMs: 3_000 } });
    const acquire = newLease(long);
    const graceMs = 10 * long;
    const call = openHold(gateway.address, transport, { acquire, graceMs });
    const { fencingToken } = await call.message(0);
    const stopped = gateway.stop();
    expect(await call.ended).toBe("UNAVAILABLE");
    call.close();
    expect(call.messages).toMatchObject([{ ttlMs: long }, { fencingToken, ttlMs: graceMs }]);

    const first = await hold({ acquire, fencingToken }).message(0);
    expect(first).toMatchObject({ fencingToken, alreadyHeld: true });
    expect(first.ttlMs).toBeGreaterThan(graceMs - long);
    await calls.release(acquire);
    await stopped;
  });
});

const hold = (request, options = {}) => openHold(shared.gateway.address, "gRPC", request, options);

test("a closed Hold, and one that has reached max_hold_ms, are renewed no more", async () => {
  const leases = [newLease(short), newLease(short)];
  const [closed, capped] = [hold({ acquire: leases[0] }), hold({ acquire: leases[1], maxHoldMs: 400 })];
  await closed.message(0);
  closed.close();
  expect(await capped.ended).toBe("DEADLINE_EXCEEDED");
  for (const lease of leases) await until(async () => !(await holderOf(lease)), "the lease to run out");
});

test("a release or revocation through another gateway ends a Hold long before its next renewal", async () => {
  const gateway = await gatewayHere(shared.redis);
  const endings = [
    (lease) => calls.release(lease),
    (lease) => calls.release({ ...lease, cooldownMs: long }),
    (lease) => calls.forceRelease(lease),
    (lease) => calls.forceRelease({ ...lease, immediate: true }),
  ];
  const name = newLease(long).name;
  const share = () => ({ ...newLease(long, name), mode: "MODE_SHARED" });
  const bystander = openHold(gateway.address, "gRPC", { acquire: share() });
  await bystander.message(0);
  await Promise.all(
    endings.map(async (end) => {
      const acquire = share();
      const call = openHold(gateway.address, "gRPC", { acquire });
      await end({ ...acquire, fencingToken: (await call.message(0)).fencingToken });
      expect(await call.ended).toBe("NOT_FOUND");
    }),
  );
  const metrics = await gateway.scrape();
  expect(metrics).toMatch(/^fenceline_holds 1$/m);
  expect(metrics).not.toMatch(/^fenceline_renewals_total.* [1-9]/m);
});

test("a Release of another name or fencing token leaves a Hold alone", async () => {
  const acquire = newLease(short);
  const call = hold({ acquire });
  const { fencingToken } = await call.message(0);
  await calls.release({ ...acquire, name: "another" });
  await calls.release({ ...acquire, fencingToken: fencingToken - 1 });
  await call.message(call.messages.length);
  await calls.release({ ...acquire, fencingToken });
  expect(await call.ended).toBe("OK");
});

test("a Hold with a fencing token never acquires, and ends the Hold that it takes over from", async () => {
  const acquire = newLease(long);
  expect(await hold({ acquire, fencingToken: 1 }).ended).toBe("NOT_FOUND");
  expect(await holderOf(acquire)).toBeUndefined();

  const earlier = hold({ acquire });
  const { fencingToken } = await earlier.message(0);
  expect(await hold({ acquire, fencingToken: fencingToken - 1 }).ended).toBe("NOT_FOUND");
  expect(await hold({ acquire, fencingToken: fencingToken + 1 }).ended).toBe("UNAVAILABLE");
  const later = hold({ acquire, fencingToken });
  expect(await earlier.ended).toBe("CANCELLED");
  await calls.release(acquire);
  expect([await later.ended, later.messages.length]).toEqual(["OK", 1]);
});

test("a Hold doesn't lengthen another lease that has its lease token", async () => {
  const acquire = newLease(long);
  const { fencingToken } = await calls.acquire(acquire);
  const stale = { acquire: { ...acquire, ttlMs: 10 * long }, fencingToken: fencingToken - 1 };
  expect(await hold(stale).ended).toBe("NOT_FOUND");
  expect((await holderOf(acquire)).remainingMs).toBeLessThanOrEqual(long);
});

test("the grace is at least the lease, and ends one lease after max_hold_ms", async () => {
  const gateway = await gatewayHere(shared.redis, { intervals: { drainMs: 3_000 } });
  const [plain, capped] = [{}, { graceMs: 10 * long, maxHoldMs: long }].map((more) =>
    openHold(gateway.address, "gRPC", { acquire: newLease(long), ...more }),
  );
  await Promise.all([plain.message(0), capped.message(0)]);
  await gateway.stop();
  expect((await plain.message(1)).ttlMs).toBe(long);
  expect((await capped.message(1)).ttlMs).toSatisfy((ttlMs) => ttlMs > long && ttlMs <= 2 * long);
});

test("a Hold outlasts a short outage of Redis, and ends with its lease in a long one", async () => {
  const redis = await TcpProxy.start(shared.redis.port);
  onTestFinished(() => redis.stop());
  const gateway = await gatewayHere(redis);
  const [lasting, ending] = [4_500, short].map((ttlMs) =>
    openHold(gateway.address, "gRPC", { acquire: newLease(ttlMs) }),
  );
  await Promise.all([lasting.message(0), ending.message(0)]);
  redis.refuse();
  expect(await ending.ended).toBe("UNAVAILABLE");
  const failures = async () => `${(await gateway.scrape()).match(/^fenceline_renewals_total.*"error".*/gm)}`;
  const before = await failures();
  await until(async () => (await failures()) !== before, "the other renewal to fail");
  redis.heal();
  await lasting.message(1);
});

test("a Hold follows its credential: it outlasts a change that still covers its name, and no other", async () => {
  const [file, token] = [join(scratchFolder(), "tokens"), "secret-shop-0123456789"];
  const other = "other secret-other-0123456789 lock *\n";
  writeFileSync(file, `${other}shop ${token} lock a: b:`);
  const gateway = await gatewayHere(shared.redis, { security: { tokensFile: file } });
  const open = (transport, prefix, options = { token }) =>
    openHold(gateway.address, transport, { acquire: newLease(long, prefix + transport) }, options);
  const codes = (holds) => Promise.all(holds.map(({ ended }) => ended));
  const thrice = (code) => holdTransports.map(() => code);
  const [kept, narrowed, outside] = ["a:", "b:", "c:"].map((prefix) =>
    holdTransports.map((each) => open(each, prefix)),
  );
  expect(await codes(outside)).toEqual(thrice("PERMISSION_DENIED"));
  expect(await codes(holdTransports.map((each) => open(each, "a:", {})))).toEqual(thrice("UNAUTHENTICATED"));
  await Promise.all([...kept, ...narrowed].map((call) => call.message(0)));

  writeFileSync(file, `${other}shop ${token} lock a:`);
  expect(await codes(narrowed)).toEqual(thrice("PERMISSION_DENIED"));
  writeFileSync(file, other);
  expect(await codes(kept)).toEqual(thrice("UNAUTHENTICATED"));
});

describe("a caller that is blocked", () => {
  const intervals = { keepaliveMs: 50, connectionAgeMs: 300, heartbeatMs: 20 };
  const outlast = (acquire) =>
    until(async () => (await holderOf(acquire)).heldMs > 1.5 * short, "the lease to be renewed");

  test("keeps its lease over HTTP/2, though it answers no ping and its connection grows old", async () => {
    const proxy = await TcpProxy.start((await gatewayHere(shared.redis, { intervals })).address);
    onTestFinished(() => proxy.stop());
    const acquire = newLease(short);
    const call = openHold(proxy.address, "gRPC", { acquire });
    await call.message(0);
    proxy.hold();
    await outlast(acquire);
    proxy.letGo();
    await call.message(4);
  });

  test("is sent only the newest renewal once its connection is full", async () => {
    const acquire = newLease(short);
    const { connection, request } = await openHttp2(shared.gateway.address);
    connection.settings({ initialWindowSize: 0 });
    await once(connection, "localSettings");
    const stream = request("Hold").end(frame(encode("Hold", { acquire })));
    await once(stream, "response");
    await outlast(acquire);
    await calls.release(acquire);

    connection.settings({ initialWindowSize: 65_535 });
    const bytes = Buffer.concat(await stream.toArray());
    const newest = bytes.subarray(5 + bytes.readUInt32BE(1));
    expect(newest.length).toBe(5 + newest.readUInt32BE(1));
    expect(LockServiceStub.service.Hold.responseDeserialize(newest.subarray(5)).waitedMs).toBeGreaterThan(
      short / 2,
    );
  });

  async function openHttp1({ address }) {
    const [host, port] = address.split(":");
    const socket = createConnection({ host, port }).setEncoding("latin1");
    onTestFinished(() => socket.destroy());
    let text = "";
    socket.on("data", (chunk) => {
      text += chunk;
    });
    const post = (body, headers = "") => {
      socket.write("POST /fenceline.v1.LockService/Hold HTTP/1.1\r\nHost: a\r\n");
      socket.write(
        `Content-Type: application/connect+json\r\n${headers}Content-Length: ${body.length}\r\n\r\n`,
      );
      socket.write(body);
    };
    return { socket, post, received: (pattern) => until(() => pattern.test(text) && text, `${pattern}`) };
  }
  const enveloped = (request) => frame(Buffer.from(JSON.stringify(request)));

  test("need answer no heartbeat after the grant in HTTP/1.1, and can then reuse its connection", async () => {
    const gateway = await gatewayHere(shared.redis, { intervals });
    const { socket, post, received } = await openHttp1(gateway);
    const acquire = { ...newLease(short), waitMs: long };
    const first = newLease(long, acquire.name);
    await calls.acquire(first);
    const answer = (chunk) =>
      chunk.includes("leaseToken") ? socket.off("data", answer) : socket.write("\r\n");
    socket.on("data", answer);
    post(enveloped({ acquire }), "Fenceline-Heartbeat-Ms: 0\r\n");
    await received(/^HTTP\/1.1 200 .*x-accel-buffering: no.*\r\n\r\n(7\r\n\0{4}.{}\r\n){8}/s);
    await calls.release(first);
    await received(/leaseToken/);
    await outlast(acquire);
    await closing(connect(gateway.address, "json")).release(acquire);
    const text = await received(/{}\r\n0\r\n\r\n$/);
    expect(text.split("leaseToken")[1].match(/.{5}{}/gs)).toEqual(["\x02\0\0\0\x02{}"]);

    post(enveloped({ acquire: newLease(long) }));
    await received(/leaseToken.*leaseToken/s);
  });

  test.each([
    [Buffer.from('{"acquire": {}}'), /"invalid_argument","message":"the body must be one envelope/],
    [Buffer.of(), /must be one envelope/],
    [Buffer.concat([enveloped({}), enveloped({})]), /must be one envelope/],
    [enveloped({ acquire: 1 }), /acquire must be a JSON object/],
    [enveloped({ acquire: { ttlMs: "soon" } }), /ttl_ms must be a whole number/],
    [enveloped({ acquire: { ttl: 1 } }), /acquire has an unknown field; AcquireRequest has only/],
    [enveloped({ acquire: newLease(long) }), /"permission_denied"/, "Origin: null\r\n"],
    [enveloped({ acquire: newLease(long) }), /^HTTP\/1.1 501/, "Connect-Content-Encoding: gzip\r\n"],
    [enveloped({ acquire: newLease(long) }), /"deadline_exceeded"/, "Connect-Timeout-Ms: 400\r\n"],
  ])("is told why its request in HTTP/1.1 failed (%#)", async (body, reason, headers = "") => {
    const { post, received } = await openHttp1(shared.gateway);
    post(body, headers);
    expect(await received(/"message"/)).toMatch(reason);
  });
});
