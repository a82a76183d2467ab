import type { Connection } from "./connection.js";
import { clusterPartitions } from "./keys.js";
import type { Dialect, View } from "./quorum.js";
import type { Replicas } from "./topology.js";

interface ClusterNode {
  id: string;
  /** Undefined if the node that was asked has lost it, as "noaddr" shows. The node may still be alive. */
  address: string | undefined;
  myself: boolean;
  primaryId: string;
  slots: number[][];
}

function parseNode(line: string, asked: string): ClusterNode {
  const [id = "", endpoint = "", flags = "", primaryId = "", ...rest] = line.split(" ");
  const [, ip, port = "0", hostname] = /^(.*):(\d+)@\d+(?:,([^,]*))?/.exec(endpoint) ?? [];
  // Prefers an announced host name, since a TLS certificate has that. A lone node doesn't know its own IP.
  const host = hostname || ip;
  const myself = flags.split(",").includes("myself");
  const unannounced = myself ? asked : undefined;
  return {
    id,
    address: host && port !== "0" ? `${host}:${port}` : unannounced,
    myself,
    primaryId,
    slots: rest
      .slice(4)
      .filter((range) => /^\d/.test(range))
      .map((range) => range.split("-").map(Number)),
  };
}

/** Uses CLUSTER NODES, because CLUSTER SLOTS leaves out a failed replica, which may still be promoted. */
async function view(client: Connection, asked: string): Promise<View> {
  const text = (await client.call("CLUSTER", "NODES")) as string;
  const nodes = text
    .trim()
    .split("\n")
    .map((line) => parseNode(line, asked));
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
  };
}

export const clusterDialect: Dialect = {
  primariesVote: true,
  view,
  primary: async (client, asked, partition) => (await view(client, asked)).primaries[partition],
};
