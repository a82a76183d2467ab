// Hosts on a bridge, each in network namespaces of its own, so that they can use the fixed ports.
// Nothing here has a route to this machine or beyond it.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { Process, scratchFolder } from "../../../framework/processes.js";
import { run } from "./tools.js";

/** A process that keeps new namespaces alive, and ends by itself. */
async function namespaces(hostname: string) {
  const script = 'hostname "$0" && ip link set lo up && echo up && exec sleep 900';
  const keeper = new Process("unshare", ["--net", "--uts", "sh", "-c", script, hostname]);
  await keeper.printed(/up/);
  return keeper;
}

export const enter = (keeper: Process) => ["--target", `${keeper.child.pid}`, "--net", "--uts"];
const ip = (keeper: Process, commands: string[]) =>
  run("nsenter", [...enter(keeper), "ip", "-batch", "-"], { input: commands.join("\n") });

export type Host = Awaited<ReturnType<Network["addHost"]>>;

export class Network {
  readonly hostsFile = join(scratchFolder(), "hosts");
  private readonly records = ["127.0.0.1 localhost"];
  private lastAddress = 1;

  private constructor(private readonly bridge: Process) {
    writeFileSync(this.hostsFile, `${this.records[0]}\n`);
  }

  static async start() {
    const bridge = await namespaces("node");
    ip(bridge, [
      "link add name cni0 type bridge",
      "address add 192.0.2.1/24 dev cni0",
      "link set dev cni0 up",
    ]);
    return new Network(bridge);
  }

  newAddress() {
    return `192.0.2.${++this.lastAddress}`;
  }

  addName(name: string, address: string) {
    this.records.push(`${address} ${name}`);
    writeFileSync(this.hostsFile, `${this.records.join("\n")}\n`);
  }

  /** As behind a Service, a host is reached at `serviceAddress` too, but never connects from it. */
  async addHost(name: string, serviceAddress?: string) {
    const keeper = await namespaces(name);
    const address = this.newAddress();
    const link = `veth${this.lastAddress}`;
    // A successor has the same hardware address, so nobody's ARP entry goes stale.
    const mac = `02:00:00:00:00:${Number((serviceAddress ?? address).split(".")[3]).toString(16)}`;
    ip(this.bridge, [
      `link add ${link} type veth peer name eth0 address ${mac} netns ${keeper.child.pid}`,
      `link set ${link} master cni0 up`,
    ]);
    const addresses = [address, serviceAddress].filter(Boolean);
    ip(keeper, [...addresses.map((each) => `address add ${each}/24 dev eth0`), "link set eth0 up"]);
    const unplug = () => ip(this.bridge, [`link delete ${link}`]);
    const blockRoute = (action: "add" | "delete", to: string) =>
      ip(keeper, [`route ${action} blackhole ${to}`]);
    return { name, address, keeper, hostsFile: this.hostsFile, unplug, blockRoute };
  }

  /** Asks from outside the host, as a probe does. The status is 0 where nothing answers. */
  async get(url: string) {
    const curl = [
      "curl",
      "--silent",
      "--noproxy",
      "*",
      "--max-time",
      "10",
      "--write-out",
      "%{http_code}",
      url,
    ];
    const request = new Process("nsenter", [...enter(this.bridge), ...curl]);
    await request.exited;
    return { status: Number(request.output.slice(-3)), body: request.output.slice(0, -3) };
  }
}
