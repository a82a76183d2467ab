// What replicas and further gateways cost.
import { RedisServer } from "../../test/framework/redis.js";
import { SentinelGroup } from "../../test/framework/sentinel.js";
import { formatNumber } from "../report/format.js";
import { type Sample, valuesOf } from "../results.js";
import { memoryOf } from "../rig.js";
import {
  type Contender,
  gatewayBackend,
  interleave,
  measureAlone,
  startBaseline,
  startCallers,
  warmUp,
} from "../rounds.js";
import type { Crowd } from "../workers/crowd.js";
import { ownNamesLoad, rateColumns, type Scenario } from "./scenario.js";

// There are three Sentinels, and both replicas confirm each grant.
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
    return { columns: rateColumns, rows };
  },
};

export const threeGateways: Scenario = {
  name: "three-gateways",
  title: "64 callers with names of their own, spread over three gateways",
  async run(rig) {
    const redis = await RedisServer.start();
    const [gateways, baseline] = await Promise.all([
      rig.gateways(3, redis.url),
      startBaseline(rig, ownNamesLoad, 3),
    ]);
    const callers = await startCallers(
      rig,
      "fenceline",
      gatewayBackend(gateways, redis),
      redis,
      ownNamesLoad,
    );
    const rows = await interleave(rig, [callers, ...baseline], "rate");
    return { columns: rateColumns, rows };
  },
};

// Times from the start of the process until it is ready, and reads its memory then. The rate is that of the
// callers' slowest round meanwhile.
export const joining: Scenario = {
  name: "joining",
  title: "A gateway starts while many leases are held, and 64 callers go on at another",
  async run(rig) {
    const redis = await RedisServer.start();
    const busy = await rig.gateway(redis.url);
    const crowd = rig.worker<Crowd>("crowd");
    await crowd.run("connect", busy.address);
    const callers = await startCallers(rig, "fenceline", gatewayBackend([busy], redis), redis, ownNamesLoad);
    await warmUp(rig, callers, "rate");
    const leases = rig.scaled(100_000);
    const label = `${formatNumber(leases)} held`;
    rig.progress(`filling up to ${label}`);
    await crowd.run("hold", leases);

    async function round(): Promise<Sample> {
      const began = performance.now();
      let readyMs: number | undefined;
      const joined = rig.gateway(redis.url, "joining gateway").finally(() => {
        readyMs = performance.now() - began;
      });
      const meanwhile: Sample[] = [];
      while (readyMs === undefined) meanwhile.push(await callers.round());
      const gateway = await joined;
      const mirrored = await gateway.metric("fenceline_leases_noted");
      if (mirrored < leases) throw new Error(`a ready gateway has only ${mirrored} of ${leases} leases`);
      const { rssMb } = await memoryOf(gateway, redis);
      await gateway.stop();
      const all = (figure: "rate" | "worstMs"): number[] => valuesOf({ label, rounds: meanwhile }, figure);
      return { readyMs, rssMb, rate: Math.min(...all("rate")), worstMs: Math.max(...all("worstMs")) };
    }

    const row = await measureAlone(rig, { label, round }, "readyMs");
    return { columns: ["readyMs", "rssMb", "rate", "worstMs"], rows: [row] };
  },
};
