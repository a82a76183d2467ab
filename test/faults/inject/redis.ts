// Faults of one Redis server: it stops, or it forgets.
import { rmSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { until } from "../../framework/processes.js";
import type { RedisServer } from "../../framework/redis.js";
import { infoFields } from "../../framework/replication.js";
import { now } from "../history.js";
import { stake } from "../world/probes.js";
import type { World } from "../world/world.js";
import { type FaultKind, primaryIsThere, replicated } from "./kind.js";

/** Starts a killed primary again. It still takes itself for the primary, and has no data unless told. */
export function revive(world: World, server: RedisServer, keep?: "snapshot"): Promise<void> {
  if (!keep) rmSync(join(server.folder, "dump.rdb"), { force: true });
  return world.launch(server, world.redis.group ? ["--replicaof", "no", "one"] : []);
}

/** A Cluster node that has just started refuses commands for two seconds. */
async function serving({ redis }: World, server: RedisServer): Promise<void> {
  if (!redis.cluster) return;
  const ok = async () => infoFields(await server.call("CLUSTER", "INFO")).cluster_state === "ok";
  await until(async () => (await ok()) || sleep(40), "the cluster to serve", 40_000);
}

/** Kills a primary and starts it at once, before anyone replaces it. */
export async function restart(world: World, server: RedisServer, keep?: "snapshot"): Promise<void> {
  await server.stop();
  await revive(world, server, keep);
  await serving(world, server);
}

export async function saveSnapshot(server: RedisServer): Promise<void> {
  await until(() => server.call("SAVE").catch(() => false), "a snapshot");
}

/**
 * Adds other keys, and lowers `maxmemory` until about that share of all keys is gone. Returns when that
 * began.
 */
async function evict(world: World, server: RedisServer, percent: number): Promise<number> {
  let tag = 0;
  while (world.redis.cluster && (await world.redis.cluster.owner(`{${tag}}`)) !== server) tag++;
  const fillers = Array.from({ length: 100 }, (_, index) => `filler:{${tag}}:${index}`);
  const fillerBytes = 20_000;
  await server.call(
    "EVAL",
    `for _, k in ipairs(KEYS) do redis.call('SETBIT', k, ${fillerBytes * 8}, 1) end`,
    100,
    ...fillers,
  );
  const before = infoFields(await server.call("INFO"));
  const limit = Number(before.used_memory) - Number(before.mem_not_counted_for_evict) - percent * fillerBytes;
  const startedAt = now();
  await server.configure({ "maxmemory-policy": "allkeys-random", maxmemory: limit });
  const evicted = async () => Number(infoFields(await server.call("INFO", "stats")).evicted_keys);
  await until(async () => (await evicted()) > Number(before.evicted_keys), "Redis to evict");
  await sleep(100);
  await server.call("CONFIG", "SET", "maxmemory", 0);
  await server.call("DEL", ...fillers);
  return startedAt;
}

export const redisFaults: Record<string, FaultKind> = {
  // The primary comes back empty, after a replica has replaced it if there is one.
  "kill-redis": {
    async inject(scene) {
      const { world, random } = scene;
      const primary = await world.redis.primary(random);
      const replicas = await world.redis.replicasOf(primary);
      const stakes = await stake(world);
      await primary.stop();
      if (replicas.length > 0) await world.redis.promoted(primary, replicas);
      else await sleep(random.between(500, 4_000));
      const revived = revive(world, primary);
      if (replicas.length === 0) await revived;
      await Promise.all([revived, primaryIsThere(scene, stakes)]);
    },
  },
  // It is back before anyone replaces it, so its replicas copy its emptiness.
  "restart-redis": {
    async inject(scene) {
      const { world, random } = scene;
      const primary = await world.redis.primary(random);
      const stakes = await stake(world);
      await restart(world, primary);
      await primaryIsThere(scene, stakes);
    },
  },
  // The primary restarts from a snapshot that lacks the latest grants.
  "old-snapshot": {
    async inject(scene) {
      const { world, random } = scene;
      const primary = await world.redis.primary(random);
      await saveSnapshot(primary);
      await sleep(random.between(100, 1_000));
      const stakes = await stake(world);
      await restart(world, primary, "snapshot");
      await primaryIsThere(scene, stakes);
    },
  },
  // If it has been replaced, it wakes up as a second primary, with requests waiting.
  "freeze-redis": {
    async inject(scene) {
      const { world, random } = scene;
      const primary = await world.redis.primary(random);
      const replicas = await world.redis.replicasOf(primary);
      const stakes = await stake(world);
      primary.process.freeze();
      if (replicas.length > 0) await world.redis.promoted(primary, replicas);
      else await sleep(random.between(300, 3_000));
      const thawed = sleep(replicas.length > 0 ? random.between(0, 2_500) : 0).then(() =>
        primary.process.thaw(),
      );
      await Promise.all([thawed, primaryIsThere(scene, stakes)]);
    },
  },
  flush: {
    async inject(scene) {
      const { world, random } = scene;
      const primary = await world.redis.primary(random);
      const stakes = await stake(world);
      await primary.call("FLUSHALL");
      if (random.pick([true, false])) await primary.call("SCRIPT", "FLUSH");
      if (random.pick([true, false])) {
        // Again, inside the recovery or just after it.
        await sleep(random.between(0, 2_500));
        await primary.call("FLUSHALL");
      }
      await primaryIsThere(scene, stakes);
    },
  },
  // Only some keys are lost, so a partition may keep a part of its data.
  eviction: {
    async inject(scene) {
      const { world, random } = scene;
      const primary = await world.redis.primary(random);
      const stakes = await stake(world);
      await primaryIsThere(scene, stakes, await evict(world, primary, random.between(30, 90)));
    },
  },
  "freeze-replica": {
    topologies: replicated,
    async inject({ world, random }) {
      const replica = random.pick(await world.redis.replicasOf(await world.redis.primary(random)));
      replica.process.freeze();
      await sleep(random.between(300, 2_500));
      replica.process.thaw();
    },
  },
};
