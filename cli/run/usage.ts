// The flags that `fenceline run` takes, and its exit codes.
import type { ConnectionFlags } from "../connection.js";

export interface RunFlags extends ConnectionFlags {
  nonblock?: true;
  wait?: number;
  shared?: true;
  conflictExitCode: number;
  ttl: number;
  maxHolders?: number;
  atLeast?: number;
  maxHold?: number;
  owner?: string;
  longLived?: true;
  verbose?: true;
  close?: true;
  command?: string;
}

/** The exit codes that `fenceline run` adds to the command's own: those of flock, timeout and the shell. */
export const exitCodes = {
  usage: 64,
  unavailable: 69,
  guardFailed: 70,
  leaseLost: 75,
  maxHold: 124,
  notExecutable: 126,
  notFound: 127,
} as const;

export const unguarded = { code: exitCodes.guardFailed, problem: "killed the command, as its guard died" };
