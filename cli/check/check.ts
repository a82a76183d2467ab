// Runs the checks that a gateway makes at its start, and then looks for risks that those checks allow.
import { pino } from "pino";
import { type RedisConfig, StartupError } from "../../server/config.js";
import { Metrics } from "../../server/monitoring/metrics.js";
import { countReplicas, info } from "../../server/redis/preflight.js";
import { RedisStore, type Survey } from "../../server/redis/store.js";
import { countOf } from "../../server/redis/topology.js";
import { systemEnvironment } from "../../server/service.js";
import { escapeControls } from "../messages.js";
import {
  type Facts,
  type Finding,
  findingOfFailure,
  findingsOf,
  type PromiseStatus,
  promisesOf,
} from "./findings.js";

export interface Report {
  /** Whether a gateway would start. */
  fit: boolean;
  findings: Finding[];
  /** Empty unless it is fit. */
  promises: PromiseStatus[];
}

const pings = 21;

export async function check(config: RedisConfig): Promise<Report> {
  let store: RedisStore;
  try {
    // No lock table listens to this store, so it never ticks.
    store = new RedisStore(config, systemEnvironment(), new Metrics(), pino({ enabled: false }));
  } catch (error) {
    if (!(error instanceof StartupError)) throw error;
    return { fit: false, findings: [{ ...findingOfFailure(error), topic: "settings" }], promises: [] };
  }
  try {
    const survey = await store.survey();
    const gathered = await Promise.allSettled(
      survey.primaries.map((each) => gatherFacts(each, survey, config)),
    );
    const facts = gathered.flatMap((result) => (result.status === "fulfilled" ? result.value : []));
    const fit = !survey.failure;
    const findings = findingsOf(survey, store.description, facts, config.minReplicas);
    return { fit, findings, promises: fit ? promisesOf(survey, facts, config.minReplicas) : [] };
  } finally {
    store.close();
  }
}

async function gatherFacts(
  primary: Survey["primaries"][number],
  { voters }: Survey,
  { minReplicas }: RedisConfig,
): Promise<Facts> {
  const { address, client } = primary;
  const sections = await Promise.all(["server", "memory", "persistence"].map((name) => info(client, name)));
  const roundTripsMs: number[] = [];
  while (roundTripsMs.length < pings) {
    const sentAt = performance.now();
    await client.call("PING");
    roundTripsMs.push(performance.now() - sentAt);
  }
  const facts = {
    address,
    info: Object.assign({}, ...sections),
    roundTripsMs: roundTripsMs.sort((a, b) => a - b),
  };
  if (!("full" in primary)) return facts;

  const { replicas, full } = primary;
  const needed = Math.max(minReplicas, countOf(voters?.replicasOf(address)));
  const confirming = needed > 0 ? await countReplicas(client, needed).catch(() => 0) : 0;
  const attached = replicas?.length ?? confirming;
  return { ...facts, passed: { full, showsIdentity: replicas !== undefined, attached, needed, confirming } };
}

export function describeReport({ fit, findings, promises }: Report): string {
  const row = (level: string, topic: string, text: string): string =>
    level.padEnd(9) + topic.padEnd(13) + text;
  const findingLines = findings.flatMap(({ level, topic, message, remedy }) => [
    row(level, topic, message),
    ...(remedy ? [row("", "", `Remedy: ${remedy}`)] : []),
  ]);
  const promiseLines = promises.map(({ promise, holds, condition }) => {
    const qualified = condition ? `${promise}, ${holds ? "if" : "only if"} ${condition}` : promise;
    return (holds ? "holds" : "not here").padEnd(9) + qualified;
  });
  const verdict = fit ? "A gateway would start on this Redis." : "A gateway would not start on this Redis.";
  // The lines may quote Redis, so they are escaped.
  return [findingLines, promiseLines, [verdict]]
    .filter((lines) => lines.length > 0)
    .map((lines) => lines.map(escapeControls).join("\n"))
    .join("\n\n");
}
