import { createInterface } from "node:readline";
import type { Readable } from "node:stream";
import { cleanEnvironment } from "../../framework/gateway.js";
import { Process } from "../../framework/processes.js";
import type { Language } from "./languages.js";
import type { Failure, Grant, Report, Request } from "./protocol.js";

class ClientError extends Error {
  readonly code: string;

  constructor({ code, message, cause }: Failure) {
    super(`${code}: ${message}`, { cause });
    this.code = code;
  }
}

/** What a driver reports about one request. */
export interface Reports<T> {
  id: number;
  result: Promise<T>;
  working: Promise<Grant>;
  lost: Promise<Failure>;
  events: string[];
}

/** What a driver's process finds around it. */
export interface Surroundings {
  env?: NodeJS.ProcessEnv;
  /** A command that runs the driver's own, which follows it. */
  wrapper?: string[];
}

/** A running driver. */
export class Driver {
  readonly process: Process;
  private readonly listeners = new Map<number, (report: Report) => void>();

  constructor(
    readonly language: Language,
    { env, wrapper = [] }: Surroundings = {},
  ) {
    const [program, ...args] = [...wrapper, ...language.command()];
    this.process = new Process(program as string, args, {
      stdio: "pipe",
      env: { ...cleanEnvironment(), ...env },
    });
    const { stdin, stdout } = this.process.child;
    stdin?.on("error", () => {}); // Its exit fails the requests.
    stdout?.removeAllListeners("data"); // Leaves only standard error in the output.
    createInterface({ input: stdout as Readable }).on("line", (line) => {
      const report = JSON.parse(line) as Report;
      this.listeners.get(report.id)?.(report);
    });
    void this.process.exited.then(() => {
      for (const id of this.listeners.keys()) this.failAsEnded(id);
    });
  }

  send<T>(request: Request): Reports<T> {
    const id = this.listeners.size + 1;
    const [result, working, lost] = [deferred<T>(), deferred<Grant>(), deferred<Failure>()];
    const events: string[] = [];
    this.listeners.set(id, (report) => {
      if ("result" in report) result.resolve(report.result as T);
      else if ("working" in report) working.resolve(report.working);
      else if ("lost" in report) lost.resolve(report.lost);
      else if ("event" in report) events.push(report.event);
      else for (const each of [result, working]) each.reject(new ClientError(report.error));
    });
    if (this.process.alive) this.process.child.stdin?.write(`${JSON.stringify({ id, ...request })}\n`);
    else this.failAsEnded(id);
    return { id, result: result.promise, working: working.promise, lost: lost.promise, events };
  }

  private failAsEnded(id: number): void {
    this.listeners.get(id)?.({ id, error: { code: "DRIVER_ENDED", message: this.process.output } });
  }
}

function deferred<T>(): { promise: Promise<T>; resolve(value: T): void; reject(error: Error): void } {
  let [resolve, reject] = [(_: T): void => {}, (_: Error): void => {}];
  const promise = new Promise<T>((...settle) => {
    [resolve, reject] = settle;
  });
  promise.catch(() => {}); // A caller may leave a wait parked.
  return { promise, resolve, reject };
}
