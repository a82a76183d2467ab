import { randomInt } from "node:crypto";
import { resolve } from "node:path";
import { Command, InvalidArgumentError, Option } from "commander";
import { faultKinds } from "./inject/schedule.js";
import { type Subject, subjects } from "./subjects.js";
import { type TopologyName, topologyNames } from "./world/topology.js";

export interface Options {
  seed: number;
  topology: TopologyName[];
  subject: Subject[];
  only: string[];
  with: ("java" | "php" | "python" | "go" | "none")[];
  faults?: number;
  /** For each topology, or one for all. */
  worlds: number[];
  /** Another checkout, whose gateway runs in place of this one's. */
  gatewayFrom?: string;
  mustCatch?: true;
}

const wholeNumber = (least: number, most: number) => (text: string) => {
  if (/^\d+$/.test(text) && Number(text) >= least && Number(text) <= most) return Number(text);
  throw new InvalidArgumentError(`Give a whole number from ${least} to ${most}.`);
};

function list(flags: string, choices: readonly string[], byDefault: readonly string[]): Option {
  return new Option(flags, `any of ${choices.join(", ")}, with commas between`)
    .default(byDefault, byDefault === choices ? "all" : `${byDefault}`)
    .argParser((text) => {
      const chosen = [...new Set(text.split(",").map((item) => item.trim().toLowerCase()))];
      if (chosen.every((item) => choices.includes(item))) return chosen;
      throw new InvalidArgumentError(`Choose from ${choices.join(", ")}.`);
    });
}

export function parseOptions(): Options {
  const kinds = Object.keys(faultKinds);
  const command = new Command("npm run faults --")
    .description(
      "Injects faults into real Redis servers, gateways and clients, and checks what the clients saw.",
    )
    .addOption(
      new Option("--seed <number>", "decides the schedule")
        .argParser(wholeNumber(0, 2 ** 32))
        .default(randomInt(1_000_000), "random"),
    )
    .addOption(list("--topology <names>", topologyNames, topologyNames))
    .addOption(list("--subject <names>", subjects, ["fenceline"]))
    .addOption(list("--only <faults>", kinds, kinds))
    .addOption(
      list("--with <languages>", ["java", "php", "python", "go", "none"], ["java", "php", "python", "go"]),
    )
    .option("--faults <count>", "faults in each world (default: each kind once)", wholeNumber(1, 2_000))
    .option(
      "--worlds <counts>",
      "worlds at once: one number, or one for each topology",
      (text) => text.split(",").map(wholeNumber(1, 16)),
      [1],
    )
    .option("--gateway-from <folder>", "run the gateway that is built in another checkout", (text) =>
      resolve(text),
    )
    .option("--must-catch", "succeed only if every subject is caught, by the check that its flaw should fail")
    .addHelpText(
      "after",
      "\nExample:\n  npm run faults -- --subject redlock --topology sentinel --only flush,partition",
    )
    .parse();
  const options = command.opts<Options>();
  if (![1, options.topology.length].includes(options.worlds.length)) {
    command.error(`error: --worlds takes one number, or one for each of ${options.topology.join(", ")}`);
  }
  return options;
}
