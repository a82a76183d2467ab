// Redis loses data, and the gateway that wrote it is gone or late.
import { setTimeout as sleep } from "node:timers/promises";
import type { RedisServer } from "../../framework/redis.js";
import { now } from "../history.js";
import { answered, askForStakes, release, released, stake, takePlainly } from "../world/probes.js";
import { recoveryWaitMs } from "../world/world.js";
import { type FaultKind, primaryIsThere, replicated, type Scene } from "./kind.js";
import { restart, revive, saveSnapshot } from "./redis.js";

/** By then the other gateway knows of a write, on a busy machine too. */
const mirroredMs = 1_000;

async function rollingRestart({ world, random, fault }: Scene): Promise<void> {
  fault.stranded = [0, 1];
  for (const gateway of random.shuffled(world.gateways)) {
    await gateway.stop("SIGTERM");
    await world.launch(gateway);
    await gateway.ready();
  }
}

/** Kills gateway 0 and the primary in the same instant. Only their last writes may be lost. */
async function killWithGateway({ world, fault }: Scene, primary: RedisServer): Promise<void> {
  await sleep(mirroredMs + 100);
  fault.stranded = [0, ...world.roaming];
  fault.cutOff = [0];
  const from = now() - mirroredMs;
  await Promise.all([world.gateway(0).stop("SIGKILL"), primary.stop()]);
  fault.unguarded = { from, until: now() + 200 }; // Clients may still read the dead gateway's answers.
}

/** Gateway 0 reaches Redis seconds after gateway 1, as if its DNS were slow. */
const lateGateway = (
  prepare: (primary: RedisServer, scene: Scene) => Promise<() => Promise<void>>,
): FaultKind => ({
  topologies: ["standalone"],
  needsGateways: true,
  needsNetwork: true,
  async inject(scene) {
    const { world, random, fault } = scene;
    const loseData = await prepare(await world.redis.primary(random), scene);
    const stakes = await stake(world);
    // A cooldown is answered only when gateway 1 knows of it, and of the leases before it. These come after.
    const latest = askForStakes(world);
    await answered(latest, 5_000);
    stakes.push(...latest);
    Object.assign(fault, { stranded: [0, ...world.roaming], cutOff: [0], gatewayMissing: true });
    for (const link of world.redisLinks) link.blackHole();
    const lateMs = random.between(2_500, recoveryWaitMs - 2_000);
    await loseData();
    const arrive = async (): Promise<void> => {
      await sleep(lateMs);
      for (const link of world.redisLinks) link.heal();
    };
    await Promise.all([primaryIsThere(scene, stakes), arrive()]);
  },
});

export const combinedFaults: Record<string, FaultKind> = {
  // Each gateway in turn is drained and replaced. Then Redis is flushed, or restarts empty.
  "deploy-then-loss": {
    needsGateways: true,
    async inject(scene) {
      const { world, random } = scene;
      const stakes = await stake(world);
      await rollingRestart(scene);
      const primary = await world.redis.primary(random);
      await (random.pick([true, false]) ? primary.call("FLUSHALL") : restart(world, primary));
      await primaryIsThere(scene, stakes);
    },
  },
  // Redis restarts from a snapshot that has leases that were since released, sometimes after a deploy.
  "release-then-snapshot": {
    needsGateways: true,
    async inject(scene) {
      const { world, random } = scene;
      const primary = await world.redis.primary(random);
      const leases = takePlainly(world, "saved", () => ({ releaseAt: random.between(0, 1) }));
      await answered(leases, 5_000);
      await sleep(random.pick([0, 400]));
      await saveSnapshot(primary);
      release(world, leases);
      await released(leases);
      if (random.pick([true, false, false])) await rollingRestart(scene);
      await restart(world, primary, "snapshot");
      await primaryIsThere(scene, []);
    },
  },
  // Redis starts empty, so only the other gateway's mirror has the leases.
  "kill-gateway-and-redis": {
    topologies: ["standalone"],
    needsGateways: true,
    async inject(scene) {
      const { world, random, fault } = scene;
      const primary = await world.redis.primary(random);
      const stakes = await stake(world);
      await killWithGateway(scene, primary);
      await revive(world, primary);
      fault.gatewayMissing = true;
      await Promise.all([primaryIsThere(scene, stakes), world.launch(world.gateway(0))]);
    },
  },
  // Replication stalls first, so that the majority confirms the stakes and no replica has them.
  "kill-gateway-and-primary": {
    topologies: replicated,
    needsGateways: true,
    needsNetwork: true,
    async inject(scene) {
      const { world, random, fault } = scene;
      const primary = await world.redis.primary(random);
      const replicas = await world.redis.replicasOf(primary);
      world.network.block(
        replicas.map((replica) => world.host(replica)),
        [primary.port],
      );
      const stakes = await stake(world);
      await killWithGateway(scene, primary);
      await world.redis.promoted(primary, replicas);
      fault.gatewayMissing = false; // A promotion waits for nobody.
      await primaryIsThere(scene, stakes);
      world.network.heal();
      await Promise.all([revive(world, primary), world.launch(world.gateway(0))]);
    },
  },
  "late-after-restart": lateGateway(
    async (primary, { world }) =>
      () =>
        restart(world, primary),
  ),
  // A replica that is behind takes over the plain address.
  "late-after-promotion": lateGateway((primary) => primary.prepareSuccessor()),
};
