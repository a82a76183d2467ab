import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { cliPath, Gateway } from "../test/framework/gateway.js";
import { cleanUp, type Process } from "../test/framework/processes.js";
import type { RedisServer } from "../test/framework/redis.js";
import type { Baseline } from "./baseline.js";
import type { Subject } from "./subjects.js";
import { Worker } from "./worker.js";
import type { Commands } from "./workers/serve.js";

export interface Settings {
  rounds: number;
  seconds: number;
  /** Multiplies the numbers of held leases, waiters and readers. */
  scale: number;
  subjects: readonly Subject[];
  nodeFlags: readonly string[];
  out: string;
  baseline: Baseline | undefined;
}

/** Starts and stops the processes of one run of a scenario. Each run has fresh ones. */
export class Rig {
  private readonly started: { label: string; process: Process }[] = [];

  constructor(
    private readonly name: string,
    readonly settings: Settings,
  ) {}

  progress(text: string): void {
    console.error(`[${process.uptime().toFixed(0).padStart(3)} s] ${this.name}: ${text}`);
  }

  scaled(count: number): number {
    return Math.ceil(count * this.settings.scale);
  }

  async gateway(
    redisUrl: string,
    label = "gateway",
    cli: string = cliPath,
    args: string[] = [],
  ): Promise<Gateway> {
    const gateway = await Gateway.start(redisUrl, { cli, args, nodeArgs: this.nodeArgs(label) });
    this.started.push({ label, process: gateway.process });
    await gateway.granting();
    return gateway;
  }

  gateways(
    count: number,
    redisUrl: string,
    label = "gateway",
    cli: string = cliPath,
    args: string[] = [],
  ): Promise<Gateway[]> {
    const labels = Array.from({ length: count }, (_, index) => (index ? `${label} ${index + 1}` : label));
    return Promise.all(labels.map((each) => this.gateway(redisUrl, each, cli, args)));
  }

  worker<C extends Commands>(program: string, label: string = program): Worker<C> {
    const worker = new Worker<C>(program, this.nodeArgs(label), this.settings.seconds * 1000);
    this.started.push({ label, process: worker.process });
    return worker;
  }

  /** Stops Node's processes gently, so that they write their profiles, and then kills the rest. */
  async stop(): Promise<void> {
    for (const { label, process } of this.started.splice(0).toReversed()) {
      await process.kill("SIGTERM");
      if (process.output) writeFileSync(join(this.folder(label), "output.log"), process.output);
    }
    cleanUp();
  }

  private nodeArgs(label: string): string[] {
    const { nodeFlags } = this.settings;
    return nodeFlags.length > 0 ? [`--diagnostic-dir=${this.folder(label)}`, ...nodeFlags] : [];
  }

  private folder(label: string): string {
    const folder = join(this.settings.out, this.name, label.replace(/\W+/g, "-"));
    mkdirSync(folder, { recursive: true });
    return folder;
  }
}

export async function redisInfo(redis: RedisServer, ...fields: string[]): Promise<number> {
  const info = (await redis.call("INFO")) as string;
  return fields.reduce((sum, field) => sum + Number(new RegExp(`^${field}:(\\S+)`, "m").exec(info)?.[1]), 0);
}

export async function memoryOf(
  gateway: Gateway,
  redis: RedisServer,
): Promise<{ rssMb: number; redisMb: number }> {
  return {
    rssMb: (await gateway.metric("process_resident_memory_bytes")) / 1e6,
    redisMb: (await redisInfo(redis, "used_memory")) / 1e6,
  };
}
