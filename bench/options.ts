import { resolve } from "node:path";
import { Command, InvalidArgumentError, Option } from "commander";
import type { Settings } from "./rig.js";
import { shortestJudgedSeconds } from "./soak.js";
import { subjects } from "./subjects.js";

export interface Options extends Omit<Settings, "baseline"> {
  runs: number;
  /** A commit. */
  baseline?: string;
  only: readonly string[];
  part?: string;
  /** Seconds. */
  soak?: number;
  writeDocs?: true;
}

function positive(text: string): number {
  const value = Number(text);
  if (!(value > 0 && Number.isFinite(value))) throw new InvalidArgumentError("Give a number above zero.");
  return value;
}

function whole(text: string): number {
  if (!Number.isInteger(positive(text))) throw new InvalidArgumentError("Give a whole number.");
  return Number(text);
}

function someOf(flags: string, known: readonly string[]): Option {
  return new Option(flags, `some of ${known.join(", ")}, with commas between`)
    .default(known, "all")
    .argParser((text) => {
      const names = text.split(",").map((name) => name.trim().toLowerCase());
      const unknown = names.find((name) => !known.includes(name));
      if (unknown !== undefined)
        throw new InvalidArgumentError(`"${unknown}" isn't one of ${known.join(", ")}.`);
      return names;
    });
}

export function parseOptions(scenarios: readonly string[], parts: readonly string[]): Options {
  const program = new Command("npm run bench --")
    .description("Measures Fenceline beside other locks. docs/performance.md has the method.")
    .addOption(someOf("--only <scenarios>", scenarios))
    .addOption(new Option("--part <part>", "the scenarios of one part of the report").choices(parts))
    .addOption(someOf("--subjects <subjects>", Object.keys(subjects)))
    .option("--runs <count>", "runs of each scenario with peers, each on fresh processes", whole, 1)
    .option("--rounds <count>", "rounds after the warm-up", whole, 5)
    .option("--seconds <seconds>", "length of a round", positive, 1.2)
    .option("--scale <factor>", "multiplies the numbers of held leases, waiters and readers", positive, 1)
    .addOption(
      new Option("--soak [seconds]", "watch memory under churn instead")
        .preset("600")
        .argParser(positive)
        .conflicts(["only", "part", "subjects", "runs", "rounds", "seconds", "scale", "baseline"]),
    )
    .addOption(
      new Option("--node-flags <flags>", 'for the gateway and the callers, such as "--cpu-prof"')
        .default([], "none")
        .argParser((text) => text.split(/\s+/).filter(Boolean)),
    )
    .option("--baseline <commit>", "an earlier commit to run beside this checkout")
    .option("--out <folder>", "for the JSON, the chart, logs and profiles", "bench-results")
    .addOption(
      new Option(
        "--write-docs",
        "put the figures of a whole run, a part or a soak in docs/performance.*",
      ).conflicts(["only", "subjects", "scale", "nodeFlags"]),
    );
  const options = program.parse().opts<Options>();
  if (options.writeDocs && options.soak !== undefined && options.soak < shortestJudgedSeconds) {
    program.error(`error: --write-docs needs a soak of at least ${shortestJudgedSeconds} seconds`);
  }
  return { ...options, out: resolve(options.out) };
}
