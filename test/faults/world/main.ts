// One world's process: it runs a schedule, and leaves the history and the logs in the plan's folder.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { Random } from "../../framework/random.js";
import { lockResumeMs } from "../check/service.js";
import { lockNames } from "../client/workload.js";
import { type Fault, type History, now } from "../history.js";
import type { FaultKind } from "../inject/kind.js";
import { faultKinds } from "../inject/schedule.js";
import { awhile, everyoneServed, listLeases } from "./probes.js";
import { runQueue, standInQueue } from "./queues.js";
import { World, type WorldPlan } from "./world.js";

const plan = JSON.parse(process.argv[2] ?? "") as WorldPlan;
const world = new World(plan);
const { recorder } = world;
const busyLocks = lockNames(plan.subject);
/** No one step takes this long, so the world ends by itself even if something hangs. */
const stepLimit = setTimeout(() => finish(new Error("a step of the schedule hung")), 180_000);

async function inject(kind: string, random: Random): Promise<void> {
  stepLimit.refresh();
  const endQueue = await standInQueue(world, random);
  const fault: Fault = { kind, startedAt: now(), healedAt: now(), stranded: [], cutOff: [] };
  recorder.faults.push(fault);
  await (faultKinds[kind] as FaultKind).inject({ world, random, fault });
  await world.redis.settled();
  fault.healedAt = now();
  world.assertAlive();
  // Peers and mutants suffer damage. End their holds, so that it isn't counted against the next fault.
  if (plan.subject !== "fenceline") for (const client of world.clients) client.finishWork();
  await everyoneServed(world);
  await endQueue();
  await runQueue(world, random);
  await sleep(random.between(0, 400));
  await listLeases(world);
  process.send?.("fault");
}

async function run(): Promise<void> {
  await world.start();
  if (!(await everyoneServed(world))) throw new Error("nothing was granted, even before the first fault");
  process.send?.("started");
  for (const [index, kind] of plan.schedule.entries())
    await inject(kind, new Random(`${plan.seed}/${index}`));
  const healedAt = recorder.faults.at(-1)?.healedAt ?? 0;
  await awhile(lockResumeMs, () =>
    busyLocks.every((name) => (recorder.lastGrantAt.get(name) ?? 0) > healedAt),
  );
  world.assertAlive();
}

async function finish(error?: unknown): Promise<void> {
  const { faults, writes, sightings, attempts } = recorder;
  // All at once and at one moment, so that no holder is missing from a history that has its rival.
  await Promise.all(world.clients.map((client) => client.process && client.stop("SIGKILL")));
  const clients = world.clients.length;
  const history: History = {
    clients,
    busyLocks,
    faults,
    writes,
    sightings,
    attempts: [...attempts.values()],
    endedAt: now(),
  };
  const save = (file: string, text: string): void => writeFileSync(join(plan.folder, file), text);
  save("history.json", JSON.stringify(history));
  for (const [index, { lives }] of world.gateways.entries()) {
    save(`gateway-${index}.log`, lives.map((life) => life.process.output).join(""));
  }
  for (const { port, process } of [
    ...(world.redis?.servers ?? []),
    ...(world.redis?.group?.sentinels ?? []),
  ]) {
    save(`redis-${port}.log`, process.output);
  }
  if (error) console.error(`during ${faults.at(-1)?.kind ?? "the start"}:`, error);
  process.exit(error ? 1 : 0);
}

for (const event of ["disconnect", "SIGINT", "SIGTERM"]) process.on(event, () => process.exit(1));
process.on("unhandledRejection", finish);
await run().then(finish, finish);
