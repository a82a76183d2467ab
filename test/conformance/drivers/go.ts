import { join } from "node:path";
import { projectRoot } from "../../framework/gateway.js";
import { build } from "../../framework/processes.js";
import type { Language } from "./languages.js";

const folder = join(projectRoot, "test/conformance/drivers/go");
const program = join(folder, "target/driver");

export const go: Language = {
  background: true,
  session: true,
  elections: true,
  network: true,
  rivals: true,
  build: () => build(folder, "go", "build", "-race", "-o", program, "."),
  // By default, the race detector only prints what it finds.
  command: () => ["env", "GORACE=halt_on_error=1", program],
};
