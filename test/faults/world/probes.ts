// Requests at chosen moments, which the workload would hit only by luck. A stake is a lease that is taken
// just before a fault, and must survive it.
import { setTimeout as sleep } from "node:timers/promises";
import { longTtlMs } from "../check/checker.js";
import { clientResumeMs } from "../check/service.js";
import type { Request } from "../client/messages.js";
import { type Attempt, now } from "../history.js";
import type { World } from "./world.js";

let nextName = 0;
export const newName = (group: string): string => `${group}:${nextName++}`;

/** Longer than any fault, for the plain client's probes. */
export const unrenewedTtlMs = 60_000;

/** Waits for a condition or for the time to pass. What didn't happen is for the checker to find. */
export async function awhile(
  timeoutMs: number,
  condition: () => boolean | Promise<boolean>,
): Promise<boolean> {
  for (const deadline = now() + timeoutMs; now() < deadline; await sleep(10)) {
    if (await condition()) return true;
  }
  return false;
}

export const answered = (attempts: readonly Attempt[], timeoutMs: number): Promise<boolean> =>
  awhile(timeoutMs, () => attempts.every((attempt) => attempt.grantedAt ?? attempt.ending));

export function take(world: World, client: number, name: string, more: Partial<Request> = {}): Attempt {
  return world
    .client(client)
    .take({ name, maxHolders: 1, ttlMs: longTtlMs, waitMs: clientResumeMs, ...more });
}

/** Enough new names that each of a Cluster's shards is all but sure to have one. */
function newNames(world: World, group: string, onCluster = 16): string[] {
  return Array.from({ length: world.redis.cluster ? onCluster : 2 }, () => newName(group));
}

function takeFresh(world: World, client: number, group: string, onCluster?: number): Attempt[] {
  return newNames(world, group, onCluster).map((name) => take(world, client, name));
}

/** The plain client asks gateway 0 for long leases on new locks. */
export function takePlainly(world: World, group: string, more: () => Partial<Request>): Attempt[] {
  const { plain } = world;
  if (!plain) return [];
  const terms = { ttlMs: unrenewedTtlMs, gateway: 0 };
  return newNames(world, group, 8).map((name) => take(world, plain.index, name, { ...terms, ...more() }));
}

export const released = (attempts: readonly Attempt[]): Promise<boolean> =>
  awhile(5_000, () => attempts.every((attempt) => attempt.releasedAt));

export function release(world: World, attempts: readonly Attempt[]): void {
  for (const attempt of attempts) world.client(attempt.client).release(attempt);
}

/** Client 0 and the plain client ask gateway 0 for new locks, and will keep them: the writes that are about to be lost. */
export function askForStakes(world: World): Attempt[] {
  return [...takeFresh(world, 0, "stake"), ...takePlainly(world, "stake", () => ({}))];
}

/** Takes those locks, and leaves some more in a cooldown. */
export async function stake(world: World): Promise<Attempt[]> {
  const stakes = askForStakes(world);
  const cooling = takePlainly(world, "stake", () => ({ cooldownMs: 20_000 }));
  release(world, cooling);
  await Promise.all([answered(stakes, 5_000), released(cooling)]);
  return [...stakes, ...cooling];
}

/** Client 0 or 1 takes a lease that is shorter than the fault to come, and the other waits for it. */
export async function stakeBriefly(world: World, holder: number): Promise<Attempt[]> {
  const name = newName("stake");
  const brief = take(world, holder, name, { ttlMs: 600 });
  await answered([brief], 5_000);
  return [brief, take(world, 1 - holder, name)];
}

/**
 * Client 1 asks for the staked locks, which it must not get, and for new ones.
 * Returns the time when the last of the new ones was granted.
 */
export async function challenge(world: World, stakes: readonly Attempt[]): Promise<number> {
  const rivals = stakes.map(({ name }) => take(world, 1, name));
  // More, since a migration moves only one of the sixteen partitions.
  const fresh = takeFresh(world, 1, "fresh", 64);
  release(world, fresh);
  await answered(fresh, clientResumeMs);
  const resumedAt = Math.max(...fresh.map(({ grantedAt }) => grantedAt ?? now()));
  if (stakes.length > 0) await sleep(200);
  release(world, [...stakes, ...rivals]);
  return resumedAt;
}

/** Waits until every client is granted locks on every shard. */
export async function everyoneServed(world: World): Promise<boolean> {
  // PHP would need a process for each name, and the TypeScript clients cover the shards.
  const fresh = world.clients.flatMap(({ index, language }) =>
    takeFresh(world, index, "fresh", language && 2),
  );
  release(world, fresh);
  await answered(fresh, clientResumeMs);
  return fresh.every(({ grantedAt }) => grantedAt);
}

/** Records every lease that Redis has now. */
export async function listLeases({ observer, recorder }: World): Promise<void> {
  const at = now();
  for await (const { name, holders } of observer?.list() ?? []) {
    for (const { owner, fencingToken, remainingMs, ending } of holders) {
      recorder.sightings.push({ at, name, owner, fencingToken, remainingMs, ending });
    }
  }
}
