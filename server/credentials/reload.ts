// Credentials in files, which may be renewed while the gateway runs.

import { readFileSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { setTimeout as sleep } from "node:timers/promises";
import type { Logger } from "pino";
import { cannotRead } from "../../common/file-errors.js";
import { StartupError } from "../config.js";

/** How often the files are read again. A change applies once two readings agree. */
export const reloadMs = 500;

/** The path of each file, by the flag that names it. */
type Files = Record<string, string>;

export interface ReloadOptions {
  intervalMs: number;
  log: Logger;
  signal: AbortSignal;
}

/** Rejects contents because of the time, so they are tried again although they stay the same. */
export class Untimely extends Error {}

/**
 * Applies the files' contents now, and again whenever they change. `apply` throws to reject them. At
 * the start, that is a StartupError. Later, the earlier contents stay in use.
 *
 * It polls the files, because a file watcher would miss the links that Kubernetes swaps.
 */
export function loadAndReload(
  what: string,
  files: Files,
  apply: (contents: Buffer[]) => void,
  { intervalMs, log, signal }: ReloadOptions,
): void {
  const paths = Object.values(files);
  let current: Reading = Object.entries(files).map(([flag, path]) => readFlagFile(flag, path));
  let problem = problemApplying(current, apply);
  if (problem) throw new StartupError(`cannot use ${what} (${paths.join(", ")}): ${problem.message}`);

  const follow = async (): Promise<void> => {
    let previous = current;
    while (await sleep(intervalMs, true, { signal, ref: false }).catch(() => false)) {
      const latest = await read(files);
      const isNew = !same(latest, current);
      // Two readings in a row must agree, since a half-written file can look whole.
      if (same(latest, previous) && (isNew || problem instanceof Untimely)) {
        current = latest;
        problem = problemApplying(latest, apply);
        if (!problem) log.info({ files: paths }, `reloaded ${what}`);
        else if (isNew)
          log.error(
            { files: paths, problem: problem.message },
            `cannot reload ${what}; keeping the earlier ones`,
          );
      }
      previous = latest;
    }
  };
  void follow();
}

/** The contents, or why there are none. */
type Reading = Buffer[] | string;

function readFlagFile(flag: string, path: string): Buffer {
  try {
    return readFileSync(path);
  } catch (error) {
    throw new StartupError(cannotRead(flag, path, error));
  }
}

function read(files: Files): Promise<Reading> {
  const readings = Object.entries(files).map(([flag, path]) =>
    readFile(path).catch((error) => Promise.reject(cannotRead(flag, path, error))),
  );
  return Promise.all(readings).catch((problem: string) => problem);
}

function same(a: Reading, b: Reading): boolean {
  if (typeof a === "string" || typeof b === "string") return typeof a === typeof b;
  return a.every((bytes, index) => b[index]?.equals(bytes));
}

function problemApplying(reading: Reading, apply: (contents: Buffer[]) => void): Error | undefined {
  if (typeof reading === "string") return new Error(reading);
  try {
    apply(reading);
    return undefined;
  } catch (error) {
    return error as Error;
  }
}
