import { spawn } from "node:child_process";
import { once } from "node:events";
import { openSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { isatty } from "node:tty";
import { fileURLToPath } from "node:url";
import { type FromGuard, lockDigest, now, outliveSignals, type ToGuard } from "./guard-protocol.js";
import type { Launch } from "./launch.js";
import { CommandProcesses, listProcesses, type ProcessEntry } from "./processes.js";
import type { Held } from "./take-lock.js";
import { unguarded } from "./usage.js";

/** A process in uninterruptible sleep, or another user's, can outlast SIGKILL. */
const killTimeoutMs = 2_000;

/** A command in a process group of its own, under the guard of guard.ts. It has the guard's latest news. */
export interface GuardedCommand extends FromGuard {
  processes: CommandProcesses;
  /** Whether the command was told to end by a signal that its other processes missed, or may ignore. */
  isHurried?: boolean;
  tell(message: ToGuard): void;
  /** Sleeps, unless the guard has news sooner. */
  wait(ms: number): Promise<unknown>;
  /** Sends SIGTERM to whatever still runs, and SIGKILL at `killAt`. Returns what survived both. */
  stop(killAt: number): Promise<ProcessEntry[]>;
}

/**
 * Starts the guard, but not yet the command. Node can give a child a process group only with a new session,
 * which can read an inherited terminal but can't open /dev/tty, as ssh and sudo do. So at a terminal a shell
 * with job control starts the guard, as a foreground job. Not in a pipeline: others use the terminal too.
 */
export async function startGuard(lease: Held, { guardPrefix, inheritance }: Launch): Promise<GuardedCommand> {
  const guard = [...guardPrefix, process.execPath, fileURLToPath(new URL("guard.js", import.meta.url))];
  const args = [...guard, lockDigest(lease.name), `${lease.fencingToken}`, `${lease.lender ?? 0}`];
  const env = Object.fromEntries(Object.entries(process.env).filter(([name]) => !name.startsWith("NODE_")));
  const [self] = listProcesses(process.pid);
  const detached = !(self && self.group === self.foreground && isatty(0) && isatty(1));
  // Bash looks for the terminal on its standard error. It then drops that, or it would announce the guard's end.
  const stdio = ["ignore", "ignore", detached ? "ignore" : openSync("/dev/tty", "r+"), "ipc"] as const;
  const job = ["sh", "-mc", `${outliveSignals}; exec 2>/dev/null; (exec "$@"); exit`, "sh"];
  const [program = "", ...words] = detached ? args : [...job, ...args];
  const child = spawn(program, words, { env, stdio: [...stdio, ...inheritance.descriptors], detached });
  const exited = once(child, "exit");
  const [pid] = await Promise.race([once(child, "message"), exited.then(() => [])]);
  if (!pid) throw new Error("the command's guard did not start");
  process.kill(-pid, 0); // Throws unless the guard leads a process group.

  const processes = new CommandProcesses(pid);
  const guarded: GuardedCommand = {
    processes,
    tell: (message) => child.send({ ...message, terminalShell: detached ? undefined : child.pid }, () => {}),
    wait: (ms) => once(child, "message", { signal: AbortSignal.timeout(ms) }).catch(() => {}),
    async stop(killAt) {
      if (processes.list().length > 0) processes.signal("SIGTERM", "SIGCONT");
      while (now() < killAt && processes.list().length > 0) await sleep(Math.min(20, killAt - now()));
      processes.signal("SIGKILL");
      await exited; // At a terminal, the guard's shell gives the terminal back as it exits.
      for (const giveUpAt = now() + killTimeoutMs; ; await sleep(20)) {
        const survivors = processes.list();
        if (survivors.length === 0 || now() >= giveUpAt) return survivors;
        processes.signal("SIGKILL");
      }
    },
  };
  child.on("message", (news) => Object.assign(guarded, news));
  void exited.then(() => Object.assign(guarded, { outcome: unguarded }));
  return guarded;
}
