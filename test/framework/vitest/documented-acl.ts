import { readFileSync } from "node:fs";
import { redisVersion } from "../redis.js";

/** The rules that docs/redis.md gives a user, without its password, so that the page is what is tested. */
export function documentedAcl(
  user: string,
  file: string | URL = new URL("../../../docs/redis.md", import.meta.url),
): string[] {
  const page = readFileSync(file, "utf8");
  const [, rules] = new RegExp(`^ACL SETUSER ${user} (.*)$`, "m").exec(page);
  // Redis 6.0 has no rules for channels.
  return rules
    .split(" ")
    .filter((rule) => rule[0] !== ">" && (!/^&|^resetchannels/.test(rule) || redisVersion() > 6));
}
