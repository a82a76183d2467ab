// The command has a process group of its own, so that it can be killed. Signals must still reach the same
// processes as if it shared ours. Nothing tells a process who else got its signal, so two witnesses do.
import { spawn } from "node:child_process";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { forwardedSignals, now, signalNumber } from "./guard-protocol.js";
import type { GuardedCommand } from "./guarded-command.js";
import { lineage, listProcesses, signalIfAlive } from "./processes.js";

/** Who was sent a signal that `fenceline run` got. */
type Reach = "alone" | "group" | "everyone";

/** A sender that signals every process, as systemd does, may take this long to reach the witnesses. */
const senderMs = 100;

/** Starts an idle shell. Returns a function that says whether that shell has just got a signal. */
async function startWitness(detached: boolean): Promise<(signal: string) => Promise<boolean>> {
  const traps = forwardedSignals.map((name) => `trap 'got=1; echo ${name}' ${signalNumber(name)};`).join("");
  const script = `${traps} trap '' TSTP TTIN TTOU; while got=; do read -r _ && echo || [ "$got" ] || exit; done`;
  const shell = spawn("/bin/sh", ["-c", script], { env: {}, stdio: ["pipe", "pipe", "ignore"], detached });
  const gotAt = new Map<string, number>();
  const questions: (() => void)[] = [];
  createInterface(shell.stdout).on("line", (line) => (line ? gotAt.set(line, now()) : questions.shift()?.()));
  const ended = new Promise((resolve) => shell.on("close", resolve).on("error", resolve));
  shell.stdin.on("error", () => {});
  const got = async (signal: string): Promise<boolean> => {
    const since = now() - 10 * senderMs;
    // It reports its signals before it echoes a line, however busy the machine is.
    shell.stdin.write("\n");
    await Promise.race([ended, new Promise<void>((resolve) => questions.push(resolve))]);
    return (gotAt.get(signal) ?? -Infinity) > since && gotAt.delete(signal);
  };
  await got("");
  return got;
}

export async function startWitnesses(): Promise<(signal: NodeJS.Signals) => Promise<Reach>> {
  const witnesses = await Promise.all([startWitness(false), startWitness(true)]);
  return async (signal) => {
    await sleep(senderMs);
    const [inOurGroup, outside] = await Promise.all(witnesses.map((got) => got(signal)));
    return outside ? "everyone" : inOurGroup ? "group" : "alone";
  };
}

/** Signals the command, or its whole group. Once the command has ended, it signals what is left. */
export async function relay(signal: NodeJS.Signals, reach: Reach, guarded: GuardedCommand): Promise<void> {
  guarded.isHurried ||= signal === "SIGINT" || (signal === "SIGTERM" && reach === "alone");
  for (const { guard } = guarded.processes; ; await sleep(10)) {
    const members = guarded.processes.list();
    const command = members.find(({ parent }) =>
      members.some((sh) => sh.pid === parent && sh.parent === guard),
    );
    if (!command && !guarded.outcome) continue; // It is about to start, or has just ended.
    if (command && (reach === "alone" || command.group !== guard)) signalIfAlive(command.pid, signal);
    return !command || reach === "group" ? signalIfAlive(-guard, signal) : undefined;
  }
}

/** Undoes Ctrl-Z. We couldn't renew while suspended, and a suspended reader would block the command. */
export function resumePipeline(): void {
  const callers = lineage(process.pid);
  const peers = listProcesses().filter(({ group }) => group === callers[0]?.group);
  for (const { pid } of peers) if (!callers.some((each) => each.pid === pid)) signalIfAlive(pid, "SIGCONT");
}
