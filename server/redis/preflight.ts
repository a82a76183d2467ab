// What a gateway checks before it changes anything in Redis. `fenceline check` makes the same checks.
import { StartupError } from "../config.js";
import * as limits from "../limits.js";
import { decodeReplicas } from "./codec.js";
import type { RedisConnection } from "./connection.js";
import { describeFailure, type Link } from "./link.js";
import { type Follower, parseFollower } from "./replication.js";
import type { Router } from "./router.js";
import type { RedisUrl } from "./url.js";

export interface Needs {
  url: RedisUrl;
  keyPrefix: string;
  channel: string;
  minReplicas: number;
  /** Names the Redis in messages. */
  where: string;
}

/** A primary that has passed the checks. */
export interface Primary {
  address: string;
  client: RedisConnection;
  /** The attached replicas. Undefined if Redis hides them from scripts, and its own identity. */
  replicas: Follower[] | undefined;
  full: boolean;
  /** The same by every address of these stored locks. Empty if there are none; "moved …" after a move. */
  identity: string;
}

/** Why a gateway can't start on this Redis. */
export class Unfit extends StartupError {
  constructor(
    readonly topic: "version" | "topology" | "permissions" | "identity",
    readonly problem: string,
    readonly remedy: string,
  ) {
    super(`${problem}; ${remedy}`);
  }
}

type Command = [name: string, ...args: (string | number)[]];
type ScriptReply = [replicas: string | null, full: 0 | 1, usesZrange: 0 | 1, identity: string];

const denial = /^NOPERM|unknown command/i;

/** Each command that a gateway needs, with arguments that change nothing. Any answer but a denial will do. */
function trialCommands(needs: Needs, keys: readonly string[], usesZrange: boolean): Command[] {
  const absent = `${keys[0]}:absent`;
  const ranges: Command[] = [
    ["ZRANGEBYSCORE", absent, 0, 0],
    ["ZRANGEBYLEX", absent, "-", "+"],
  ];
  return [
    ["EVAL", "return 0", keys.length, ...keys],
    ["EVALSHA", "0".repeat(40), keys.length, ...keys],
    ["TIME"],
    ["EXISTS", absent],
    ["UNLINK", absent],
    ["GET", absent],
    ["SET", absent, "", "XX"],
    ["HGET", absent, ""],
    ["HMGET", absent, ""],
    ["HSET", absent, "field", "value", "a field with no value, so that Redis stores nothing"],
    ["HDEL", absent, ""],
    ["HSCAN", absent, 0],
    ["ZADD", absent, "XX", 0, ""],
    ["ZREM", absent, ""],
    ...(usesZrange ? [["ZRANGE", absent, 0, 0] as Command] : ranges),
    ["PUBLISH", `${needs.channel}:absent`, ""],
    ...(needs.minReplicas > 0 || needs.url.kind !== "standalone" ? [["WAIT", 0, 0] as Command] : []),
    ...(needs.url.kind === "cluster" ? [["ASKING"] as Command] : []),
    ["PING"],
  ];
}

/** Returns Redis's error message if it refused the command, or else an empty text. */
async function refusalOf(reply: Promise<unknown>): Promise<string> {
  try {
    await reply;
    return "";
  } catch (error) {
    const { message, refused } = describeFailure(error);
    if (!refused) throw error;
    return message;
  }
}

async function checkCommands(
  client: RedisConnection,
  commands: Command[],
  hints: Link,
  needs: Needs,
): Promise<void> {
  const refusals = await Promise.all(commands.map((command) => refusalOf(client.call(...command))));
  // If a service has no WAIT, the majority confirms instead. One that has no ASKING never redirects with ASK.
  const mayLack = (name: string): boolean => name === "ASKING" || (name === "WAIT" && !needs.minReplicas);
  const denied = commands
    .filter(([name], i) => (mayLack(name) ? /^NOPERM/ : denial).test(`${refusals[i]}`))
    .map(([name]) => name);
  if (hints.failure?.refused && denial.test(hints.failure.message)) denied.push("SUBSCRIBE");
  if (denied.length === 0) return;
  const { where, keyPrefix } = needs;
  throw new Unfit(
    "permissions",
    `${where} denies this user ${denied.join(", ")}`,
    `allow them on keys ~${keyPrefix}:* and channels &${keyPrefix}:*`,
  );
}

/** The fields of one section of INFO. None if Redis refuses it. */
export async function info(
  client: RedisConnection,
  section: string,
): Promise<Record<string, string | undefined>> {
  const reply = client.call("INFO", section);
  const text = (await refusalOf(reply)) ? "" : `${await reply}`;
  return Object.fromEntries([...text.matchAll(/^(\w+):(.*?)\r?$/gm)].map(([, name, value]) => [name, value]));
}

async function checkServer(client: RedisConnection, { url, where }: Needs): Promise<void> {
  const {
    redis_version: version = "",
    redis_mode,
    server_mode: mode = redis_mode,
  } = await info(client, "server");
  if (Number.parseInt(version, 10) < 6) {
    throw new Unfit("version", `${where} is version ${version}`, "use Redis 6.0 or later, or Valkey");
  }
  if (url.kind === "standalone" && (mode === "cluster" || mode === "sentinel")) {
    throw new Unfit("topology", `${where} runs in ${mode} mode`, `use a redis+${mode}:// URL`);
  }
}

/** How many replicas answer their primary, counting no further than `most`. */
export async function countReplicas(client: RedisConnection, most: number): Promise<number> {
  return (await client.call("WAIT", most, limits.replicaWaitMs)) as number;
}

/** If Redis hides its identity, a failover can go unnoticed. So every replica must have each write. */
async function checkIdentity(
  { client, replicas }: Primary,
  { url, minReplicas, where }: Needs,
): Promise<void> {
  if (replicas) {
    if (minReplicas === 0 || url.kind === "standalone") return;
    throw new Unfit(
      "topology",
      "--min-replicas is for a plain address: Sentinel and Cluster list their replicas",
      "leave it out",
    );
  }
  const hides = `${where} hides its identity (master_replid) from scripts, so a failover could go unnoticed`;
  if (minReplicas === 0) {
    throw new Unfit(
      "identity",
      hides,
      "allow this user INFO, or set --min-replicas to the number of replicas",
    );
  }
  const count = await countReplicas(client, minReplicas + 1);
  if (count > minReplicas) {
    throw new Unfit(
      "identity",
      hides,
      `raise --min-replicas to the number of replicas, which is ${count} or more`,
    );
  }
}

/**
 * Checks one primary, and the partitions that `routers` lead to there. Throws an Unfit if it can't serve. Any
 * other error means that a later try may pass.
 */
export async function preflight(
  client: RedisConnection,
  routers: readonly Router[],
  hints: Link,
  needs: Needs,
): Promise<Primary> {
  await checkServer(client, needs);
  const scripts = Promise.all(routers.map((router) => router.preflight()));
  // A denied command explains the script's failure better than its own message does.
  const [first] = await scripts.catch(() => []);
  const [replicas = null, full, usesZrange, identity = ""] = (first?.reply ?? []) as Partial<ScriptReply>;
  const commands = trialCommands(needs, (routers[0] as Router).keys, usesZrange !== 0);
  await checkCommands(client, commands, hints, needs).catch((error) => {
    if (first || error instanceof Unfit) throw error;
  });
  const answers = await scripts.catch((error: Error) => {
    if (!error.message.includes("bad lua script")) throw error;
    throw new Unfit(
      "permissions",
      `${needs.where} checks the text of scripts`,
      "set its script_check_enable to 0",
    );
  });
  if (!first || answers.includes(undefined)) throw new Error("a slot is on its way to another node");
  const followers = decodeReplicas(replicas)?.map(parseFollower);
  const primary = {
    ...first,
    replicas: followers?.filter(({ isReplica }) => isReplica),
    full: full === 1,
    identity,
  };
  await checkIdentity(primary, needs);
  return primary;
}
