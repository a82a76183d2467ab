// Run by .ci/slow/65-any-language.sh, which installs PHP's gRPC and generates its client.
import { join } from "node:path";
import { afterAll, beforeAll, describe, test } from "vitest";
import { LockClient } from "../../../client/typescript/index.js";
import { cleanEnvironment, Gateway, projectRoot } from "../../framework/gateway.js";
import { Process, until } from "../../framework/processes.js";
import { TcpProxy } from "../../framework/proxy.js";
import { RedisServer } from "../../framework/redis.js";

const folder = join(projectRoot, "examples/any-language");
const allSteps = 8;

let gateway: Gateway;
let locks: LockClient;

beforeAll(async () => {
  gateway = await Gateway.start((await RedisServer.start()).url);
  await gateway.granting();
  locks = new LockClient({ address: gateway.address });
});
afterAll(() => locks.close());

const environment = (address) => ({ ...cleanEnvironment(), FENCELINE_ADDRESS: address });

function start(name, { waitSeconds = 50, address = gateway.address } = {}) {
  const options = { cwd: join(folder, "php"), env: environment(address) };
  return new Process("php", ["example.php", name, `${waitSeconds}`], options);
}

/** The fencing token of each step so far. */
const steps = (example) =>
  [...example.output.matchAll(/^step \d with fencing token (\d+)$/gm)].map((match) => Number(match[1]));

const queued = (name, count) =>
  until(async () => (await locks.inspect(name)).waiters === count, `${count} waiters`);

describe.concurrent("the PHP example", () => {
  test("waits for its turn, outlives its first lease, and releases", async ({ expect }) => {
    const name = "小米11库存";
    const first = await locks.acquire(name);
    const example = start(name);
    await queued(name, 1);
    await first.release();

    expect(await example.exited, example.output).toBe(0);
    expect(steps(example)[0]).toBeGreaterThan(first.fencingToken);
    expect(steps(example)).toEqual(Array(allSteps).fill(steps(example)[0]));
    expect((await locks.inspect(name)).holders).toEqual([]);
  });

  test("gets the same lease when its grant's answer is lost", async ({ expect }) => {
    const name = "lost-answer";
    const proxy = await TcpProxy.start(gateway.address);
    const first = await locks.acquire(name);
    const example = start(name, { address: proxy.address });
    await queued(name, 1);
    proxy.hold("replies");
    await first.release();
    // The grant's answer is the only message that repeats the lease token.
    await until(() => /[0-9a-zA-Z]{26}/.test(proxy.held("replies")), "the grant's answer");
    const [granted] = (await locks.inspect(name)).holders;
    proxy.cut();
    proxy.heal();

    expect(await example.exited, example.output).toBe(0);
    expect(steps(example)).toEqual(Array(allSteps).fill(granted.fencingToken));
  });

  test("takes its lease to a new Hold when its connection breaks", async ({ expect }) => {
    const name = "broken";
    const proxy = await TcpProxy.start(gateway.address);
    const example = start(name, { address: proxy.address });
    await example.printed(/step 1/);
    proxy.cut();

    expect(await example.exited, example.output).toBe(0);
    expect(steps(example)).toEqual(Array(allSteps).fill(steps(example)[0]));
  });

  test("stops when its lease is revoked", async ({ expect }) => {
    const name = "revoked";
    const example = start(name);
    await example.printed(/step 1/);
    await locks.forceRelease(name, { fencingToken: steps(example)[0] });

    expect(await example.exited).toBe(1);
    expect(example.output).toContain("stopped: status 5"); // NOT_FOUND
    expect(steps(example).length).toBeLessThan(allSteps);
  });

  test("stops by its own timer before the next holder starts, when the network goes silent", async ({
    expect,
  }) => {
    const name = "silent";
    const gatewaySide = await TcpProxy.start(gateway.address);
    const proxy = await TcpProxy.start(gatewaySide.address);
    const example = start(name, { address: proxy.address });
    await example.printed(/step 1/);
    proxy.blackHole();
    gatewaySide.cut(); // The gateway stops renewing, and the example can't hear of it.
    const next = await locks.acquire(name);
    const stepsAtHandOver = steps(example);

    expect(await example.exited).toBe(1);
    expect(example.output).toContain("stopped: ");
    expect(steps(example)).toEqual(stepsAtHandOver);
    await next.release();
  });

  test("gives up on a lock that stays taken, and leaves the holder alone", async ({ expect }) => {
    const name = "taken";
    const holder = await locks.acquire(name);
    const example = start(name, { waitSeconds: 0.3 });

    expect(await example.exited).toBe(1);
    expect(example.output).toMatch(/^stopped: status 10/); // ABORTED
    expect(await locks.inspect(name)).toMatchObject({
      waiters: 0,
      holders: [{ fencingToken: holder.fencingToken }],
    });
    await holder.release();
  });
});

test("the PHP example keeps its lease while it is blocked for longer than that", async ({ expect }) => {
  const name = "blocked";
  const example = start(name);
  await example.printed(/step 1/);
  example.freeze();
  await until(async () => (await locks.inspect(name)).holders[0].heldMs > 5_000, "the lease to be renewed");
  example.thaw();

  expect(await example.exited, example.output).toBe(0);
  expect(steps(example)).toEqual(Array(allSteps).fill(steps(example)[0]));
});

test("grpcurl holds a lock for longer than its lease, and releases it", async ({ expect }) => {
  const script = new Process(join(folder, "grpcurl.sh"), [], { env: environment(gateway.address) });
  expect(await script.exited, script.output).toBe(0);

  const [inspected, released] = script.output.split(/^(?=\{)/m).map((text) => JSON.parse(text));
  expect(inspected).toMatchObject({ heldByToken: true, lock: { holders: [{ owner: "grpcurl" }] } });
  expect(Number(inspected.lock.holders[0].heldMs)).toBeGreaterThan(3_000);
  expect(released).toEqual({ released: true });
});
