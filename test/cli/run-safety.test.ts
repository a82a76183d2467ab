import { afterAll, describe, expect, test } from "vitest";
import { until } from "../framework/processes.js";
import { TcpProxy } from "../framework/proxy.js";
import { isAlive, startCli, startStack, stubbornPids, stubbornScript, untilWaiting } from "./support.js";

const { client, gateway } = await startStack();
afterAll(() => client.close());

/** Runs a command that ignores SIGTERM, with a rival in the queue who notes what is alive at its grant. */
async function runBeforeRival(
  name,
  { ttl = "5s", address = gateway.address, command = ["sh", "-c", stubbornScript] } = {},
) {
  const child = startCli(
    ["run", "--address", address, "--ttl", ttl, name, "--", ...command],
    {},
    { stdio: "pipe" },
  );
  const { pids, shell, guard } = await stubbornPids(child);
  const aliveAtNextGrant = client.withLock(name, { waitMs: 40_000 }, () => pids.filter(isAlive));
  await untilWaiting(client, name);
  expect(pids.filter(isAlive)).toEqual(pids);
  return { child, pids, shell, guard, aliveAtNextGrant };
}

describe.concurrent("every process of the command is dead before the next grant", () => {
  test("when the gateway goes silent", async () => {
    const proxy = await TcpProxy.start(gateway.address);
    const { child, aliveAtNextGrant } = await runBeforeRival("silent", { address: proxy.address });
    proxy.blackHole();
    expect(await aliveAtNextGrant).toEqual([]);
    expect(await child.exited).toBe(75);
    expect(child.output).toMatch(
      /^fenceline: stopped the command: the lease on "silent" could not be renewed/m,
    );
    await proxy.stop();
  });

  test("when the lease is revoked", async () => {
    const { child, aliveAtNextGrant } = await runBeforeRival("revoked");
    const [{ fencingToken }] = (await client.inspect("revoked")).holders;
    await client.forceRelease("revoked", { fencingToken });
    expect(await aliveAtNextGrant).toEqual([]);
    expect(await child.exited).toBe(75);
    expect(child.output).toContain("was revoked");
  });

  test("when fenceline is killed: at once, not at the end of the lease", async () => {
    const { child, pids, guard, aliveAtNextGrant } = await runBeforeRival("killed", { ttl: "1h" });
    child.child.kill("SIGKILL");
    await until(() => ![...pids, guard].some(isAlive), "the command to die");
    await child.printed(/^fenceline: killed the command, since fenceline run was killed$/m);
    const [{ fencingToken }] = (await client.inspect("killed")).holders;
    await client.forceRelease("killed", { fencingToken, immediate: true });
    expect(await aliveAtNextGrant).toEqual([]);
  });

  test("when fenceline is frozen", async () => {
    const { child, aliveAtNextGrant } = await runBeforeRival("frozen");
    child.freeze();
    expect(await aliveAtNextGrant).toEqual([]);
    child.thaw();
    expect(await child.exited).toBe(75);
  });

  test.for(["shell", "guard"])("when the command's %s is killed", async (which) => {
    const { child, aliveAtNextGrant, ...helpers } = await runBeforeRival(`unguarded:${which}`);
    process.kill(helpers[which], "SIGKILL");
    expect(await aliveAtNextGrant).toEqual([]);
    expect(await child.exited).toBe(70);
  });

  test("when the command ends and leaves a child behind", async () => {
    const script = `trap '' TERM; sleep 60 & echo "pids $! shell $PPID."; cat`;
    const { child, aliveAtNextGrant } = await runBeforeRival("leftover", { command: ["sh", "-c", script] });
    child.child.stdin.end();
    expect(await aliveAtNextGrant).toEqual([]);
    expect(await child.exited).toBe(0);
    expect(child.output).toMatch(/^fenceline: stopping sleep \(pid \d+\), which the command left running/m);
  });

  test.for(["SIGKILL", "SIGTERM"])(
    "when a child has moved to another group, and fenceline gets %s",
    async (signal) => {
      const spawn = `require("node:child_process").spawn("sh", ["-c", process.argv[1]], { detached: true, stdio: "inherit" })`;
      const command = [process.execPath, "-e", spawn, stubbornScript];
      const { child, aliveAtNextGrant } = await runBeforeRival(`moved:${signal}`, { command });
      child.child.kill(signal);
      expect(await aliveAtNextGrant).toEqual([]);
    },
  );
});

test.concurrent("a command gets SIGTERM first, and its clean exit doesn't hide the loss", async () => {
  const proxy = await TcpProxy.start(gateway.address);
  const script = "trap 'echo tidied; exit 0' TERM; echo ready; sleep 60 & wait";
  const child = startCli([
    "run",
    "--address",
    proxy.address,
    "--ttl",
    "5s",
    "polite",
    "--",
    "sh",
    "-c",
    script,
  ]);
  await child.printed(/ready/);
  proxy.refuse();
  expect(await child.exited).toBe(75);
  expect(child.output).toContain("tidied");
  await proxy.stop();
});

test.concurrent("a loss that shows only at the release is reported", async () => {
  const args = [
    "run",
    "--address",
    gateway.address,
    "--ttl",
    "1h",
    "late",
    "--",
    "sh",
    "-c",
    "echo ready; cat",
  ];
  const child = startCli(args, {}, { stdio: "pipe" });
  await child.printed(/ready/);
  const [{ fencingToken }] = (await client.inspect("late")).holders;
  await client.forceRelease("late", { fencingToken, immediate: true });
  child.child.stdin.end();
  expect(await child.exited).toBe(75);
});
