import { Process } from "./processes.js";

/** Runs Maven without tests, and fails with its output. */
export async function maven(cwd: string, ...args: string[]): Promise<void> {
  const build = new Process("mvn", ["--batch-mode", "--quiet", "-Dmaven.test.skip", ...args], { cwd });
  if ((await build.exited) !== 0) throw new Error(`Maven failed in ${cwd}:\n${build.output}`);
}
