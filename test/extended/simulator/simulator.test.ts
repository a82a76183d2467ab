import { execFile } from "node:child_process";
import { join } from "node:path";
import { expect, test } from "vitest";
import { projectRoot } from "../../framework/gateway.js";

function simulate(flags) {
  const args = [
    join(projectRoot, "dist/test/simulator/main.js"),
    "--jobs",
    "1",
    "--no-scripted",
    ...flags.split(" "),
  ];
  return new Promise((resolve) => {
    execFile(process.execPath, args, { maxBuffer: 2 ** 28 }, (error, output) =>
      resolve({ code: error?.code ?? 0, output }),
    );
  });
}

/** By seed. Schedules end in any order. */
function traces({ output }) {
  return Object.fromEntries(
    output.split("\n\n").flatMap((part) => {
      const seed = /^\s*Seed (\d+):/.exec(part)?.[1];
      return seed ? [[seed, part.trim()]] : [];
    }),
  );
}

test("a seed gives the same script calls and answers in another process, beside other seeds", async () => {
  const runs = ["--seed 1 --schedules 14", "--seed 5 --schedules 10"].map((seeds) =>
    simulate(`${seeds} --trace redis --show 0`),
  );
  const [all, some] = (await Promise.all(runs)).map(traces);
  expect(Object.keys(some)).toHaveLength(10);
  expect(some[5]).toContain("EVALSHA");
  expect(some[5]).not.toBe(some[6]);
  for (const seed of Object.keys(some)) expect(some[seed].split("\n")).toEqual(all[seed].split("\n"));
});

test("a mutant is caught, and its schedule is printed shrunk", async () => {
  const flags = "--mutant no-undo --check held-by-nobody";
  const caught = await simulate(`${flags} --must-catch --seed 1 --schedules 500`);
  expect(caught).toMatchObject({ code: 0, output: expect.stringContaining("PASS no-undo") });
  const [, seed] = /held-by-nobody: \d+ \((\d+)/.exec(caught.output);
  const { code, output } = await simulate(`${flags} --seed ${seed} --schedules 1`);
  expect(code).toBe(1);
  expect(output).toContain(`Seed ${seed}, shrunk: held-by-nobody`);
  expect(output.match(/ sends acquire /g).length).toBeLessThan(5);
});
