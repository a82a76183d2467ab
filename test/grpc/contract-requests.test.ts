import { once } from "node:events";
import { beforeAll, describe, expect, test } from "vitest";
import { codeOf, connect, newLeaseToken, transports } from "../framework/vitest/calls.js";
import { encode, frame, long, newName, openHttp2, park, sharedCalls, sharedGateway } from "./support.js";

const shared = sharedGateway();
const fortnight = 14 * 24 * 3_600_000;
const forever = 31_536_000_000_000;
const secret = "a-secret-lease-token";

const valid = {
  acquire: { ttlMs: 1_000, leaseToken: secret },
  renew: { leaseToken: secret },
  release: { leaseToken: secret },
  inspect: {},
  listLocks: {},
  forceRelease: { fencingToken: 1 },
};
const badNames = ["", "n".repeat(513), "库".repeat(171), "a\uFFFD"];
const badTokens = ["a-secret-token!", secret.padEnd(129, "x"), "密".repeat(43), `${secret}\uFFFD`];
const badInt64s = [-1, "9007199254740992", "9223372036854775807"];
const each = (methods, key, values, more = {}) =>
  methods.flatMap((method) => values.map((value) => [method, key, { ...more, [key]: value }]));

const refused = [
  ...each(["acquire", "renew", "release", "inspect", "forceRelease"], "name", badNames),
  ...each(["acquire", "renew", "release", "inspect"], "leaseToken", badTokens),
  ...each(["renew", "release"], "leaseToken", [""]),
  ...each(["acquire"], "ttlMs", [undefined, 0]),
  ...each(["acquire", "renew"], "ttlMs", [99, fortnight + 1, 2 ** 32 - 1]),
  ...each(["acquire", "renew"], "longTtlMs", [99, forever + 1, "18446744073709551615"], { ttlMs: 0 }),
  ...each(["acquire", "renew"], "longTtlMs", [1_000], { ttlMs: 1_000 }),
  ...each(["acquire"], "waitMs", [3_600_001]),
  ...each(["acquire"], "owner", ["o".repeat(257)]),
  ...each(["acquire"], "mode", [4, -1]),
  ...each(["acquire"], "maxHolders", [0, 1_000_001], { mode: "MODE_SEMAPHORE" }),
  ...each(["acquire"], "maxHolders", [1]),
  ...each(["acquire"], "maxHolders", [2], { mode: "MODE_SHARED" }),
  ...each(["acquire"], "replaces", badInt64s),
  ...each(["acquire"], "replaces", [7], { leaseToken: "" }),
  ...each(["release"], "cooldownMs", [fortnight + 1]),
  ...each(["release", "forceRelease"], "fencingToken", badInt64s),
  ...each(["forceRelease"], "fencingToken", [0]),
  ...each(["forceRelease"], "reason", ["r".repeat(257)]),
  ...each(["listLocks"], "prefix", badNames.slice(1)),
  ...each(["listLocks"], "pageSize", [1_001]),
  ...each(["listLocks"], "pageToken", ["x", "stock:mi11", "00000000YQ"]),
];

describe.each(transports)("over %s", (transport) => {
  const calls = sharedCalls(shared, transport);

  test.each(refused)("%s refuses a bad %s by name, and changes nothing (%#)", async (method, key, fields) => {
    const name = newName();
    const error = await calls[method]({ name, ...valid[method], ...fields }).catch((error) => error);
    const field = key.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`);
    expect(error).toMatchObject({
      code: "INVALID_ARGUMENT",
      details: expect.stringMatching(`^${field} (must|needs)`),
    });
    expect(error.details).not.toContain("secret");
    expect((await calls.inspect({ name })).lock.holderCount).toBe(0);
  });

  test("takes every field at its bounds", async () => {
    const longest = { name: newName().padEnd(512, "n"), leaseToken: "t".repeat(128) };
    const grant = await calls.acquire({
      ...longest,
      ttlMs: fortnight,
      waitMs: 3_600_000,
      owner: "o".repeat(256),
      mode: "MODE_SEMAPHORE",
      maxHolders: 1_000_000,
      maxWaiters: 2 ** 32 - 1,
    });
    expect(grant.ttlMs).toBe(fortnight);
    expect((await calls.renew({ ...longest, ttlMs: fortnight })).ttlMs).toBe(fortnight);
    const missing = { name: longest.name, fencingToken: Number.MAX_SAFE_INTEGER, reason: "r".repeat(256) };
    expect((await calls.forceRelease(missing)).released).toBe(false);
    expect((await calls.release({ ...longest, cooldownMs: fortnight })).released).toBe(true);

    const shortest = { name: transport[0], leaseToken: "t".repeat(16), ttlMs: 100 };
    expect(await codeOf(calls.acquire(shortest))).toBe("OK");
  });

  test.each([2 ** 31, 2 ** 32 + 100, forever])(
    "a lease of %d ms fills the 32-bit fields, and no more",
    async (longTtlMs) => {
      const lease = { name: newName(), leaseToken: newLeaseToken() };
      const { fencingToken, ...grant } = await calls.acquire({ ...lease, longTtlMs });
      expect(grant).toMatchObject({ ttlMs: 2 ** 31 - 1, longTtlMs });
      const renewal = await calls.renew({ ...lease, longTtlMs: forever });
      expect(renewal).toMatchObject({ ttlMs: 2 ** 31 - 1, longTtlMs: forever });

      const [holder] = (await calls.inspect(lease)).lock.holders;
      for (const shown of [holder, await calls.forceRelease({ name: lease.name, fencingToken })]) {
        expect(shown.remainingMs).toBe(2 ** 31 - 1);
        expect(forever - shown.longRemainingMs).toBeLessThan(long);
      }
      expect((await calls.release(lease)).released).toBe(true);
    },
  );
});

describe("bytes that no stub would send", () => {
  test("a name that isn't UTF-8 is refused, not merged with another", async () => {
    const { exchange } = await openHttp2(shared.gateway.address);
    const request = { name: "bad:?", ttlMs: long };
    const spoil = (bytes) => frame(bytes.map((byte) => (byte === 0x3f ? 0xff : byte)));
    const unary = await exchange("Acquire", spoil(encode("Acquire", request)));
    expect(unary).toMatchObject({
      code: "INVALID_ARGUMENT",
      details: expect.stringMatching(/^name .*UTF-8/),
    });
    const session = await exchange(
      "Session",
      spoil(encode("Session", { operations: [{ id: 1, acquire: request }] })),
    );
    expect(session.messages).toMatchObject([{ answers: [{ id: 1, code: 3, message: unary.details }] }]);
  });

  test.each(["Acquire", "Session"])("a malformed %s message gets INVALID_ARGUMENT", async (rpc) => {
    const { exchange } = await openHttp2(shared.gateway.address);
    expect(await exchange(rpc, frame(Buffer.from([0x0f, 0xff])))).toMatchObject({
      code: "INVALID_ARGUMENT",
      details: `the message is not a well-formed ${rpc}Request`,
    });
  });

  test("a deadline that is a year away is as good as none", async () => {
    const { exchange } = await openHttp2(shared.gateway.address);
    const request = { name: newName(), ttlMs: 100, waitMs: long };
    for (const timeout of ["8760H", "525600M", "31536000S", "2160000S", "600H"]) {
      const headers = { "grpc-timeout": timeout };
      expect((await exchange("Acquire", frame(encode("Acquire", request)), headers)).code).toBe("OK");
    }
  });

  test("an Acquire whose deadline passed while it was being sent takes nothing", async () => {
    const { request, exchange } = await openHttp2(shared.gateway.address);
    const name = newName();
    const acquire = frame(encode("Acquire", { name, ttlMs: long }));
    const late = request("Acquire", { "grpc-timeout": "50m" }).resume();
    late.write(acquire);
    await once(late, "response");
    await once(late.end(), "close");
    expect((await exchange("Acquire", acquire)).code).toBe("OK");
  });

  test("a field from a later contract is ignored", async () => {
    const { exchange } = await openHttp2(shared.gateway.address);
    const bytes = Buffer.concat([
      encode("Acquire", { name: newName(), ttlMs: long }),
      Buffer.from([0x78, 0x01]),
    ]);
    expect((await exchange("Acquire", frame(bytes))).code).toBe("OK");
  });
});

describe("listing", () => {
  // In UTF-16, which JavaScript sorts by, the last two are the other way round.
  const ordered = ["B", "a", "a*", "ab", "库", "～", "😀"].map((suffix) => `order:${suffix}`);
  const many = Array.from({ length: 101 }, (_, index) => `many:${`${index}`.padStart(3, "0")}`);
  let readers: number[];

  beforeAll(async () => {
    const calls = connect(shared.gateway.address, "session");
    await Promise.all([...ordered.toReversed(), ...many].map((name) => calls.acquire({ name, ttlMs: long })));
    const grants = Array.from({ length: 1_001 }, () =>
      calls.acquire({ name: "readers", mode: "MODE_SHARED", ttlMs: long }),
    );
    readers = (await Promise.all(grants)).map((grant) => grant.fencingToken).sort((a, b) => a - b);
    calls.close();
  });

  describe.each(transports)("over %s", (transport) => {
    const calls = sharedCalls(shared, transport);
    const names = (page) => page.locks.map((lock) => lock.name);

    test("ListLocks pages through names in byte order", async () => {
      const pages = [];
      let pageToken = "";
      do {
        const page = await calls.listLocks({ prefix: "order:", pageSize: 3, pageToken });
        pages.push(names(page));
        pageToken = page.nextPageToken;
      } while (pageToken);
      expect(pages).toEqual([ordered.slice(0, 3), ordered.slice(3, 6), ordered.slice(6)]);
    });

    test("ListLocks matches a prefix literally, and an empty one matches all", async () => {
      expect(names(await calls.listLocks({ prefix: "order:a*" }))).toEqual(["order:a*"]);
      expect(names(await calls.listLocks({ pageSize: 1_000 }))).toEqual(
        expect.arrayContaining([...ordered, ...many]),
      );
    });

    test("ListLocks gives 100 unless told, and no token with the last page", async () => {
      const first = await calls.listLocks({ prefix: "many:" });
      expect(names(first)).toEqual(many.slice(0, 100));
      const last = await calls.listLocks({ prefix: "many:", pageToken: first.nextPageToken });
      expect(last).toMatchObject({ locks: [{ name: many[100] }], nextPageToken: "" });
      const cut = first.nextPageToken.slice(0, -3);
      expect(await codeOf(calls.listLocks({ prefix: "many:", pageToken: cut }))).toBe("INVALID_ARGUMENT");
    });

    test("ListLocks shows waiters, and leaves out a lock that is free again", async () => {
      const lease = { name: newName(), leaseToken: newLeaseToken() };
      await calls.acquire({ ...lease, ttlMs: long, owner: "me" });
      const { call } = await park(calls, { name: lease.name });
      expect((await calls.listLocks({ prefix: lease.name })).locks).toMatchObject([
        { waiters: 1, holderCount: 1, holders: [{ owner: "me", mode: "MODE_EXCLUSIVE", maxHolders: 0 }] },
      ]);
      await calls.release(lease);
      await calls.release({ name: lease.name, leaseToken: (await call).leaseToken });
      expect(await calls.listLocks({ prefix: lease.name })).toEqual({ locks: [], nextPageToken: "" });
    });

    test("Inspect shows the first 1,000 holders and ListLocks the first 10, and both count all", async () => {
      const shown = (lock) => [lock.holderCount, lock.holders.map((holder) => holder.fencingToken)];
      expect(shown((await calls.inspect({ name: "readers" })).lock)).toEqual([
        1_001,
        readers.slice(0, 1_000),
      ]);
      expect(shown((await calls.listLocks({ prefix: "readers" })).locks[0])).toEqual([
        1_001,
        readers.slice(0, 10),
      ]);
    });
  });
});
