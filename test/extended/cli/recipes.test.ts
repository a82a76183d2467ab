// Runs the code blocks of docs/recipes.md as they are written.
import { mkdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, expect, test } from "vitest";
import { finished, startStack, untilWaiting } from "../../cli/support.js";
import { cleanEnvironment, cliPath, projectRoot } from "../../framework/gateway.js";
import { Process, scratchFolder, until } from "../../framework/processes.js";

const { client, gateway } = await startStack();
afterAll(() => client.close());

const page = readFileSync(join(projectRoot, "docs/recipes.md"), "utf8");
const blocks = [...page.matchAll(/^```(\w+)\n(.*?)^```/gms)];
const cwd = scratchFolder();
mkdirSync(join(cwd, "node_modules"));
symlinkSync(projectRoot, join(cwd, "node_modules/fenceline-client"));
symlinkSync(cliPath, join(cwd, "fenceline"));
for (const job of ["report", "migrate", "scheduler", "export"]) {
  writeFileSync(join(cwd, job), "#!/bin/sh\necho ran; exec cat\n", { mode: 0o755 });
}

/** The recipe's job runs until its standard input ends. */
function start(language, lock, stdin = "pipe") {
  const [, , code] = blocks.find((block) => block[1] === language && block[2].includes(lock));
  const env = {
    ...cleanEnvironment(),
    PATH: `${cwd}:${process.env.PATH}`,
    FENCELINE_ADDRESS: gateway.address,
  };
  const options = { cwd, env, stdio: [stdin, "pipe", "pipe"] };
  return language === "sh"
    ? new Process("sh", ["-c", `exec ${code}`], options)
    : new Process(process.execPath, ["--input-type=module", "-e", code], options);
}

test.concurrent("a cron job runs once, also for a host that is late", async () => {
  const host = () => finished(start("sh", "cron:report", "ignore"));
  const results = [...(await Promise.all([host(), host()])), await host()];
  expect(results.map(({ code }) => code)).toEqual([0, 0, 0]);
  expect(results.map(({ stdout, stderr }) => stdout + stderr).join("")).toBe("ran\n");
});

test.concurrent.for([
  ["migrate:shop", 1],
  ["export:pdf", 3],
])("%s runs %i at a time", async ([lock, holders]) => {
  const running = Array.from({ length: holders }, () => start("sh", lock));
  await Promise.all(running.map((child) => child.printed(/ran/)));
  const next = start("sh", lock, "ignore");
  await untilWaiting(client, lock);
  for (const child of running) child.child.stdin.end();
  expect(await next.exited).toBe(0);
  expect(next.output).toBe("ran\n");
});

test.concurrent("a leader is succeeded, and stands again after it is deposed", async () => {
  const lock = "leader:scheduler";
  const program = start("js", lock);
  const [, term] = await program.printed(/leading in term (\d+)/);
  const command = start("sh", lock);
  await untilWaiting(client, lock);

  await client.forceRelease(lock, { fencingToken: Number(term) });
  await Promise.all([command.printed(/ran/), program.printed(/not leading/)]);
  await command.kill("SIGTERM");
  const [, nextTerm] = await program.printed(/not leading.*\nleading in term (\d+)/);
  expect(Number(nextTerm)).toBeGreaterThan(Number(term));
});

test.concurrent("a bounded queue refuses the overflow", async () => {
  const { code, stdout } = await finished(start("js", "partner:api"));
  expect(code).toBe(0);
  expect([stdout.match(/sent/g).length, stdout.match(/refused/g).length]).toEqual([8, 2]);
});

test.concurrent("split stock is sold to its last item, and no further", async () => {
  const { code, stdout } = await finished(start("js", "stock:mi11:"));
  expect([code, stdout.match(/sold/g).length, stdout.match(/none left/g).length]).toEqual([0, 100, 20]);
});

test.concurrent("each seat gets one guest, also a seat whose first booking fails", async () => {
  const failing = await client.acquire("seat:1C");
  const program = start("js", "seat:");
  await until(async () => (await client.inspect("seat:1C")).waiters > 0, "a guest to wait for the last seat");
  await failing.release();
  const { code, stdout } = await finished(program);
  expect([code, stdout.match(/1[A-D]/g).sort()]).toEqual([0, ["1A", "1B", "1C", "1D"]]);
  expect(stdout.match(/no seat/g)).toHaveLength(2);
});
