import { type ChildProcess, spawn } from "node:child_process";
import { statfsSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { pathToFileURL } from "node:url";
import type { Logger } from "pino";
import { StartupError } from "../../server/config.js";
import { cutTornWrite } from "./append-only-file.js";
import { claimDataDir, redisSocketName } from "./data-dir.js";

const settings = [
  ...["--port", "0", "--unixsocket", redisSocketName, "--unixsocketperm", "600"],
  ...["--appendonly", "yes", "--appendfsync", "always", "--save", ""],
  // Redis would take a damaged length for a torn end, and drop all that follows. `cutTornWrite` tells them apart.
  ...["--aof-load-truncated", "no"],
];

/**
 * Starts redis-server, and a shell that kills it when standard input closes. That happens whenever the
 * gateway ends, even by a crash. Every answered write is on disk by then, so SIGKILL loses nothing.
 */
const startScript = `
exec 3<&0
(trap '' HUP INT TERM; read -r _ <&3; kill -s KILL 0) >/dev/null 2>&1 &
exec redis-server "$@" 3<&- 2>&1`;

const commandNotFound = 127;
/** The pause before a restart doubles, and is reset once Redis stays up for `longestPauseMs`. */
const shortestPauseMs = 100;
const longestPauseMs = 10_000;
/** With less than this free, the disk is the likely cause. Redis itself may only say "Short write". */
const fullDiskBytes = 64 * 1024;
const stopTimeoutMs = 3_000;

/** The redis-server of a gateway that was given no Redis URL. */
export class PrivateRedis {
  readonly url: string;
  /** Resolves if it died and would not start again. */
  failed!: Promise<StartupError>;
  private child!: ChildProcess;
  private ended!: Promise<string>;
  private stopping = false;

  private constructor(
    private readonly dataDir: string,
    private readonly folder: string,
    private readonly log: Logger,
  ) {
    this.url = `redis+unix://${pathToFileURL(join(folder, redisSocketName)).pathname}`;
  }

  static async start(dataDir: string, log: Logger): Promise<PrivateRedis> {
    const redis = new PrivateRedis(dataDir, await claimDataDir(dataDir), log);
    await redis.launch();
    redis.failed = new Promise((resolve) => redis.keepRunning().catch(resolve));
    return redis;
  }

  async stop(): Promise<void> {
    this.stopping = true;
    this.child.kill("SIGTERM");
    await Promise.race([this.ended, sleep(stopTimeoutMs)]);
  }

  private async keepRunning(): Promise<void> {
    for (let pauseMs = shortestPauseMs; ; pauseMs = Math.min(pauseMs * 2, longestPauseMs)) {
      const startedAt = performance.now();
      const cause = await this.ended;
      if (this.stopping) return;
      if (performance.now() - startedAt > longestPauseMs) pauseMs = shortestPauseMs;
      this.log.error({ cause, pauseMs }, "the private redis-server ended; starting it again");
      await sleep(pauseMs);
      if (this.stopping) return;
      await this.launch().catch((error) => {
        if (!this.diskIsFull()) throw error; // If the disk is full, keep trying: somebody may make room.
      });
    }
  }

  private diskIsFull(): boolean {
    try {
      const { bavail, bsize, files, ffree } = statfsSync(this.folder);
      return bavail * bsize < fullDiskBytes || (files > 0 && ffree === 0);
    } catch {
      return false; // The folder is gone, and Redis says so.
    }
  }

  private async launch(): Promise<void> {
    const bytes = cutTornWrite(this.dataDir);
    if (bytes > 0) this.log.warn({ bytes }, "removed an unfinished write from the private Redis's file");
    // Detached, it gets no Ctrl-C from the terminal, and so is still there for the drain.
    const child = spawn("/bin/sh", ["-c", startScript, "sh", ...settings], {
      cwd: this.folder,
      detached: true,
      stdio: ["pipe", "pipe", "ignore"],
    });
    // Redis's last line says that it exits, and the line before says why.
    let lastLines: string[] = [];
    this.child = child;
    this.ended = new Promise((resolve) => {
      child.once("error", (error) => resolve(error.message));
      child.once("close", (code, signal) => {
        const disk = this.diskIsFull() ? `the disk of ${this.dataDir} is full: ` : "";
        resolve(disk + (signal ?? (lastLines.join("; ") || `exit code ${code}`)));
      });
    });

    return new Promise((resolve, reject) => {
      createInterface(child.stdout).on("line", (line) => {
        lastLines = [...lastLines, line.replace(/^\d+:\w .*? [-.*#] /, "")].filter(Boolean).slice(-2);
        this.log.debug({ line }, "redis-server");
        if (!/ready to accept connections/i.test(line)) return;
        this.log.info({ dataDir: this.dataDir, redisPid: child.pid }, "started a private redis-server");
        resolve();
      });
      void this.ended.then((cause) => {
        const message =
          child.exitCode === commandNotFound
            ? "redis-server is not on the PATH: install Redis 6.0 or later (apt install redis-server, " +
              "brew install redis), or set --redis-url"
            : `the private redis-server did not start in ${this.dataDir}: ${cause}`;
        reject(new StartupError(message));
      });
    });
  }
}
