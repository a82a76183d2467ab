import type { Holder, LockClient, LockInfo } from "../../client/typescript/index.js";
import { formatDuration } from "../durations.js";
import { escapeControls } from "../messages.js";
import { inspectTyped, quoteName } from "./names.js";
import { json } from "./output.js";

export interface ForceReleaseFlags {
  fencingToken?: number;
  now?: true;
  reason?: string;
  json?: true;
  prefix?: string;
  yes?: true;
}

export async function forceRelease(
  client: LockClient,
  typed: string,
  flags: ForceReleaseFlags,
): Promise<string> {
  const lock = await inspectTyped(client, typed);
  const { name } = lock;
  const fencingToken = flags.fencingToken ?? onlyHolder(lock).fencingToken;
  const owner = lock.holders.find((holder) => holder.fencingToken === fencingToken)?.owner;
  const options = { fencingToken, immediate: flags.now ?? false, reason: flags.reason };
  const { released, remainingMs } = await client.forceRelease(name, options);
  if (!released) throw new Error(`no lease on ${quoteName(name)} has the fencing token ${fencingToken}`);

  if (flags.json) return json({ name, fencingToken, owner, released, remainingMs });
  const whose = owner ? ` of ${JSON.stringify(owner)}` : "";
  const lease = `the lease${whose} on ${quoteName(name)} (fencing token ${fencingToken})`;
  return escapeControls(
    remainingMs === 0
      ? `Ended ${lease}.`
      : `Revoked ${lease}. It ends when its holder lets go, or within ${formatDuration(remainingMs)}.`,
  );
}

function onlyHolder({ name, holders: [holder], holderCount }: LockInfo): Holder {
  if (!holder) throw new Error(`nobody holds ${quoteName(name)}`);
  if (holderCount > 1) {
    throw new Error(
      `${quoteName(name)} has ${holderCount} holders: pick one with --fencing-token, from fenceline inspect`,
    );
  }
  return holder;
}
