// Faults that move locks to another server.
import { setTimeout as sleep } from "node:timers/promises";
import type { RedisCluster } from "../../framework/cluster.js";
import { until } from "../../framework/processes.js";
import type { RedisServer } from "../../framework/redis.js";
import { askForStakes, release, stake } from "../world/probes.js";
import { type FaultKind, primaryIsThere, replicated } from "./kind.js";
import { revive } from "./redis.js";

export const failoverFaults: Record<string, FaultKind> = {
  // A replica stops receiving writes. Then the primary is killed, and that replica is promoted.
  // Under Sentinel the other replica has every write, and is passed over.
  "stale-replica": {
    topologies: replicated,
    needsNetwork: true,
    async inject(scene) {
      const { world, random } = scene;
      const primary = await world.redis.primary(random);
      const replicas = await world.redis.replicasOf(primary);
      const stale = random.pick(replicas);
      const prefer = (priority: number) =>
        Promise.all(
          replicas.map((each) => each === stale || each.call("CONFIG", "SET", "replica-priority", priority)),
        );
      await prefer(0);
      world.network.block([world.host(stale)], [primary.port]);
      await sleep(random.between(300, 1_000));
      const stakes = await stake(world);
      await primary.stop();
      await world.redis.promoted(primary, [stale]);
      const putBack = async (): Promise<void> => {
        world.network.heal();
        await Promise.all([prefer(100), revive(world, primary)]);
      };
      await Promise.all([primaryIsThere(scene, stakes), putBack()]);
    },
  },
  // The old primary goes on taking writes until it hears of it.
  "manual-failover": {
    topologies: replicated,
    async inject(scene) {
      const { world, random } = scene;
      const { group, cluster } = world.redis;
      const primary = await world.redis.primary(random);
      const failover =
        group?.failover() ?? cluster?.failover(primary, random.pick([undefined, "FORCE", "TAKEOVER"]));
      const staking = sleep(random.between(0, group ? 400 : 10)).then(() => askForStakes(world));
      await failover;
      await primaryIsThere(scene, await staking);
    },
  },
  // The primary is left with gateway 0, client 0 and one Sentinel, and the rest replace it if they can.
  partition: {
    needsNetwork: true,
    async inject(scene) {
      const { world, random, fault } = scene;
      const primary = await world.redis.primary(random);
      const replicas = await world.redis.replicasOf(primary);
      const sentinel = random.pick(world.redis.group?.sentinels ?? []);
      // One of two replicas acknowledging must not be taken for enough.
      const follower = replicas.length > 1 && random.pick([undefined, replicas[0]]);
      const members = [primary, world.gateways[0], world.client(0), sentinel, follower];
      const side = members.flatMap((member) => (member ? world.host(member) : []));
      fault.stranded = replicas.length > 0 ? [0, ...world.roaming] : [1, ...world.roaming];
      // Gateway 1 keeps Redis only if there is a replica, and the plain client can't reach gateway 0.
      fault.cutOff = replicas.length > 0 ? [0] : [0, 1];
      world.network.partition(
        side,
        [...world.hosts.values()].filter((host) => !side.includes(host)),
      );
      const stakes = askForStakes(world);
      if (replicas.length > 0) {
        await world.redis.promoted(primary, replicas);
        await primaryIsThere(scene, stakes);
      } else {
        await sleep(random.between(500, 3_000));
        release(world, stakes);
      }
      world.network.heal();
    },
  },
  // Gateways and clients reach both primaries, so writes are confirmed, and lost, up to the last moment.
  "isolate-primary": {
    topologies: replicated,
    needsNetwork: true,
    async inject(scene) {
      const { world, random } = scene;
      const { servers, group } = world.redis;
      const primary = await world.redis.primary(random);
      const replicas = await world.redis.replicasOf(primary);
      const others = [...servers, ...(group?.sentinels ?? [])].filter((other) => other !== primary);
      world.network.partition(
        [world.host(primary)],
        others.map((other) => world.host(other)),
      );
      const stakes = askForStakes(world);
      await world.redis.promoted(primary, replicas);
      await primaryIsThere(scene, stakes);
      world.network.heal();
    },
  },
  // From the fullest primary to the emptiest, with a halt part of the way.
  "slot-migration": {
    topologies: ["cluster"],
    async inject(scene) {
      const { world, random } = scene;
      const cluster = world.redis.cluster as RedisCluster;
      const stakes = await stake(world);
      const sized = async (server: RedisServer) => ({ server, keys: Number(await server.call("DBSIZE")) });
      const primaries = (await Promise.all((await cluster.primaries()).map(sized))).sort(
        (a, b) => b.keys - a.keys,
      );
      const key = await until(() => primaries[0]?.server.call("RANDOMKEY"), "a key to move");
      const migration = await cluster.beginMigration(`${key}`, primaries.at(-1)?.server);
      await migration.moveKeys(random.between(0, 4));
      await sleep(random.between(0, 1_500));
      await migration.finish();
      await primaryIsThere(scene, stakes);
    },
  },
  "kill-sentinel": {
    topologies: ["sentinel"],
    async inject({ world, random }) {
      const sentinel = random.pick(world.redis.group?.sentinels ?? []);
      await sentinel.stop();
      await sleep(random.between(200, 1_500));
      await world.launch(sentinel);
    },
  },
};
