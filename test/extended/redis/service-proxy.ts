import { once } from "node:events";
import { createServer } from "node:net";
import { Redis } from "ioredis";
import { freePort } from "../../framework/processes.js";
import { redisCommands } from "../../framework/proxy.js";

function encode(value): Buffer {
  if (value === null) return Buffer.from("$-1\r\n");
  if (value instanceof Error) return Buffer.from(`-${value.message}\r\n`);
  if (typeof value === "number") return Buffer.from(`:${value}\r\n`);
  if (Array.isArray(value)) return Buffer.concat([Buffer.from(`*${value.length}\r\n`), ...value.map(encode)]);
  const bytes = Buffer.from(value);
  return Buffer.concat([Buffer.from(`$${bytes.length}\r\n`), bytes, Buffer.from("\r\n")]);
}

/** With these, Redis has INFO only under a name that the proxy knows, and so not in scripts. */
export const hiddenInfoArgs = ["--rename-command", "INFO", "SERVICE-INFO"];

/** What no service may be assumed to allow. */
function commonRefusal([name, , keyCount]: string[]) {
  if (/^EVAL/.test(name) && keyCount === "0") return new Error("ERR a script needs a key");
  if (/^(CONFIG|CLIENT|HELLO|SCRIPT|ROLE|ACL|DEBUG)$/.test(name))
    return new Error(`ERR unknown command '${name}'`);
}

/**
 * The proxy of a managed service, in front of a real Redis. It refuses some commands, and keeps its
 * clients' connections open while the Redis behind it changes. Meanwhile it holds their commands.
 */
export class ServiceProxy {
  /** Returns the reply to a command that the proxy answers by itself. */
  answer: (command: string[]) => string | Error | undefined = () => undefined;
  hidesInfo = false;
  private resumed = Promise.resolve();

  private constructor(
    readonly port: number,
    private target: number,
  ) {}

  static async start(target: number) {
    const proxy = new ServiceProxy(await freePort(), target);
    const server = createServer({ noDelay: true }, (socket) => proxy.accept(socket)).unref();
    await once(server.listen(proxy.port, "127.0.0.1"), "listening");
    return proxy;
  }

  get url() {
    return `redis://127.0.0.1:${this.port}`;
  }

  /** Holds all commands while `change` runs, and then sends them to the port that it returns. */
  failOver(change: () => Promise<number>) {
    this.resumed = change().then((port) => {
      this.target = port;
    });
    return this.resumed;
  }

  private accept(socket) {
    let [unread, answered] = [Buffer.alloc(0), Promise.resolve()];
    let backend: Redis | undefined;
    const run = async (command: Buffer[]) => {
      const [name, ...args] = command;
      const words = [`${name}`.toUpperCase(), ...args.map(String)];
      const own = commonRefusal(words) ?? this.answer(words);
      if (own) return own;
      await this.resumed;
      if (socket.destroyed) return null;
      if (backend?.status === "end" || backend?.options.port !== this.target) {
        backend?.disconnect();
        backend = new Redis(this.target, { protocol: 2, retryStrategy: null, enableReadyCheck: false });
        backend
          .on("error", () => {})
          .on("message", (...parts) => socket.write(encode(["message", ...parts])));
      }
      if (words[0] === "SUBSCRIBE") return ["subscribe", words[1], await backend.subscribe(words[1])];
      try {
        return await backend.callBuffer(
          words[0] === "INFO" && this.hidesInfo ? "SERVICE-INFO" : words[0],
          args,
        );
      } catch (error) {
        return error.name === "ReplyError" ? error : run(command);
      }
    };
    socket.on("error", () => {}).on("close", () => backend?.disconnect());
    socket.on("data", (chunk) => {
      unread = Buffer.concat([unread, chunk]);
      for (const command of redisCommands(unread)) {
        unread = unread.subarray(encode(command).length);
        answered = answered.then(
          async () => void socket.write(encode(await run(command).catch((error) => error))),
        );
      }
    });
  }
}
