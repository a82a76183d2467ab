// One job: a process with a redis-server of its own, which runs the schedules that main.ts sends it.
import { generate } from "./generate.js";
import type { Plan } from "./plan.js";
import { scripted } from "./scripted/index.js";
import { shrink } from "./shrink.js";
import { databasesOfWorld } from "./world/deployment.js";
import { Engine } from "./world/engine.js";
import { type Outcome, runPlan } from "./world/world.js";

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

const lanes = Number(process.argv[2]);
const engine = await Engine.start(lanes * databasesOfWorld);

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
