// Fenceline beside its peers.
import { RedisServer } from "../../testbed/redis.js";
import { Etcd, etcdVersion } from "../etcd.js";
import { type Figure, type Row, ratio } from "../results.js";
import type { Rig } from "../rig.js";
import {
  type Backend,
  type Contender,
  gatewayBackend,
  interleave,
  redisBackend,
  startCallers,
} from "../rounds.js";
import type { Subject } from "../subjects.js";
import type { Load } from "../workers/load.js";
import type { NoOpServer } from "../workers/no-op-server.js";
import { cpuColumns, latencyColumns, ownNamesLoad, rateColumns, type Scenario } from "./scenario.js";

const lockLibraries: Subject[] = ["fenceline", "redlock", "redis-semaphore", "set-nx", "etcd"];

async function startBackend(rig: Rig, subject: Subject, redis: RedisServer): Promise<Backend> {
  switch (subject) {
    case "fenceline":
    case "unary":
      return gatewayBackend([await rig.gateway(redis.url)], redis);
    case "etcd": {
      const etcd = await Etcd.start();
      return { address: etcd.address, meters: { serverUs: () => etcd.cpuSeconds() } };
    }
    case "no-op":
    case "no-op-session": {
      const server = rig.worker<NoOpServer>("no-op-server");
      return { address: await server.run("listen"), meters: { serverUs: () => server.cpuSeconds() } };
    }
    default:
      return redisBackend(redis);
  }
}

/** Runs the subjects in turn on one Redis. */
async function compare(
  rig: Rig,
  wanted: readonly Subject[],
  load: Load,
  shown: Figure,
): Promise<{ rows: Row[]; of: Partial<Record<Subject, Row>> }> {
  let chosen = wanted.filter((subject) => rig.settings.subjects.includes(subject));
  if (chosen.includes("etcd") && !etcdVersion) {
    rig.progress("skipping etcd, which isn't installed (on Debian: apt install etcd-server)");
    chosen = chosen.filter((subject) => subject !== "etcd");
  }
  const redis = await RedisServer.start();
  const contenders: Contender[] = await Promise.all(
    chosen.map(async (subject) =>
      startCallers(rig, subject, await startBackend(rig, subject, redis), redis, load),
    ),
  );
  const rows = await interleave(rig, contenders, shown);
  return { rows, of: Object.fromEntries(chosen.map((subject, index) => [subject, rows[index]])) };
}

export const ownNames: Scenario = {
  name: "own-names",
  title: "64 callers, each with a name of its own",
  async run(rig) {
    const { rows, of } = await compare(
      rig,
      [...lockLibraries.toSpliced(2, 0, "redlock-pipelined"), "no-op-session"],
      ownNamesLoad,
      "rate",
    );
    const against = (peer: Subject) => ({
      ...ratio("rate", of.fenceline, of[peer]),
      bound: "at least" as const,
    });
    return {
      columns: rateColumns,
      rows,
      targets: [
        { what: "rate against redlock", ...against("redlock"), reach: 1.1 },
        { what: "rate against etcd", ...against("etcd"), reach: 10 },
        { what: "rate against SET NX, auto-pipelined", ...against("set-nx"), aim: 1 },
      ],
    };
  },
};

export const oneName: Scenario = {
  name: "one-name",
  title: "64 callers on one name, with a read and a write inside",
  async run(rig) {
    const { rows, of } = await compare(rig, lockLibraries, { callers: 64, contended: true }, "rate");
    const against = (figure: Figure, peer: Subject) => ratio(figure, of.fenceline, of[peer]);
    const turnGaps = of.fenceline?.rounds.map(
      ({ mostTurns = 0, fewestTurns = 0 }) => mostTurns - fewestTurns,
    );
    return {
      columns: [
        "rate",
        "p50Ms",
        "p99Ms",
        "worstWaitMs",
        "fewestTurns",
        "mostTurns",
        "violations",
        ...cpuColumns,
      ],
      rows,
      targets: [
        { what: "rate against etcd", ...against("rate", "etcd"), bound: "at least", reach: 3.5 },
        {
          what: "rate against redis-semaphore",
          ...against("rate", "redis-semaphore"),
          bound: "at least",
          reach: 0.4,
          aim: 0.6,
        },
        {
          what: "worst wait against redis-semaphore",
          ...against("worstWaitMs", "redis-semaphore"),
          bound: "at most",
          reach: 0.1,
        },
        {
          what: "most turns less fewest",
          values: turnGaps ?? [],
          unit: "",
          judged: "max",
          bound: "at most",
          reach: 2,
        },
      ],
    };
  },
};

export const oneCaller: Scenario = {
  name: "one-caller",
  title: "One caller",
  async run(rig) {
    const { rows, of } = await compare(
      rig,
      [...lockLibraries, "no-op-session"],
      { callers: 1, contended: false },
      "p50Ms",
    );
    const time = ratio("p50Ms", of.fenceline, of.etcd);
    return {
      columns: [...latencyColumns, "rate", ...cpuColumns],
      rows,
      targets: [
        { what: "time for a cycle against etcd", ...time, bound: "at most", reach: 1 / 2, aim: 1 / 3 },
      ],
    };
  },
};

export const unary: Scenario = {
  name: "unary",
  title: "64 callers making unary calls from a generated stub",
  async run(rig) {
    const { rows, of } = await compare(rig, ["unary", "no-op"], ownNamesLoad, "rate");
    const rate = ratio("rate", of.unary, of["no-op"]);
    return {
      columns: rateColumns,
      rows,
      targets: [
        { what: "rate against handlers that do nothing", ...rate, bound: "at least", reach: 0.85, aim: 0.95 },
      ],
    };
  },
};
