import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { buildCommit } from "../test/framework/earlier-build.js";

/** An earlier commit that runs beside this checkout. */
export interface Baseline {
  /** The label of its rows. */
  label: string;
  /** The paths of its `fenceline` command and of its TypeScript client. */
  cli: string;
  client: string;
}

export function buildBaseline(commit: string): Baseline {
  // Not a scratch folder, since those are removed after each scenario.
  const folder = mkdtempSync(join(tmpdir(), "fenceline-baseline-"));
  process.once("exit", () => rmSync(folder, { recursive: true, force: true }));
  const { cli } = buildCommit(commit, folder);
  return { label: `commit ${commit}`, cli, client: join(folder, "dist/client/typescript/index.js") };
}
