// Fenceline beside other locks, and beside an earlier commit of itself.
import { RedisServer } from "../../test/framework/redis.js";
import { Etcd, etcdVersion } from "../etcd.js";
import type { Figure, Row } from "../results.js";
import type { Rig } from "../rig.js";
import {
  type Backend,
  type Contender,
  gatewayBackend,
  interleave,
  redisBackend,
  startBaseline,
  startCallers,
} from "../rounds.js";
import type { Subject } from "../subjects.js";
import type { Load } from "../workers/load.js";
import type { NoOpServer } from "../workers/no-op-server.js";
import { cpuColumns, latencyColumns, ownNamesLoad, rateColumns, type Scenario } from "./scenario.js";

const lockLibraries: Subject[] = ["fenceline", "redlock", "redis-semaphore", "set-nx", "etcd"];
const oneNameLoad: Load = { callers: 64, contended: true };
const oneNameColumns: Figure[] = [
  "rate",
  "p50Ms",
  "p99Ms",
  "worstWaitMs",
  "fewestTurns",
  "mostTurns",
  "violations",
  ...cpuColumns,
];

async function startBackend(rig: Rig, subject: Subject, redis: RedisServer): Promise<Backend> {
  switch (subject) {
    case "fenceline":
    case "unary":
      return gatewayBackend([await rig.gateway(redis.url)], redis);
    case "etcd": {
      const etcd = await Etcd.start();
      return { addresses: [etcd.address], meters: { serverUs: () => etcd.cpuSeconds() } };
    }
    case "no-op": {
      const server = rig.worker<NoOpServer>("no-op-server");
      return { addresses: [await server.run("listen")], meters: { serverUs: () => server.cpuSeconds() } };
    }
    default:
      return redisBackend(redis);
  }
}

function startSubjects(
  rig: Rig,
  wanted: readonly Subject[],
  load: Load,
  redis: RedisServer,
): Promise<Contender[]> {
  let chosen = wanted.filter((subject) => rig.settings.subjects.includes(subject));
  if (chosen.includes("etcd") && !etcdVersion) {
    rig.progress("skipping etcd, which isn't installed (on Debian: apt install etcd-server)");
    chosen = chosen.filter((subject) => subject !== "etcd");
  }
  return Promise.all(
    chosen.map(async (subject) =>
      startCallers(rig, subject, await startBackend(rig, subject, redis), redis, load),
    ),
  );
}

/** Runs the subjects and the baseline in turn. */
async function compare(rig: Rig, wanted: readonly Subject[], load: Load, shown: Figure): Promise<Row[]> {
  const redis = await RedisServer.start();
  const contenders = await Promise.all([startSubjects(rig, wanted, load, redis), startBaseline(rig, load)]);
  return interleave(rig, contenders.flat(), shown);
}

export const ownNames: Scenario = {
  name: "own-names",
  title: "64 callers, each with a name of its own",
  hasPeers: true,
  async run(rig) {
    const wanted: Subject[] = lockLibraries.toSpliced(2, 0, "redlock-pipelined");
    const rows = await compare(rig, wanted, ownNamesLoad, "rate");
    return { columns: [...rateColumns, "totalUs"], rows };
  },
};

export const oneName: Scenario = {
  name: "one-name",
  title: "64 callers on one name, with a read and a write inside",
  hasPeers: true,
  async run(rig) {
    const rows = await compare(rig, lockLibraries, oneNameLoad, "rate");
    return { columns: oneNameColumns, rows };
  },
};

export const oneCaller: Scenario = {
  name: "one-caller",
  title: "One caller",
  hasPeers: true,
  async run(rig) {
    const load: Load = { callers: 1, contended: false };
    const rows = await compare(rig, lockLibraries, load, "p50Ms");
    return { columns: [...latencyColumns, "rate", ...cpuColumns], rows };
  },
};

export const unary: Scenario = {
  name: "unary",
  title: "64 callers making unary calls from a generated stub",
  async run(rig) {
    const contenders = await startSubjects(rig, ["unary", "no-op"], ownNamesLoad, await RedisServer.start());
    const rows = await interleave(rig, contenders, "rate");
    return { columns: rateColumns, rows };
  },
};
