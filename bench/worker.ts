import { fileURLToPath } from "node:url";
import { cleanEnvironment } from "../test/framework/gateway.js";
import { Process } from "../test/framework/processes.js";
import type { Commands, Reply, Request } from "./workers/serve.js";

/** A command counts as hung if it takes this much longer than a round. */
const extraTimeMs = 120_000;

/** One of the programs in workers/, in a process of its own. */
export class Worker<C extends Commands> {
  readonly process: Process;
  private readonly pending = new Map<number, (reply: Reply) => void>();
  private nextId = 0;

  constructor(
    private readonly program: string,
    nodeArgs: readonly string[],
    private readonly longestCommandMs: number,
  ) {
    const path = fileURLToPath(new URL(`workers/${program}.js`, import.meta.url));
    this.process = new Process(process.execPath, [...nodeArgs, path], {
      stdio: ["ignore", "pipe", "pipe", "ipc"],
      env: cleanEnvironment(),
    });
    this.process.child.on("message", (reply: Reply) => this.pending.get(reply.id)?.(reply));
    void this.process.exited.then(() => {
      for (const [id, settle] of this.pending) settle({ id, error: `it exited\n${this.process.output}` });
    });
  }

  run<K extends keyof C & string>(command: K, ...args: Parameters<C[K]>): Promise<Awaited<ReturnType<C[K]>>> {
    return this.send(command, args);
  }

  cpuSeconds(): Promise<number> {
    return this.send("cpuSeconds", []);
  }

  private send<T>(command: string, args: unknown[]): Promise<T> {
    const request: Request = { id: this.nextId++, command, args };
    const { id } = request;
    return new Promise((resolve, reject) => {
      const settle = ({ result, error }: Reply): void => {
        clearTimeout(timer);
        this.pending.delete(id);
        if (error === undefined) resolve(result as T);
        else reject(new Error(`${this.program} failed in ${command}: ${error}`));
      };
      const timer = setTimeout(() => settle({ id, error: "no answer" }), this.longestCommandMs + extraTimeMs);
      this.pending.set(id, settle);
      this.process.child.send(request, (error) => {
        if (error) settle({ id, error: `${error.message}\n${this.process.output}` });
      });
    });
  }
}
