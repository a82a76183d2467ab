import { execFileSync } from "node:child_process";
import { symlinkSync } from "node:fs";
import { join } from "node:path";
import { projectRoot } from "./gateway.js";
import { scratchFolder } from "./processes.js";

/** Builds a commit of this project, on this checkout's packages. Returns its folder and its command. */
export function buildCommit(
  commit: string,
  folder: string = scratchFolder(),
): { folder: string; cli: string } {
  const archive = join(folder, "source.tar");
  execFileSync("git", ["archive", "--output", archive, "--end-of-options", commit], { cwd: projectRoot });
  execFileSync("tar", ["-xf", archive], { cwd: folder });
  symlinkSync(join(projectRoot, "node_modules"), join(folder, "node_modules"));
  // Not `npm run build`, which would install its own packages into the shared folder.
  const compile = "(await import('./scripts/steps/compile.mjs')).compile()";
  execFileSync(process.execPath, ["--input-type=module", "--eval", compile], { cwd: folder, stdio: "pipe" });
  return { folder, cli: join(folder, "dist/cli/main.js") };
}
