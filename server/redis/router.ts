import { StoreError } from "../locks/store.js";
import type { Connection } from "./connection.js";
import { describeFailure } from "./link.js";
import type { Nodes } from "./nodes.js";
import { runScript } from "./script.js";
import type { Topology } from "./topology.js";

export type Lane = "calls" | "ticks";

interface Routed {
  reply: unknown;
  client: Connection;
  address: string;
}

function unavailable(why: string | undefined, sent: boolean): StoreError {
  return new StoreError(`Redis is unavailable: ${why}`, sent);
}

/** Takes one partition's script calls to its primary. */
export class Router {
  constructor(
    private readonly partition: number,
    private readonly keys: readonly string[],
    private readonly topology: Topology,
    private readonly nodes: Nodes,
  ) {}

  /** Undefined if the script didn't run because the partition is on the move. */
  send(lane: Lane, call: object): Promise<Routed | undefined> {
    const address = this.topology.primaryOf(this.partition);
    if (!address) return Promise.reject(unavailable(this.topology.failure?.message, false));
    return this.sendTo(address, lane, call, false);
  }

  private async sendTo(
    address: string,
    lane: Lane,
    call: object,
    asking: boolean,
  ): Promise<Routed | undefined> {
    const node = this.nodes.at(address);
    const link = node[lane];
    const { client } = link;
    if (!client) {
      if (link.failure) throw unavailable(link.failure.message, false);
      return undefined;
    }
    const argument = JSON.stringify({
      node: this.topology.electorate ? address : "",
      full: node.full,
      ...call,
    });
    try {
      const reply = await runScript(client, this.keys, argument, asking);
      return { reply, client, address };
    } catch (error) {
      const { message } = describeFailure(error);
      const [code, , target = ""] = message.split(" ");
      // A redirect with no host means the same host.
      const elsewhere = target.startsWith(":") ? address.replace(/:\d+$/, target) : target;
      if (code === "ASK" && !asking) return this.sendTo(elsewhere, lane, call, true);
      if (code === "MOVED") this.topology.moved(this.partition, elsewhere);
      if (code === "MOVED" || code === "ASK" || code === "TRYAGAIN") return undefined;
      if (code === "READONLY") {
        // Demoted. The same name may lead to the new primary by now.
        node.calls.reset();
        node.ticks.reset();
      }
      throw unavailable(message, true);
    }
  }
}
