import * as limits from "../limits.js";
import { StoreError } from "../locks/store.js";
import { decodeReply, encodeCall, type Reply, type ScriptCall } from "./codec.js";
import type { RedisConnection } from "./connection.js";
import { type Dialer, describeFailure, Link } from "./link.js";
import { scriptSha, scriptSource } from "./script.js";
import type { Topology } from "./topology.js";
import { hostOf } from "./url.js";

export type Traffic = "calls" | "ticks";

/** Runs each time that the script is sent. Only the last of those is the one that ran. */
export type OnSent = (client: RedisConnection) => void;

interface Routed<T> {
  reply: T;
  client: RedisConnection;
  address: string;
}

const preflight: ScriptCall = {
  preflight: true,
  gateway: 0,
  epoch: "",
  floor: 0,
  number: 0,
  stage: "arrived",
  mirrored: false,
  channel: "",
  node: "",
  replicated: false,
  anonymous: false,
  ops: [],
};

function unavailable(why: string | undefined, sent: boolean): StoreError {
  return new StoreError(`Redis is unavailable: ${why}`, sent);
}

/** Takes one partition's script calls to its primary. */
export class Router {
  /** Set once the preflight has passed. Until then, nothing may change in Redis. */
  approved = false;
  /** If Redis hides its identity, each new connection starts an epoch. These connections have done so. */
  private readonly anonymous = new WeakSet<RedisConnection>();

  constructor(
    private readonly partition: number,
    readonly keys: readonly string[],
    private readonly topology: Topology,
    private readonly nodes: Nodes,
    /** Whether --min-replicas is set. */
    private readonly replicated: boolean,
  ) {}

  /**
   * Undefined if the script didn't run: the slot is moving, or the connection or the preflight isn't ready.
   */
  send(traffic: Traffic, call: ScriptCall, onSent?: OnSent): Promise<Routed<Reply> | undefined> {
    return this.sendTo(this.topology.primaryOf(this.partition), traffic, call, false, onSent) as never;
  }

  preflight(): Promise<Routed<unknown> | undefined> {
    return this.sendTo(this.topology.primaryOf(this.partition), "calls", preflight, false);
  }

  private async sendTo(
    address: string | undefined,
    traffic: Traffic,
    call: ScriptCall,
    asking: boolean,
    onSent?: OnSent,
  ): Promise<Routed<unknown> | undefined> {
    if (!address) throw unavailable(this.topology.failure?.message, false);
    const node = this.nodes.at(address);
    const link = node[traffic];
    const { client } = link;
    if (!client) {
      if (link.failure) throw unavailable(link.failure.message, false);
      return undefined;
    }
    if (!this.approved && call !== preflight) return undefined;
    // A tick also starts the epoch for a new calls connection, so that the next call needn't start another.
    const callsClient = node.calls.client ?? client;
    const anonymous = this.anonymous.has(client) && this.anonymous.has(callsClient);
    const whole = {
      ...call,
      node: this.topology.voters ? address : "",
      replicated: this.replicated,
      anonymous,
    };
    try {
      const values = await runScript(client, this.keys, whole, asking, onSent);
      if (call === preflight) return { reply: values, client, address };
      const reply = decodeReply(values, call.epoch);
      if (!reply.replicas && !anonymous && !reply.timeInDoubt) this.anonymous.add(client).add(callsClient);
      return { reply, client, address };
    } catch (error) {
      // A proxy that keeps the connection open may show a failover only by an error.
      this.anonymous.delete(client);
      const { message } = describeFailure(error);
      const [code, , target = ""] = message.split(" ");
      // A redirect with no host means the same host. An IPv6 host may start with a colon too.
      const elsewhere = /^:\d+$/.test(target) ? `${hostOf(address)}${target}` : target;
      if (code === "ASK" && !asking) return this.sendTo(elsewhere, traffic, call, true, onSent);
      if (code === "MOVED") this.topology.moved(this.partition, elsewhere);
      if (code === "MOVED" || code === "ASK" || code === "TRYAGAIN") return undefined;
      if (code === "READONLY") {
        // This node is now a replica. Its host name may lead to the new primary, so connect again.
        node.calls.reset();
        node.ticks.reset();
      }
      throw unavailable(message, true);
    }
  }
}

/**
 * `asking` is for a Cluster node that is still importing the slot. If Redis lacks the script, the call is
 * sent again with it. If a later batch overtakes it meanwhile, its batch number keeps it from running.
 */
async function runScript(
  client: RedisConnection,
  keys: readonly string[],
  call: ScriptCall,
  asking: boolean,
  onSent: OnSent | undefined,
): Promise<unknown> {
  const send = (command: string, script: string, input: ScriptCall): Promise<unknown> => {
    // If ASKING fails, so does the script after it.
    if (asking) client.call("ASKING").catch(() => {});
    const reply = client.call(command, script, keys.length, ...keys, encodeCall(input));
    onSent?.(client);
    return reply;
  };
  try {
    return await send("EVALSHA", scriptSha, call);
  } catch (error) {
    if (!(error as Error).message.startsWith("NOSCRIPT")) throw error;
    // A proxy may have kept the connection open while another Redis took over.
    return send("EVAL", scriptSource, { ...call, anonymous: false });
  }
}

/** The connections to one primary. Ticks have their own, so that they never queue behind calls. */
class RedisNode {
  readonly calls: Link;
  readonly ticks: Link;
  usedAt = 0;

  constructor(
    readonly address: string,
    dialer: Dialer,
  ) {
    this.calls = new Link(address, dialer, limits.workSilenceMs);
    this.ticks = new Link(address, dialer, limits.silenceMs);
  }

  close(): void {
    this.calls.close();
    this.ticks.close();
  }
}

/** The primaries in use. Each is connected on first use, and closed when no tick comes any more. */
export class Nodes {
  private readonly byAddress = new Map<string, RedisNode>();

  constructor(private readonly dialer: Dialer) {}

  at(address: string): RedisNode {
    let node = this.byAddress.get(address);
    if (!node) {
      node = new RedisNode(address, this.dialer);
      this.byAddress.set(address, node);
    }
    node.usedAt = this.dialer.clock.now();
    return node;
  }

  tick(): void {
    for (const node of this.byAddress.values()) {
      if (this.dialer.clock.now() - node.usedAt > limits.idleNodeMs) this.drop(node.address);
    }
  }

  /** Closes the node's connections, which fails the calls in flight there. */
  drop(address: string): void {
    this.byAddress.get(address)?.close();
    this.byAddress.delete(address);
  }

  close(): void {
    for (const address of this.byAddress.keys()) this.drop(address);
  }
}
