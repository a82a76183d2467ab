import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { createProgram } from "../../cli/program.js";
import { Gateway, projectRoot } from "../framework/gateway.js";
import { RedisServer } from "../framework/redis.js";

const read = (...path) => readFileSync(join(projectRoot, ...path), "utf8");
const reference = read("docs/reference.md");
const distinct = (names) => [...new Set(names)].sort();
const options = createProgram().commands.flatMap((command) => command.options);

test("the reference has every flag, and no other", () => {
  const documented = reference.match(/(?<=`)--[a-z-]+/g).filter((flag) => flag !== "--help");
  expect(distinct(documented)).toEqual(distinct(options.flatMap((option) => option.long ?? [])));
});

test("the reference has every variable, and no other", () => {
  const variable = /\bFENCELINE_[A-Z_]+/g;
  const sources = ["cli", "server", "client/typescript"].flatMap((folder) =>
    readdirSync(join(projectRoot, folder), { recursive: true })
      .filter((file) => file.endsWith(".ts"))
      .map((file) => read(folder, file)),
  );
  const used = [...options.flatMap((option) => option.envVar ?? []), ...sources.join().match(variable)];
  expect(distinct(reference.match(variable))).toEqual(distinct(used));
});

test("the reference has every metric with its type, and no other", async () => {
  const gateway = await Gateway.start((await RedisServer.start()).url);
  const served = (await (await gateway.http("/metrics")).text()).match(/(?<=^# TYPE )fenceline_.*/gm);
  const rows = [...reference.matchAll(/^\| `(fenceline_\w+)` \| (\w+)/gm)];
  expect(rows.map(([, name, type]) => `${name} ${type}`).sort()).toEqual(served.sort());
});
