import { execFileSync } from "node:child_process";
import { Redis } from "ioredis";
import { freePort, Process, scratchFolder, until } from "./processes.js";

/** Set FENCELINE_TEST_REDIS_SERVER to run everything on another build, such as valkey-server. */
export const redisServerProgram: string = process.env.FENCELINE_TEST_REDIS_SERVER ?? "redis-server";

let version: number | undefined;

/** Such as 6.2. */
export function redisVersion(): number {
  version ??= Number(/ v=(\d+\.\d)/.exec(`${execFileSync(redisServerProgram, ["--version"])}`)?.[1]);
  return version;
}

/** The arguments that allow DEBUG. Before Redis 7 it needs none. */
export const debugArgs = (): string[] => (redisVersion() >= 7 ? ["--enable-debug-command", "yes"] : []);

/** A real redis-server on loopback, with no persistence unless `args` turn it on. */
export class RedisServer {
  readonly folder: string = scratchFolder();
  process!: Process;

  private constructor(
    readonly port: number,
    private readonly args: readonly string[],
  ) {}

  static async start(args: readonly string[] = [], port?: number): Promise<RedisServer> {
    const server = new RedisServer(port ?? (await freePort()), args);
    await server.launch();
    return server;
  }

  get url(): string {
    return `redis://127.0.0.1:${this.port}`;
  }

  /** Starts it again after `stop`, on the same port and folder. */
  async launch(extraArgs: readonly string[] = []): Promise<void> {
    const base = ["--port", `${this.port}`, "--bind", "127.0.0.1", "--dir", this.folder, "--save", ""];
    this.process = new Process(redisServerProgram, [...base, ...this.args, ...extraArgs]);
    await this.process.printed(/ready to accept connections/i);
  }

  async stop(): Promise<void> {
    await this.process.kill();
  }

  /** Kills it and starts it again: empty, unless a snapshot was saved. */
  async restart(): Promise<void> {
    await this.stop();
    await this.launch();
  }

  /**
   * Starts a replica, and lets it fall behind from now on. The function that it returns kills this
   * server and gives its port to the replica, as a failover behind a plain address does.
   */
  async prepareSuccessor(): Promise<() => Promise<void>> {
    await this.call("CONFIG", "SET", "repl-diskless-sync-delay", 0);
    const successor = new RedisServer(await freePort(), this.args);
    await successor.launch(["--dir", this.folder, "--replicaof", "127.0.0.1", `${this.port}`]);
    await until(async () => `${await successor.call("ROLE")}`.includes(",connected,"), "the replica to sync");
    await successor.call("REPLICAOF", "NO", "ONE");
    return async () => {
      await this.stop();
      this.process = successor.process;
      await successor.call("CONFIG", "SET", "port", this.port);
    };
  }

  /** One at a time, as Redis 6 needs. */
  async configure(settings: Record<string, string | number>): Promise<void> {
    for (const [name, value] of Object.entries(settings)) await this.call("CONFIG", "SET", name, value);
  }

  /** Runs one command on a connection of its own. */
  async call(command: string, ...args: (string | number)[]): Promise<unknown> {
    const redis = new Redis(this.port, "127.0.0.1", {
      retryStrategy: null,
      protocol: 2,
      enableReadyCheck: false,
    });
    redis.on("error", () => {}); // The command rejects too.
    try {
      return await redis.call(command, ...args);
    } finally {
      redis.disconnect();
    }
  }
}
