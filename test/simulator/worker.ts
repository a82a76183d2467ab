// One job: a process with a redis-server of its own, which runs the schedules that main.ts sends it.
import { register } from "node:module";
import { generate } from "./generate.js";
import { mutants, mutate } from "./mutants.js";
import type { Plan } from "./plan.js";
import { scripted } from "./scripted/index.js";
import { shrink } from "./shrink.js";
import { Engine } from "./world/engine.js";
import type { Outcome } from "./world/world.js";

/** A seed, or the name of a scripted schedule. */
export type ScheduleId = number | string;

export interface Task {
  id: ScheduleId;
  /** No two tasks that run at once have the same lane. */
  lane: number;
  shrinks: boolean;
  trace: "none" | "calls" | "redis";
}

export interface Result extends Outcome {
  task: Task;
  /** The plan that ran, without its steps. */
  setting: string;
}

const [lanes, mutantName = ""] = process.argv.slice(2);
const mutant = mutants[mutantName];
if (mutant) register("./mutant-loader.js", import.meta.url, { data: mutant });
// Only now, so that the gateway's modules load through the hook.
const { runPlan } = await import("./world/world.js");
const { databasesOfWorld } = await import("./world/deployment.js");
const engine = await Engine.start(Number(lanes) * databasesOfWorld, (source) =>
  mutant ? mutate(source, mutant) : source,
);

async function perform(task: Task): Promise<Result> {
  const place = { engine, firstDatabase: task.lane * databasesOfWorld };
  let plan = typeof task.id === "number" ? generate(task.id) : (scripted[task.id] as Plan);
  if (task.shrinks) {
    const checkOf = async (plan: Plan): Promise<string | undefined> =>
      (await runPlan(plan, place)).violation?.check;
    const check = await checkOf(plan);
    if (check) plan = await shrink(plan, async (smaller) => (await checkOf(smaller)) === check);
  }
  const outcome = await runPlan(plan, place, task.trace === "redis");
  const { steps, seed, ...setting } = plan;
  return {
    ...outcome,
    trace: task.trace === "none" ? [] : outcome.trace,
    task,
    setting: JSON.stringify(setting),
  };
}

process.on("message", (task: Task) => void perform(task).then((result) => process.send?.(result)));
process.on("disconnect", () => process.exit());
process.send?.("ready");
