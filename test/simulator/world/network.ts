// One gateway's connections to the simulated servers. Each keeps its order, as TCP does.
import * as limits from "../../../server/limits.js";
import type { ConnectionListener, Dial, RedisConnection } from "../../../server/redis/connection.js";
import { type Life, noticeMs } from "../oracle/history.js";
import type { GatewayFault } from "../plan.js";
import { type Commands, ReplyError, type Session } from "./commands.js";
import type { Context } from "./context.js";
import { type Deployment, Node, type Server, type Socket } from "./deployment.js";
import type { Argument } from "./engine.js";
import type { EventLoop } from "./scheduler.js";

type Direction = "requests" | "replies";
type Cut = Extract<GatewayFault, { do: "cut" }>;

export class Network {
  readonly connections = new Set<SimulatedConnection>();
  private cuts: { fault: Cut; until: number; connection: SimulatedConnection | undefined }[] = [];
  repeats = { until: 0, afterMs: 0 };
  private slow = { until: 0, latencyMs: 0 };

  constructor(
    readonly context: Context,
    readonly deployment: Deployment,
    readonly commands: Commands,
    readonly loop: EventLoop,
    readonly life: Life,
  ) {}

  readonly dial: Dial = (address, _, listener) => new SimulatedConnection(this, address, listener);

  cut(fault: Cut): void {
    const now = this.context.scheduler.now();
    this.cuts = this.cuts.filter(({ until }) => until > now);
    this.cuts.push({ fault, until: now + fault.ms, connection: this.pick(fault.connection) });
  }

  slowDown(ms: number, latencyMs: number): void {
    this.slow = { until: this.context.scheduler.now() + ms, latencyMs };
  }

  break(index: number | undefined): void {
    const one = this.pick(index);
    for (const connection of one ? [one] : [...this.connections]) connection.break();
  }

  /** When a message that is sent now arrives, and whether a close of its connection can still stop it. */
  passage(connection: SimulatedConnection, direction: Direction): { at: number; stoppable: boolean } {
    const now = this.context.scheduler.now();
    const passage = { at: now, stoppable: false };
    for (const { fault, until, connection: only = connection } of this.cuts) {
      if (until <= now || only !== connection || (fault.only ?? direction) !== direction) continue;
      if (fault.node !== undefined && connection.server !== this.deployment.nodes[fault.node]) continue;
      passage.at = Math.max(passage.at, until);
      passage.stoppable ||= !fault.late;
    }
    const most = now < this.slow.until ? this.slow.latencyMs : this.context.plan.latencyMs;
    passage.at += most * (0.1 + 0.9 * this.loop.random());
    return passage;
  }

  private pick(index: number | undefined): SimulatedConnection | undefined {
    const toNodes = [...this.connections].filter(({ server }) => server instanceof Node);
    return index === undefined ? undefined : toNodes[index % toNodes.length];
  }
}

class SimulatedConnection implements RedisConnection, Session, Socket {
  server!: Server;
  readonly channels = new Set<string>();
  written = 0;
  bytesRead = 0;
  readonly localAddress = "";
  private closed = false;
  /** The server has dropped it, or a request was lost: no later one is read. */
  private severed = false;
  private readonly unanswered: { resolve(reply: unknown): void; reject(error: Error): void }[] = [];
  private readonly unread: { command: string; args: Argument[] }[] = [];
  private blocked = false;
  private metReplica = false;
  private readonly lastArrival = { requests: 0, replies: 0 };
  private onMessage: ((message: string) => void) | undefined;

  constructor(
    private readonly network: Network,
    private readonly address: string,
    private readonly listener: ConnectionListener,
  ) {
    network.connections.add(this);
  }

  get awaitsReply(): boolean {
    return this.unanswered.length > 0;
  }

  open(): Promise<void> {
    const { deployment, life, loop } = this.network;
    const server = deployment.resolve(this.address, life.slot);
    if (!server) throw new Error(`a gateway dialled ${this.address}, which nothing announced`);
    this.server = server;
    const timeout = loop.after(limits.connectTimeoutMs, () => this.fail("connect ETIMEDOUT"));
    this.toServer(() => {
      if (server.state === "down") this.toGateway(() => this.fail("connect ECONNREFUSED"));
      if (server.state !== "up" || this.closed) return;
      server.sockets.add(this);
      this.toGateway(() => {
        timeout.cancel();
        this.unanswered.shift()?.resolve(undefined);
      });
    });
    return new Promise((resolve, reject) => this.unanswered.push({ resolve: () => resolve(), reject }));
  }

  call(command: string, ...args: Argument[]): Promise<unknown> {
    if (this.closed) return Promise.reject(new Error("RedisConnection is closed."));
    this.toServer(() => {
      this.unread.push({ command: command.toUpperCase(), args });
      return this.read();
    });
    return new Promise((resolve, reject) => this.unanswered.push({ resolve, reject }));
  }

  subscribe(channel: string, onMessage: (message: string) => void): Promise<unknown> {
    this.onMessage = onMessage;
    return this.call("SUBSCRIBE", channel);
  }

  close(): void {
    if (this.closed) return;
    const { connections, loop } = this.network;
    this.closed = true;
    connections.delete(this);
    this.channels.clear();
    loop.soon(() => {
      for (const { reject } of this.unanswered.splice(0)) reject(new Error("RedisConnection is closed."));
      this.listener.closed();
    });
  }

  publish(message: string): void {
    this.toGateway(() => this.onMessage?.(message));
  }

  /** By the server. */
  reset(): void {
    this.severed = true;
    this.server.sockets.delete(this);
    this.toGateway(() => this.fail("read ECONNRESET"));
  }

  /** By the network. Replies on their way are lost. */
  break(): void {
    this.fail("read ECONNRESET");
  }

  private fail(message: string): void {
    if (!this.closed) this.listener.failed(new Error(message));
    this.close();
  }

  private arrival(direction: Direction): { at: number; stoppable: boolean } {
    const passage = this.network.passage(this, direction);
    passage.at = Math.max(passage.at, this.lastArrival[direction]);
    this.lastArrival[direction] = passage.at;
    return passage;
  }

  private toServer(action: () => unknown): void {
    const { at, stoppable } = this.arrival("requests");
    this.network.context.scheduler.at(at, () => {
      this.severed ||= stoppable && this.closed;
      return this.severed ? undefined : action();
    });
  }

  private toGateway(action: () => void): void {
    this.network.loop.input(this.arrival("replies").at, () => {
      if (this.closed) return;
      this.bytesRead++;
      action();
    });
  }

  /** The server takes this connection's next request, if it can. */
  private read(): unknown {
    const { commands, context, life, loop, repeats } = this.network;
    const { scheduler } = context;
    if (this.blocked || this.severed || this.server.state !== "up") return;
    // After a stall, Redis reads its connections in any order.
    const stalledMs = this.server.stalledUntil - scheduler.now();
    if (stalledMs > 0) return this.block(stalledMs + loop.random(), () => {});
    const request = this.unread.shift();
    if (!request) return;
    const { command, args } = request;
    if (command === "WAIT") {
      const before = commands.acknowledged(this);
      const enough = before >= Number(args[0]);
      return this.block(enough ? context.plan.latencyMs * loop.random() : Number(args[1]), () =>
        this.reply(request, enough ? before : commands.acknowledged(this)),
      );
    }
    // A connection that was idle learns only from its next script that its node was demoted.
    if (command.startsWith("EVAL") && (this.server as Node).role === "slave" && !this.metReplica) {
      this.metReplica = true;
      context.history.trouble(life, 0, noticeMs.prompt);
    }
    if (command === "EVALSHA" && scheduler.now() < repeats.until) {
      const { server, channels } = this;
      const again = (): unknown => commands.run({ server, channels, written: 0 }, command, args);
      scheduler.after(
        repeats.afterMs,
        () => server.state === "up" && scheduler.now() >= server.stalledUntil && again(),
      );
    }
    const reply = commands.run(this, command, args);
    if (reply instanceof Promise) return reply.then((value) => this.reply(request, value));
    return this.reply(request, reply);
  }

  private block(ms: number, then: () => void): void {
    this.blocked = true;
    this.network.context.scheduler.after(ms, () => {
      this.blocked = false;
      if (!this.severed && this.server.state === "up") then();
      return this.read();
    });
  }

  private reply({ command, args }: { command: string; args: Argument[] }, reply: unknown): void {
    const { context, life } = this.network;
    if (command === "WAIT" || (command.startsWith("EVAL") && args[1] !== 0)) {
      const rest = command === "WAIT" ? args : args.slice(2 + Number(args[1]));
      context.detail?.(
        `${life.name} to ${this.server.address}: ${command} ${rest.join(" ")} -> ${reply instanceof Error ? reply.message : JSON.stringify(reply)}`,
      );
    }
    if (command.startsWith("EVAL") && Array.isArray(reply) && reply[4]?.length === 0)
      context.history.doubted(life);
    this.toGateway(() => {
      const caller = this.unanswered.shift();
      if (reply instanceof ReplyError) caller?.reject(reply);
      else caller?.resolve(reply);
    });
    if (this.unread.length > 0) context.scheduler.after(0, () => this.read());
  }
}
