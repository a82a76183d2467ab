// Run by .ci/slow/65-any-language.sh, which installs the languages and generates their clients.
import { hostname } from "node:os";
import { join } from "node:path";
import { afterAll, beforeAll, describe, test } from "vitest";
import { LockClient } from "../../../client/typescript/index.js";
import { cleanEnvironment, Gateway, projectRoot } from "../../framework/gateway.js";
import { Process, until } from "../../framework/processes.js";
import { TcpProxy } from "../../framework/proxy.js";
import { RedisServer } from "../../framework/redis.js";

const folder = join(projectRoot, "examples/any-language");
const commands = {
  python: ["python3", "example.py"],
  go: ["./example"],
  php: ["php", "example.php"],
};
const languages = Object.keys(commands);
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

function start(language, name, { waitSeconds = 50, address = gateway.address } = {}) {
  const [program, ...args] = commands[language];
  const options = { cwd: join(folder, language), env: environment(address) };
  return new Process(program, [...args, name, `${waitSeconds}`], options);
}

/** The fencing token of each step so far. */
const steps = (example) =>
  [...example.output.matchAll(/^step \d with fencing token (\d+)$/gm)].map((match) => Number(match[1]));

const queued = (name, count) =>
  until(async () => (await locks.inspect(name)).waiters === count, `${count} waiters`);

test.concurrent("three languages take turns on one name, in order, each outliving its first lease", async ({
  expect,
}) => {
  const name = "小米11库存";
  const first = await locks.acquire(name);
  const examples = [];
  const turns = [];
  for (const language of languages) {
    const example = start(language, name);
    example.child.stdout.on("data", () => turns.at(-1) === language || turns.push(language));
    await queued(name, examples.push(example));
  }
  await first.release();

  let fencingToken = first.fencingToken;
  for (const example of examples) {
    expect(await example.exited, example.output).toBe(0);
    expect(steps(example)[0]).toBeGreaterThan(fencingToken);
    fencingToken = steps(example)[0];
    expect(steps(example)).toEqual(Array(allSteps).fill(fencingToken));
  }
  expect(turns).toEqual(languages);
  expect((await locks.inspect(name)).holders).toEqual([]);
});

describe.concurrent.each(languages)("%s", (language) => {
  test("gets the same lease when its grant's answer is lost", async ({ expect }) => {
    const name = `lost-answer:${language}`;
    const proxy = await TcpProxy.start(gateway.address);
    const first = await locks.acquire(name);
    const example = start(language, name, { address: proxy.address });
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
    const name = `broken:${language}`;
    const proxy = await TcpProxy.start(gateway.address);
    const example = start(language, name, { address: proxy.address });
    await example.printed(/step 1/);
    proxy.cut();

    expect(await example.exited, example.output).toBe(0);
    expect(steps(example)).toEqual(Array(allSteps).fill(steps(example)[0]));
  });

  test("stops when its lease is revoked", async ({ expect }) => {
    const name = `revoked:${language}`;
    const example = start(language, name);
    await example.printed(/step 1/);
    await locks.forceRelease(name, { fencingToken: steps(example)[0] });

    expect(await example.exited).toBe(1);
    expect(example.output).toContain("stopped: status 5"); // NOT_FOUND
    expect(steps(example).length).toBeLessThan(allSteps);
  });

  test("stops by its own timer before the next holder starts, when the network goes silent", async ({
    expect,
  }) => {
    const name = `silent:${language}`;
    const gatewaySide = await TcpProxy.start(gateway.address);
    const proxy = await TcpProxy.start(gatewaySide.address);
    const example = start(language, name, { address: proxy.address });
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
    const name = `taken:${language}`;
    const holder = await locks.acquire(name);
    const example = start(language, name, { waitSeconds: 0.3 });

    expect(await example.exited).toBe(1);
    expect(example.output).toMatch(/^stopped: status 10/); // ABORTED
    expect(await locks.inspect(name)).toMatchObject({
      waiters: 0,
      holders: [{ fencingToken: holder.fencingToken }],
    });
    await holder.release();
  });
});

describe.concurrent.each(["python", "go"])("%s, in the background,", (language) => {
  test("names its owner, and does no more work after a pause that outlasted its lease", async ({
    expect,
  }) => {
    const name = `paused:${language}`;
    const proxy = await TcpProxy.start(gateway.address);
    const example = start(language, name, { address: proxy.address });
    await example.printed(/step 1/);
    example.freeze();
    proxy.cut();
    expect((await locks.inspect(name)).holders).toMatchObject([
      { owner: `${hostname()}:${example.child.pid}` },
    ]);
    const next = await locks.acquire(name);
    const stepsAtHandOver = steps(example);
    example.thaw();

    expect(await example.exited).toBe(1);
    expect(example.output).toContain("stopped: ");
    expect(steps(example)).toEqual(stepsAtHandOver);
    expect(await next.release()).toBe(true);
  });
});

test("php keeps its lease while it is blocked for longer than that", async ({ expect }) => {
  const name = "blocked:php";
  const example = start("php", name);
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
