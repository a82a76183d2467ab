import { isUtf8 } from "node:buffer";
import { type Command, Option } from "commander";
import { maxSemaphoreHolders, maxTtlMs } from "../../server/limits.js";
import { addConnectionOptions } from "../connection.js";
import { duration } from "../durations.js";
import { wholeNumber } from "../options.js";
import { startingArguments, toText } from "../startup.js";
import { readInheritance, startingValue } from "./inheritance.js";
import { Launch, type Refuse } from "./launch.js";
import { exitCodes, type RunFlags } from "./usage.js";

/** A shorter lease leaves no time to stop a command. */
const minTtlMs = 1_000;
const anyTime = duration(0, maxTtlMs);

const moreHelp = `
flock's -e, --nb and --timeout work too.

The command inherits what it would under flock, and FENCELINE_FENCING_TOKEN. Whatever it leaves running
keeps the lock for 5 s, or a minute if it reads a pipe, and is then stopped.
The exit code is the command's, or 128 + its signal, or:
    1  the lock was taken (see -E)        75  the lease could not be kept
   64  bad usage                         124  --max-hold passed
   69  no gateway, or it refused         126  the command can't be run
   70  the command's guard failed        127  the command wasn't found

Examples:
  fenceline run migrate:shop -- ./migrate --all
  fenceline run -n -E 0 --at-least 30s cron:report -- php report.php
  fenceline run -w 60 --max-holders 3 --max-hold 1h export:pdf -- ./export`;

export function addRun(program: Command): void {
  const command = program
    .command("run")
    .description("run a command while holding a lock: flock, across machines")
    .usage("[options] <name> -- <command...>")
    .argument("<name>", "the lock")
    .argument("[command...]", "the program and its arguments")
    .option("-c, --command <text>", "run this with $SHELL -c, in place of -- <command...>")
    .option("-n, --nonblock", "fail at once if the lock is taken")
    .option("-w, --wait <seconds>", "fail after waiting this long, instead of waiting for ever", anyTime)
    .addOption(new Option("-s, --shared", "take a shared (read) lease").conflicts("maxHolders"))
    .option("-x, --exclusive", "take an exclusive lease, as by default")
    .option("-o, --close", "release when the command ends, and leave its other processes running")
    .option("-E, --conflict-exit-code <code>", "the exit code where -n or -w fails", wholeNumber(0, 255), 1)
    .addOption(
      new Option("--ttl <duration>", "the lease's length: how long a dead holder blocks the rest")
        .argParser(duration(minTtlMs, maxTtlMs))
        .default(30_000, "30s"),
    )
    .option("--max-holders <n>", "run beside others, this many at most", wholeNumber(1, maxSemaphoreHolders))
    .option("--at-least <duration>", "keep the lock this long, even if the command ends", anyTime)
    .option("--max-hold <duration>", "stop the command after this long", duration(1))
    .option("--owner <text>", "what inspect shows as the holder, instead of host:pid")
    .option("--long-lived", "it is meant to be held or waited for long, so no alert is about it")
    .option("--verbose", "say when the wait begins and how it ends")
    .addHelpText("after", moreHelp)
    // Commander would exit with 1, which here means that the lock was taken.
    .exitOverride(({ exitCode }) => process.exit(exitCode === 0 ? 0 : exitCodes.usage));

  addFlockFlags(command);
  addConnectionOptions(command).action(async (name: string, words: string[], flags: RunFlags) => {
    const inheritance = readInheritance();
    const refuse = (why: string): never => command.error(`error: ${why}`);
    const launch = new Launch(commandAsBytes(words, flags.command, refuse), inheritance, refuse);
    await (await import("./run.js")).run(name, launch, flags);
  });
}

/** The rest of flock's flags, so that a script needs few changes. */
function addFlockFlags(command: Command): void {
  const on = (flags: string, action: (value: string) => void): void => {
    const option = new Option(flags).hideHelp();
    command.addOption(option).on(`option:${option.name()}`, action);
  };
  const exclusive = (): void => void command.setOptionValue("shared", undefined); // The last one wins.
  command.on("option:exclusive", exclusive);
  on("-e", exclusive);
  for (const flag of ["--nb", "--nonblocking"]) on(flag, () => command.setOptionValue("nonblock", true));
  command.addOption(new Option("--timeout <seconds>").argParser(anyTime).hideHelp());
  command.on("option:timeout", () => command.setOptionValue("wait", command.getOptionValue("timeout")));
  on("-V, --version", () => command.parent?.parse(["--version"], { from: "user" }));
  on("-F, --no-fork", () => command.error("error: -F can't work: fenceline must stay, to renew the lease"));
  on("-u, --unlock", () => command.error("error: -u can't work: use fenceline force-release"));
}

/** Returns the command's words with their exact bytes: see startup.ts. */
function commandAsBytes(words: string[], script: string | undefined, refuse: Refuse): string[] {
  const all = startingArguments();
  const dashes = all.includes("--") ? all.indexOf("--") : all.length;
  const [own, after] = [all.slice(0, dashes), all.slice(dashes + 1)];
  // Without the dashes, `run NAME make -n` would take the -n for itself and run a plain `make`.
  if (after.length !== words.length || (words.length === 0) === (script === undefined))
    refuse("write it as: fenceline run [options] NAME -- COMMAND, or NAME -c TEXT");
  // Find the argument that holds the script: TEXT alone, -cTEXT or --command=TEXT.
  const withScript = own.findLast(
    (word) => toText(word) === script || toText(word).replace(/^(-[a-zA-Z]*?c|--command=)/, "") === script,
  );
  // Decoding replaces invalid bytes, so two different names could become the same lock.
  if (own.some((word) => word !== withScript && !isUtf8(Buffer.from(word, "latin1"))))
    refuse("the lock's name and the flags must be UTF-8");
  if (script === undefined || withScript === undefined) return after;
  return [
    startingValue("SHELL") || "/bin/sh",
    "-c",
    withScript.slice(toText(withScript).length - script.length),
  ];
}
