import { inspect } from "node:util";
import { expect, onTestFinished, test, vi } from "vitest";
import { LockClient, LockError } from "../../client/typescript/index.js";
import { freePort } from "../framework/processes.js";
import { clientOf, failureOf } from "./support.js";

const nowhere = `127.0.0.1:${await freePort()}`;

test.each([
  ["ttlMs", (c) => c.acquire("a", { ttlMs: 2 ** 32 + 1_000 })],
  ["ttlMs", (c) => c.acquire("a", { ttlMs: 99 })],
  ["ttlMs", (c) => c.acquire("a", { ttlMs: Number.NaN })],
  ["ttlMs", (c) => c.acquire("a", { ttlMs: "5000" })],
  ["waitMs", (c) => c.acquire("a", { waitMs: -1 })],
  ["waitMs", (c) => c.tryAcquire("a", { waitMs: 2 ** 32 })],
  ["maxHolders", (c) => c.acquire("a", { maxHolders: 0 })],
  ["maxHolders", (c) => c.acquire("a", { maxHolders: 2.5 })],
  ["maxHolders", (c) => c.acquire("a", { maxHolders: 2, mode: "exclusive" })],
  ["maxWaiters", (c) => c.acquire("a", { maxWaiters: 0 })],
  ["mode", (c) => c.acquire("a", { mode: "read" })],
  ["autoRenew", (c) => c.acquire("a", { autoRenew: "false" })],
  ["signal", (c) => c.acquire("a", { signal: new AbortController() })],
  ['unknown option "ttl"', (c) => c.acquire("a", { ttl: 5_000 })],
  ["options", (c) => c.acquire("a", 5_000)],
  ["name", (c) => c.acquire("")],
  ["name", (c) => c.acquire(42)],
  ["name", (c) => c.acquire("库".repeat(171))],
  ["surrogate", (c) => c.acquire("a\ud83d")],
  ["surrogate", (c) => c.acquire("a", { owner: "\ude00" })],
  ["surrogate", (c) => c.acquireAll(["a", "\ud83d"])],
  ["surrogate", (c) => c.list("\ud83d").next()],
  ["names", (c) => c.acquireAll([])],
  ["names", (c) => c.acquireAll("abc")],
  ["function", (c) => c.withLock("a", {})],
  ["fencingToken", (c) => c.forceRelease("a", {})],
  ["reason", (c) => c.forceRelease("a", { fencingToken: 1, reason: "x".repeat(257) })],
])("bad input is refused before anything is sent, naming %s (%#)", async (cause, call) => {
  const error = await failureOf(call(clientOf(nowhere)));
  expect(error).toBeInstanceOf(LockError);
  expect(error).toMatchObject({ code: "INVALID_ARGUMENT", message: expect.stringContaining(cause) });
});

const nothing = (names, value) => Object.fromEntries(names.split(" ").map((name) => [name, value]));

test.each([undefined, null])("%s counts as left out, for options and for their values", async (value) => {
  const options = nothing("ttlMs waitMs mode maxHolders maxWaiters owner signal autoRenew", value);
  new LockClient(value);
  new LockClient(nothing("address token tokenFile tls allowInsecureToken retryMs", value));
  new LockClient({ tls: nothing("ca cert key caFile certFile keyFile serverName", value) });
  const client = clientOf([nowhere, value], { retryMs: 500 });
  const calls = [value, options].flatMap((given) => [
    client.withLock("a", given, () => {}),
    client.acquire("a", given),
    client.tryAcquire("a", given),
    client.acquireAll(["a"], given),
  ]);
  calls.push(
    client.list(value).next(),
    client.forceRelease("a", { fencingToken: 1, ...nothing("immediate reason", value) }),
  );
  for (const error of await Promise.all(calls.map(failureOf))) {
    expect(error.message).toBe(`no gateway is available (${nowhere}: connect ECONNREFUSED ${nowhere})`);
  }
});

// A client connects on first use, so none of the following opens a connection.

test.each([
  "http://localhost:50051",
  "localhost:0",
  "localhost:70000",
  "::1:50051",
  "50051",
  "[1.2]:5",
  " , ",
])("the address %j is refused", (address) =>
  expect(() => new LockClient({ address })).toThrow(/^address must/),
);

test("a password in a URL given as the address isn't repeated", () => {
  expect(() => new LockClient({ address: "redis://me:hunter2@localhost" })).toThrow(/not "…@localhost"$/);
});

test.each(["gateway.invalid:1", "192.0.2.1:1", "127.0.0.1.invalid:1", "localhost:1,[2001:db8::1]:1"])(
  "a token isn't sent in clear text to %s unless allowed",
  (address) => {
    expect(() => new LockClient({ address, token: "secret" })).toThrow(/clear text.*allowInsecureToken/);
    expect(() => new LockClient({ address, token: "secret", allowInsecureToken: true })).not.toThrow();
    expect(() => new LockClient({ address, token: "secret", tls: true })).not.toThrow();
  },
);

test.each(["127.0.0.2:1", "LocalHost:1", "[::1]:1"])("a token may go in clear text to %s", (address) => {
  expect(() => new LockClient({ address, token: "secret" })).not.toThrow();
});

test("a token is neither shown by the client nor by the error that refuses it", () => {
  expect(inspect(new LockClient({ token: "secret" }), { depth: 20, showHidden: true })).not.toContain(
    "secret",
  );
  expect(() => new LockClient({ token: "sec\r\nret: 1" })).toThrow(
    /^token must be a string of printable ASCII$/,
  );
});

test("TLS options that can't work are refused at once", () => {
  const pem = "-----BEGIN CERTIFICATE-----\n-----END CERTIFICATE-----";
  expect(() => new LockClient({ tls: { ca: "ca.crt" } })).toThrow(/contents of a PEM file/);
  expect(() => new LockClient({ tls: { cert: pem } })).toThrow(/go together/);
  expect(() => new LockClient({ tls: { cert: pem, key: pem } })).toThrow(/can't be used/);
  expect(() => new LockClient({ ssl: true })).toThrow(/unknown option "ssl"/);
});

test.each([
  [{ tokenFile: "/dev/null" }, {}, "cannot use tokenFile /dev/null: it is empty"],
  [{ tokenFile: "pasted-secret" }, {}, /^cannot read tokenFile \(ENOENT[^-]*not the file's contents$/],
  [{ tokenFile: "" }, {}, "tokenFile must be a file's path"],
  [{ token: "a", tokenFile: "b" }, {}, "not both"],
  [{ tls: { caFile: "package.json" } }, {}, "cannot use tls.caFile package.json: it is not a PEM file"],
  [{ tls: { ca: "-----BEGIN CERTIFICATE-----\nMII" } }, {}, "tls.ca is cut short"],
  [{}, { FENCELINE_CERT: "/no/such.pem" }, "cannot read FENCELINE_CERT /no/such.pem"],
  [{}, { FENCELINE_CA: "$SECRETS/ca.pem" }, "FENCELINE_CA has a variable that was not expanded"],
  [{}, { FENCELINE_TLS: "maybe" }, "FENCELINE_TLS must be true or false"],
  [{ address: "gateway.invalid", token: "a" }, { FENCELINE_TLS: "False" }, "clear text"],
])("the options %j with the variables %j are refused at once", (options, variables, message) => {
  onTestFinished(() => void vi.unstubAllEnvs());
  for (const [name, value] of Object.entries(variables)) vi.stubEnv(name, value);
  expect(() => new LockClient(options)).toThrow(message);
});

test("with no gateway, a call fails after retryMs, however long its wait, and names each address", async () => {
  const other = `localhost:${await freePort()}`;
  const error = await failureOf(
    clientOf([nowhere, other], { retryMs: 500 }).acquire("a", { waitMs: Infinity }),
  );
  expect(error.code).toBe("UNAVAILABLE");
  expect(error.message).toContain(`${nowhere}: connect ECONNREFUSED`);
  expect(error.message).toContain(`${other}: connect E`);
});
