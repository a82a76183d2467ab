// A mutant is a copy of the build with one safeguard taken out. It shows that a check can fail.
import { cpSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { projectRoot } from "./gateway.js";

export interface Mutation {
  /** Under dist/: a Lua file, or the JavaScript that the build made. */
  file: string;
  /** Text that the file has exactly once. */
  from: string;
  to: string;
}

export const lua = (name: string): string => `server/redis/lua/${name}.lua`;
export const locks = (name: string): string => `server/locks/${name}.js`;
export const redis = (name: string): string => `server/redis/${name}.js`;

// The simulator and the fault harness both run these three.
export const queueJump: Mutation = {
  file: lua("acquiring"),
  from: "lock.waiters == 0 and",
  to: "(lock.waiters == 0 or not stays) and",
};
export const reversedQueue: Mutation = {
  file: lua("acquiring"),
  from: "ticket, now - waited)",
  to: "2 ^ 50 - ticket % 2 ^ 50, now - waited)",
};
export const noUndo: Mutation = {
  file: locks("attempt"),
  from: "async run(key) {",
  to: "async run(key) { return;",
};

/** The file's new text. Throws if the code has changed under the mutation. */
export function mutatedText({ file, from, to }: Mutation): string {
  const parts = readFileSync(join(projectRoot, "dist", file), "utf8").split(from);
  if (parts.length !== 2) {
    throw new Error(`a mutant needs this text once in ${file}, not ${parts.length - 1} times: ${from}`);
  }
  return parts.join(to);
}

/** The folder must be inside the project, so that the copy finds its packages. */
export function buildMutant(mutation: Mutation, folder: string): void {
  const filter = (path: string): boolean => !path.endsWith(".d.ts");
  for (const path of ["dist", "package.json"]) {
    cpSync(join(projectRoot, path), join(folder, path), { recursive: true, filter });
  }
  writeFileSync(join(folder, "dist", mutation.file), mutatedText(mutation));
}
