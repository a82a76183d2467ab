import { StartupError } from "../config.js";
import type { Connection } from "./connection.js";
import { describeFailure } from "./link.js";
import type { RedisUrl } from "./url.js";

/** ARGV[1] lists commands with arguments. Gives the position of each that the ACL denies. */
const findDenied = `#!lua flags=no-writes
local denied = {}
for i, command in ipairs(cjson.decode(ARGV[1])) do
  local known, allowed = pcall(redis.acl_check_cmd, unpack(command))
  if known and not allowed then denied[#denied + 1] = i - 1 end
end
return denied`;

export interface Needs {
  url: RedisUrl;
  keys: readonly string[];
  channel: string;
  waits: boolean;
}

function commandsFor({ url, keys, channel, waits }: Needs): string[][] {
  const [locks = "", deadlines = "", order = "", counter = ""] = keys;
  return [
    ["EVALSHA", "sha", "4", ...keys],
    ["INFO", "replication"],
    ["TIME"],
    ["EXISTS", deadlines, order, counter],
    ["UNLINK", deadlines, order],
    ["GET", counter],
    ["SET", counter, "0"],
    ["HGET", locks, "field"],
    ["HMGET", locks, "field"],
    ["HSET", locks, "field", "value"],
    ["HDEL", locks, "field"],
    ["HSCAN", locks, "0"],
    ["ZADD", order, "0", "member"],
    ["ZREM", order, "member"],
    ["ZRANGE", order, "0", "0"],
    ["PUBLISH", channel, "hint"],
    ["SUBSCRIBE", channel],
    ["PING"],
    ...(waits ? [["WAIT", "0", "0"]] : []),
    ...(url.kind === "cluster" ? [["ASKING"]] : []),
  ];
}

/** Gives undefined where the ACL denies it. */
async function ifAllowed<T>(reply: Promise<T>): Promise<T | undefined> {
  try {
    return await reply;
  } catch (error) {
    if (describeFailure(error).message.startsWith("NOPERM")) return undefined;
    throw error;
  }
}

function checkServer(info: string, url: RedisUrl, where: string): void {
  const version = /^redis_version:(\S+)/m.exec(info)?.[1] ?? "unknown";
  if (Number.parseInt(version, 10) < 7) {
    throw new StartupError(`${where} is version ${version}; Fenceline needs Redis 7.0 or later, or Valkey`);
  }
  const mode = /^(?:redis|server)_mode:(\w+)/m.exec(info)?.[1];
  if (url.kind === "standalone" && (mode === "cluster" || mode === "sentinel")) {
    throw new StartupError(`${where} runs in ${mode} mode: use a redis+${mode}:// URL`);
  }
}

/** Throws a StartupError where this Redis can't serve, and any other error where it didn't answer. */
export async function preflight(client: Connection, needs: Needs, where: string): Promise<void> {
  const info = await ifAllowed(client.call("INFO", "server") as Promise<string>);
  if (info) checkServer(info, needs.url, where);

  const commands = commandsFor(needs);
  const positions = (await ifAllowed(client.call("EVAL", findDenied, 0, JSON.stringify(commands)))) as
    | number[]
    | undefined;
  const denied =
    positions?.map((position) => commands[position]?.[0]) ?? (info ? ["EVAL"] : ["INFO", "EVAL"]);
  if (denied.length === 0) return;
  const prefix = needs.channel.replace(/hints:\d+$/, "*");
  throw new StartupError(
    `${where} denies this user ${denied.join(", ")}; they are needed on keys ~${prefix} and channels &${prefix}`,
  );
}
