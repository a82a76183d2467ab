// What a simulated server answers. Scripts go to the real Redis, and the rest is made up here.
import { clusterPartitions } from "../../../server/redis/keys.js";
import type { Context } from "./context.js";
import { type Deployment, Node, type Server } from "./deployment.js";
import type { Argument, Script, ScriptResult } from "./engine.js";

/** The server's side of a connection. */
export interface Session {
  readonly server: Server;
  readonly channels: Set<string>;
  /** The node's offset after this connection's last write. */
  written: number;
}

export class ReplyError extends Error {
  override readonly name = "ReplyError";
}

/** Whether these arguments of a script are those of a batch or a tick, and not of the preflight. */
const isCall = (args: readonly Argument[]): boolean => !`${args.at(-1)}`.startsWith('["preflight"');

export class Commands {
  constructor(
    private readonly context: Context,
    private readonly deployment: Deployment,
  ) {}

  /** Returns the reply, which may be a ReplyError, or a promise of it. */
  run(session: Session, command: string, args: readonly Argument[]): unknown {
    const { engine } = this.context;
    const { server } = session;
    const first = `${args[0]}`;
    switch (command) {
      case "PING":
        return "PONG";
      case "SELECT":
      case "ASKING":
        return "OK";
      case "SUBSCRIBE":
        session.channels.add(first);
        return 1;
      case "SENTINEL":
        return this.sentinel(server, first.toUpperCase());
      case "CLUSTER":
        return this.clusterNodes(server);
      case "INFO":
        return first === "replication" || args.length === 0
          ? this.replication(server as Node)
          : engine.call(command, ...args);
      case "EVAL": {
        const script = engine.load(first);
        server.scripts.set(script.sha, script);
        return this.script(session, script, args.slice(1));
      }
      case "EVALSHA": {
        const script = server.scripts.get(first);
        return script
          ? this.script(session, script, args.slice(1))
          : new ReplyError("NOSCRIPT No matching script.");
      }
      default:
        // The preflight tries each command, to see whether it is allowed.
        return 0;
    }
  }

  /** For WAIT: how many replicas have all that this connection wrote. */
  acknowledged({ server, written }: Session): number {
    return this.deployment
      .attachedTo(server as Node)
      .filter(({ behind }) => !behind || behind.offset >= written).length;
  }

  private script(session: Session, script: Script, args: readonly Argument[]): unknown {
    const { engine, history, plan } = this.context;
    const { deployment } = this;
    const { server } = session;
    const keys = args.slice(1, 1 + Number(args[0])).map(String);
    if (deployment.isCluster && keys[0] && server.names !== server) {
      const slot = clusterPartitions.find(({ tag }) => keys[0]?.includes(`{${tag}}`))?.slot;
      return new ReplyError(`MOVED ${slot} ${server.names.address}`);
    }
    if (!(server instanceof Node)) return new ReplyError("ERR this server holds no lock");
    if (server.role === "slave" && !plan.writableReplicas) {
      return new ReplyError("READONLY You can't write against a read only replica.");
    }
    if (isCall(args)) {
      for (const key of keys) deployment.keys.add(key);
      if (server === deployment.primary) history.reachedPrimary();
    }
    const result = engine.run(script, args, deployment.surroundings(server, this.replication(server)));
    const finish = ([reply, wrote, published]: ScriptResult): unknown => {
      // A gateway only logs this, but here it means that one of the script's assertions is false.
      if (Array.isArray(reply) && reply.includes("failed")) throw new Error(`the script failed: ${reply}`);
      if (wrote) session.written = ++server.offset;
      for (const [channel, message] of published) this.publish(server, channel, message);
      return reply instanceof Error ? new ReplyError(reply.message) : reply;
    };
    return result.then(finish);
  }

  private publish(from: Node, channel: string, message: string): void {
    const { deployment } = this;
    const relays = deployment.attachedTo(from).filter(({ behind }) => !behind);
    for (const server of [from, ...relays, ...(deployment.isCluster ? deployment.voters : [])]) {
      for (const socket of server.sockets) if (socket.channels.has(channel)) socket.publish(message);
    }
  }

  private replication(node: Node): string {
    const replicas = this.deployment.attachedTo(node);
    let text = `# Replication\r\nrole:${node.role}\r\nconnected_slaves:${replicas.length}\r\n`;
    for (const [index, { address }] of replicas.entries()) {
      text += `slave${index}:ip=${address.replace(":", ",port=")},state=online,offset=1,lag=0\r\n`;
    }
    if (node.role === "master") text += `master_repl_offset:${node.offset}\r\n`;
    else {
      const { primary } = this.deployment;
      text += `master_link_status:${this.deployment.attachedTo(primary).includes(node) ? "up" : "down"}\r\n`;
      text += `slave_repl_offset:${(node.behind ?? primary).offset}\r\n`;
    }
    const { replicationId } = node.role === "master" ? node : this.deployment.primary;
    return `${text}master_replid:${replicationId}\r\nmaster_replid2:${"0".repeat(40)}\r\n`;
  }

  private sentinel(sentinel: Server, question: string): unknown {
    const { nodes, voters } = this.deployment;
    const described = (servers: Server[]): string[][] =>
      servers.map(({ address }) => {
        const [ip = "", port = ""] = address.split(":");
        return ["name", address, "ip", ip, "port", port, "runid", address, "flags", ""];
      });
    if (question === "MYID") return sentinel.address;
    if (question === "GET-MASTER-ADDR-BY-NAME") return sentinel.names.address.split(":");
    if (question === "MASTER") return ["num-slaves", `${nodes.length - 1}`];
    if (question === "REPLICAS") return described(nodes.filter((node) => node !== sentinel.names));
    if (question === "SENTINELS") return described(voters.filter((voter) => voter !== sentinel));
    throw new Error(`the simulator lacks SENTINEL ${question}`);
  }

  /** One shard has every partition. Each other shard has one slot, and so a vote. */
  private clusterNodes(asked: Server): string {
    const { nodes, voters } = this.deployment;
    const line = (server: Server, slots: string): string => {
      // To a node that knows of a takeover, the deposed primary is one without slots.
      const leads = slots || ((server as Node).role === "master" && asked.names === this.deployment.primary);
      const flags = `${server === asked ? "myself," : ""}${leads ? "master" : "slave"}`;
      const primary = leads ? "-" : asked.names.address;
      return `${server.address} ${server.address}@16379 ${flags} ${primary} 0 0 1 connected ${slots}`.trim();
    };
    return [
      ...nodes.map((node) => line(node, node === asked.names ? `${voters.length}-16383` : "")),
      ...voters.map((voter, slot) => line(voter, `${slot}`)),
    ].join("\n");
  }
}
