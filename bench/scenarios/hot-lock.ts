// One hot name, in the deployment that the docs recommend, with a network's delay on every link.
import { RedisServer } from "../../test/framework/redis.js";
import { quickSyncArgs, replicating } from "../../test/framework/replication.js";
import type { Baseline } from "../baseline.js";
import { Network } from "../network.js";
import type { Figure } from "../results.js";
import type { Rig } from "../rig.js";
import {
  type Backend,
  type Contender,
  gatewayBackend,
  redisBackend,
  startCallers,
  takeRound,
  takeTurns,
  warmUp,
} from "../rounds.js";
import { type Subject, subjects } from "../subjects.js";
import type { Load } from "../workers/load.js";
import { cpuColumns, type Scenario } from "./scenario.js";

const addedRoundTripMs = 0.25;
/** With 900 buyers, one turn of the queue takes seconds. */
const roundLength = 3;
const retryIntervalsMs = [1, 2, 5, 20, 50, 100, 200];
const columns: Figure[] = ["rate", "p50Ms", "p99Ms", "worstWaitMs", "violations", ...cpuColumns];

interface Deployment {
  redis: RedisServer;
  /** The primary's URL, across the network. */
  url: string;
  gateways: Backend;
}

async function deploy(rig: Rig, network: Network, replicas: number, build?: Baseline): Promise<Deployment> {
  const redis = await RedisServer.start(quickSyncArgs);
  const port = await network.linkTo(redis.port);
  const url = `redis://127.0.0.1:${port}`;
  if (replicas > 0)
    await replicating({ port }, [await RedisServer.start(["--replicaof", "127.0.0.1", `${port}`])]);
  const label = build ? `gateway ${build.label}` : "gateway";
  const gateways = await rig.gateways(3, url, label, build?.cli, ["--min-replicas", `${replicas}`]);
  const addresses = await Promise.all(gateways.map((gateway) => network.addressOf(gateway)));
  return { redis, url, gateways: { ...gatewayBackend(gateways, redis), addresses, client: build?.client } };
}

/** The peer at whichever retry interval gives it the highest rate in one round. */
async function atBestInterval(rig: Rig, peer: Contender): Promise<Contender> {
  let best = { retryMs: 0, rate: -1 };
  for (const retryMs of retryIntervalsMs) {
    const trial = { label: `${peer.label} at ${retryMs} ms`, round: () => peer.round({ retryMs }) };
    const { rate = 0 } = await takeRound(rig, trial, "trial", "rate");
    if (rate > best.rate) best = { retryMs, rate };
  }
  const { retryMs } = best;
  return {
    label: peer.label,
    round: async (tuning) => ({ ...(await peer.round({ ...tuning, retryMs })), retryMs }),
  };
}

// Four processes share the buyers. A buyer reads and writes Redis under the lock, and pauses between orders.
// A proxy delays every link, also the replica's, and uses the same cores. With a replica, the gateways wait
// for it, and redis-semaphore doesn't.
function hotLock(name: string, buyers: number, replicas: number): Scenario {
  return {
    name,
    title: `${buyers} buyers on one name, three gateways${replicas > 0 ? ", and a replica confirms" : ""}`,
    hasPeers: true,
    async run(rig) {
      const load: Load = { callers: buyers, processes: 4, contended: true, longestPauseMs: 10 };
      const { baseline } = rig.settings;
      const network = await Network.start(rig);
      const ours = await deploy(rig, network, replicas);
      const known = (backend: Backend): Backend => ({ ...backend, addresses: [backend.addresses.join()] });
      const direct = { ...redisBackend(ours.redis), addresses: [ours.url] };
      const backends: [Subject, Backend][] = [
        ["fenceline", known(ours.gateways)],
        ["balanced", ours.gateways],
        ["batcher", known(ours.gateways)],
        ["redis-semaphore", direct],
        ["redis-semaphore-tuned", direct],
      ];
      const starting = backends
        .filter(([subject]) => rig.settings.subjects.includes(subject))
        .map(([subject, backend]) => startCallers(rig, subject, backend, ours, load));
      if (baseline) {
        const earlier = await deploy(rig, network, replicas, baseline);
        starting.push(startCallers(rig, "fenceline", known(earlier.gateways), earlier, load, baseline.label));
      }
      const near = await Promise.all(starting);
      // With the delay, a warm-up would have too few cycles.
      for (const contender of near) await warmUp(rig, contender, "rate");
      await network.addRoundTrip(addedRoundTripMs);
      const distant: Contender[] = [];
      for (const each of near) {
        const isTuned = each.label === subjects["redis-semaphore-tuned"].label;
        const { label, round } = network.measuring(isTuned ? await atBestInterval(rig, each) : each);
        distant.push({ label, round: () => round({ length: roundLength }) });
      }
      return { columns: [...columns, "retryMs"], rows: await takeTurns(rig, distant, "rate") };
    },
  };
}

export const hotLocks: Scenario[] = [
  hotLock("hot-lock", 64, 0),
  hotLock("hot-lock-replica", 64, 1),
  hotLock("hot-lock-crowd", 900, 0),
  hotLock("hot-lock-crowd-replica", 900, 1),
];
