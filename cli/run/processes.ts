// Finds and signals the processes of a command.
import { spawnSync } from "node:child_process";
import { readdirSync, readFileSync } from "node:fs";
import { guardName, now } from "./guard-protocol.js";

/** `foreground` is the group that has the process's terminal. `title` has its name, or a guard's whole title. */
export type ProcessEntry = Record<"pid" | "parent" | "group" | "session" | "foreground", number> & {
  title: string[];
};

/** After this long, a group may have ended, and an unrelated process may have taken its number. */
const rememberGroupsMs = 5_000;

/** The guard's process group, and every group that a descendant has made, as `timeout` does. */
export class CommandProcesses {
  private groups = new Set<number>();
  private listedAt = 0;
  private ownsGuardsGroup = true;

  constructor(readonly guard: number) {}

  /** Returns the live processes, without the guard. */
  list(): ProcessEntry[] {
    if (now() - this.listedAt > rememberGroupsMs) this.groups.clear();
    const all = listProcesses().filter(({ pid }) => pid !== this.guard);
    const ids = new Set([...this.groups, ...(this.ownsGuardsGroup ? [this.guard] : [])]);
    const belongs = (entry: ProcessEntry): boolean =>
      [entry.parent, entry.group, entry.session].some((id) => ids.has(id)) || this.borrows(entry);
    for (let size = -1; size !== ids.size; ) {
      size = ids.size;
      for (const { pid, group } of all.filter(belongs)) ids.add(pid).add(group);
    }
    const members = all.filter(belongs);
    // Remember the groups: if a process's parent dies, only its group still shows that it is ours.
    this.groups = new Set(members.map(({ group }) => group).filter((group) => group !== this.guard));
    this.listedAt = now();
    return members;
  }

  /** Whether this is the guard of a nested `run` that works under our lease: see take-lock.ts. */
  borrows({ title: [name, , , lender] }: ProcessEntry): boolean {
    return name === guardName && Number(lender) === this.guard;
  }

  /** From now on, only the nested runs that borrow our lease count. */
  disown(): void {
    this.ownsGuardsGroup = false;
    this.groups.clear();
  }

  /** Signals the groups that `list` last found. The guard comes last, as it may be the caller. */
  signal(...names: NodeJS.Signals[]): void {
    const targets = [...[...this.groups].map((id) => -id), this.ownsGuardsGroup ? -this.guard : this.guard];
    for (const target of targets) for (const name of names) signalIfAlive(target, name);
  }
}

export function signalIfAlive(target: number, name: NodeJS.Signals): void {
  try {
    process.kill(target, name);
  } catch {
    // It has ended, or now belongs to another user. The callers check which processes remain.
  }
}

export const describe = (entries: ProcessEntry[]): string =>
  entries.map(({ pid, title }) => `${title[0]} (pid ${pid})`).join(", ");

/** The process with this pid, its parent, and so on, as far as they are in the list. */
export function lineage(pid: number, among: ProcessEntry[] = listProcesses()): ProcessEntry[] {
  const entry = among.find((each) => each.pid === pid);
  return entry && pid !== entry.parent ? [entry, ...lineage(entry.parent, among)] : [];
}

/** Every process but the zombies, or just one. Linux images often have no `ps`, and macOS has no /proc. */
export function listProcesses(only?: number): ProcessEntry[] {
  const rows = process.platform === "linux" ? rowsFromProc(only) : rowsFromPs(only);
  return rows.flatMap(([state = "", ...fields]) => {
    const [pid = 0, parent = 0, group = 0, session = 0, foreground = 0] = fields.map(Number);
    return /^[^ZX]/.test(state) ? { pid, parent, group, session, foreground, title: fields.slice(5) } : [];
  });
}

function rowsFromProc(only: number | undefined): string[][] {
  return (only ? [`${only}`] : readdirSync("/proc").filter(Number)).map((pid) => {
    try {
      const stat = readFileSync(`/proc/${pid}/stat`, "utf8");
      const [, name = "", state = "", ids = "", foreground = ""] =
        /\((.*)\) (\S) (\S+ \S+ \S+) \S+ (\S+)/s.exec(stat) ?? [];
      const title = name.startsWith(guardName) ? readFileSync(`/proc/${pid}/cmdline`, "utf8") : name;
      return [state, pid, ...ids.split(" "), foreground, ...title.split(/[ \0]+/)];
    } catch {
      return []; // It has just ended.
    }
  });
}

function rowsFromPs(only: number | undefined): string[][] {
  const columns = ["stat", "pid", "ppid", "pgid", "sess", "tpgid", "args"].map((name) => `-o${name}=`);
  const ps = spawnSync("/bin/ps", [only ? `-p${only}` : "-A", ...columns], { encoding: "utf8" });
  const rows = ps.stdout.split("\n").map((line) => line.trim().split(/\s+/));
  return rows.filter(([, pid]) => Number(pid) !== ps.pid);
}
