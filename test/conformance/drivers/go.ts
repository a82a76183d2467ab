import { join } from "node:path";
import { projectRoot } from "../../framework/gateway.js";
import { Process } from "../../framework/processes.js";
import type { Language } from "./languages.js";

const folder = join(projectRoot, "test/conformance/drivers/go");
const program = join(folder, "target/driver");

export const go: Language = {
  background: true,
  session: true,
  elections: true,
  network: true,
  rivals: true,
  async build() {
    const build = new Process("go", ["build", "-race", "-o", program, "."], { cwd: folder });
    if ((await build.exited) !== 0) throw new Error(`go build failed in ${folder}:\n${build.output}`);
  },
  // By default, the race detector only prints what it finds.
  command: () => ["env", "GORACE=halt_on_error=1", program],
};
