import { once } from "node:events";
import { type AddressInfo, connect, createServer, type Socket } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import { Redis } from "ioredis";
import { freePort } from "./processes.js";

/** Requests go to the server behind the proxy, and replies come from it. */
export type Direction = "requests" | "replies";
const both: readonly Direction[] = ["requests", "replies"];
const chosen = (direction?: Direction): readonly Direction[] => (direction ? [direction] : both);

interface Rule {
  delayMs: number;
  bytesPerSecond: number;
  holding: boolean;
  dropping: boolean;
}
const clear = (): Rule => ({ delayMs: 0, bytesPerSecond: Infinity, holding: false, dropping: false });

/** One direction of one connection. A close waits its turn behind the data, as it would on a wire. */
class Lane {
  /** A stream with a hole in it is of no use, so a lane that has dropped anything stays dead. */
  dead = false;
  readonly queue: { data: Buffer | "close"; due: number }[] = [];
  private timer?: NodeJS.Timeout;
  private freeAt = 0;

  constructor(
    from: Socket,
    readonly to: Socket,
    private readonly rule: Rule,
  ) {
    from.on("data", (data) => this.take(data)).on("close", () => this.take("close"));
    from.on("error", () => {}); // "close" follows.
  }

  private take(data: Buffer | "close"): void {
    this.dead ||= this.rule.dropping;
    if (this.dead) return;
    const { delayMs, bytesPerSecond } = this.rule;
    this.freeAt = Math.max(this.freeAt, performance.now()) + (1_000 * data.length) / bytesPerSecond;
    this.queue.push({ data, due: this.freeAt + delayMs });
    this.flush();
  }

  flush(): void {
    clearTimeout(this.timer);
    for (let next = this.queue[0]; next && !this.rule.holding; next = this.queue[0]) {
      const early = next.due - performance.now();
      if (early > 0) {
        this.timer = setTimeout(() => this.flush(), early).unref();
        return;
      }
      this.queue.shift();
      if (next.data === "close") this.to.destroySoon();
      else this.to.write(next.data);
    }
  }
}

type Link = Record<Direction, Lane>;

/** The whole Redis commands at the start of a chunk. */
export function redisCommands(chunk: Buffer): Buffer[][] {
  const commands: Buffer[][] = [];
  let at = 0;
  const header = (mark: string): number => {
    const end = chunk.indexOf("\r\n", at);
    if (end < 0 || chunk[at] !== mark.charCodeAt(0)) return Number.NaN;
    const value = Number(chunk.toString("latin1", at + 1, end));
    at = end + 2;
    return value;
  };
  for (let count = header("*"); count > 0; count = header("*")) {
    const command: Buffer[] = [];
    while (command.length < count) {
      const length = header("$");
      if (!(at + length + 2 <= chunk.length)) return commands;
      command.push(chunk.subarray(at, at + length));
      at += length + 2;
    }
    commands.push(command);
  }
  return commands;
}

/** A loopback TCP proxy that misbehaves on demand. If a direction is left out, both are meant. */
export class TcpProxy {
  private readonly rules: Record<Direction, Rule> = { requests: clear(), replies: clear() };
  private readonly links = new Set<Link>();
  private readonly watchers = new Set<(chunk: Buffer) => void>();
  private readonly server = createServer({ noDelay: true }, (socket) => this.accept(socket)).unref();
  private refusing = false;

  private constructor(private targetPort: number) {}

  /** The target is a loopback port, or an address that ends in one. */
  static async start(target: number | string): Promise<TcpProxy> {
    const proxy = new TcpProxy(Number(`${target}`.split(":").at(-1)));
    await once(proxy.server.listen(await freePort(), "127.0.0.1"), "listening");
    return proxy;
  }

  get port(): number {
    return (this.server.address() as AddressInfo).port;
  }

  get address(): string {
    return `127.0.0.1:${this.port}`;
  }

  /** For a proxy in front of Redis. */
  get url(): string {
    return `redis://${this.address}`;
  }

  /** How many are open. */
  get connections(): number {
    return this.links.size;
  }

  /** Sends new connections elsewhere, as a changed DNS record would. */
  retarget(port: number): void {
    this.targetPort = port;
  }

  /** Closes every open connection, with whatever it was holding. New ones are accepted. */
  cut(): void {
    for (const link of this.links) this.close(link);
  }

  /** Closes every open connection, and resets new ones until `heal`. */
  refuse(): void {
    this.refuseNew();
    this.cut();
  }

  /** Resets new connections until `heal`. Open ones work. */
  refuseNew(): void {
    this.refusing = true;
  }

  /** Passes nothing until `heal`, not even a close, on open connections and new ones. */
  blackHole(): void {
    this.drop();
  }

  /** Black-holes the connections that are open now. New ones work. */
  silence(direction?: Direction): void {
    for (const link of this.links) for (const each of chosen(direction)) link[each].dead = true;
  }

  /** Discards data until `heal`, which closes the connections that lost any. */
  drop(direction?: Direction): void {
    for (const each of chosen(direction)) this.rules[each].dropping = true;
  }

  delay(delayMs: number, direction?: Direction): void {
    for (const each of chosen(direction)) this.rules[each].delayMs = delayMs;
  }

  /** Limits each connection by itself. */
  throttle(bytesPerSecond: number, direction?: Direction): void {
    for (const each of chosen(direction)) this.rules[each].bytesPerSecond = bytesPerSecond;
  }

  /** Keeps data until `letGo`, which delivers it even if its sender has gone. */
  hold(direction?: Direction): void {
    for (const each of chosen(direction)) this.rules[each].holding = true;
  }

  letGo(direction?: Direction): void {
    for (const each of chosen(direction)) {
      this.rules[each].holding = false;
      for (const link of this.links) link[each].flush();
    }
  }

  /** What is held or delayed now, as text. */
  held(direction: Direction): string {
    const queued = [...this.links].flatMap((link) => link[direction].queue);
    return queued.map(({ data }) => (data === "close" ? "" : data.toString())).join("");
  }

  /** Runs `act` just before the next matching request passes, so it can hold or drop it or its reply. */
  onRequest(pattern: RegExp, act: () => void = () => {}): Promise<void> {
    return this.watch((chunk) => pattern.test(chunk.toString()) || undefined, act).then(() => {});
  }

  /**
   * Sends the next matching Redis command a second time, on a connection of its own (no password,
   * database 0), as a retrying middlebox would. Returns the copy's reply.
   */
  async repeat(pattern: RegExp, afterMs = 0): Promise<unknown> {
    const [name, ...args] = await this.watch((chunk) =>
      redisCommands(chunk).find((command) => pattern.test(command.join(" "))),
    );
    await sleep(afterMs);
    const redis = new Redis(this.targetPort, "127.0.0.1", { retryStrategy: null, protocol: 2 });
    redis.on("error", () => {}); // The command rejects too.
    return redis.call(`${name}`, ...args).finally(() => redis.disconnect());
  }

  /** Ends every fault, and forgets requests that were being watched for. */
  heal(): void {
    this.refusing = false;
    this.watchers.clear();
    for (const link of this.links) if (link.requests.dead || link.replies.dead) this.close(link);
    for (const direction of both) Object.assign(this.rules[direction], clear());
    this.letGo();
  }

  async stop(): Promise<void> {
    this.refuse();
    await once(this.server.close(), "close");
  }

  private watch<T>(find: (chunk: Buffer) => T | undefined, act?: () => void): Promise<T> {
    return new Promise((resolve) => {
      const watcher = (chunk: Buffer): void => {
        const found = find(chunk);
        if (found === undefined) return;
        this.watchers.delete(watcher);
        act?.();
        resolve(found);
      };
      this.watchers.add(watcher);
    });
  }

  private accept(client: Socket): void {
    if (this.refusing) return void client.on("error", () => {}).resetAndDestroy();
    const server = connect({ port: this.targetPort, host: "127.0.0.1", noDelay: true });
    client.on("data", (chunk) => {
      for (const watcher of this.watchers) watcher(chunk);
    });
    const link: Link = {
      requests: new Lane(client, server, this.rules.requests),
      replies: new Lane(server, client, this.rules.replies),
    };
    this.links.add(link);
    for (const socket of [client, server]) {
      socket.unref().on("close", () => client.destroyed && server.destroyed && this.links.delete(link));
    }
  }

  private close(link: Link): void {
    this.links.delete(link);
    for (const direction of both) link[direction].to.destroy();
  }
}
