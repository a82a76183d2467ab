// Runs the README's examples as it says to. Java's are in test/extended/spring, which has the jars.
import { mkdirSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, expect, test } from "vitest";
import { finished, startStack } from "../../cli/support.js";
import { cleanEnvironment, projectRoot } from "../../framework/gateway.js";
import { Process, scratchFolder, until } from "../../framework/processes.js";
import { example } from "../../framework/vitest/markdown.js";

const { client, gateway } = await startStack();
afterAll(() => client.close());

// Stands in for the clone, which a test must not write to.
const cwd = scratchFolder();
mkdirSync(join(cwd, "node_modules"));
symlinkSync(projectRoot, join(cwd, "node_modules/fenceline"));
symlinkSync(join(projectRoot, "client"), join(cwd, "client"));
const options = { cwd, env: { ...cleanEnvironment(), no_proxy: "127.0.0.1" } };

test.for([
  ["php", "sale.php", "<?php"],
  ["node", "sale.mjs", 'from "fenceline"'],
])("%s %s waits for the lock, sells and releases", async ([program, file, text]) => {
  writeFileSync(join(cwd, file), example("README.md", text, gateway.address));
  const first = await client.acquire("stock:mi11");
  const sale = new Process(program, [file], options);
  await until(async () => !sale.alive || (await client.inspect("stock:mi11")).waiters === 1, "a waiter");
  expect(sale.output).toBe("");
  await first.release();

  expect(await sale.exited, sale.output).toBe(0);
  const [, fencingToken] = await sale.printed(/^selling one under fencing token (\d+)\n$/);
  expect(Number(fencingToken)).toBeGreaterThan(first.fencingToken);
  expect((await client.inspect("stock:mi11")).holders).toEqual([]);
});

test.for([
  ["curl", "import"],
  ["grpcurl", "report"],
])("%s takes the lock %s", async ([program, name]) => {
  const lines = example("README.md", "grpcurl", gateway.address).split("\n");
  const call = new Process("sh", ["-c", lines.find((line) => line.startsWith(`${program} `))], options);
  const { code, stdout, stderr } = await finished(call);

  expect(code, stderr).toBe(0);
  const fencingToken = Number(JSON.parse(stdout).fencingToken);
  expect((await client.inspect(name)).holders).toMatchObject([{ fencingToken }]);
});
