import { spawnSync } from "node:child_process";
import { freePort, Process, scratchFolder, until } from "../test/framework/processes.js";

/** etcd 3.4 starts on Arm only when told to. */
const env = process.arch === "arm64" ? { ...process.env, ETCD_UNSUPPORTED_ARCH: "arm64" } : process.env;

/** Undefined if etcd isn't installed. */
export const etcdVersion: string | undefined = /Version: (\S+)/.exec(
  spawnSync("etcd", ["--version"], { env, encoding: "utf8" }).stdout ?? "",
)?.[1];

/** One etcd member on loopback. */
export class Etcd {
  private constructor(
    readonly process: Process,
    readonly address: string,
  ) {}

  static async start(): Promise<Etcd> {
    const address = `127.0.0.1:${await freePort()}`;
    const clients = `http://${address}`;
    const peers = `http://127.0.0.1:${await freePort()}`;
    const args = [
      ...["--data-dir", scratchFolder(), "--unsafe-no-fsync", "--initial-cluster", `default=${peers}`],
      ...["--listen-client-urls", clients, "--advertise-client-urls", clients],
      ...["--listen-peer-urls", peers, "--initial-advertise-peer-urls", peers],
    ];
    const child = new Process("etcd", args, { env });
    await child.printed(/ready to serve client requests/);
    await until(async () => (await fetch(`${clients}/health`)).ok, "etcd to be healthy");
    return new Etcd(child, address);
  }

  async cpuSeconds(): Promise<number> {
    const metrics = await (await fetch(`http://${this.address}/metrics`)).text();
    return Number(/^process_cpu_seconds_total (\S+)/m.exec(metrics)?.[1]);
  }
}
