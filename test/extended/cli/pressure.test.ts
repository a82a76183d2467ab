import { spawn } from "node:child_process";
import { once } from "node:events";
import { rmSync, writeFileSync } from "node:fs";
import { text } from "node:stream/consumers";
import { expect, test } from "vitest";
import { LockClient } from "../../../client/typescript/index.js";
import { freePorts, logged, startStack } from "../../cli/support.js";
import { cleanEnvironment, cliPath } from "../../framework/gateway.js";
import { Process, scratchFolder } from "../../framework/processes.js";
import { connect, newLeaseToken } from "../../framework/vitest/calls.js";

test.concurrent("list asks for locks only as fast as its reader takes them, and stops with it", async () => {
  const { gateway, client } = await startStack();
  const calls = connect(gateway.address, "session");
  const name = (index) => `${index}`.padStart(400, "0");
  const take = (index) => calls.acquire({ name: name(index), ttlMs: 600_000, leaseToken: newLeaseToken() });
  const names = Array.from({ length: 4_500 }, (_, index) => name(index));
  await Promise.all(names.map((_, index) => take(index)));
  const list = (...flags) =>
    spawn(cliPath, ["list", "--address", gateway.address, ...flags], { env: cleanEnvironment() });

  const [table, json, head] = [list(), list("--json"), list()];
  await Promise.all([table, json, head].map(({ stdout }) => once(stdout, "readable")));
  head.stdout.destroy();
  expect([await text(head.stderr), head.exitCode ?? (await once(head, "exit"))[0]]).toEqual(["", 0]);

  // The other two have had time to run ahead. A lock that sorts last shows whether they did.
  await take(names.length);
  names.push(name(names.length));
  const lines = (await text(table.stdout)).trimEnd().split("\n");
  expect(lines.map((line) => line.split(" ")[0])).toEqual(["NAME", ...names]);
  const printed = await text(json.stdout);
  expect(JSON.parse(printed).map((lock) => lock.name)).toEqual(names);
  expect(printed).toBe(`${JSON.stringify(JSON.parse(printed), null, 2)}\n`);
  await client.close();
});

test.concurrent("a private Redis on a full disk is restarted ever more slowly, and the log says why", async () => {
  const dataDir = scratchFolder();
  const onSmallDisk = ["--mount", "sh", "-c", 'mount -t tmpfs -o size=1m tmpfs "$0" && exec "$@"', dataDir];
  const serve = [cliPath, "serve", ...freePorts, "--data-dir", dataDir];
  const child = new Process("unshare", [...onSmallDisk, ...serve], { env: cleanEnvironment() });
  const client = new LockClient({ address: (await logged(child, "listening")).address, retryMs: 30_000 });
  const lease = await client.acquire("kept", { ttlMs: 600_000 });

  const filler = `/proc/${child.child.pid}/root${dataDir}/filler`;
  expect(() => writeFileSync(filler, Buffer.alloc(2 ** 20))).toThrow("ENOSPC");
  const [line] = await child.printed(/^.*"pauseMs":800.*$/m, 30_000);
  expect(JSON.parse(line).cause).toMatch(/^the disk of .* is full: .*AOF/);

  rmSync(filler);
  expect(await client.tryAcquire("kept")).toBeUndefined();
  expect(await lease.release()).toBe(true);
  await client.close();
  expect(await child.kill("SIGTERM")).toBe(0);
});
