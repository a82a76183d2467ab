// Takes the leases over from another Redis, as a gateway starts. move.lua has Redis's side of each step.
import type { Logger } from "pino";
import { StartupError } from "./config.js";
import * as limits from "./limits.js";
import type { Locks } from "./locks/locks.js";
import type { Lease, MoveStep } from "./locks/store.js";
import type { LockTable } from "./locks/table.js";
import type { Primary } from "./redis/preflight.js";
import type { RedisStore } from "./redis/store.js";
import { type Clock, sleep } from "./runtime/clock.js";

/** A gateway's side towards one Redis. */
export interface Side {
  store: RedisStore;
  locks: Locks;
}

/**
 * Stops the old Redis for every gateway, and puts its leases into the new side's mirrors. The ordinary merge
 * then restores them, as if the new Redis had lost them. Any number of gateways may do this at once, and one
 * that dies half way leaves the move to the next.
 */
export async function moveLocks(from: Side, to: Side, clock: Clock, log: Logger): Promise<void> {
  const hasMoved = (): boolean => from.store.partitions.some(({ moved }) => moved);
  const openPlainly = (): Promise<void> => {
    log.info({ from: from.store.description }, "the locks have moved already: remove --move-from");
    return to.store.open();
  };
  const take = (side: Side, step: MoveStep | false): void => {
    for (const { sync } of side.locks.tables) sync.move = step;
  };
  const until = async ({ store }: Side, isDone: () => boolean): Promise<void> => {
    for (let upAt = clock.now(); !isDone(); await sleep(clock, 10)) {
      const outage = store.partitions.find(({ up, moved }) => !up && !moved)?.outage;
      if (!outage) upAt = clock.now();
      else if (clock.now() - upAt > limits.movePatienceMs) {
        throw new StartupError(`the move stopped at ${store.description}: ${outage.message}`);
      }
    }
  };

  const openAt = async (step: MoveStep): Promise<void> => {
    take(to, step);
    await to.store.open();
    await until(to, () => to.locks.tables.every(({ ready }) => ready));
    take(to, false);
  };

  // Nothing stops until the new Redis has passed its checks, and the old one is mirrored.
  const [target, source] = await Promise.all([identityOf(to), identityOf(from).catch(blameOldRedis)]);
  if (source === "")
    blameOldRedis(new StartupError(`${from.store.description} has no locks with this key prefix`));
  if (source.startsWith("moved")) return openPlainly();
  if (source === target) {
    log.info("--move-from leads to this same Redis, so the locks stay here");
    return openAt("thaw");
  }
  take(from, "read");
  await from.store.open().catch((error) => hasMoved() || blameOldRedis(error));
  await until(from, () => hasMoved() || from.locks.tables.every(({ ready }) => ready));
  if (leavesCluster(from, to)) await untilTokensDiffer(from, clock);

  take(from, "freeze");
  await until(from, () => hasMoved() || from.locks.tables.every(({ sync }) => sync.hasFrozenLeases));
  if (hasMoved()) return openPlainly();
  const count = bequeath(from, to, clock, log);
  await openAt("arrive");

  take(from, "finish");
  await until(from, () => from.store.partitions.every(({ moved }) => moved));
  log.info({ from: from.store.description, leases: count }, "the locks have moved");
}

async function identityOf({ store }: Side): Promise<string> {
  const { failure, primaries } = await store.survey();
  if (failure) throw failure;
  return (primaries[0] as Primary).identity;
}

function blameOldRedis(error: unknown): never {
  if (!(error instanceof StartupError)) throw error;
  throw new StartupError(`--move-from: ${error.message}. If the locks have moved already, remove that flag`);
}

function leavesCluster(from: Side, to: Side): boolean {
  return to.locks.tables.length < from.locks.tables.length;
}

/** The leases whose fencing token an earlier partition has too. One mirror can't hold both. */
function duplicates({ locks: { tables } }: Side): Lease[] {
  const seen = new Set<number>();
  return tables
    .flatMap(({ mirror }) => [...mirror.leases()])
    .filter(({ fencingToken }) => seen.size === seen.add(fencingToken).size);
}

async function untilTokensDiffer(from: Side, clock: Clock): Promise<void> {
  for (const giveUpAt = clock.now() + limits.movePatienceMs; ; await sleep(clock, limits.recheckMs)) {
    const names = duplicates(from).map(({ name }) => JSON.stringify(name));
    if (names.length === 0 || from.locks.tables.some(({ sync }) => sync.isFrozen)) return;
    if (clock.now() < giveUpAt) continue;
    throw new StartupError(
      `cannot leave the Cluster yet: ${names.length} leases share a fencing token with another lock's. ` +
        `Nothing has changed. Release them first: ${names.slice(0, 10).join(", ")}`,
    );
  }
}

/** Returns how many leases there are. */
function bequeath(from: Side, to: Side, clock: Clock, log: Logger): number {
  let floor = Math.max(...from.locks.tables.map(({ partition }) => partition.floor));
  const renumbered = new Set(leavesCluster(from, to) ? duplicates(from) : []);
  const shares = to.locks.tables.map((): Lease[] => []);
  for (const { mirror, partition } of from.locks.tables) {
    const toOwnClock = Math.ceil(clock.now() - partition.redisNow);
    for (const lease of [...mirror.leases()].sort((a, b) => a.fencingToken - b.fencingToken)) {
      const { name, deadline, grantedAt } = lease;
      // It was granted in the last moment. It keeps its lock, but its holder can't renew it.
      if (renumbered.has(lease)) log.warn({ name }, "a lease moves with a new fencing token");
      const fencingToken = renumbered.has(lease) ? ++floor : lease.fencingToken;
      const times = { deadline: deadline + toOwnClock, grantedAt: grantedAt + toOwnClock };
      shares[to.store.indexOf(name)]?.push({ ...lease, ...times, fencingToken });
    }
  }
  for (const [index, { sync, partition }] of to.locks.tables.entries()) {
    const source = (from.locks.tables[index % from.locks.tables.length] as LockTable).sync;
    const covered = leavesCluster(from, to) ? [] : source.mirror.covered;
    partition.floor = floor;
    sync.inherit(shares[index] as Lease[], covered, source.history);
  }
  return shares.flat().length;
}
