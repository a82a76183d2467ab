import type { RedisConnection } from "./connection.js";
import { clusterPartitions } from "./keys.js";
import { unlessRefused } from "./link.js";
import type { Dialect, View } from "./quorum.js";
import type { Replicas } from "./topology.js";

/** One line of CLUSTER NODES. */
interface Line {
  id: string;
  /** A lone node doesn't know its own. */
  ip: string;
  hostname: string;
  /** 0 if the node that was asked has lost this one's address, as "noaddr" shows. It may still be alive. */
  port: number;
  myself: boolean;
  primaryId: string;
  slots: number[][];
}

interface ClusterNode extends Line {
  address: string | undefined;
  alias: string | undefined;
}

/** The host at which the Cluster wants its clients to reach a node. */
type Preference = "ip" | "hostname" | "unknown";
type SlotRange = [first: number, last: number, primary: [host: string | null, port: number, id: string]];

/** What each connection's last view found. */
const preferences = new WeakMap<RedisConnection, Preference>();

function parseLine(line: string): Line {
  const [id = "", endpoint = "", flags = "", primaryId = "", ...rest] = line.split(" ");
  const [, ip = "", port = 0, hostname = ""] = /^(.*):(\d+)@\d+(?:,([^,]*))?/.exec(endpoint) ?? [];
  return {
    id,
    ip,
    hostname,
    port: Number(port),
    myself: flags.split(",").includes("myself"),
    primaryId,
    slots: rest
      .slice(4)
      .filter((range) => /^\d/.test(range))
      .map((range) => range.split("-").map(Number)),
  };
}

/** Uses CLUSTER NODES, because CLUSTER SLOTS leaves out a failed replica, which may still be promoted. */
async function linesOf(client: RedisConnection): Promise<Line[]> {
  return ((await client.call("CLUSTER", "NODES")) as string).trim().split("\n").map(parseLine);
}

/** CLUSTER NODES shows a host name even if it is only a label. CLUSTER SLOTS shows the host to use. */
async function preferenceOf(client: RedisConnection, lines: readonly Line[]): Promise<Preference> {
  if (!lines.some(({ hostname }) => hostname)) return "unknown";
  const ranges = ((await unlessRefused(client.call("CLUSTER", "SLOTS"))) ?? []) as SlotRange[];
  const hosts = new Map(ranges.map(([, , [host, , id]]) => [id, host]));
  if (lines.some(({ id, hostname }) => hostname && hosts.get(id) === hostname)) return "hostname";
  return lines.some(({ id, ip }) => hosts.get(id) === ip) ? "ip" : "unknown";
}

function locate(line: Line, preference: Preference, asked: string): ClusterNode {
  const { ip, hostname, port, myself } = line;
  const [host, alias] = preference === "ip" || !hostname ? [ip, hostname] : [hostname, ip];
  const address = host && port ? `${host}:${port}` : myself ? asked : undefined;
  // Where host names are preferred, an IP address may be private, and lead to another Redis from here.
  return { ...line, address, alias: (preference !== "hostname" && alias) || undefined };
}

function viewOf(lines: readonly Line[], preference: Preference, asked: string): View {
  const nodes = lines.map((line) => locate(line, preference, asked));
  const owners = nodes.filter(({ slots }) => slots.length > 0);
  const ownerOf = (slot: number): ClusterNode | undefined =>
    owners.find(({ slots }) => slots.some(([from = 0, to = from]) => from <= slot && slot <= to));
  const replicasOf = ({ id }: ClusterNode): Replicas => {
    const replicas = nodes.filter(({ primaryId }) => primaryId === id);
    const addresses = new Set(replicas.flatMap(({ address }) => address ?? []));
    // Of two replicas with one address, only one answers there.
    return { addresses, unnamed: replicas.length - addresses.size };
  };
  return {
    voter: owners.find(({ myself }) => myself)?.id,
    voters: owners.length,
    peers: owners.flatMap(({ address }) => address ?? []),
    primaries: clusterPartitions.map(({ slot }) => ownerOf(slot)?.address),
    replicas: nodes.flatMap((node) => (node.address ? [[node.address, replicasOf(node)] as const] : [])),
    aliases: nodes.flatMap(({ address, alias }) => (address ? [[address, alias] as const] : [])),
  };
}

export const clusterDialect: Dialect = {
  primariesVote: true,
  async view(client, asked) {
    const lines = await linesOf(client);
    const preference = await preferenceOf(client, lines);
    preferences.set(client, preference);
    return viewOf(lines, preference, asked);
  },
  primary: async (client, asked, partition) =>
    viewOf(await linesOf(client), preferences.get(client) ?? "unknown", asked).primaries[partition],
};
