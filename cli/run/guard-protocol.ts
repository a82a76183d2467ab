// What `fenceline run` and its guard share.
import { createHash } from "node:crypto";
import { constants } from "node:os";

/** Milliseconds on the machine's monotonic clock, which both processes share. */
export const now = (): number => Number(process.hrtime.bigint() / 1_000n) / 1_000;

// A guard's title is this name, its lock's digest, its fencing token, and its lender's pid or 0. Nested runs
// find each other by it. It has no `fenceline` or `node`, so the guard survives if those are killed by name.
export const guardName = "lease-guard";
export const lockDigest = (name: string): string => createHash("sha256").update(name).digest("base64url");

/** How the guard is to start /bin/sh, which starts the command. `stderr` is the caller's, in the guard. */
export interface Spawn {
  args: string[];
  env: Record<string, string>;
  stdio: (number | "ignore")[];
  stderr: number | undefined;
}

export type ToGuard = { killAt: number; start?: Spawn; terminalShell?: number | undefined };
/** The command's exit code, with the reason if the code isn't the command's own. */
export type Outcome = { code: number; problem?: string | undefined };
/** The guard first sends its pid, and then these. */
export type FromGuard = { gotCtrlC?: boolean; outcome?: Outcome };

/** These are passed on to the command. While it runs, they end none of our own processes. */
export const forwardedSignals = "HUP INT QUIT TRAP ABRT USR1 USR2 ALRM TERM XCPU VTALRM PROF WINCH IO PWR SYS"
  .split(" ")
  .map((name) => `SIG${name}` as NodeJS.Signals)
  .filter((name) => name in constants.signals);

export const signalNumber = (name: NodeJS.Signals): number => constants.signals[name];
/** Makes a shell outlive those signals. Its children still start with the default actions. */
export const outliveSignals = `trap : ${forwardedSignals.map(signalNumber).join(" ")}`;
