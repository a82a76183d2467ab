import type { Plan } from "./plan.js";

/** Drops ever smaller runs of steps, for as long as the schedule still fails in the same way. */
export async function shrink(plan: Plan, stillFails: (plan: Plan) => Promise<boolean>): Promise<Plan> {
  let least = plan;
  for (let size = Math.ceil(plan.steps.length / 2); size >= 1; ) {
    const before = least;
    for (let end = least.steps.length; end > 0; end -= size) {
      const from = Math.max(end - size, 0);
      const smaller = { ...least, steps: least.steps.toSpliced(from, end - from) };
      if (await stillFails(smaller)) least = smaller;
    }
    if (size > 1 || least === before) size = Math.floor(size / 2);
  }
  return least;
}
