// Child processes for tests, the fault harness, the benchmark and the demo.
import { type ChildProcess, type SpawnOptions, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";

const running = new Set<ChildProcess>();
const folders: string[] = [];

/** Kills every process started here, and removes every scratch folder. */
export function cleanUp(): void {
  for (const child of running) child.kill("SIGKILL");
  for (const folder of folders.splice(0)) rmSync(folder, { recursive: true, force: true, maxRetries: 5 });
}
process.once("exit", cleanUp);

export function scratchFolder(parent: string = tmpdir()): string {
  const folder = mkdtempSync(join(parent, "fenceline-"));
  folders.push(folder);
  return folder;
}

/** Runs a build tool to its end. */
export function build(cwd: string, command: string, ...args: string[]): Promise<void> {
  return new Process(command, args, { cwd }).succeeded(`${command} in ${cwd}`);
}

export class Process {
  readonly child: ChildProcess;
  /** The exit code, or null after a signal. */
  readonly exited: Promise<number | null>;
  /** The last megabyte of standard output and standard error. */
  output = "";

  constructor(command: string, args: readonly string[], options: SpawnOptions = {}) {
    this.child = spawn(command, args, { stdio: ["ignore", "pipe", "pipe"], ...options });
    running.add(this.child);
    for (const stream of [this.child.stdout, this.child.stderr]) {
      stream?.setEncoding("utf8").on("data", (text: string) => {
        this.output = (this.output + text).slice(-1_000_000);
      });
    }
    this.child.on("error", (error) => {
      this.output += error.message;
    });
    this.exited = new Promise((resolve) =>
      this.child.once("close", (code) => {
        running.delete(this.child);
        resolve(code);
      }),
    );
  }

  get alive(): boolean {
    return running.has(this.child);
  }

  /** Waits for its end, and fails with its output unless the exit code is 0. */
  async succeeded(what: string): Promise<void> {
    if ((await this.exited) !== 0) throw new Error(`${what} failed:\n${this.output}`);
  }

  /** Waits for the output to match, and fails with the output if the process ends first. */
  printed(pattern: RegExp, timeoutMs = 30_000): Promise<RegExpExecArray> {
    return until(
      () => {
        const match = pattern.exec(this.output);
        if (!match && !this.alive) throw new Error(`ended without printing ${pattern}:\n${this.output}`);
        return match;
      },
      `output matching ${pattern}`,
      timeoutMs,
    );
  }

  freeze(): void {
    this.child.kill("SIGSTOP");
  }

  thaw(): void {
    this.child.kill("SIGCONT");
  }

  kill(signal: NodeJS.Signals = "SIGKILL"): Promise<number | null> {
    this.child.kill(signal);
    return this.exited;
  }
}

/** Polls until the condition returns something truthy, and returns that. */
export async function until<T>(
  condition: () => T | Promise<T>,
  what: string,
  timeoutMs = 20_000,
): Promise<NonNullable<Exclude<T, false>>> {
  const deadline = performance.now() + timeoutMs;
  for (;;) {
    const value = await condition();
    if (value) return value as NonNullable<Exclude<T, false>>;
    if (performance.now() > deadline) throw new Error(`timed out waiting for ${what}`);
    await sleep(10);
  }
}

/** Ports that were handed out. One may look free before its server starts, or while that restarts. */
const portsGiven = new Set<number>();

/**
 * A loopback port that nothing listens on. It is below the range that the kernel hands to outgoing
 * connections, so none of those takes it while its server restarts. The port that is `alsoAbove`
 * higher is free too.
 */
export async function freePort(alsoAbove = 0): Promise<number> {
  for (;;) {
    const port = 10_000 + Math.floor(Math.random() * (22_000 - alsoAbove));
    if ((await reserve(port)) && (alsoAbove === 0 || (await reserve(port + alsoAbove)))) return port;
  }
}

async function reserve(port: number): Promise<boolean> {
  if (portsGiven.has(port)) return false;
  portsGiven.add(port);
  const server = createServer().listen(port, "127.0.0.1");
  const listening = await once(server, "listening").catch(() => undefined);
  if (listening) await once(server.close(), "close");
  return listening !== undefined;
}
