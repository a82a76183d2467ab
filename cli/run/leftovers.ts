// What still runs after the command has ended. As under flock, it keeps the lock, but not for ever.
import { statSync } from "node:fs";
import { say } from "../messages.js";
import { now } from "./guard-protocol.js";
import type { GuardedCommand } from "./guarded-command.js";
import { describe, lineage, type ProcessEntry, signalIfAlive } from "./processes.js";

const leftoverMs = 5_000;
/** A process that reads a pipe is probably still working on the command's output. */
const pipeReaderMs = 60_000;

/** Returns a function to poll. It stops those whose time is up, and says whether any still has time. */
export function watchLeftovers(guarded: GuardedCommand, areFree = false): () => boolean {
  if (areFree) guarded.processes.disown();
  const endedAt = now();
  const stopped = new Set<number>();
  return () => {
    let members = guarded.processes.list();
    if (members.length === 0) members = guarded.processes.list(); // A list can miss one that forks and exits.
    if (members.some((member) => guarded.processes.borrows(member))) return true;
    const ordinaryMs = guarded.isHurried || guarded.gotCtrlC ? 0 : leftoverMs;
    const isOverdue = ({ pid }: ProcessEntry): boolean =>
      now() - endedAt >= (lineage(pid, members).some(readsOwnPipe) ? pipeReaderMs : ordinaryMs);
    const overdue = members.filter(isOverdue);
    const fresh = overdue.filter(({ pid }) => !stopped.has(pid) && stopped.add(pid));
    if (fresh.length > 0) say(`stopping ${describe(fresh)}, which the command left running (see -o)`);
    if (overdue.length === members.length) return false;
    for (const { pid } of fresh) signalIfAlive(pid, "SIGTERM"); // It may keep a reader's pipe open.
    return true;
  };
}

/** Whether its input is a pipe, other than the one that it may have inherited from us. */
function readsOwnPipe({ pid }: ProcessEntry): boolean {
  try {
    const input = statSync(`/proc/${pid}/fd/0`);
    return input.isFIFO() && input.ino !== statSync("/proc/self/fd/0").ino;
  } catch {
    return false;
  }
}
