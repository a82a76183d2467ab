import { setTimeout as sleep } from "node:timers/promises";
import { freePort, until } from "./processes.js";
import { RedisServer, redisVersion } from "./redis.js";
import {
  infoFields,
  type Launcher,
  launchPlainly,
  quickSyncArgs,
  replicating,
  settle,
} from "./replication.js";

const slotCount = 16_384;
const busPortOffset = 10_000;

export interface ClusterOptions {
  /** Default 3. */
  shards?: number;
  /** Replicas for each primary. Default 0. */
  replicas?: number;
  /** More arguments for every server. */
  args?: readonly string[];
  launcher?: Launcher;
}

/** One line of CLUSTER NODES. */
interface ClusterNode {
  server: RedisServer;
  id: string;
  flags: string[];
  primaryId: string;
  slots: number[][];
}

/** A slot on its way to another primary. */
export interface Migration {
  /** Moves up to that many of its keys, and returns how many it moved. */
  moveKeys(count: number): Promise<number>;
  /** Moves the rest and hands the slot over. */
  finish(): Promise<void>;
}

async function startNode(args: readonly string[], launcher: Launcher = launchPlainly): Promise<RedisServer> {
  const port = await freePort(busPortOffset);
  const serverArgs = [
    ...["--cluster-enabled", "yes", ...quickSyncArgs],
    ...["--cluster-node-timeout", "1000", "--cluster-replica-validity-factor", "0"],
    ...(redisVersion() >= 6.2 ? ["--cluster-allow-replica-migration", "no"] : []),
    ...args,
  ];
  return launcher(() => RedisServer.start(serverArgs, port));
}

async function replicate(replica: RedisServer, primary: RedisServer): Promise<void> {
  const id = `${await primary.call("CLUSTER", "MYID")}`;
  await until(() => replica.call("CLUSTER", "REPLICATE", id).catch(() => false), "the nodes to meet");
}

/** A real Redis Cluster, set to fail over in two or three seconds. */
export class RedisCluster {
  private constructor(
    /** The primaries come first. */
    readonly servers: readonly RedisServer[],
    /** Each server's port for the cluster bus, in the same order. */
    readonly busPorts: readonly number[],
  ) {}

  static async start(options: ClusterOptions = {}): Promise<RedisCluster> {
    const { shards = 3, replicas = 0, args = [], launcher = launchPlainly } = options;
    const servers: RedisServer[] = [];
    while (servers.length < shards * (1 + replicas)) {
      const server = await startNode(args, launcher);
      await server.call("CLUSTER", "SET-CONFIG-EPOCH", servers.length + 1);
      for (const other of servers) await server.call("CLUSTER", "MEET", "127.0.0.1", other.port);
      servers.push(server);
    }
    for (const [shard, primary] of servers.slice(0, shards).entries()) {
      const [first, next] = [shard, shard + 1].map((n) => Math.floor((n * slotCount) / shards)) as [
        number,
        number,
      ];
      await primary.call("CLUSTER", "ADDSLOTS", ...Array.from({ length: next - first }, (_, i) => first + i));
    }
    for (const [index, replica] of servers.slice(shards).entries()) {
      await replicate(replica, servers[index % shards] as RedisServer);
    }
    const cluster = new RedisCluster(
      servers,
      servers.map(({ port }) => port + busPortOffset),
    );
    await cluster.settled();
    return cluster;
  }

  get url(): string {
    return `redis+cluster://${this.servers.map(({ port }) => `127.0.0.1:${port}`).join(",")}`;
  }

  /** Starts one more node, with no slots. It is not among `servers`. */
  async addNode(args: readonly string[] = []): Promise<RedisServer> {
    const node = await startNode(args);
    for (const { port } of this.servers) await node.call("CLUSTER", "MEET", "127.0.0.1", port);
    return node;
  }

  /** Resolves once the primary lists the new replica, whether or not that has synced. */
  async addReplica(primary: RedisServer, args: readonly string[] = []): Promise<RedisServer> {
    const replica = await this.addNode(args);
    await replicate(replica, primary);
    const line = new RegExp(`:${replica.port}@\\S+ slave \\w`);
    await until(async () => line.test(`${await primary.call("CLUSTER", "NODES")}`), "the primary to list it");
    return replica;
  }

  async primaries(): Promise<RedisServer[]> {
    return (await this.nodes()).filter(({ slots }) => slots.length > 0).map(({ server }) => server);
  }

  async replicasOf(primary: RedisServer): Promise<RedisServer[]> {
    const nodes = await this.nodes();
    const id = nodes.find(({ server }) => server === primary)?.id;
    return nodes.filter(({ primaryId }) => primaryId === id).map(({ server }) => server);
  }

  async slotOf(key: string): Promise<number> {
    return Number(await this.askAny("CLUSTER", "KEYSLOT", key));
  }

  /** The primary that serves a key, or a slot given as a number. */
  async owner(key: string | number): Promise<RedisServer> {
    const slot = typeof key === "number" ? key : await this.slotOf(key);
    const serves = ([first = 0, last = first]: number[]): boolean => first <= slot && slot <= last;
    return until(
      async () => (await this.nodes()).find(({ slots }) => slots.some(serves))?.server,
      `slot ${slot} to have an owner`,
    );
  }

  /** Marks a key's slot as migrating to `to`, or else to another primary. It moves nothing yet. */
  async beginMigration(key: string, to?: RedisServer): Promise<Migration> {
    const slot = await this.slotOf(key);
    const source = await this.owner(slot);
    const primaries = await this.primaries();
    const target = to ?? (primaries.find((primary) => primary !== source) as RedisServer);
    const targetId = `${await target.call("CLUSTER", "MYID")}`;
    await target.call("CLUSTER", "SETSLOT", slot, "IMPORTING", `${await source.call("CLUSTER", "MYID")}`);
    await source.call("CLUSTER", "SETSLOT", slot, "MIGRATING", targetId);

    const moveKeys = async (count: number): Promise<number> => {
      const keys = (await source.call("CLUSTER", "GETKEYSINSLOT", slot, count)) as string[];
      if (keys.length > 0)
        await source.call("MIGRATE", "127.0.0.1", target.port, "", 0, 5_000, "KEYS", ...keys);
      return keys.length;
    };
    const finish = async (): Promise<void> => {
      while ((await moveKeys(100)) > 0);
      for (const primary of new Set([target, source, ...primaries])) {
        await primary.call("CLUSTER", "SETSLOT", slot, "NODE", targetId);
      }
    };
    return { moveKeys, finish };
  }

  /** A manual failover to the primary's first replica, which it returns. FORCE doesn't let it catch up. */
  async failover(primary: RedisServer, mode?: "FORCE" | "TAKEOVER"): Promise<RedisServer> {
    const [replica] = await this.replicasOf(primary);
    if (!replica) throw new Error(`primary ${primary.port} has no replica`);
    await replica.call("CLUSTER", "FAILOVER", ...(mode ? [mode] : []));
    return this.promoted([replica]);
  }

  /** Waits for one of these replicas to become a primary. */
  promoted(replicas: readonly RedisServer[]): Promise<RedisServer> {
    const promoted = async (): Promise<RedisServer | undefined> => {
      for (const replica of replicas) {
        if (((await replica.call("ROLE")) as unknown[])[0] === "master") return replica;
      }
      await sleep(40);
    };
    return until(promoted, "a replica to be promoted", 40_000);
  }

  /** Waits until all nodes agree, none is suspected and every replica has synced. All must be running. */
  async settled(): Promise<void> {
    const agreed = async (): Promise<boolean> => {
      const views = new Set<string>();
      for (const server of this.servers) {
        if (infoFields(await server.call("CLUSTER", "INFO")).cluster_state !== "ok") return false;
        const nodes = this.parse(await server.call("CLUSTER", "NODES"));
        if (nodes.some(({ flags }) => flags.some((flag) => /fail|handshake/.test(flag)))) return false;
        views.add(`${nodes.map(({ id, primaryId, slots }) => `${id} ${primaryId} ${slots}`).sort()}`);
      }
      return views.size === 1;
    };
    await settle(agreed, "the cluster to settle");
    for (const primary of await this.primaries()) await replicating(primary, await this.replicasOf(primary));
  }

  async stop(): Promise<void> {
    await Promise.all(this.servers.map((server) => server.stop()));
  }

  /** As the first node to answer sees them, so a dead or frozen one is no obstacle. */
  private async nodes(): Promise<ClusterNode[]> {
    return this.parse(await this.askAny("CLUSTER", "NODES"));
  }

  private askAny(command: string, ...args: string[]): Promise<unknown> {
    return Promise.any(this.servers.map((server) => server.call(command, ...args)));
  }

  private parse(reply: unknown): ClusterNode[] {
    return `${reply}`.split("\n").flatMap((line) => {
      const [id = "", address = "", flags = "", primaryId = "", , , , , ...rest] = line.trim().split(" ");
      const server = this.servers.find(({ port }) => address.includes(`:${port}@`));
      const slots = rest
        .filter((range) => !range.startsWith("["))
        .map((range) => range.split("-").map(Number));
      return server ? [{ server, id, flags: flags.split(","), primaryId, slots }] : [];
    });
  }
}
