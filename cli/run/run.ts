import { type LockClient, LockError } from "../../client/typescript/index.js";
import { connect } from "../connection.js";
import { explain, say } from "../messages.js";
import { forwardedSignals, now, type Outcome, signalNumber } from "./guard-protocol.js";
import { type GuardedCommand, startGuard } from "./guarded-command.js";
import type { Launch } from "./launch.js";
import { relay, resumePipeline, startWitnesses } from "./signals.js";
import { supervise } from "./supervise.js";
import { type Held, takeLock } from "./take-lock.js";
import { exitCodes, type RunFlags } from "./usage.js";

export async function run(name: string, launch: Launch, flags: RunFlags): Promise<never> {
  const { ignoredSignals, blockedSignals } = launch.inheritance;
  const giveUp = new AbortController();
  const received = new Set<NodeJS.Signals>();
  const reachOf = await startWitnesses();
  let guarded: GuardedCommand | undefined;
  for (const signal of forwardedSignals) {
    const isIgnored = ignoredSignals.includes(signalNumber(signal));
    const endsWait = !isIgnored && signal !== "SIGWINCH" && !blockedSignals.includes(signalNumber(signal));
    process.on(signal, async () => {
      if (endsWait) received.add(signal);
      if (!guarded) return endsWait && giveUp.abort();
      const reach = await reachOf(signal);
      if (reach === "group" || (reach === "alone" && !isIgnored)) await relay(signal, reach, guarded);
    });
  }

  let outcome: Outcome;
  let client: LockClient | undefined;
  let lease: Held | undefined;
  try {
    client = await connect(flags);
    if (flags.verbose) say(`asking for ${JSON.stringify(name)}`);
    lease = await takeLock(client, name, { ...flags, giveUp });
    const grantedAt = now();
    process.on("SIGTSTP", resumePipeline);
    if (flags.verbose) say(`took ${JSON.stringify(name)} with fencing token ${lease.fencingToken}`);
    const prepared = await startGuard(lease, launch);
    if (received.size > 0) throw await prepared.stop(0).then(() => new Error("interrupted"));
    guarded = prepared;
    outcome = await supervise(guarded, launch, lease, grantedAt, flags);
  } catch (error) {
    const [signal] = received;
    outcome = client ? outcomeOfError(error, flags) : { code: exitCodes.usage, problem: explain(error) };
    if (signal) outcome = { code: 128 + signalNumber(signal) };
    if (!guarded) await lease?.release().catch(() => {});
  }
  if (outcome.problem) say(outcome.problem);
  await client?.close();
  // A calling shell script stops at Ctrl-C only if it gets SIGINT too, and its child dies of that signal.
  if (outcome.code === 128 + signalNumber("SIGINT") && (received.has("SIGINT") || guarded?.gotCtrlC)) {
    process.removeAllListeners("SIGINT").kill(received.has("SIGINT") ? process.pid : 0, "SIGINT");
  }
  process.exit(outcome.code);
}

function outcomeOfError(error: unknown, { conflictExitCode, verbose }: RunFlags): Outcome {
  const problem = explain(error);
  if (!(error instanceof LockError)) return { code: exitCodes.guardFailed, problem };
  // Silent, like flock: cron mails whatever is printed.
  if (/BUSY|CANCELLED/.test(error.code)) return { code: conflictExitCode, problem: verbose && problem };
  return { code: error.code === "INVALID_ARGUMENT" ? exitCodes.usage : exitCodes.unavailable, problem };
}
