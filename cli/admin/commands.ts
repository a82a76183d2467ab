import { pipeline } from "node:stream/promises";
import { type Command, Option } from "commander";
import type { LockClient } from "../../client/typescript/index.js";
import { defaultTopLimit, maxTopLimit } from "../../server/limits.js";
import { recoveringRefusal } from "../../server/locks/refusals.js";
import { addConnectionOptions, type ConnectionFlags, connect } from "../connection.js";
import { explain, say } from "../messages.js";
import { text, wholeNumber } from "../options.js";
import { type ForceReleaseFlags, forceRelease } from "./force-release.js";
import { previewPrefix, releasePrefix } from "./force-release-prefix.js";
import { listAsJson, listAsTable } from "./list.js";
import { inspectTyped } from "./names.js";
import { describeChange, describeLock, json } from "./output.js";
import { top } from "./top.js";

type Flags = ConnectionFlags & { json?: true };

/** Short enough for a person who mistyped an address. */
const retryMs = 5_000;
/** Far longer than the largest recovery. It ends a script's wait if Redis keeps losing data. */
const recoveryPatienceMs = 300_000;

export function addAdminCommands(program: Command): void {
  addCommand(program, "inspect", "show who holds a lock and who waits", "stock:mi11")
    .argument("<name>", "the lock")
    .action((name: string, flags: Flags) =>
      print(flags, async (client) => {
        const lock = await inspectTyped(client, name);
        return flags.json ? json(lock) : describeLock(lock);
      }),
    );

  addCommand(program, "watch", "print a lock's holders now, and at each change", "leader:scheduler")
    .argument("<name>", "the lock")
    .action((name: string, flags: Flags) =>
      print(flags, async function* (client) {
        const onError = (error: Error): void => say(explain(error));
        for await (const lock of client.watch((await inspectTyped(client, name)).name, { onError }))
          yield `${flags.json ? json(lock, 0) : describeChange(lock)}\n`;
      }),
    );

  addCommand(program, "top", "show the locks with the most waiting, refusals and hold time", "stock:")
    .argument("[prefix]", "only names that begin with this text")
    .option(
      "--limit <n>",
      "how many to show for each of the three",
      wholeNumber(1, maxTopLimit),
      defaultTopLimit,
    )
    .action((prefix: string | undefined, flags: Flags & { limit: number }) =>
      print(flags, (client) => top(client, { prefix, limit: flags.limit }, flags.json ?? false)),
    );

  addCommand(program, "list", "list the locks that have a holder or a waiter", "stock: --json")
    .argument("[prefix]", "only names that begin with this text")
    .action((prefix: string | undefined, flags: Flags) =>
      print(flags, (client) => (flags.json ? listAsJson : listAsTable)(client.list(prefix))),
    );

  addCommand(program, "force-release", "revoke somebody else's lease", 'stock:mi11 --reason "worker 3 hangs"')
    .argument("[name]", "the lock")
    .option("--fencing-token <token>", "which lease, where the lock has several", wholeNumber(1))
    .addOption(
      new Option("--prefix <text>", "instead of one lock: list the held locks whose names begin with this")
        .argParser(text)
        .conflicts("fencingToken"),
    )
    .option("--yes", "with --prefix: revoke every lease of those locks")
    .option("--now", "end the lease at once: a live holder overlaps with the next until it renews")
    .option("--reason <text>", "for the gateway's log")
    .action((name: string | undefined, flags: Flags & ForceReleaseFlags, command: Command) => {
      const { prefix, yes } = flags;
      if (name !== undefined && prefix === undefined)
        return print(flags, (client) => forceRelease(client, name, flags));
      if (name === undefined && prefix !== undefined)
        return print(flags, (client) => (yes ? releasePrefix : previewPrefix)(client, prefix, flags));
      return command.error("error: give either a lock's name or --prefix");
    });
}

function addCommand(program: Command, name: string, description: string, example: string): Command {
  const command = program
    .command(name)
    .description(description)
    .option("--json", "print JSON")
    .addHelpText("after", `\nExample:\n  fenceline ${name} ${example}`);
  return addConnectionOptions(command);
}

/** Makes a `keepTrying` that outlasts a recovery, and says why the command waits. */
function duringRecovery(): (problem: string) => boolean {
  let [firstAt, lastAt] = [0, -Infinity];
  return (problem) => {
    if (!problem.endsWith(recoveringRefusal().message)) return false;
    const now = performance.now();
    if (now - lastAt > 2 * retryMs) {
      firstAt = now;
      say("waiting until the gateways have restored their leases");
    }
    lastAt = now;
    return now - firstAt < recoveryPatienceMs;
  };
}

async function print(
  flags: Flags,
  ask: (client: LockClient) => Promise<string> | AsyncIterable<string>,
): Promise<void> {
  let client: LockClient | undefined;
  try {
    client = await connect(flags, { retryMs, keepTrying: duringRecovery() });
    const output = await ask(client);
    await pipeline(typeof output === "string" ? [`${output}\n`] : output, process.stdout, { end: false });
  } catch (error) {
    // The reader, such as `head`, has closed the pipe. That isn't an error.
    if ((error as NodeJS.ErrnoException).code === "EPIPE") return;
    say(explain(error));
    process.exitCode = 1;
  } finally {
    await client?.close();
  }
}
