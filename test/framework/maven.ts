import { build } from "./processes.js";

/** Runs Maven without tests. */
export const maven = (cwd: string, ...args: string[]): Promise<void> =>
  build(cwd, "mvn", "--batch-mode", "--quiet", "-Dmaven.test.skip", ...args);
