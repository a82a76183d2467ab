// What the other kinds of lock cost, beside one mutex.
import { RedisServer } from "../../test/framework/redis.js";
import { Network } from "../network.js";
import { gatewayBackend, interleave, startCallers, takeTurns, warmUp } from "../rounds.js";
import type { Load } from "../workers/load.js";
import { cpuColumns, latencyColumns, ownNamesLoad, type Scenario } from "./scenario.js";

export const modes: Scenario = {
  name: "modes",
  title: "64 callers with names of their own, in each mode",
  async run(rig) {
    const redis = await RedisServer.start();
    const backend = gatewayBackend([await rig.gateway(redis.url)], redis);
    const kinds: Record<string, Load["options"]> = {
      mutex: {},
      "read lock": { mode: "shared" },
      "one of 10 permits": { maxHolders: 10 },
    };
    const contenders = await Promise.all(
      Object.entries(kinds).map(([label, options]) =>
        startCallers(rig, "fenceline", backend, redis, { ...ownNamesLoad, options }, label),
      ),
    );
    return { columns: ["redisUs", "serverUs", "rate"], rows: await interleave(rig, contenders, "redisUs") };
  },
};

// A proxy delays both the caller's link and the gateway's. A cycle includes the release.
export const acquireAll: Scenario = {
  name: "acquire-all",
  title: "One caller takes free names with `acquireAll`, and each link adds 1 ms",
  async run(rig) {
    const [redis, network] = await Promise.all([RedisServer.start(), Network.start(rig)]);
    const gateway = await rig.gateway(`redis://127.0.0.1:${await network.linkTo(redis.port)}`);
    const backend = { ...gatewayBackend([gateway], redis), addresses: [await network.addressOf(gateway)] };
    const near = await Promise.all(
      [1, 20, 200].map((names) => {
        const load: Load = { callers: 1, contended: false, names };
        return startCallers(
          rig,
          "fenceline",
          backend,
          redis,
          load,
          names > 1 ? `${names} names` : "one name",
        );
      }),
    );
    for (const contender of near) await warmUp(rig, contender, "p50Ms");
    await network.addRoundTrip(1);
    const distant = near.map((contender) => network.measuring(contender));
    return { columns: [...latencyColumns, ...cpuColumns], rows: await takeTurns(rig, distant, "p50Ms") };
  },
};
