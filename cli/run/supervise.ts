import { formatDuration } from "../durations.js";
import { explain, say } from "../messages.js";
import { now, type Outcome } from "./guard-protocol.js";
import type { GuardedCommand } from "./guarded-command.js";
import type { Launch } from "./launch.js";
import { watchLeftovers } from "./leftovers.js";
import { describe } from "./processes.js";
import type { Held } from "./take-lock.js";
import { exitCodes, type RunFlags } from "./usage.js";

/**
 * Runs the command while the lease is safe, and releases that once all of the command's processes are dead.
 *
 *   last renewal ─────────── SIGTERM ── grace ── SIGKILL ── margin ── the lease ends
 *
 * The guard's own SIGKILL comes halfway through the margin, in case this process is frozen.
 */
export async function supervise(
  guarded: GuardedCommand,
  launch: Launch,
  lease: Held,
  grantedAt: number,
  { ttl, maxHold = Infinity, atLeast = 0, close }: RunFlags,
): Promise<Outcome> {
  const stopAt = grantedAt + maxHold;
  const lock = JSON.stringify(lease.name);
  const graceMs = Math.min(ttl / 5, 2_000);
  const marginMs = Math.min(ttl / 20, 500); // This adds to the client's own margin.
  // The clock is read first, so that a pause between the two makes this earlier, never later.
  const nextKillAt = (): number => Math.min(now() + lease.remainingMs() - marginMs, stopAt + graceMs);
  const lost = (what: string): Outcome => {
    const why = lease.signal?.reason ?? new Error(`the lease on ${lock} could not be renewed in time`);
    return { code: exitCodes.leaseLost, problem: `${what} ${explain(why)}` };
  };
  let killAt = nextKillAt();
  const reasonToStop = (): Outcome | undefined => {
    if (lease.remainingMs() > 0 && now() < killAt - graceMs) return undefined;
    if (lease.remainingMs() === 0 || now() < stopAt) return lost("stopped the command:");
    const problem = `stopped the command: it held ${lock} for ${formatDuration(maxHold)} (--max-hold)`;
    return { code: exitCodes.maxHold, problem };
  };

  const unstarted = reasonToStop() ?? launch.startError();
  if (!unstarted) guarded.tell({ start: launch.toSpawn(lease.fencingToken), killAt: killAt + marginMs / 2 });
  let leftoversGoOn: (() => boolean) | undefined;
  let outcome = unstarted;
  while (!outcome) {
    await guarded.wait(50);
    const later = nextKillAt();
    if (later > killAt + 1) {
      killAt = later;
      guarded.tell({ killAt: killAt + marginMs / 2 });
    }
    const ended = guarded.outcome;
    if (ended && !ended.problem) leftoversGoOn ??= watchLeftovers(guarded, close);
    if (ended?.problem) outcome = reasonToStop() ?? ended;
    else outcome = leftoversGoOn?.() === false ? ended : reasonToStop();
  }

  // Without its guard, the command would outlive a crash of this process: it gets no grace.
  const survivors = await guarded.stop(guarded.outcome?.problem ? 0 : Math.min(now() + graceMs, killAt));
  if (survivors.length > 0) {
    const problem = `could not kill ${describe(survivors)}: the lease on ${lock} is left to run out`;
    return { code: outcome.code === exitCodes.leaseLost ? outcome.code : exitCodes.guardFailed, problem };
  }
  const cooldownMs = unstarted ? 0 : Math.max(0, Math.ceil(grantedAt + atLeast - now()));
  const kept = await lease.release({ cooldownMs }).catch((error) => {
    if (!outcome.problem) say(`could not release ${lock}, which is left to run out: ${explain(error)}`);
    return !lease.signal?.aborted;
  });
  return kept || outcome.problem ? outcome : lost("the command ended, but");
}
