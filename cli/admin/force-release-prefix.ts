// Revokes or ends every lease under a prefix. Each goes through ForceRelease, which checks the token and logs it.
import type { Holder, LockClient, LockInfo } from "../../client/typescript/index.js";
import { holdersInInspect } from "../../server/limits.js";
import { formatDuration } from "../durations.js";
import { explain, say } from "../messages.js";
import type { ForceReleaseFlags } from "./force-release.js";
import { listAsJson, listAsTable } from "./list.js";
import { json } from "./output.js";

/** An answer waits until the other gateways have mirrored it, so many calls must wait together. */
const callsAtOnce = 4_000;

interface Outcome {
  released: number;
  /** Until the last revoked lease ends. */
  remainingMs: number;
  /** Leases that stand behind more revoked ones than Inspect shows. */
  unreached: number;
}

export async function* previewPrefix(
  client: LockClient,
  prefix: string,
  flags: ForceReleaseFlags,
): AsyncGenerator<string> {
  let leases = 0;
  async function* held(): AsyncGenerator<LockInfo> {
    for await (const lock of client.list(prefix)) {
      leases += lock.holderCount;
      if (lock.holderCount > 0) yield lock;
    }
  }
  yield* (flags.json ? listAsJson : listAsTable)(held());
  if (leases > 0) say(`nothing was changed: add --yes to ${flags.now ? "end" : "revoke"} ${count(leases)}`);
}

export async function releasePrefix(
  client: LockClient,
  prefix: string,
  flags: ForceReleaseFlags,
): Promise<string> {
  const outcome: Outcome = { released: 0, remainingMs: 0, unreached: 0 };
  const done = (): string => `${flags.now ? "Ended" : "Revoked"} ${count(outcome.released)}.`;
  try {
    await releaseAll(client, prefix, flags, outcome);
  } catch (error) {
    if (outcome.released === 0) throw error;
    throw new Error(`${explain(error)}. ${done()} Run the command again for the rest`);
  }
  const { released, remainingMs, unreached } = outcome;
  if (unreached > 0) {
    throw new Error(
      `${done()} ${unreached} more stand behind revoked ones: run the command again when those have ended, or add --now`,
    );
  }
  if (released === 0) throw new Error(`nobody holds a lock that begins with ${JSON.stringify(prefix)}`);
  if (flags.json) return json({ prefix, released, remainingMs });
  if (remainingMs === 0) return done();
  return `${done()} Each ends when its holder lets go, or within ${formatDuration(remainingMs)}. If the holders are gone, add --now.`;
}

async function releaseAll(
  client: LockClient,
  prefix: string,
  { now, reason }: ForceReleaseFlags,
  outcome: Outcome,
): Promise<void> {
  const release = async (name: string, { fencingToken }: Holder): Promise<void> => {
    const result = await client.forceRelease(name, { fencingToken, immediate: now ?? false, reason });
    if (result.released) outcome.released++;
    outcome.remainingMs = Math.max(outcome.remainingMs, result.remainingMs);
  };

  /** Takes only as many holders as were listed, so that it ends even while new ones come. */
  const releaseCrowded = async ({ name, holderCount }: LockInfo): Promise<void> => {
    for (let left = holderCount, last = 0; left > 0; ) {
      const lock = await client.inspect(name);
      const holders = lock.holders.filter(({ fencingToken }) => fencingToken > last).slice(0, left);
      if (holders.length === 0) {
        outcome.unreached += Math.min(left, lock.holderCount - lock.holders.length);
        return;
      }
      await Promise.all(holders.map((holder) => release(name, holder)));
      left -= holders.length;
      last = Math.max(...holders.map(({ fencingToken }) => fencingToken));
    }
  };

  const running: Promise<unknown>[] = [];
  let calls = 0;
  for await (const lock of client.list(prefix)) {
    const { name, holders, holderCount } = lock;
    const work =
      holders.length < holderCount
        ? releaseCrowded(lock)
        : Promise.all(holders.map((holder) => release(name, holder)));
    work.catch(() => {}); // It is awaited below, which may be after it has failed.
    running.push(work);
    calls += Math.min(holderCount, holdersInInspect);
    if (calls < callsAtOnce) continue;
    await Promise.all(running.splice(0));
    calls = 0;
  }
  await Promise.all(running);
}

function count(leases: number): string {
  return `${leases} ${leases === 1 ? "lease" : "leases"}`;
}
