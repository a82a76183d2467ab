import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { projectRoot } from "../framework/gateway.js";
import { Process } from "../framework/processes.js";

const read = (path) => readFileSync(join(projectRoot, path), "utf8");

test("every manifest and page has the version of package.json", async () => {
  const check = new Process(process.execPath, [join(projectRoot, "scripts/version.mjs"), "--check"]);
  expect(await check.exited, check.output).toBe(0);
});

test("the changelog gives this version's stored format", () => {
  const [, format] = /FORMAT_VERSION = (\d+)/.exec(read("server/redis/lua/epoch.lua"));
  expect(/Stored format: (\d+)/.exec(read("CHANGELOG.md"))[1]).toBe(format);
});

test("Composer gets the same package from git as from the archive", () => {
  const {
    "require-dev": _tools,
    scripts: _scripts,
    ...archived
  } = JSON.parse(read("client/php/composer.json"));
  expect(JSON.parse(read("composer.json").replace("client/php/", ""))).toEqual(archived);
});

test("both npm packages give the client the same Node and protobufjs", () => {
  const { engines, dependencies } = JSON.parse(read("package.json"));
  const client = JSON.parse(read("client/npm/package.json"));
  expect([client.engines, client.dependencies]).toEqual([engines, { protobufjs: dependencies.protobufjs }]);
});
