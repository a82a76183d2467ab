// `npm run faults`: runs worlds side by side, each in a process of its own, and judges their histories.

import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdirSync, readFileSync, rmSync } from "node:fs";
import { join, relative } from "node:path";
import { fileURLToPath } from "node:url";
import { type LanguageName, languages } from "../conformance/drivers/languages.js";
import { projectRoot } from "../framework/gateway.js";
import { faultKinds, schedule } from "./inject/schedule.js";
import { parseOptions } from "./options.js";
import { columns, judge, table, type Verdict } from "./report.js";
import { mutationOf } from "./subjects.js";
import { networkObstacle } from "./world/network.js";
import type { WorldPlan } from "./world/world.js";

const options = parseOptions();
const allKinds = Object.keys(faultKinds);

const count = (n: number, noun: string): string => `${n.toLocaleString("en")} ${noun}${n === 1 ? "" : "s"}`;

/** Builds the drivers of the other languages' clients, and returns those that this machine can run. */
async function prepareLanguages(): Promise<LanguageName[]> {
  const ready: LanguageName[] = [];
  for (const name of options.subject.includes("fenceline") ? options.with : []) {
    if (name === "none") continue;
    const program = { java: "mvn", php: "php", python: "python3", go: "go" }[name];
    if (spawnSync(program, ["--version"]).error) console.log(`Leaving out ${name}: it needs ${program}.`);
    else {
      await languages[name].build?.();
      ready.push(name);
    }
  }
  return ready;
}

function planWorlds(isolated: boolean, others: LanguageName[]): WorldPlan[] {
  const plans: WorldPlan[] = [];
  for (const subject of options.subject) {
    for (const [index, topology] of options.topology.entries()) {
      const worlds = options.worlds[index] ?? options.worlds[0] ?? 1;
      for (let seed = options.seed; seed < options.seed + worlds; seed++) {
        const languages = subject === "fenceline" ? others : [];
        const world = { seed, subject, topology, isolated, languages, gatewayFrom: options.gatewayFrom };
        const folder = join(projectRoot, ".fenceline/faults", `${subject}-${topology}-${seed}`);
        plans.push({ ...world, folder, schedule: schedule(world, options.only, options.faults) });
      }
    }
  }
  return plans.filter((plan) => plan.schedule.length > 0);
}

/** Prints what went wrong in it, if anything did. */
async function runWorld(
  plan: WorldPlan,
  onMessage: (message: unknown) => void,
): Promise<Verdict & { completed: boolean }> {
  rmSync(plan.folder, { recursive: true, force: true });
  mkdirSync(plan.folder, { recursive: true });
  const node = [
    process.execPath,
    fileURLToPath(new URL("world/main.js", import.meta.url)),
    JSON.stringify(plan),
  ];
  const [command = "", ...args] = plan.isolated ? ["unshare", "--net", ...node] : node;
  // Not killed on exit: it ends when this channel closes, and first stops all that it has started.
  const world = spawn(command, args, { stdio: ["ignore", "inherit", "inherit", "ipc"] }).on(
    "message",
    onMessage,
  );
  const [code] = await once(world, "close");
  const file = join(plan.folder, "history.json");
  if (!existsSync(file)) throw new Error(`the world in ${plan.folder} left no history`);
  const verdict = { ...judge(JSON.parse(readFileSync(file, "utf8"))), completed: code === 0 };
  if (verdict.completed && verdict.violations.length === 0) return verdict;

  const { subject, topology, seed } = plan;
  const only = options.only.length < allKinds.length ? ` --only ${options.only}` : "";
  const from = plan.gatewayFrom ? ` --gateway-from ${plan.gatewayFrom}` : "";
  console.log(
    `\n${subject} on ${topology}, seed ${seed}: ${verdict.completed ? "violations" : "the run broke down"}`,
  );
  for (const evidence of verdict.evidence) console.log(evidence);
  console.log(`  history and logs: ${relative(process.cwd(), plan.folder)}`);
  const flags = `--subject ${subject} --topology ${topology} --seed ${seed} --faults ${plan.schedule.length}${only}${from} --with ${plan.languages.join() || "none"}`;
  console.log(`  again: npm run faults -- ${flags}`);
  return verdict;
}

const obstacle = networkObstacle();
if (obstacle) {
  const leftOut = options.only.filter((kind) => faultKinds[kind]?.needsNetwork);
  if (leftOut.length > 0) console.log(`Leaving out ${leftOut.join(", ")}: ${obstacle}.`);
}
const plans = planWorlds(!obstacle, await prepareLanguages());
const idle = options.subject.find((subject) => !plans.some((plan) => plan.subject === subject));
if (idle) {
  console.error(`None of these faults can be injected into ${idle} on ${options.topology.join(" or ")}.`);
  process.exit(2);
}

const total = plans.reduce((sum, plan) => sum + plan.schedule.length, 0);
console.log(`Seed ${options.seed}: ${count(total, "fault")} in ${count(plans.length, "world")}.`);
let injected = 0;
const progress = setInterval(() => console.log(`${injected} of ${total} faults`), 30_000);
const running: ReturnType<typeof runWorld>[] = [];
for (const plan of plans) {
  // One after another: a world takes several times more CPU to start than to run.
  await new Promise((started) => {
    const world = runWorld(plan, (message) => (message === "started" ? started(true) : injected++));
    running.push(world);
    world.then(started);
  });
}
const verdicts = await Promise.all(running);
clearInterval(progress);

for (const subject of options.subject) {
  const own = verdicts.filter((_, index) => plans[index]?.subject === subject);
  const outcomes = own.flatMap((verdict) => verdict.outcomes);
  const violations = own.flatMap((verdict) => verdict.violations);
  const operations = own.reduce((sum, verdict) => sum + verdict.operations, 0);
  const caughtBy = mutationOf(subject)?.caughtBy ?? "overlap";
  const caught = violations.some(({ check }) => check === caughtBy);
  const passed =
    own.every(({ completed }) => completed) && (options.mustCatch ? caught : violations.length === 0);
  const result = options.mustCatch
    ? `${caught ? "" : "not "}caught: ${columns[caughtBy]}`
    : count(violations.length, "violation");
  console.log(`\n${table(outcomes, allKinds)}\n`);
  console.log(
    `${passed ? "PASS" : "FAIL"} ${subject}: ${count(outcomes.length, "fault")}, ${count(operations, "operation")}, ${result}`,
  );
  if (!passed) process.exitCode = 1;
}
