// What larger deployments could carry, worked out from CPU times. None of it is measured.
import { combine, type Figure, median, type ScenarioResult, valuesOf } from "../results.js";
import { type Subject, subjects } from "../subjects.js";
import { formatNumber, table } from "./format.js";

/** How many partitions the names are spread over on a Cluster. */
const partitions = 16;

export interface Estimate {
  /** Cycles a second that fill one core of a gateway, and of Redis. */
  gatewayRate: number;
  redisRate: number;
  /** The same for Redis, with one operation to a script call. */
  unbatchedRedisRate: number | undefined;
  gatewaysPerRedis: number;
  unaryGatewaysPerRedis: number | undefined;
  clusters: { shards: number; rate: number; unbatchedRate: number | undefined; gateways: number }[];
}

/** A Cluster's capacity, as a multiple of one Redis's. The shard with the most partitions fills first. */
function clusterFactor(shards: number): number {
  return partitions / Math.ceil(partitions / shards);
}

export function estimate(results: readonly ScenarioResult[]): Estimate | undefined {
  function coreRate(scenario: string, subject: Subject, figure: Figure): number | undefined {
    const runs = results.find(({ name }) => name === scenario)?.runs;
    const row = runs && combine(runs).rows.find(({ label }) => label === subjects[subject].label);
    const costUs = median(valuesOf(row, figure));
    return costUs ? 1e6 / costUs : undefined;
  }
  const gatewayRate = coreRate("own-names", "fenceline", "serverUs");
  const redisRate = coreRate("own-names", "fenceline", "redisUs");
  if (!gatewayRate || !redisRate) return undefined;
  const unbatchedRedisRate = coreRate("one-caller", "fenceline", "redisUs");
  const [unaryGateway, unaryRedis] = [
    coreRate("unary", "unary", "serverUs"),
    coreRate("unary", "unary", "redisUs"),
  ];
  return {
    gatewayRate,
    redisRate,
    unbatchedRedisRate,
    gatewaysPerRedis: redisRate / gatewayRate,
    unaryGatewaysPerRedis: unaryGateway && unaryRedis && unaryRedis / unaryGateway,
    clusters: [1, 3, 8, 16].map((shards) => ({
      shards,
      rate: redisRate * clusterFactor(shards),
      unbatchedRate: unbatchedRedisRate && unbatchedRedisRate * clusterFactor(shards),
      gateways: Math.ceil((redisRate * clusterFactor(shards)) / gatewayRate),
    })),
  };
}

const roughly = (value: number | undefined): string => formatNumber(value && Number(value.toPrecision(2)));

export function describeEstimate(estimate: Estimate): string {
  const unary = estimate.unaryGatewaysPerRedis
    ? `, or ${roughly(estimate.unaryGatewaysPerRedis)} if callers make unary calls`
    : "";
  return [
    "### An estimate of capacity, not a measurement",
    `These figures are worked out from the CPU time of a cycle. A gateway with a core of its own can do about ${roughly(estimate.gatewayRate)} cycles a second. So about ${roughly(estimate.gatewaysPerRedis)} gateways fill one Redis${unary}.`,
    table(
      [
        "shards",
        "cycles/s, batched as in `own-names`",
        "gateways for that",
        "cycles/s, unbatched as in `one-caller`",
      ],
      estimate.clusters.map(({ shards, rate, gateways, unbatchedRate }) => [
        `${shards}`,
        roughly(rate),
        `${gateways}`,
        roughly(unbatchedRate),
      ]),
      0,
    ),
    `This assumes a core for each process, no replicas, and names and partitions spread evenly. A Cluster has ${partitions} partitions, so further shards add nothing. More gateways and partitions mean smaller batches, so expect a rate between the two columns. More shards never make one name faster.`,
  ].join("\n\n");
}
