// Joins the Lua files into the one script that Redis runs.
import { createHash } from "node:crypto";
import { readdirSync, readFileSync } from "node:fs";
import { basename } from "node:path";
import * as limits from "../limits.js";

const folder = new URL("lua/", import.meta.url);
const read = (file: string): string => readFileSync(new URL(file, folder), "utf8");

const constants = new Map([
  ...[...read("constants.lua").matchAll(/^(\w+) = (.+)$/gm)].map(([, name, value]) => [name, value] as const),
  ...Object.entries(limits).map(([name, value]) => [`limits.${name}`, `${value}`] as const),
]);

/** Puts the values of constants.lua and limits.ts in place of their names. */
function withConstants(lua: string): string {
  return lua.replace(/\blimits\.\w+|\b[A-Z_]+\b/g, (name) => constants.get(name) ?? name);
}

/**
 * Lua in Redis can't load modules, so the script brings its own `require`. Each file becomes a branch of one
 * function. A function for each file would be slower, since Redis would make them anew for each call.
 */
function bundle(): string {
  // The script has no `#!lua` header, which Redis 6 would refuse. So node.lua asks if Redis is full.
  const branches = readdirSync(folder)
    .filter((file) => file !== "constants.lua")
    .sort()
    .map((file) => `if module == "${basename(file, ".lua")}" then\n${withConstants(read(file))}\nend`);
  // Sizes the table for the files that the shortcuts need, since a table that grows is costly.
  const slots = ["call", "node", "shortcuts", "layout"].map((name) => `${name} = false`).join(", ");
  return `local loaded, cjson, require = { ${slots} }, rawget(_G, "cjson"), nil
local function run_module(module)
${branches.join("\n")}
end
function require(name)
  loaded[name] = loaded[name] or run_module(name)
  return loaded[name]
end
cjson = cjson or require("json")
return run_module("main")`;
}

export const scriptSource: string = bundle();
export const scriptSha: string = createHash("sha1").update(scriptSource).digest("hex");
