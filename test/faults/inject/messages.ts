// Faults of single messages, on the way to Redis or to a gateway.
import { setTimeout as sleep } from "node:timers/promises";
import { until } from "../../framework/processes.js";
import type { Direction, TcpProxy } from "../../framework/proxy.js";
import { lockNames } from "../client/workload.js";
import { now } from "../history.js";
import { askForStakes } from "../world/probes.js";
import { type FaultKind, primaryIsThere, type Scene } from "./kind.js";

/** Spoils one direction of either the links to Redis or those to gateway 0, for a while. */
const spoil = (act: (link: TcpProxy, direction: Direction, scene: Scene) => unknown): FaultKind => ({
  needsNetwork: true,
  async inject(scene) {
    const { world, random, fault } = scene;
    fault.cutOff = [0];
    const links = random.pick([world.redisLinks, world.gatewayLinks].filter(({ length }) => length > 0));
    const direction = random.pick<Direction>(["requests", "replies"]);
    for (const link of links) act(link, direction, scene);
    await sleep(random.between(300, 2_500));
    for (const link of links) link.heal();
  },
});

export const messageFaults: Record<string, FaultKind> = {
  // If the replies are lost, the senders repeat requests that have already run.
  "drop-messages": spoil((link, direction) => link.drop(direction)),
  "delay-messages": spoil((link, direction, { random }) => link.delay(random.between(20, 600), direction)),
  // They all arrive at the end, also those whose sender has given up and gone.
  "hold-messages": spoil((link, direction) => link.hold(direction)),
  // A gateway hears of grants and renewals only after Redis has forgotten them.
  "flush-in-flight": {
    needsNetwork: true,
    async inject(scene) {
      const { world, random, fault } = scene;
      const primary = await world.redis.primary(random);
      fault.cutOff = [0];
      for (const link of world.redisLinks) link.hold("replies");
      const stakes = askForStakes(world);
      await sleep(random.between(50, 150));
      await primary.call("FLUSHALL");
      const flushedAt = now();
      await sleep(random.between(0, 300));
      for (const link of world.redisLinks) link.heal();
      await primaryIsThere(scene, stakes, flushedAt);
    },
  },
  // The proxy sends requests to Redis a second time, a little later.
  "repeat-requests": {
    needsNetwork: true,
    async inject({ world, random, fault }) {
      fault.cutOff = [0];
      // Calls that name a lock, and not the gateway's idle ticks.
      const names = lockNames(world.plan.subject);
      const pattern = new RegExp(`^(eval|evalsha|set) .*(${names.join("|")})`, "is");
      let copies = 0;
      const repeatNext = (link: TcpProxy): unknown =>
        link.repeat(pattern, random.between(0, 500)).then(
          () => copies++,
          () => {}, // Redis may refuse the copy.
        );
      const timer = setInterval(() => world.redisLinks.forEach(repeatNext), 60);
      await until(() => copies >= 15, "requests to repeat", 60_000);
      clearInterval(timer);
      for (const link of world.redisLinks) link.heal();
      await sleep(500);
    },
  },
};
