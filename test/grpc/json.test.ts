// What only JSON over HTTP has. The contract's tests run over it too.
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { createConnection } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import { createFileRegistry, fromBinary } from "@bufbuild/protobuf";
import { FileDescriptorSetSchema } from "@bufbuild/protobuf/wkt";
import { Code, createClient } from "@connectrpc/connect";
import { createConnectTransport, Http2SessionManager } from "@connectrpc/connect-node";
import { describe, expect, onTestFinished, test } from "vitest";
import { maxJsonBytes } from "../../server/api/limits.js";
import { until } from "../framework/processes.js";
import { newLeaseToken } from "../framework/vitest/calls.js";
import { gatewayHere, long, newName, queued, sharedCalls, sharedGateway } from "./support.js";

const shared = sharedGateway();
const elsewhere = sharedCalls(shared, "unary");
const pathOf = (rpc) => `/fenceline.v1.LockService/${rpc}`;
const secret = "a-secret-lease-token";

async function post(rpc, body, headers = {}, method = "POST") {
  const response = await fetch(`http://${shared.gateway.address}${pathOf(rpc)}`, {
    method,
    headers: { "content-type": "application/json", ...headers },
    body: body?.constructor === Object ? JSON.stringify(body) : body,
  });
  return { status: response.status, headers: response.headers, body: await response.json() };
}

async function taken() {
  const holder = { name: newName(), leaseToken: newLeaseToken() };
  await elsewhere.acquire({ ...holder, ttlMs: long });
  return holder;
}

const holderCount = async (name) => (await elsewhere.inspect({ name })).lock.holderCount;

describe("a body", () => {
  test("takes either spelling, numbers as strings and nulls, and its answer has 64-bit numbers as strings", async () => {
    const name = newName();
    const request = { name, ttl_ms: "60000", leaseToken: secret, mode: 2, owner: null };
    expect((await post("Acquire", request)).body).toEqual({
      leaseToken: secret,
      fencingToken: expect.stringMatching(/^\d+$/),
      ttlMs: 60_000,
      longTtlMs: "60000",
      waitedMs: expect.any(Number),
      alreadyHeld: false,
    });
    const { body } = await post("Inspect", `\uFEFF{"name": "${name}"}\r\n`);
    expect(body.lock.holders).toMatchObject([{ mode: "MODE_SHARED", heldMs: expect.any(String) }]);
  });

  test.each([
    ...[-1, 2 ** 32 + 1_000, 1_000.5, "soon", "", true, [1_000], {}].map((ttlMs) => [
      { ttlMs },
      /^ttl_ms must/,
    ]),
    ...["9223372036854775808", 1.5, "1.5", 1e300].map((replaces) => [{ replaces }, /^replaces must/]),
    [{ ttlMs: 0, longTtlMs: "-1" }, /^long_ttl_ms must/],
    ...[7, ["a"], "a\uD800"].map((name) => [{ name }, /^name must/]),
    [{ leaseToken: `${secret}\uDC00` }, /^lease_token must/],
    [{ waitMs: secret }, /^wait_ms must/],
    ...["shared", "", true].map((mode) => [{ mode }, /^mode must be one of .*MODE_SHARED/]),
    [{ [secret]: 1 }, /unknown field.* waitMs/],
    [JSON.parse('{"__proto__": {}}'), /unknown field/],
    [{ ttl_ms: 1_000 }, /both spellings/],
  ])("with %j is refused by name, and takes nothing", async (fields, message) => {
    const name = newName();
    const { status, body } = await post("Acquire", { name, ttlMs: long, ...fields });
    expect([status, body]).toEqual([
      400,
      { code: "invalid_argument", message: expect.stringMatching(message) },
    ]);
    expect(body.message).not.toContain("secret");
    expect(await holderCount(name)).toBe(0);
  });

  test.each([
    "",
    "null",
    "[]",
    `"${secret}"`,
    `{"leaseToken": ${secret}}`,
    "[".repeat(8_000) + "]".repeat(8_000),
    Buffer.from('{"name": "caf\xe9"}', "latin1"),
  ])("that is no JSON object in UTF-8 is refused (%#)", async (text) => {
    expect((await post("Inspect", text)).body).toEqual({
      code: "invalid_argument",
      message: expect.stringMatching(/^the body must be [\w -]+$/),
    });
  });

  test("may be as long as the limit, and no longer", async () => {
    const padded = (bytes) => post("Inspect", '{"name": "a"}'.padEnd(bytes));
    expect((await padded(maxJsonBytes)).status).toBe(200);
    expect(await padded(maxJsonBytes + 1)).toMatchObject({
      status: 429,
      body: { code: "resource_exhausted" },
    });
  });
});

test.each([
  ["Acquire", { origin: "https://example.com" }, "POST", 403],
  ["Acquire", { origin: "null" }, "POST", 403],
  ["Acquire", { "content-type": "text/plain" }, "POST", 415],
  ["Acquire", { "content-type": "text/plain; application/json" }, "POST", 415],
  ["Acquire", { "content-type": "application/x-www-form-urlencoded" }, "POST", 415],
  ["Acquire", { "content-type": "Application/JSON; charset=UTF-8" }, "POST", 200],
  ["Acquire", { "content-encoding": "gzip" }, "POST", 501],
  ["Acquire", { "connect-timeout-ms": "1s" }, "POST", 400],
  ["Acquire", { "connect-timeout-ms": "9999999999" }, "POST", 200],
  ["Acquire", {}, "PUT", 405],
  ["Acquire", {}, "OPTIONS", 405],
  ["Session", {}, "POST", 404],
])("%s with %j by %s gets %d and its request id", async (rpc, headers, method, status) => {
  const name = newName();
  const response = await post(
    rpc,
    { name, ttlMs: long },
    { ...headers, "fenceline-request-id": name },
    method,
  );
  expect([response.status, response.headers.get("fenceline-request-id")]).toEqual([status, name]);
  expect(await holderCount(name)).toBe(status === 200 ? 1 : 0);
});

test("a refusal is counted as one over gRPC is", async () => {
  const count = async () =>
    Number(
      /refusals_total{code="NOT_FOUND"} (\d+)/.exec(await (await shared.gateway.http("/metrics")).text())[1],
    );
  const before = await count();
  expect((await post("Renew", { name: newName(), leaseToken: secret })).status).toBe(404);
  expect(await count()).toBe(before + 1);
});

describe("a connection", () => {
  const intervals = { keepaliveMs: 100, heartbeatMs: 20 };
  const asksForHeartbeats = "Fenceline-Heartbeat-Ms: 0\r\n";
  const fortyHeartbeats = /^HTTP\/1.1 200 .*x-accel-buffering: no.*\r\n\r\n(1\r\n \r\n){40}/s;

  function request(rpc, message, headers = "", version = "1.1") {
    const body = JSON.stringify(message);
    const head = `POST ${pathOf(rpc)} HTTP/${version}\r\nHost: a\r\nContent-Type: application/json\r\n`;
    return `${head}${headers}Content-Length: ${body.length}\r\n\r\n${body}`;
  }

  const wait = ({ name }, ...more) => request("Acquire", { name, ttlMs: long, waitMs: long }, ...more);

  async function open({ address }) {
    const [host, port] = address.split(":");
    const socket = createConnection({ host, port, noDelay: true }).on("error", () => {});
    onTestFinished(() => socket.destroy());
    let received = "";
    socket.on("data", (chunk) => {
      received += chunk;
    });
    await once(socket, "connect");
    return Object.assign(socket, {
      received: (pattern) => until(() => pattern.test(received) && received, `${pattern}`),
      dropped: () => until(() => socket.destroyed, "the connection to close"),
    });
  }

  test("gets heartbeats during a wait only if it asks for them", async () => {
    const gateway = await gatewayHere(shared.redis, { intervals });
    const holder = await taken();
    const [plain, old, asking] = [await open(gateway), await open(gateway), await open(gateway)];
    const shares = { name: holder.name, ttlMs: long, waitMs: long, mode: "MODE_SHARED" };
    plain.write(request("Acquire", shares));
    old.write(request("Acquire", shares, asksForHeartbeats, "1.0"));
    asking.write(request("Acquire", shares, asksForHeartbeats));
    // This outlasts the patience for a slow client, and none of the three answers a heartbeat.
    await asking.received(fortyHeartbeats);
    await queued(elsewhere, holder.name, 3);
    await elsewhere.release(holder);
    expect(await plain.received(/}$/)).toMatch(/^HTTP\/1.1 200 .*content-length.*\r\n\r\n{"leaseToken/s);
    expect(await old.received(/}$/)).toMatch(/\r\n\r\n +{"leaseToken/);
    expect(await asking.received(/0\r\n\r\n$/)).toContain('\r\n{"leaseToken');
  });

  test("gets a failure in the body after a heartbeat, and with its own status before the first", async () => {
    const waiting = { name: (await taken()).name, ttlMs: long, waitMs: 100 };
    const answers = await Promise.all(
      ["0", "60000", "soon"].map((firstMs) =>
        post("Acquire", waiting, { "fenceline-heartbeat-ms": firstMs }),
      ),
    );
    expect(answers).toMatchObject([
      { status: 200, body: { code: "aborted" } },
      { status: 409, body: { code: "aborted" } },
      { status: 400, body: { message: expect.stringContaining("Fenceline-Heartbeat-Ms") } },
    ]);
  });

  test("keeps its place while it answers heartbeats, and loses it when it stops", async () => {
    const holder = await taken();
    const socket = await open(await gatewayHere(shared.redis, { intervals }));
    const answer = () => socket.write("\r\n");
    socket.on("data", answer).write(wait(holder, asksForHeartbeats));
    await socket.received(fortyHeartbeats);
    await queued(elsewhere, holder.name, 1);
    socket.off("data", answer);
    await queued(elsewhere, holder.name, 0);
  });

  test("is closed if its request comes too slowly, but not if it is idle", async () => {
    const gateway = await gatewayHere(shared.redis, { intervals });
    const whole = request("Inspect", { name: "a" });
    const idle = await open(gateway);
    idle.write(whole);
    await idle.received(/}$/);
    const starts = ["", "P", whole.slice(0, 60), whole.slice(0, -1), `${whole}`];
    const slow = await Promise.all(starts.map(() => open(gateway)));
    for (const [index, socket] of slow.entries()) socket.write(starts[index]);
    const trickling = slow.at(-1);
    await trickling.received(/}$/);
    trickling.write(`POST ${pathOf("Inspect")} HTTP/1.1\r\nX: `);
    const drip = setInterval(() => trickling.write("x"), 20);
    onTestFinished(() => clearInterval(drip));
    for (const socket of slow) await socket.dropped();
    idle.write(whole);
    expect(await idle.received(/200 OK.*200 OK/s)).not.toContain("close");
  });

  test("is closed once it is old and idle", async () => {
    const socket = await open(
      await gatewayHere(shared.redis, { intervals: { ...intervals, connectionAgeMs: 200 } }),
    );
    socket.write(request("Inspect", { name: "a" }));
    await socket.dropped();
    expect(await socket.received(/}$/)).toMatch(/^HTTP\/1.1 200/);
  });

  test("that is idle doesn't hold up a drain", async () => {
    const gateway = await gatewayHere(shared.redis, { intervals: { drainMs: long } });
    const socket = await open(gateway);
    socket.write(request("Inspect", { name: "a" }));
    await socket.received(/}$/);
    await gateway.stop();
    expect(await socket.dropped()).toBe(true);
  });

  test("that offers an upgrade to HTTP/2, as Java's client does, goes on in HTTP/1.1", async () => {
    const socket = await open(shared.gateway);
    const offer = "Connection: Upgrade, HTTP2-Settings\r\nUpgrade: h2c\r\nHTTP2-Settings: AAMAAABk\r\n";
    const [head, body] = request("Inspect", { name: "a" }, offer).split(/(?={)/);
    socket.write(head + body);
    await socket.received(/}$/);
    socket.write(head);
    await sleep(5);
    socket.write(body);
    expect(await socket.received(/}HTTP.*}$/s)).toMatch(/^HTTP\/1.1 200.*}HTTP\/1.1 200/s);
  });

  test("may send its request a byte at a time", async () => {
    const socket = await open(shared.gateway);
    const whole = request("Inspect", { name: "a" });
    for (const part of [...whole.slice(0, 4), whole.slice(4)]) {
      socket.write(part);
      await sleep(5);
    }
    expect(await socket.received(/}$/)).toMatch(/^HTTP\/1.1 200/);
  });

  test("is closed if it pipelines, and its calls take nothing", async () => {
    const socket = await open(shared.gateway);
    const [holder, name] = [await taken(), newName()];
    socket.write(wait(holder));
    await queued(elsewhere, holder.name, 1);
    socket.write(wait({ name }));
    await socket.dropped();
    await queued(elsewhere, holder.name, 0);
    expect(await holderCount(name)).toBe(0);
  });
});

describe.each(["1.1", "2"])("Connect's own client, over HTTP/%s", (httpVersion) => {
  function connectClient() {
    const image = execFileSync("node_modules/.bin/buf", ["build", "--as-file-descriptor-set", "-o", "-"]);
    const service = createFileRegistry(fromBinary(FileDescriptorSetSchema, image)).getService(
      "fenceline.v1.LockService",
    );
    const baseUrl = `http://${shared.gateway.address}`;
    const sessionManager = new Http2SessionManager(baseUrl);
    onTestFinished(() => sessionManager.abort());
    return createClient(
      service,
      createConnectTransport({ baseUrl, httpVersion, sessionManager, useBinaryFormat: false }),
    );
  }

  test("makes every call, reads the errors, and cancels a wait", async () => {
    const [client, name] = [connectClient(), newName()];
    const { leaseToken, fencingToken } = await client.acquire({ name, longTtlMs: 2n ** 40n });
    expect(await client.renew({ name, leaseToken, ttlMs: 100 })).toMatchObject({ fencingToken });
    expect(await client.inspect({ name })).toMatchObject({ lock: { holders: [{ fencingToken, mode: 1 }] } });
    expect(await client.listLocks({ prefix: name })).toMatchObject({ locks: [{ name }] });

    const waiting = { name, ttlMs: long, waitMs: long };
    await expect(client.acquire({ name, ttlMs: long })).rejects.toMatchObject({ code: Code.Aborted });
    const hangUp = new AbortController();
    const cancelled = client
      .acquire(waiting, { signal: hangUp.signal, timeoutMs: long })
      .catch(({ code }) => code);
    await queued(elsewhere, name, 1);
    hangUp.abort();
    expect(await cancelled).toBe(Code.Canceled);
    await queued(elsewhere, name, 0);

    expect(await client.forceRelease({ name, fencingToken })).toMatchObject({ released: true });
    await expect(client.renew({ name, leaseToken })).rejects.toMatchObject({ code: Code.NotFound });
    const tooLong = client.inspect({ name: "n".repeat(100_000) });
    await expect(tooLong).rejects.toMatchObject({ code: Code.ResourceExhausted });
    expect(await client.release({ name, leaseToken })).toMatchObject({ released: true });
  });
});
