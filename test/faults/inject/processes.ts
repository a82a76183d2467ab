// Faults of gateways and clients.
import { setTimeout as sleep } from "node:timers/promises";
import { now } from "../history.js";
import type { ClientProcess } from "../world/client-process.js";
import { challenge, release, stake, stakeBriefly } from "../world/probes.js";
import type { GatewaySeat } from "../world/world.js";
import type { FaultKind, Scene } from "./kind.js";

/** Up to a little longer than a waiter's place and the workload's short leases last. */
const downtime = ({ random }: Scene): Promise<void> => sleep(random.between(200, 3_500));

/** Breaks a gateway under a lease that is too short to outlast it, so that its holder must be told. */
const breakGateway = (act: (gateway: GatewaySeat, scene: Scene) => Promise<void>): FaultKind => ({
  needsGateways: true,
  async inject(scene) {
    const { world, random, fault } = scene;
    const index = random.between(0, 1);
    fault.stranded = [index, ...world.roaming];
    const stakes = await stakeBriefly(world, index);
    await act(world.gateway(index), scene);
    release(world, stakes);
  },
});

/** Any but the plain one, which carries the probes. */
const pickClient = ({ world, random }: Scene): ClientProcess =>
  random.pick(world.clients.filter((client) => client !== world.plain));

const stopClient = (signal: "SIGKILL" | "SIGTERM"): FaultKind => ({
  async inject(scene) {
    const client = pickClient(scene);
    await client.stop(signal);
    await scene.world.launch(client);
  },
});

export const processFaults: Record<string, FaultKind> = {
  "kill-gateway": breakGateway(async (gateway, scene) => {
    await gateway.stop("SIGKILL");
    await downtime(scene);
    await scene.world.launch(gateway);
  }),
  "restart-gateway": breakGateway(async (gateway, { world }) => {
    await gateway.stop("SIGTERM");
    await world.launch(gateway);
  }),
  "freeze-gateway": breakGateway(async (gateway, scene) => {
    scene.fault.cutOff = [scene.world.gateways.indexOf(gateway)];
    gateway.process.freeze();
    await downtime(scene);
    gateway.process.thaw();
  }),
  "kill-client": stopClient("SIGKILL"),
  "restart-client": stopClient("SIGTERM"),
  "freeze-client": {
    async inject(scene) {
      const client = pickClient(scene);
      scene.fault.stranded = [client.index];
      client.signal("SIGSTOP");
      await downtime(scene);
      client.signal("SIGCONT");
    },
  },
  // No copy of the leases is left, so two holders are allowed. Fencing must still hold.
  "flush-without-gateways": {
    needsGateways: true,
    async inject({ world, random, fault }) {
      const primary = await world.redis.primary(random);
      const stakes = await stake(world);
      fault.stranded = [0, 1, ...world.roaming];
      fault.cutOff = [0, 1];
      await Promise.all(world.gateways.map((gateway) => gateway.stop("SIGKILL")));
      await primary.call("FLUSHALL");
      await sleep(200); // Clients may still read the dead gateways' answers.
      fault.unguarded = { from: 0, until: now() };
      await Promise.all(world.gateways.map((gateway) => world.launch(gateway)));
      await challenge(world, stakes);
    },
  },
};
