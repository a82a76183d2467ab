import { existsSync } from "node:fs";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { Process, until } from "./processes.js";

const parent = join(dirname(fileURLToPath(import.meta.url)), "../..");
/** The checkout, whether this file runs from its source or from dist/. */
export const projectRoot: string = existsSync(join(parent, "package.json")) ? parent : dirname(parent);
export const cliPath: string = join(projectRoot, "dist/cli/main.js");
/** Flags for `fenceline serve`. */
export const freePorts: readonly string[] = ["--listen", "127.0.0.1:0", "--metrics-listen", "127.0.0.1:0"];

export interface GatewayOptions {
  /** More flags for `fenceline serve`. */
  args?: readonly string[];
  env?: NodeJS.ProcessEnv;
  /** Flags for Node itself. */
  nodeArgs?: readonly string[];
  /** Default: a free loopback port. */
  listen?: string;
  /** Another build of the CLI. */
  cli?: string;
}

/** The environment without the developer's own Fenceline settings. */
export function cleanEnvironment(): NodeJS.ProcessEnv {
  return Object.fromEntries(Object.entries(process.env).filter(([name]) => !name.startsWith("FENCELINE_")));
}

/** A real `fenceline serve` process. */
export class Gateway {
  private constructor(
    readonly process: Process,
    readonly address: string,
    readonly metricsAddress: string,
  ) {}

  /** Resolves once it listens. On a fresh Redis, its first grant comes about two seconds later. */
  static async start(redisUrl: string, options: GatewayOptions = {}): Promise<Gateway> {
    const child = new Process(
      process.execPath,
      [
        ...(options.nodeArgs ?? []),
        options.cli ?? cliPath,
        "serve",
        ...["--redis-url", redisUrl, "--listen", options.listen ?? "127.0.0.1:0"],
        ...["--metrics-listen", "127.0.0.1:0", ...(options.args ?? [])],
      ],
      { env: { ...cleanEnvironment(), ...options.env } },
    );
    return Gateway.attach(child);
  }

  /** For a `fenceline serve` that was started in another way. Resolves once it listens. */
  static async attach(child: Process): Promise<Gateway> {
    const [line] = await child.printed(/^\{.*"msg":"listening".*\}$/m, 60_000);
    const { address, metricsAddress } = JSON.parse(line) as { address: string; metricsAddress: string };
    return new Gateway(child, address, metricsAddress);
  }

  http(path: string): Promise<Response> {
    return fetch(`http://${this.metricsAddress}${path}`);
  }

  /** The sum of a metric's series that carry all the given labels. Throws if there is none. */
  async metric(name: string, labels: Record<string, string> = {}): Promise<number> {
    const lines = (await (await this.http("/metrics")).text()).split("\n");
    const wanted = Object.entries(labels).map(([label, value]) => `${label}="${value}"`);
    const series = lines
      .filter((line) => line.startsWith(`${name}{`) || line.startsWith(`${name} `))
      .filter((line) => wanted.every((label) => line.includes(label)));
    if (series.length === 0) throw new Error(`the gateway has no series ${name}{${wanted}}`);
    return series.reduce((sum, line) => sum + Number(line.slice(line.lastIndexOf(" "))), 0);
  }

  /** Waits until it reaches Redis and no recovery window is open. */
  async granting(): Promise<void> {
    await until(
      async () => (await this.http("/readyz")).ok && (await this.metric("fenceline_recovering")) === 0,
      "the gateway to grant",
    );
  }

  /** Drains it, and returns its exit code. */
  stop(): Promise<number | null> {
    return this.process.kill("SIGTERM");
  }
}
