// Starts a command with its inheritance. Node can't do that: it passes only UTF-8, and resets signals and
// blocking modes. So a shell script sets things up and becomes env(1), which becomes the command.
// Text here is bytes, as in startup.ts, and reaches the shell only in single quotes.
import { isUtf8 } from "node:buffer";
import { spawnSync } from "node:child_process";
import { accessSync, constants, existsSync, statSync } from "node:fs";
import { startingVariables, toText } from "../startup.js";
import { type Outcome, outliveSignals, type Spawn } from "./guard-protocol.js";
import { type Inheritance, standardDescriptors, startingValue } from "./inheritance.js";
import { exitCodes } from "./usage.js";

/** In the guard, descriptor 3 is the message channel. The descriptors for the command start after it. */
const firstPassedDescriptor = 4;
const envProgram = "/usr/bin/env";
/** Node can't catch these. The guard ignores them, or one sent to every process could leave only the command. */
const realTimeSignals = ["RTMIN", ...Array.from({ length: 30 }, (_, index) => 35 + index)].join();
const ignoreRealTime = `--ignore-signal=${realTimeSignals}`;
/** A POSIX shell can't redirect a descriptor above 9. */
const shellDescriptors = [3, 4, 5, 6, 7, 8, 9];
/** A shell refuses or rewrites these variables. */
const specialToShell =
  /^(PWD|OLDPWD|SHLVL|_|IFS|PS\d|OPT\w+|LINENO|S?RANDOM|SECONDS|EPOCH\w+|PPID|E?UID|GROUPS|SHELLOPTS|BASH\w*|LC_\w+)=/;

export type Refuse = (why: string) => never;

export class Launch {
  /** Whether env is that of GNU coreutils 8.31 or later. Those of BusyBox and macOS lack these flags. */
  private readonly hasGnuEnv = spawnSync(envProgram, [ignoreRealTime, "-S", "-i"], { env: {} }).status === 0;
  readonly guardPrefix = this.hasGnuEnv ? [envProgram, ignoreRealTime] : [];
  private readonly spareDescriptors: number[];

  constructor(
    readonly command: readonly string[],
    readonly inheritance: Inheritance,
    refuseToRun: Refuse,
  ) {
    const { descriptors, nonBlocking, blockedSignals } = inheritance;
    this.spareDescriptors = shellDescriptors.filter((fd) => !descriptors.includes(fd));
    const names = startingVariables.map((entry) => entry.slice(0, Math.max(0, entry.indexOf("="))));
    const refuse: Refuse = (what) => refuseToRun(`cannot pass on ${what}`);
    if (names.includes("")) refuse("an entry of the environment that isn't NAME=VALUE");
    if (new Set(names).size < new Set(startingVariables).size) refuse("a variable that has two values");
    if (blockedSignals.length > 0 && !this.hasGnuEnv) refuse("blocked signals without GNU coreutils 8.31+");
    if (nonBlocking.length > this.spareDescriptors.length)
      refuse("a non-blocking standard descriptor while so many of descriptors 3 to 9 are open");
  }

  /** Looks for the program, and returns the error that starting it would cause, if any. */
  startError(): Outcome | undefined {
    const [program = ""] = this.command;
    const folders = (startingValue("PATH") ?? "/bin:/usr/bin").split(":");
    const places = program.includes("/") ? [program] : folders.map((each) => `${each || "."}/${program}`);
    const errors = places.map((place) => {
      try {
        accessSync(Buffer.from(place, "latin1"), constants.X_OK);
        return statSync(Buffer.from(place, "latin1")).isFile() ? undefined : "EACCES";
      } catch (error) {
        return (error as NodeJS.ErrnoException).code;
      }
    });
    if (errors.includes(undefined)) return undefined;
    // In `-- PASSWORD=secret program`, the first word is taken for the program. Don't print the secret.
    const shown = toText(program).replace(/=.*/s, "=…");
    return program !== "" && errors.includes("EACCES")
      ? { code: exitCodes.notExecutable, problem: `${shown}: can't be run (EACCES)` }
      : { code: exitCodes.notFound, problem: `${shown}: command not found` };
  }

  /** Tells the guard how to start the command. In the guard, the inherited descriptors are consecutive. */
  toSpawn(fencingToken: number): Spawn {
    const { descriptors, nonBlocking, ignoredSignals, openFiles } = this.inheritance;
    const lines: string[] = [];
    const stdio: Spawn["stdio"] = Array(Math.max(...descriptors, ...shellDescriptors) + 1).fill("ignore");
    for (const [index, fd] of descriptors.entries()) {
      // Node makes descriptors 0 to 2 blocking, and the waiting shell would write "Killed" to 2. So those are
      // passed under a spare number, and moved back for the command.
      const temporary = this.spareDescriptors[[...nonBlocking, 2].indexOf(fd)];
      stdio[temporary ?? fd] = firstPassedDescriptor + index;
      if (temporary) lines.push(`exec ${fd}>&${temporary} ${temporary}>&-`);
    }
    for (const fd of standardDescriptors) if (!descriptors.includes(fd)) lines.push(`exec ${fd}>&-`);
    for (const signal of ignoredSignals) if (signal < 32) lines.push(`trap '' ${signal}`);
    if (openFiles) lines.push(`ulimit -S -n ${quote(openFiles)}`);

    const token = "FENCELINE_FENCING_TOKEN=";
    const variables = startingVariables.filter((entry) => !entry.startsWith(token));
    const [exports, envArguments] = this.passVariables([...variables, `${token}${fencingToken}`]);
    // env would take a program with = in its name for one more variable.
    const nice = ["/usr/bin/nice", "/bin/nice"].find(existsSync) ?? "nice";
    const command = this.command[0]?.includes("=") ? [nice, "-n", "0", "--", ...this.command] : this.command;
    lines.push(...exports.map((entry) => `export ${quote(entry)}`));
    lines.push(`exec ${[envProgram, ...envArguments, ...command].map(quote).join(" ")}`);
    const stderr = descriptors.includes(2) ? firstPassedDescriptor + descriptors.indexOf(2) : undefined;
    return { ...shellRunning(lines.join("\n")), stdio, stderr };
  }

  /** Keeps values out of env's arguments if it can, since every user can read a process's arguments. */
  private passVariables(variables: string[]): [exports: string[], envArguments: string[]] {
    if (this.hasGnuEnv) {
      const { ignoredSignals, blockedSignals } = this.inheritance;
      const ignored = ignoredSignals.filter((signal) => signal > 33).map((each) => `--ignore-signal=${each}`);
      const blocked = blockedSignals.map((each) => `--block-signal=${each}`);
      const signals = [`--default-signal=${realTimeSignals}`, ...ignored, ...blocked];
      const references = variables.map((_, index) => `\${V${index}}`);
      const exports = variables.map((entry, index) => `V${index}=${entry}`);
      return [exports, [...signals, "-S", `-i -- ${references.join(" ")}`]];
    }
    // The shell exports what it can, in an order of its own. The rest must be arguments.
    const isPlain = (entry: string): boolean => /^[A-Za-z_]\w*=/.test(entry) && !specialToShell.test(entry);
    const unset = ["-uPWD", "-uOLDPWD", "-uSHLVL", "-u_"]; // A shell adds these by itself.
    return [variables.filter(isPlain), [...unset, "--", ...variables.filter((entry) => !isPlain(entry))]];
  }
}

const quote = (bytes: string): string => `'${bytes.replaceAll("'", "'\\''")}'`;

/**
 * Passes the script to the shell in variables, in pieces, since one variable has a size limit. Bytes that
 * aren't UTF-8 are escaped for printf. The shell stays to get the exit code: Node would report 0 for a
 * command that a real-time signal has killed.
 */
function shellRunning(script: string): Pick<Spawn, "args" | "env"> {
  const isText = isUtf8(Buffer.from(script, "latin1"));
  const pieces = (isText ? toText(script) : script).match(/.{1,20000}/gsu) ?? [];
  const forPrintf = (piece: string): string =>
    piece.replace(isText ? /\\/g : /[\\\x80-\xff]/g, (byte) => `\\0${byte.charCodeAt(0).toString(8)}`);
  const names = pieces.map((_, index) => `S${index}`);
  const joined = `$(printf %b ${names.map((name) => `"$${name}"`).join(" ")})`;
  return {
    args: ["-c", `${outliveSignals}; (eval "unset ${names.join(" ")}; ${joined}"); exit`],
    env: Object.fromEntries(pieces.map((piece, index) => [names[index], forPrintf(piece)])),
  };
}
