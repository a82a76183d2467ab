import { cpSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { projectRoot } from "../framework/gateway.js";
import type { Mutation } from "./subjects.js";

/** Copies the build into a folder inside the project, where it finds its packages, and mutates the copy. */
export function buildMutant({ file, find, replace }: Mutation, folder: string): void {
  for (const path of ["dist", "package.json"]) {
    cpSync(join(projectRoot, path), join(folder, path), { recursive: true });
  }
  const copy = join(folder, "dist", file);
  const parts = readFileSync(copy, "utf8").split(find);
  if (parts.length !== 2)
    throw new Error(`cannot make the mutant: ${file} must have \`${find}\` exactly once`);
  writeFileSync(copy, parts.join(replace));
}
