import { randomBytes } from "node:crypto";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { Redis } from "ioredis";
import { freePort, Process, scratchFolder, until } from "./processes.js";
import { RedisServer, redisServerProgram, redisVersion } from "./redis.js";
import { type Launcher, launchPlainly, quickSyncArgs, replicating, settle } from "./replication.js";

const name = "locks";

/**
 * Sentinel's own timers, in ms. By default it takes 10 s to notice a role and 30 s to get over a stall,
 * and before Redis 7 that can't be changed.
 */
const quickTimers = { "info-period": 500, "publish-period": 250, "ask-period": 200, "tilt-period": 500 };

export interface SentinelOptions {
  /** Default 2. */
  replicas?: number;
  /** More arguments for every Redis server. */
  args?: readonly string[];
  /** More lines for every Sentinel's configuration. The primary's name is `locks`. */
  sentinelConfig?: readonly string[];
  /** Default 1000. */
  downAfterMs?: number;
  launcher?: Launcher;
}

/** One real Sentinel process. */
export class Sentinel {
  readonly id: string = randomBytes(20).toString("hex");
  /** A Sentinel stops for an fsync whenever it learns something, which takes seconds on a busy disk. */
  readonly folder: string = scratchFolder(process.platform === "linux" ? "/dev/shm" : undefined);
  readonly configFile: string = join(this.folder, "sentinel.conf");
  process!: Process;

  constructor(readonly port: number) {}

  /** Starts it, also again after `stop`, with all that it had learnt. */
  async launch(): Promise<void> {
    this.process = new Process(redisServerProgram, [this.configFile, "--sentinel"]);
    await this.process.printed(/\+monitor/);
    if (redisVersion() < 7) return;
    const timers = Object.entries(quickTimers).flat();
    await settle(async () => (await this.call("SENTINEL", "DEBUG", ...timers)) === "OK", "a new Sentinel");
  }

  async stop(): Promise<void> {
    await this.process.kill();
  }

  /** Runs one command on a connection of its own. It soon gives up, since the Sentinel may be frozen. */
  async call(command: string, ...args: (string | number)[]): Promise<unknown> {
    const options = { retryStrategy: null, protocol: 2, commandTimeout: 2_000 } as const;
    const redis = new Redis(this.port, "127.0.0.1", options);
    redis.on("error", () => {}); // The command rejects too.
    return redis.call(command, ...args).finally(() => redis.disconnect());
  }

  async primaryPort(): Promise<number> {
    return Number(((await this.call("SENTINEL", "GET-MASTER-ADDR-BY-NAME", name)) as string[])[1]);
  }

  /** Whether it has a working link to the primary, to that many replicas and to the other Sentinels. */
  async seesAll(replicas: number): Promise<boolean> {
    const flags = async (list: string): Promise<(string | undefined)[]> => {
      const nodes = (await this.call("SENTINEL", list, ...(list === "MASTERS" ? [] : [name]))) as string[][];
      return nodes
        .filter((node) => list !== "REPLICAS" || node[node.indexOf("master-link-status") + 1] === "ok")
        .map((node) => node[node.indexOf("flags") + 1]);
    };
    const seen = (await Promise.all(["MASTERS", "REPLICAS", "SENTINELS"].map(flags))).flat();
    return seen.filter((flag) => /^(master|slave|sentinel)$/.test(flag ?? "")).length === replicas + 3;
  }
}

/** A real primary, its replicas and three Sentinels, set to fail over in a second or two. */
export class SentinelGroup {
  readonly name: string = name;

  private constructor(
    /** The first starts as the primary, and is one again whenever it is launched without `--replicaof`. */
    readonly servers: readonly RedisServer[],
    readonly sentinels: readonly Sentinel[],
  ) {}

  static async start(options: SentinelOptions = {}): Promise<SentinelGroup> {
    const {
      replicas: count = 2,
      sentinelConfig = [],
      downAfterMs = 1_000,
      launcher = launchPlainly,
    } = options;
    const args = [...quickSyncArgs, ...(options.args ?? [])];
    const primary = await launcher(() => RedisServer.start(args));
    const replicas: RedisServer[] = [];
    while (replicas.length < count) {
      const replicaArgs = [...args, "--replicaof", "127.0.0.1", `${primary.port}`];
      replicas.push(await launcher(() => RedisServer.start(replicaArgs)));
    }
    await replicating(primary, replicas);

    const ports = new Set<number>();
    while (ports.size < 3) ports.add(await freePort());
    const sentinels = [...ports].map((port) => new Sentinel(port));
    for (const sentinel of sentinels) {
      const peers = sentinels.filter((peer) => peer !== sentinel);
      const lines = [
        `port ${sentinel.port}`,
        "bind 127.0.0.1",
        `dir "${sentinel.folder}"`,
        `sentinel myid ${sentinel.id}`,
        `sentinel monitor ${name} 127.0.0.1 ${primary.port} 2`,
        `sentinel down-after-milliseconds ${name} ${downAfterMs}`,
        `sentinel failover-timeout ${name} 2000`,
        `sentinel parallel-syncs ${name} 5`,
        ...peers.map((peer) => `sentinel known-sentinel ${name} 127.0.0.1 ${peer.port} ${peer.id}`),
        ...sentinelConfig,
      ];
      writeFileSync(sentinel.configFile, `${lines.join("\n")}\n`);
    }
    for (const sentinel of sentinels) await launcher(() => sentinel.launch().then(() => sentinel));
    const group = new SentinelGroup([primary, ...replicas], sentinels);
    await group.settled();
    return group;
  }

  get url(): string {
    return `redis+sentinel://${this.sentinels.map(({ port }) => `127.0.0.1:${port}`).join(",")}/${name}`;
  }

  /** The server that a majority of the Sentinels names. */
  primary(): Promise<RedisServer> {
    return until(async () => {
      const named = await Promise.all(this.sentinels.map((each) => each.primaryPort().catch(() => 0)));
      return this.servers.find(({ port }) => named.filter((each) => each === port).length >= 2);
    }, "the Sentinels to agree on a primary");
  }

  async replicas(): Promise<RedisServer[]> {
    const primary = await this.primary();
    return this.servers.filter((server) => server !== primary);
  }

  /** Waits for the Sentinels to name another primary than this one. */
  promoted(old: RedisServer): Promise<RedisServer> {
    const another = async () => {
      const primary = await this.primary();
      return primary === old ? sleep(50, undefined) : primary;
    };
    return until(another, "a replica to be promoted", 40_000);
  }

  /** A manual failover, with the old primary alive. Returns the new one. */
  async failover(): Promise<RedisServer> {
    const old = await this.primary();
    await until(
      () => this.sentinels[0]?.call("SENTINEL", "FAILOVER", name).catch(() => false),
      "a Sentinel to accept the failover",
    );
    return this.promoted(old);
  }

  /** Waits until every replica follows the primary and every Sentinel sees them all. All must be running. */
  async settled(): Promise<void> {
    const agreed = async (): Promise<boolean> => {
      const { port } = await this.primary();
      for (const server of this.servers) {
        const [role, , follows, link] = (await server.call("ROLE")) as unknown[];
        if (server.port === port ? role !== "master" : follows !== port || link !== "connected") return false;
      }
      for (const sentinel of this.sentinels) {
        if ((await sentinel.primaryPort()) !== port) return false;
        if (!(await sentinel.seesAll(this.servers.length - 1))) return false;
      }
      return true;
    };
    await settle(agreed, "the Sentinel group to settle");
  }

  async stop(): Promise<void> {
    await Promise.all([...this.sentinels, ...this.servers].map((each) => each.stop()));
  }
}
