// `npm run bench`. Progress goes to standard error, and the report to standard output.
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { projectRoot } from "../test/framework/gateway.js";
import { buildBaseline } from "./baseline.js";
import { parseOptions } from "./options.js";
import { type Benchmark, fullReport, reportForUsers } from "./report/benchmark.js";
import { type Part, type Report, toJson, writeDocs } from "./report/docs.js";
import { provenance } from "./report/provenance.js";
import type { ScenarioResult } from "./results.js";
import { Rig, type Settings } from "./rig.js";
import { crowded, queue, readers, recovery } from "./scenarios/crowds.js";
import { joining, replicas, threeGateways } from "./scenarios/deployments.js";
import { acquireAll, modes } from "./scenarios/features.js";
import { hotLocks } from "./scenarios/hot-lock.js";
import { oneCaller, oneName, ownNames, unary } from "./scenarios/peers.js";
import { connecting, greedy, idleWaiters, listing } from "./scenarios/pressure.js";
import type { Scenario } from "./scenarios/scenario.js";
import { watchDelay, watched } from "./scenarios/watching.js";
import { soak } from "./soak.js";

const parts: Partial<Record<Part, Scenario[]>> = {
  "hot-lock": [...hotLocks, modes, acquireAll],
  benchmark: [
    ownNames,
    oneName,
    oneCaller,
    unary,
    replicas,
    threeGateways,
    crowded,
    queue,
    readers,
    recovery,
    joining,
    greedy,
    connecting,
    idleWaiters,
    listing,
    watchDelay,
    watched,
  ],
};
const names = Object.values(parts).flatMap((scenarios) => scenarios.map(({ name }) => name));
const options = parseOptions(names, Object.keys(parts));
const origin = provenance(process.argv.slice(2));

/** A failure is reported and fails the run, but the other scenarios still run. */
async function attempt<T>(
  name: string,
  settings: Settings,
  work: (rig: Rig) => Promise<T>,
): Promise<T | undefined> {
  const rig = new Rig(name, settings);
  try {
    return await work(rig);
  } catch (error) {
    rig.progress(`FAILED, with logs in ${join(settings.out, name)}: ${(error as Error).stack}`);
    process.exitCode = 1;
    return undefined;
  } finally {
    await rig.stop();
  }
}

/** A scenario's runs are minutes apart, so that one slow period of the machine doesn't cover them all. */
async function runScenarios(part: Part, chosen: readonly Scenario[], settings: Settings): Promise<Benchmark> {
  const { runs, rounds, seconds } = options;
  const results = chosen.map(({ name, title }): ScenarioResult => ({ name, title, runs: [] }));
  for (let run = 1; run <= runs; run++) {
    for (const [index, scenario] of chosen.entries()) {
      if (run > 1 && !scenario.hasPeers) continue;
      const outcome = await attempt(
        run > 1 ? `${scenario.name}-run-${run}` : scenario.name,
        settings,
        scenario.run,
      );
      if (outcome) results[index]?.runs.push(outcome);
    }
  }
  return {
    ...origin,
    part,
    runs,
    rounds,
    seconds,
    scenarios: results.filter((result) => result.runs.length > 0),
  };
}

function publish(report: Report, forUsers: Report = report): void {
  console.log(`\n${report.markdown}\n`);
  const path = join(options.out, report.part);
  writeFileSync(`${path}.json`, toJson(report.data));
  writeFileSync(`${path}.md`, `${report.markdown}\n`);
  if (report.chart) writeFileSync(`${path}.svg`, report.chart);
  console.error(`Wrote ${path}.*`);
  if (options.writeDocs && process.exitCode) console.error("Left the docs alone, since a scenario failed");
  else if (options.writeDocs) writeDocs(join(projectRoot, "docs"), forUsers);
}

// Leaving through exit() kills the child processes.
for (const signal of ["SIGINT", "SIGTERM"]) process.once(signal, () => process.exit(1));
mkdirSync(options.out, { recursive: true });

const settings = { ...options, baseline: options.baseline ? buildBaseline(options.baseline) : undefined };
if (options.soak) {
  const report = await attempt("soak", { ...settings, seconds: options.soak }, (rig) => soak(rig, origin));
  if (report) publish(report);
  if (report?.grew) process.exitCode = 1;
} else {
  const label = settings.baseline?.label;
  for (const [part, scenarios] of Object.entries(parts)) {
    const chosen = scenarios.filter(({ name }) => options.only.includes(name));
    if (chosen.length === 0 || part !== (options.part ?? part)) continue;
    const benchmark = await runScenarios(part as Part, chosen, settings);
    publish(fullReport(benchmark, label), reportForUsers(benchmark, label));
  }
}
// A failed scenario can leave a client or a timer behind.
process.stdout.write("", () => process.exit());
