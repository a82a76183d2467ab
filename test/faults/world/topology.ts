// The three kinds of Redis, behind what the faults need of them.
import { RedisCluster } from "../../framework/cluster.js";
import type { Random } from "../../framework/random.js";
import { RedisServer } from "../../framework/redis.js";
import type { Launcher } from "../../framework/replication.js";
import { SentinelGroup } from "../../framework/sentinel.js";

export const topologyNames = ["standalone", "sentinel", "cluster"] as const;
export type TopologyName = (typeof topologyNames)[number];

export interface Topology {
  readonly url: string;
  readonly servers: readonly RedisServer[];
  readonly group?: SentinelGroup;
  readonly cluster?: RedisCluster;
  /** On Cluster, one of the three. */
  primary(random: Random): Promise<RedisServer>;
  replicasOf(primary: RedisServer): Promise<RedisServer[]>;
  /** Waits until one of the replicas has taken over. */
  promoted(old: RedisServer, replicas: readonly RedisServer[]): Promise<unknown>;
  settled(): Promise<void>;
}

export async function startTopology(name: TopologyName, launcher: Launcher): Promise<Topology> {
  if (name === "sentinel") {
    const group = await SentinelGroup.start({ launcher });
    return {
      group,
      url: group.url,
      servers: group.servers,
      primary: () => group.primary(),
      replicasOf: async (primary) => group.servers.filter((server) => server !== primary),
      promoted: (old) => group.promoted(old),
      settled: () => group.settled(),
    };
  }
  if (name === "cluster") {
    const cluster = await RedisCluster.start({ replicas: 1, launcher });
    return {
      cluster,
      url: cluster.url,
      servers: cluster.servers,
      primary: (random) => cluster.owner(random.between(0, 16_383)),
      replicasOf: (primary) => cluster.replicasOf(primary),
      promoted: (_, replicas) => cluster.promoted(replicas),
      settled: () => cluster.settled(),
    };
  }
  const server = await launcher(() => RedisServer.start());
  return {
    url: server.url,
    servers: [server],
    primary: async () => server,
    replicasOf: async () => [],
    promoted: () => Promise.reject(new Error("a standalone Redis has no replica")),
    settled: async () => {},
  };
}
