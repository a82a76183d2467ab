import type { RedisConnection } from "./connection.js";
import { unlessRefused } from "./link.js";
import type { Dialect, View } from "./quorum.js";

/** Sentinel describes an instance as a flat list of names and values. */
function valueIn(instance: string[], name: string): string | undefined {
  return instance.find((_, index) => index % 2 === 1 && instance[index - 1] === name);
}

function addressOf(instance: string[]): string {
  return `${valueIn(instance, "ip")}:${valueIn(instance, "port")}`;
}

/**
 * Counts also the replicas with `replica-announced no`. SENTINEL REPLICAS leaves those out, though they can be
 * promoted. Undefined if this user may not ask.
 */
async function replicaCount(client: RedisConnection, name: string): Promise<number | undefined> {
  const primary = (await unlessRefused(client.call("SENTINEL", "MASTER", name))) as string[] | undefined;
  const count = valueIn(primary ?? [], "num-slaves");
  return count === undefined ? undefined : Number(count);
}

/** Sentinel 6.0 lacks MYID. It has no ACL either, so INFO is allowed there. */
async function idOf(client: RedisConnection): Promise<string | undefined> {
  try {
    return (await client.call("SENTINEL", "MYID")) as string;
  } catch (error) {
    if (!(error as Error).message.includes("Unknown sentinel subcommand")) throw error;
    return /^run_id:(\w+)/m.exec((await client.call("INFO", "server")) as string)?.[1];
  }
}

export function sentinelDialect(name: string): Dialect {
  const primary = async (client: RedisConnection): Promise<string | undefined> =>
    ((await client.call("SENTINEL", "GET-MASTER-ADDR-BY-NAME", name)) as string[] | null)?.join(":");
  const instances = async (client: RedisConnection, kind: string): Promise<string[]> =>
    ((await client.call("SENTINEL", kind, name)) as string[][]).map(addressOf);

  return {
    primariesVote: false,
    primary,
    async view(client: RedisConnection): Promise<View> {
      const [voter, named, announced, count, peers] = await Promise.all([
        idOf(client),
        primary(client),
        instances(client, "REPLICAS"),
        replicaCount(client, name),
        instances(client, "SENTINELS"),
      ]);
      const replicas = {
        // A backup that a Sentinel has once seen stays in its list, with port 0. It can't be promoted.
        addresses: new Set(announced.filter((address) => !address.endsWith(":0"))),
        unnamed: count === undefined ? undefined : Math.max(0, count - announced.length),
      };
      return {
        voter,
        voters: peers.length + 1,
        peers,
        primaries: [named],
        replicas: named ? [[named, replicas]] : [],
        aliases: [],
      };
    },
  };
}
