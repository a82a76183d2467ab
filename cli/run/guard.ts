// A process of its own, which leads the command's process group and starts the command in it. It kills the
// group when `fenceline run` is killed or frozen, and so stops extending the deadline.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { write } from "node:fs";
import { type FromGuard, forwardedSignals, guardName, now, type ToGuard } from "./guard-protocol.js";
import { CommandProcesses, signalIfAlive } from "./processes.js";
import { exitCodes, unguarded } from "./usage.js";

process.title = [guardName, ...process.argv.slice(2)].join(" ");

const processes = new CommandProcesses(process.pid);
let timer: NodeJS.Timeout | undefined;
let started: ToGuard | undefined;

function killAll(): void {
  // Kill our shell first. The user's shell has the terminal back by now, and ours would take it on exit.
  if (started?.terminalShell === process.ppid) signalIfAlive(process.ppid, "SIGKILL");
  try {
    processes.list();
  } finally {
    processes.signal("SIGKILL");
  }
}

const report = (message: FromGuard | number): unknown => process.send?.(message, () => {});

process.on("message", async (message: ToGuard) => {
  const leftMs = message.killAt - now();
  if (leftMs <= 0) return killAll();
  clearTimeout(timer);
  timer = setTimeout(killAll, leftMs);
  if (!message.start) return;
  started = message;
  try {
    const [code] = await once(spawn("/bin/sh", message.start.args, message.start), "exit");
    report({ outcome: code === null ? unguarded : { code } });
  } catch (error) {
    report({ outcome: { code: exitCodes.notExecutable, problem: `the command can't be run (${error})` } });
  }
});

process.on("disconnect", () => {
  const members = processes.list();
  if (members.length === 0 || !started?.start?.stderr) return killAll();
  // The group's SIGKILL ends this process too, so the message goes first. The command doesn't run meanwhile.
  for (const { pid } of members) signalIfAlive(pid, "SIGKILL");
  write(started.start.stderr, "fenceline: killed the command, since fenceline run was killed\n", killAll);
  setTimeout(killAll, 20); // A full pipe blocks the write.
});
process.on("uncaughtException", killAll);

// The whole group gets the last two if one member uses the terminal from the background.
for (const signal of [...forwardedSignals, "SIGTTIN", "SIGTTOU"]) process.on(signal, () => {});
process.on("SIGINT", () => report({ gotCtrlC: started?.terminalShell !== undefined }));
// A suspended holder would keep everyone waiting, and could wake after its lease. So Ctrl-Z is undone.
// SIGCONT is repeated, since a pager or an editor first restores the screen and then suspends itself.
process.on("SIGTSTP", () => {
  for (const delayMs of [0, 200, 2_000]) setTimeout(() => process.kill(0, "SIGCONT"), delayMs);
});

report(process.pid);
