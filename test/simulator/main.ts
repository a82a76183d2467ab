// `npm run simulate`: hands schedules to the jobs, and reports on them.
import { rmSync } from "node:fs";
import { join } from "node:path";
import { projectRoot } from "../framework/gateway.js";
import { buildMutant, type Mutation, mutatedText } from "../framework/mutants.js";
import { Jobs, type Order } from "./jobs.js";
import { mutants } from "./mutants.js";
import { parseOptions } from "./options.js";
import { excuses } from "./oracle/excuses.js";
import type { Result, ScheduleId } from "./worker.js";

const options = parseOptions();
const mutantFolder = join(projectRoot, `.fenceline/mutant-${process.pid}`);
process.on("exit", () => rmSync(mutantFolder, { recursive: true, force: true }));
const figure = (n: number): string => Math.round(n).toLocaleString("en");

function print({ task, setting, trace, violation }: Result, mutant: string | undefined): void {
  const { id } = task;
  const title = typeof id === "number" ? `Seed ${id}` : id;
  console.log(
    `\n${title}${task.shrinks ? ", shrunk" : ""}: ${violation?.check ?? "no violation"}\n${setting}\n${trace.join("\n")}`,
  );
  const flags =
    typeof id === "number" ? `--seed ${id} --schedules 1 --no-scripted` : `--scripted ${id} --schedules 0`;
  if (violation) console.log(`again: npm run simulate -- ${flags}${mutant ? ` --mutant ${mutant}` : ""}`);
}

function printCounts(counts: Map<string, number>): void {
  const of = (prefix: string): [string, number][] =>
    [...counts]
      .filter(([key]) => key.startsWith(prefix))
      .map(([key, n]): [string, number] => [key.slice(prefix.length), n])
      .sort();
  const calls = of("call ").reduce((sum, [, n]) => sum + n, 0);
  console.log(`\nCalls: ${figure(calls)}, with ${figure(counts.get("call acquire OK") ?? 0)} grants`);
  console.log(
    `Faults: ${of("fault ")
      .map(([kind, n]) => `${kind} ${figure(n)}`)
      .join(", ")}`,
  );
  console.log("Excuses:");
  for (const excuse of Object.values(excuses))
    console.log(`${figure(counts.get(`excuse ${excuse}`) ?? 0).padStart(8)}  ${excuse}`);
}

/** Returns whether it passed. */
async function simulate(mutant: string | undefined): Promise<boolean> {
  const startedAt = performance.now();
  if (mutant) buildMutant(mutants[mutant] as Mutation, mutantFolder);
  const jobs = await Jobs.start(options.jobs, mutant ? mutantFolder : projectRoot);
  const failures = new Map<string, ScheduleId[]>();
  const counts = new Map<string, number>();
  let [ran, virtualMs] = [0, 0];
  function* orders(): Generator<Order> {
    const order = { shrinks: false, trace: options.trace ?? "none" } as const;
    const own = options.mustCatch && mutants[mutant ?? ""]?.caughtIn;
    for (const id of options.scripted) if (!own || id === own) yield { ...order, id };
    for (let i = 0; i < options.schedules && !(options.mustCatch && failures.size > 0); i++)
      yield { ...order, id: options.seed + i };
  }
  const failed = (): ScheduleId[] => [...failures.values()].flat();
  const progress = setInterval(
    () =>
      console.error(
        `${figure(ran)} schedules, ${failed().length} failed ${failed().slice(0, 20).join(" ")}`.trim(),
      ),
    30_000,
  );
  await jobs.run(orders(), (result) => {
    ran++;
    virtualMs += result.virtualMs;
    for (const [key, n] of Object.entries(result.counts)) counts.set(key, (counts.get(key) ?? 0) + n);
    if (options.trace) print(result, mutant);
    const check = result.violation?.check;
    // A broken schedule says nothing of any check, so it is never left out.
    if (check && (options.check.includes(check) || check === "crash"))
      failures.set(check, [...(failures.get(check) ?? []), result.task.id]);
  });
  clearInterval(progress);
  const seconds = (performance.now() - startedAt) / 1000;

  for (const ids of failures.values())
    ids.sort((a, b) => `${a}`.localeCompare(`${b}`, "en", { numeric: true }));
  if (!options.mustCatch) {
    // The first failure of each check, before the second of any.
    const ranked = [...failures.values()]
      .flatMap((ids) => ids.map((id, rank) => ({ id, rank })))
      .sort((a, b) => a.rank - b.rank);
    const shown = ranked
      .slice(0, options.show)
      .map(({ id }): Order => ({ id, shrinks: typeof id === "number", trace: options.trace ?? "calls" }));
    await jobs.run(shown.values(), (result) => print(result, mutant));
    printCounts(counts);
  }
  await jobs.stop();

  for (const [check, ids] of failures)
    console.log(`${check}: ${ids.length} (${ids.slice(0, 20).join(", ")}${ids.length > 20 ? ", …" : ""})`);
  // A mutant that only crashes has shown nothing about the checks.
  const passed = options.mustCatch
    ? [...failures.keys()].some((check) => check !== "crash")
    : failures.size === 0;
  const result = options.mustCatch ? `${passed ? "" : "not "}caught` : `${figure(failed().length)} failed`;
  console.log(
    `${passed ? "PASS" : "FAIL"} ${mutant ?? "fenceline"}: ${figure(ran)} schedules from seed ${options.seed}, ` +
      `${figure(virtualMs / 1000)} virtual seconds in ${seconds.toFixed(1)} s, ${result}`,
  );
  return passed;
}

try {
  for (const mutant of options.mutant) mutatedText(mutants[mutant] as Mutation);
} catch (error) {
  console.error((error as Error).message);
  process.exit(2);
}
for (const mutant of options.mutant.length > 0 ? options.mutant : [undefined]) {
  if (!(await simulate(mutant))) process.exitCode = 1;
}
