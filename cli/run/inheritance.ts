// What a command would inherit if the caller had started it directly. Node changes most of it as it starts.
import { closeSync, constants, lstatSync, readdirSync, readFileSync, readlinkSync, writeSync } from "node:fs";
import { Writable } from "node:stream";
import { hasProc, launcherNote, signalsAtStart, startingVariables } from "../startup.js";

export const standardDescriptors: readonly number[] = [0, 1, 2];

export const startingValue = (name: string): string | undefined =>
  startingVariables.find((entry) => entry.startsWith(`${name}=`))?.slice(name.length + 1);

export interface Inheritance {
  descriptors: number[];
  /** Those of 0, 1 and 2 that are in non-blocking mode. */
  nonBlocking: number[];
  ignoredSignals: number[];
  blockedSignals: number[];
  /** The soft limit, as `ulimit` writes it. */
  openFiles: string | undefined;
}

/** Call it before this process opens anything. */
export function readInheritance(): Inheritance {
  const listed = launcherNote("OPEN")?.split(" ").filter(Boolean).map(Number);
  return {
    descriptors: listed ?? (hasProc ? descriptorsNotOfNode() : [...standardDescriptors]),
    nonBlocking: hasProc ? standardDescriptors.filter(isNonBlocking) : [],
    ignoredSignals: signalsAtStart("IGNORED"),
    blockedSignals: signalsAtStart("BLOCKED"),
    openFiles: launcherNote("FILES"),
  };
}

/** Used if the launcher didn't run. Node's own are its event queues, and pipes of which it has both ends. */
function descriptorsNotOfNode(): number[] {
  const open = readdirSync("/proc/self/fd").flatMap((fd) => {
    const path = `/proc/self/fd/${fd}`;
    const mode = lstatSync(path, { throwIfNoEntry: false })?.mode; // readdir's own descriptor is closed by now.
    return mode === undefined ? [] : { fd: Number(fd), mode, target: readlinkSync(path) };
  });
  const isNodes = ({ target, mode }: (typeof open)[number]): boolean =>
    target.startsWith("anon_inode:") ||
    (target.startsWith("pipe:") && open.some((other) => other.target === target && other.mode !== mode));
  return open.filter((each) => each.fd <= 2 || !isNodes(each)).map(({ fd }) => fd);
}

function isNonBlocking(fd: number): boolean {
  const [, flags = "0"] = /^flags:\s*(\d+)/m.exec(readFileSync(`/proc/self/fdinfo/${fd}`, "latin1")) ?? [];
  return (Number.parseInt(flags, 8) & constants.O_NONBLOCK) !== 0;
}

/**
 * The command shares the modes of descriptors 0 to 2 with us. Node's streams would make a pipe non-blocking
 * while the command uses it, and Node's exit would undo what the command has set, such as `stty -echo`.
 */
export function leaveStandardDescriptorsAlone(): void {
  for (const [name, fd] of Object.entries({ stdout: 1, stderr: 2 })) {
    const stream = new Writable({
      write(chunk: Buffer, _, done) {
        try {
          writeSync(fd, chunk);
        } catch {
          // Nobody reads it. The exit code still says what happened.
        }
        done();
      },
    });
    Object.defineProperty(process, name, { value: stream });
  }
  process.once("exit", () => standardDescriptors.forEach(closeSync));
}
