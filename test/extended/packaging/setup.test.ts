import { execFileSync } from "node:child_process";
import { existsSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { cli, freePorts, isAlive, logged } from "../../cli/support.js";
import { Process, scratchFolder } from "../../framework/processes.js";
import { freshClone, succeed, userEnvironment } from "./support.js";

// Each test goes on from where the one before left this clone.
const clone = freshClone("my clone");
const setUp = (env = {}) => succeed(clone, process.execPath, ["scripts/setup.mjs"], env);
const which = (program) => execFileSync("sh", ["-c", `command -v ${program}`], { encoding: "utf8" }).trim();

test("npm start installs, builds and grants, and stops on SIGTERM", { timeout: 300_000 }, async () => {
  const args = ["start", "--", ...freePorts, "--data-dir", scratchFolder()];
  const npm = new Process("npm", args, { cwd: clone, env: userEnvironment() });
  await npm.printed(/"listening"/, 280_000);
  const { address } = await logged(npm, "listening");
  const { redisPid } = await logged(npm, "started a private redis-server");
  expect(npm.output).toMatch(/fenceline: installing the npm packages[\s\S]*fenceline: building/);
  expect((await cli(["run", "--address", address, "first", "--", "true"])).code).toBe(0);
  expect(await npm.kill("SIGTERM")).toBe(0);
  expect(isAlive(redisPid)).toBe(false);
});

test("set-up does nothing where nothing has changed", async () => {
  expect(await setUp()).toBe("");
});

test("set-up builds again after a source is added or removed", { timeout: 120_000 }, async () => {
  writeFileSync(join(clone, "cli/extra.ts"), "export {};\n");
  expect(await setUp()).toBe("fenceline: building\n");
  expect(existsSync(join(clone, "dist/cli/extra.js"))).toBe(true);
  rmSync(join(clone, "cli/extra.ts"));
  await setUp();
  expect(existsSync(join(clone, "dist/cli/extra.js"))).toBe(false);
});

test("set-up replaces a package of the wrong version, in production too", { timeout: 120_000 }, async () => {
  const manifest = join(clone, "node_modules/typescript/package.json");
  const original = readFileSync(manifest, "utf8");
  writeFileSync(manifest, '{ "version": "0.0.1" }');
  await setUp({ NODE_ENV: "production" });
  expect(readFileSync(manifest, "utf8")).toBe(original);
});

// The package managers here are scripts that note their arguments: a test may not change the machine.
test.for([
  ["apt-get", /install -y --no-install-recommends redis-server$/m],
  ["brew", /^install redis$/m],
])("set-up gets a missing redis-server from %s, and says so first", async ([manager, call]) => {
  const PATH = scratchFolder();
  const install = `${which("ln")} -s ${which("redis-server")} ${PATH}/redis-server`;
  writeFileSync(join(PATH, manager), `#!/bin/sh\necho "$*"\ncase "$*" in *install*) ${install};; esac\n`, {
    mode: 0o755,
  });
  for (const name of ["env", "sudo"]) symlinkSync(which("env"), join(PATH, name));
  const output = await setUp({ PATH });
  expect(output).toMatch(new RegExp(`^fenceline: redis-server is missing; installing it with: .*${manager}`));
  expect(output).toMatch(call);
  expect(await setUp({ PATH })).toBe("");
});

test("set-up names redis-server where it has no way to install it", async () => {
  expect(await setUp({ PATH: scratchFolder() })).toMatch(/^fenceline: could not install redis-server.*\n$/);
});
