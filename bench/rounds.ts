// Taking measurements: CPU meters, and rounds in which the contenders take turns.
import type { Gateway } from "../test/framework/gateway.js";
import { RedisServer } from "../test/framework/redis.js";
import { formatNumber } from "./report/format.js";
import { type Figure, figures, type Row, type Sample } from "./results.js";
import { type Rig, redisInfo } from "./rig.js";
import { type Subject, subjects } from "./subjects.js";
import type { Callers } from "./workers/callers.js";
import { joinRounds, type Load, type RoundFigures, type Tuning, times } from "./workers/load.js";

/** Each returns the CPU seconds, user and system, that a process has used so far. */
export type Meters = Partial<Record<"clientUs" | "serverUs" | "redisUs", () => Promise<number>>>;

/** Where a subject's callers connect, and the meters of the processes behind that address. */
export interface Backend {
  /** Each process of callers takes the next of these. A lone process spreads its callers over them. */
  addresses: string[];
  /** The path of another build of the TypeScript client. */
  client?: string;
  meters: Meters;
}

/** One row of a table, and how to measure one round of it. */
export interface Contender {
  label: string;
  round(tuning?: Tuning): Promise<Sample>;
}

export function redisBackend(redis: RedisServer): Backend {
  return {
    addresses: [redis.url],
    meters: { redisUs: () => redisInfo(redis, "used_cpu_user", "used_cpu_sys") },
  };
}

export function gatewayBackend(gateways: readonly Gateway[], redis: RedisServer): Backend {
  async function serverUs(): Promise<number> {
    const each = await Promise.all(gateways.map((gateway) => gateway.metric("process_cpu_seconds_total")));
    return each.reduce((sum, seconds) => sum + seconds);
  }
  const addresses = gateways.map((gateway) => gateway.address);
  return { addresses, meters: { ...redisBackend(redis).meters, serverUs } };
}

/** Adds to the work's figures the CPU time that each of its cycles took in each process. */
export async function metered(
  meters: Meters,
  work: () => Promise<Sample & { cycles: number }>,
): Promise<Sample> {
  const started = await Promise.all(
    Object.entries(meters).map(async ([figure, read]) => {
      // Reading a meter costs its process CPU time too. Two readings in a row show how much.
      const [first, second] = [await read(), await read()];
      return { figure, read, before: second + (second - first) };
    }),
  );
  const sample = await work();
  const costs = await Promise.all(
    started.map(async ({ figure, read, before }) => {
      const usedSeconds = Math.max(0, (await read()) - before);
      return [figure, (usedSeconds * 1e6) / sample.cycles] as const;
    }),
  );
  return { ...sample, ...Object.fromEntries(costs), totalUs: costs.reduce((sum, [, us]) => sum + us, 0) };
}

/** Starts a subject's callers. `store` holds the counter that contended callers read and write. */
export async function startCallers(
  rig: Rig,
  subject: Subject,
  backend: Backend,
  store: { url: string },
  load: Load,
  label: string = subjects[subject].label,
): Promise<Contender> {
  const { processes = 1 } = load;
  const { addresses, client } = backend;
  const workers = await times(processes, async (index) => {
    const worker = rig.worker<Callers>("callers", `callers ${label}${index ? ` ${index + 1}` : ""}`);
    const own = processes > 1 ? [addresses[index % addresses.length] as string] : addresses;
    await worker.run(
      "connect",
      subject,
      own,
      store.url,
      { ...load, callers: load.callers / processes },
      client,
    );
    return worker;
  });
  const clientUs = async (): Promise<number> =>
    (await Promise.all(workers.map((worker) => worker.cpuSeconds()))).reduce((sum, each) => sum + each);
  const round = async (tuning?: Tuning): Promise<RoundFigures> => {
    const seconds = (tuning?.length ?? 1) * rig.settings.seconds;
    const rounds = await Promise.all(workers.map((worker) => worker.run("round", seconds, tuning)));
    return joinRounds(rounds, load.contended ? await workers[0]?.run("takeCounter") : undefined);
  };
  return { label, round: (tuning) => metered({ ...backend.meters, clientUs }, () => round(tuning)) };
}

/** Starts the baseline's gateways and client on a Redis of their own. Empty if there is no baseline. */
export async function startBaseline(rig: Rig, load: Load, gatewayCount = 1): Promise<Contender[]> {
  if (!rig.settings.baseline) return [];
  const { label, cli, client } = rig.settings.baseline;
  const redis = await RedisServer.start();
  const backend = gatewayBackend(await rig.gateways(gatewayCount, redis.url, `gateway ${label}`, cli), redis);
  return [await startCallers(rig, "fenceline", { ...backend, client }, redis, load, label)];
}

/** Measures one round and prints it. Throws if a lock had two holders at once, even in a warm-up. */
export async function takeRound(
  rig: Rig,
  contender: Contender,
  stage: string,
  shown: Figure,
): Promise<Sample> {
  const sample = await contender.round();
  if (sample.violations) throw new Error(`${contender.label} broke exclusion ${sample.violations} times`);
  rig.progress(`${stage}, ${contender.label}: ${formatNumber(sample[shown])} ${figures[shown].heading}`);
  return sample;
}

/** Node compiles code once it has run often, so a slower subject needs longer to reach its speed. */
export async function warmUp(rig: Rig, contender: Contender, shown: Figure): Promise<void> {
  const mostRounds = 2 * rig.settings.rounds - 1;
  for (let round = 0, cycles = 0; round < mostRounds && (round < 2 || cycles < 10_000); round++) {
    cycles += (await takeRound(rig, contender, "warm-up", shown)).cycles ?? 0;
  }
}

/** The rounds of one contender, with no warm-up. */
export async function measureAlone(rig: Rig, contender: Contender, shown: Figure): Promise<Row> {
  const rounds: Sample[] = [];
  while (rounds.length < rig.settings.rounds) {
    rounds.push(await takeRound(rig, contender, `round ${rounds.length + 1}/${rig.settings.rounds}`, shown));
  }
  return { label: contender.label, rounds };
}

/** Warms each contender up, and then lets them take turns. */
export async function interleave(rig: Rig, contenders: readonly Contender[], shown: Figure): Promise<Row[]> {
  for (const contender of contenders) await warmUp(rig, contender, shown);
  return takeTurns(rig, contenders, shown);
}

/** The rounds of several contenders. A different one goes first in each round. */
export async function takeTurns(rig: Rig, contenders: readonly Contender[], shown: Figure): Promise<Row[]> {
  const { rounds } = rig.settings;
  const entries = contenders.map((contender) => ({ contender, samples: [] as Sample[] }));
  for (let round = 0; round < rounds; round++) {
    const first = round % entries.length;
    for (const { contender, samples } of [...entries.slice(first), ...entries.slice(0, first)]) {
      samples.push(await takeRound(rig, contender, `round ${round + 1}/${rounds}`, shown));
    }
  }
  return entries.map(({ contender, samples }) => ({ label: contender.label, rounds: samples }));
}
