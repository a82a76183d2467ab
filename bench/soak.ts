import { setTimeout as sleep } from "node:timers/promises";
import { RedisServer } from "../test/framework/redis.js";
import type { Report } from "./report/docs.js";
import { formatNumber, table } from "./report/format.js";
import { describeProvenance, type Provenance } from "./report/provenance.js";
import { median } from "./results.js";
import { memoryOf, type Rig } from "./rig.js";
import type { Churn } from "./workers/churn.js";

/** In a shorter soak, the heap is still growing to its working size. */
export const shortestJudgedSeconds = 120;

const gauges = {
  rssMb: "gateway's resident memory, MB",
  heapMb: "gateway's heap in use, MB",
  redisMb: "Redis's memory, MB",
  redisKeys: "Redis's keys",
} as const;
type Gauge = keyof typeof gauges;

interface Trend {
  middle: number;
  last: number;
  flat: boolean;
}

/** A level may rise by this share between the middle third of a soak and the last. */
const allowedGrowth = 0.1;

/**
 * The first third is warm-up. Garbage raises only some readings, but a leak raises the low ones too. So the
 * level of a third is the median of its lower half.
 */
export function trend(readings: readonly number[]): Trend {
  const third = Math.ceil(readings.length / 3);
  const level = (part: number[]): number =>
    median(part.sort((a, b) => a - b).slice(0, Math.ceil(part.length / 2)));
  const middle = level(readings.slice(-2 * third, -third));
  const last = level(readings.slice(-third));
  return { middle, last, flat: last <= middle * (1 + allowedGrowth) };
}

/** Runs the soak for `rig.settings.seconds`. */
export async function soak(rig: Rig, provenance: Provenance): Promise<Report & { grew: boolean }> {
  const { seconds } = rig.settings;
  const redis = await RedisServer.start();
  const gateway = await rig.gateway(redis.url);
  const readings: Record<Gauge | "second", number>[] = [];

  async function watch(): Promise<void> {
    const began = performance.now();
    const count = Math.min(120, Math.max(3, Math.floor(seconds)));
    for (let index = 0; index < count; index++) {
      // Halfway through each interval, so that the last reading is still under load.
      const second = ((index + 0.5) * seconds) / count;
      await sleep(Math.max(0, began + second * 1000 - performance.now()));
      const reading = {
        second,
        ...(await memoryOf(gateway, redis)),
        heapMb: (await gateway.metric("nodejs_heap_size_used_bytes")) / 1e6,
        redisKeys: (await redis.call("DBSIZE")) as number,
      };
      readings.push(reading);
      const [rss, heap, used] = [reading.rssMb, reading.heapMb, reading.redisMb].map(formatNumber);
      rig.progress(
        `${Math.round(second)}/${seconds} s: gateway ${rss} MB, heap ${heap} MB, Redis ${used} MB`,
      );
    }
  }

  const churn = rig.worker<Churn>("churn");
  const [work] = await Promise.all([
    churn.run("churn", gateway.address, gateway.metricsAddress, seconds),
    watch(),
  ]);

  const judged = seconds >= shortestJudgedSeconds;
  const trends = (Object.keys(gauges) as Gauge[]).map((gauge) => {
    const values = readings.map((reading) => reading[gauge]);
    return { gauge, ...trend(values), highest: Math.max(...values) };
  });
  const rows = trends.map(({ gauge, middle, last, highest, flat }) => [
    gauges[gauge],
    ...[middle, last, highest].map(formatNumber),
    judged ? (flat ? "flat" : "grew") : "too short to judge",
  ]);
  const done = Object.entries(work).map(([kind, count]) => `${formatNumber(count)} ${kind}`);
  return {
    part: "soak",
    data: { ...provenance, seconds, work, trends, readings },
    markdown: [
      describeProvenance(provenance),
      `In ${seconds} s: ${new Intl.ListFormat("en-GB").format(done)}.`,
      table(["", "middle third", "last third", "highest", ""], rows),
      `A third's level is the median of its lower readings. Flat means that it rose by ${allowedGrowth * 100}% at most.`,
    ].join("\n\n"),
    grew: judged && trends.some(({ flat }) => !flat),
  };
}
