import { randomInt } from "node:crypto";
import { availableParallelism } from "node:os";
import { Command, Option } from "commander";
import { wholeNumber } from "../../cli/options.js";
import { mutants } from "./mutants.js";
import { type Check, checks } from "./oracle/verdict.js";
import { scripted } from "./scripted/index.js";

export interface Options {
  seed: number;
  schedules: number;
  scripted: string[];
  jobs: number;
  mutant: string[];
  mustCatch?: true;
  check: Check[];
  show: number;
  trace?: "calls" | "redis";
}

export function parseOptions(): Options {
  const names = Object.keys(scripted);
  const command = new Command("npm run simulate --")
    .description(
      "Runs real gateways and the real Lua through seeded schedules of faults, on a virtual clock.",
    )
    .addOption(
      new Option("--seed <number>", "the first schedule's seed; each next one adds 1")
        .argParser(wholeNumber(0, 2 ** 32))
        .default(randomInt(1_000_000_000), "random"),
    )
    .option("--schedules <count>", "how many seeds to run", wholeNumber(0, 100_000_000), 200)
    .addOption(
      new Option("--scripted <names...>", "which scripted schedules to run first")
        .choices(names)
        .default(names, "all"),
    )
    .option("--no-scripted", "run no scripted schedule")
    .option(
      "--jobs <count>",
      "processes, each with a redis-server",
      wholeNumber(1, 64),
      availableParallelism(),
    )
    .addOption(
      new Option("--mutant <names...>", "run each of these in place of Fenceline")
        .choices(Object.keys(mutants))
        .default([], "none"),
    )
    .option("--must-catch", "stop at a violation, and succeed only then; with no --mutant, try every mutant")
    .addOption(
      new Option("--check <names...>", "count only these violations").choices(checks).default(checks, "all"),
    )
    .option("--show <count>", "how many failures to shrink and print", wholeNumber(0, 1_000), 3)
    .addOption(
      new Option("--trace [depth]", "print each schedule; redis adds logs and script calls")
        .choices(["calls", "redis"])
        .preset("calls"),
    )
    .addHelpText("after", "\nExample:\n  npm run simulate -- --seed 7 --schedules 1 --no-scripted --trace")
    .parse();
  const options = command.opts<Options>();
  options.scripted ||= [];
  if (options.mustCatch && options.mutant.length === 0) options.mutant = Object.keys(mutants);
  if (options.schedules + options.scripted.length === 0) command.error("error: there is no schedule to run");
  return options;
}
