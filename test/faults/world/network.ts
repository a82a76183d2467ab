// True partitions on loopback. Each process runs under a group id of its own, which makes it a host:
// nftables marks every connection with the host that opened it, and drops packets by that mark.
import { execFileSync, spawnSync } from "node:child_process";
import { readlinkSync } from "node:fs";

/** Why network faults can't be injected here, if they can't. */
export function networkObstacle(): string | undefined {
  if (process.platform !== "linux" || process.getuid?.() !== 0) return "they need root on Linux";
  const { status } = spawnSync("unshare", ["--net", "sh", "-c", "ip link set lo up && nft add table ip t"]);
  if (status !== 0) return "they need `unshare --net`, iproute2 and nftables";
  return undefined;
}

const nft = (script: string): unknown => execFileSync("nft", ["-f", "-"], { input: script });
const set = (items: readonly number[]): string => `{ ${items.join(", ")} }`;

export interface Host {
  gid: number;
  /** What it listens on. */
  ports: number[];
}

/** The network inside a world's own namespace. The harness itself is no host, and reaches everything. */
export class Network {
  private nextGid = 60_000;

  /** Without a namespace it has hosts, but can do nothing to them. */
  constructor(readonly isolated: boolean) {
    if (!isolated) return;
    if (readlinkSync("/proc/self/ns/net") === readlinkSync(`/proc/${process.ppid}/ns/net`)) {
      throw new Error("refusing to change the firewall outside a network namespace of the world's own");
    }
    execFileSync("ip", ["link", "set", "lo", "up"]);
    nft(`table ip faults {
      chain label { type filter hook output priority -150; }
      chain divert { type nat hook output priority -100; }
      chain sever { type filter hook input priority 0; }
    }`);
  }

  addHost(): Host {
    const gid = this.nextGid++;
    if (this.isolated) nft(`add rule ip faults label ct state new meta skgid ${gid} ct mark set ${gid}`);
    return { gid, ports: [] };
  }

  /** Whatever `spawn` starts before it returns runs on the host. */
  on<T>(host: Host, spawn: () => T): T {
    this.become(host.gid);
    try {
      return spawn();
    } finally {
      this.become(0);
    }
  }

  /** Whatever `start` starts runs on the host. Nothing else may be going on meanwhile. */
  async during<T>(host: Host, start: () => Promise<T>): Promise<T> {
    this.become(host.gid);
    return start().finally(() => this.become(0));
  }

  /** Drops every packet, both ways, of the connections that these hosts open to those ports. */
  block(hosts: readonly Host[], ports: readonly number[]): void {
    if (ports.length === 0) return;
    const marks = set(hosts.map(({ gid }) => gid));
    this.change(
      `add rule ip faults sever ct mark ${marks} meta l4proto tcp ct original proto-dst ${set(ports)} drop`,
    );
  }

  partition(side: readonly Host[], rest: readonly Host[]): void {
    this.block(
      side,
      rest.flatMap(({ ports }) => ports),
    );
    this.block(
      rest,
      side.flatMap(({ ports }) => ports),
    );
  }

  /** From now on, these hosts' connections to a port arrive at a proxy. */
  divert(hosts: readonly Host[], port: number, proxyPort: number): void {
    const gids = set(hosts.map(({ gid }) => gid));
    this.change(`add rule ip faults divert meta skgid ${gids} tcp dport ${port} redirect to :${proxyPort}`);
  }

  heal(): void {
    this.change("flush chain ip faults sever");
  }

  private change(rule: string): void {
    if (!this.isolated) throw new Error("this world has no network namespace");
    nft(rule);
  }

  private become(gid: number): void {
    if (this.isolated) process.setgid?.(gid);
  }
}
