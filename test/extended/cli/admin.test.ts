import { expect, test } from "vitest";
import { maxLongTtlMs } from "../../../server/limits.js";
import { cli, startStack } from "../../cli/support.js";
import { Gateway } from "../../framework/gateway.js";
import { until } from "../../framework/processes.js";
import { codeOf, connect } from "../../framework/vitest/calls.js";

test("one command frees a cap that is full of leases that last for ever", { timeout: 600_000 }, async () => {
  const most = 20_000;
  const options = { args: ["--max-leases", `${most}`] };
  const { redis, gateway, client } = await startStack(options);
  const peer = await Gateway.start(redis.url, options);
  const calls = connect(gateway.address, "session");
  let next = 0;
  const take = () => calls.acquire({ name: `job-${next++}:import`, longTtlMs: maxLongTtlMs });
  await Promise.all(
    Array.from({ length: 500 }, async () => {
      while (next < 2 * most && (await codeOf(take())) === "OK");
    }),
  );
  expect(await gateway.metric("fenceline_leases_noted")).toBeGreaterThan(0.9 * most);
  const other = await client.acquire("stock:1");

  const freed = await cli(["force-release", "--prefix", "job-", "--now", "--yes", "--address", peer.address]);
  expect(freed).toMatchObject({ code: 0, stdout: expect.stringMatching(/^Ended \d+ leases\.\n$/) });
  await until(async () => (await gateway.metric("fenceline_leases_noted")) === 1, "the mirror to empty");
  await take();
  await other.release();
  calls.close();
  await client.close();
});

test("commands outlast a long recovery, and say why they wait", { timeout: 120_000 }, async () => {
  const { redis, gateway, client } = await startStack({ args: ["--max-recovery-wait", "12s"] });
  const { fencingToken } = await client.acquire("kept", { ttlMs: 100_000, autoRenew: false });
  // The window waits for this gateway.
  const dead = await Gateway.start(redis.url);
  await dead.granting();
  await dead.process.kill("SIGKILL");
  await redis.call("FLUSHALL");

  const run = (...args) => cli([...args, "--json", "--address", gateway.address]);
  const [top, ...held] = await Promise.all([
    run("top"),
    run("inspect", "kept"),
    run("list"),
    run("force-release", "kept"),
  ]);
  expect(top).toMatchObject({ code: 0, stdout: expect.stringContaining('"kept"') });
  for (const result of held) {
    expect(result).toEqual({
      code: 0,
      stdout: expect.stringContaining(`${fencingToken}`),
      stderr: "fenceline: waiting until the gateways have restored their leases\n",
    });
  }
  await client.close();
});
