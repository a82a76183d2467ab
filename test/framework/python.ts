import { join } from "node:path";
import { projectRoot } from "./gateway.js";

/** Runs a script with the checkout's Python client, which needs no install. FENCELINE_TEST_PYTHON picks the Python. */
export function pythonCommand(script: string): [string, ...string[]] {
  const path = `PYTHONPATH=${join(projectRoot, "client/python/src")}`;
  return ["env", path, process.env.FENCELINE_TEST_PYTHON ?? "python3", script];
}
