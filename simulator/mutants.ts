// Fenceline with one safeguard taken out. The simulator must notice each.
import { readFileSync } from "node:fs";

export interface Mutant {
  /** Under dist/: a Lua file, or the JavaScript that the build made. */
  file: string;
  /** Text that the file has exactly once. */
  from: string;
  to: string;
}

export const mutants: Record<string, Mutant> = {
  "try-once-jumps-the-queue": {
    file: "server/redis/lua/acquiring.lua",
    from: "lock.waiters == 0 and rules.admits(lock, limit)",
    to: "(lock.waiters == 0 or not stays) and rules.admits(lock, limit)",
  },
  "no-undo": {
    file: "server/locks/undo.js",
    from: "async run(key) {",
    to: "async run(key) { return;",
  },
};

export const urlOf = ({ file }: Mutant): string => new URL(`../${file}`, import.meta.url).href;

/** Throws if the code has changed under the mutant. */
export function checkApplies(name: string): void {
  const mutant = mutants[name] as Mutant;
  const times = readFileSync(new URL(urlOf(mutant)), "utf8").split(mutant.from).length - 1;
  if (times !== 1)
    throw new Error(
      `the mutant ${name} needs its text once in ${mutant.file}, not ${times} times: ${mutant.from}`,
    );
}

/** Changes the file's text, alone or as a part of the script. Other text passes unchanged. */
export function mutate(text: string, mutant: Mutant): string {
  const original = readFileSync(new URL(urlOf(mutant)), "utf8");
  return text.replace(original, () => original.replace(mutant.from, () => mutant.to));
}
