// How soon a watcher hears, and what watchers and `top` cost the others.

import { until } from "../../test/framework/processes.js";
import { RedisServer } from "../../test/framework/redis.js";
import { formatNumber } from "../report/format.js";
import { type Contender, gatewayBackend, interleave, measureAlone, startCallers } from "../rounds.js";
import type { Watchers } from "../workers/watchers.js";
import { ownNamesLoad, rateColumns, type Scenario } from "./scenario.js";

// The lock changes every 100 to 200 ms. Times from sending the call until the watcher sees the change.
export const watchDelay: Scenario = {
  name: "watch-delay",
  title: "A lock is taken and released at one gateway, and watched at another",
  async run(rig) {
    const redis = await RedisServer.start();
    const [near, far] = await Promise.all([rig.gateway(redis.url, "near"), rig.gateway(redis.url, "far")]);
    const worker = rig.worker<Watchers>("watchers");
    await worker.run("connect", near.address);
    const round = (): Promise<object> => worker.run("timeChanges", far.address, 10 * rig.settings.seconds);
    const row = await measureAlone(rig, { label: "Fenceline", round }, "p50Ms");
    return { columns: ["p50Ms", "worstMs"], rows: [row] };
  },
};

// Each row has its own gateway and Redis. Only the watched gateway is asked for Top, but both collect its
// counts, which can't be turned off.
export const watched: Scenario = {
  name: "watched",
  title: "64 callers with names of their own, beside idle watchers and an open `top`",
  async run(rig) {
    async function contender(label: string, count: number): Promise<Contender> {
      const redis = await RedisServer.start();
      const gateway = await rig.gateway(redis.url, label);
      if (count > 0) {
        const worker = rig.worker<Watchers>("watchers");
        await worker.run("connect", gateway.address);
        await worker.run("watchIdly", count);
        await until(
          async () => (await gateway.metric("fenceline_watchers")) === count,
          "the watchers",
          60_000,
        );
        await worker.run("keepTopOpen");
      }
      return startCallers(rig, "fenceline", gatewayBackend([gateway], redis), redis, ownNamesLoad, label);
    }
    const count = rig.scaled(10_000);
    const contenders = [
      await contender("nobody looks", 0),
      await contender(`${formatNumber(count)} watchers and top`, count),
    ];
    const rows = await interleave(rig, contenders, "rate");
    return { columns: rateColumns, rows };
  },
};
