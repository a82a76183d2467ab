import { RedisServer } from "../../testbed/redis.js";
import { SentinelGroup } from "../../testbed/sentinel.js";
import { ratio } from "../results.js";
import { type Contender, gatewayBackend, interleave, startCallers } from "../rounds.js";
import { ownNamesLoad, rateColumns, type Scenario } from "./scenario.js";

export const replicas: Scenario = {
  name: "replicas",
  title: "64 callers with names of their own, on a primary with two replicas under Sentinel",
  async run(rig) {
    async function contender(label: string, url: string, primary: RedisServer): Promise<Contender> {
      const backend = gatewayBackend([await rig.gateway(url, `gateway ${label}`)], primary);
      return startCallers(rig, "fenceline", backend, primary, ownNamesLoad, label);
    }
    const alone = await RedisServer.start();
    // The test bed's Sentinels are quick to fail over, and would mistake a busy machine for a fault.
    const group = await SentinelGroup.start({ replicas: 2, downAfterMs: 10_000 });
    const contenders = await Promise.all([
      contender("no replicas", alone.url, alone),
      contender("two replicas", group.url, await group.primary()),
    ]);
    const rows = await interleave(rig, contenders, "rate");
    const rate = ratio("rate", rows[1], rows[0]);
    return {
      columns: rateColumns,
      rows,
      targets: [{ what: "rate against no replicas", ...rate, bound: "at least", reach: 0.5, aim: 0.7 }],
    };
  },
};
