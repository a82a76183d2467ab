// One client process: it runs the workload, does what its world asks, and reports all that it sees.
import { EventEmitter, once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { languages } from "../../conformance/drivers/languages.js";
import { Random } from "../../framework/random.js";
import { type Attempt, now } from "../history.js";
import { drivenLocker } from "./driven.js";
import { HoldTracker } from "./hold-tracker.js";
import { fencelineLocker, type Locker } from "./locker.js";
import { batching, type ClientPlan, type FromClient, type Request, type ToClient } from "./messages.js";
import { redlockLocker, setNxLocker } from "./peers.js";
import { plainLocker } from "./plain.js";
import { drivenJobs, type Job, jobsFor, nextCycle, plainJobs } from "./workload.js";

/** Cycles start on a beat that all clients share, which throttles them and makes them collide. */
const beatMs = 200;

const plan = JSON.parse(process.argv[2] ?? "") as ClientPlan;
const lockers: Partial<Record<string, (url: string) => Locker>> = {
  "set-nx": setNxLocker,
  redlock: redlockLocker,
};
const connect = (): Locker =>
  lockers[plan.subject]?.(plan.redisUrl) ?? (plan.plain ? plainLocker : fencelineLocker)(plan.gateways);
const locker = plan.language ? drivenLocker(languages[plan.language], plan.gateways) : connect();
/**
 * A second client, for the stakes. A busy one renews all its leases at the first sign of trouble, and so may
 * learn of a loss just in time.
 */
const quietLocker = plan.language ? locker : connect();
const send = batching<FromClient>((messages) => process.send?.(messages));
const record = (attempt: Attempt): unknown => send({ type: "attempt", attempt });
const tracker = new HoldTracker(record);
const inbox = new EventEmitter().setMaxListeners(0);
let stopping = false;
const holding = new Set<Promise<void>>();

/** Adds one to the lock's counter, and carelessly so: it writes even after it has lost the lock. */
async function increment({ id, name, fencingToken }: Attempt, work: Promise<unknown>): Promise<void> {
  send({ type: "read", id, name, fencingToken });
  const [[value]] = await Promise.all([once(inbox, `value ${id}`), work]);
  if (value === undefined) return;
  send({ type: "write", id, name, fencingToken, value: value + 1 });
  await once(inbox, `value ${id}`);
}

async function cycle(id: string, request: Request, work: () => Promise<unknown>): Promise<void> {
  const { name, maxHolders, ttlMs } = request;
  const attempt: Attempt = { id, client: plan.index, name, maxHolders, ttlMs, askedAt: now() };
  const hangUp = new Promise((resolve) => inbox.once(`hang-up ${id}`, resolve));
  const held = await (name.startsWith("stake:") ? quietLocker : locker)
    .acquire(request, attempt, hangUp)
    .catch(() => undefined);
  inbox.removeAllListeners(`hang-up ${id}`);
  if (stopping) return;
  if (!held) return void record({ ...attempt, endedAt: now(), ending: "not-granted" });
  tracker.granted(attempt, held);
  const hold = (async () => {
    await (maxHolders === 1 ? increment(attempt, work()) : work());
    await tracker.release(attempt, held, request.cooldownMs);
  })();
  holding.add(hold);
  await hold;
  holding.delete(hold);
}

function workFor(holdMs: number): Promise<void> {
  return new Promise((resolve) => {
    const finish = (): void => {
      clearTimeout(timer);
      inbox.off("finish-work", finish);
      resolve();
    };
    const timer = setTimeout(finish, holdMs);
    inbox.on("finish-work", finish);
  });
}

async function keepAt(job: Job, jobId: string): Promise<void> {
  const random = new Random(`${plan.seed}/${jobId}`);
  for (let count = 0; !stopping; count++) {
    const { request, holdMs } = nextCycle(job, random);
    await cycle(`${jobId}.${count}`, request, () => workFor(holdMs));
    await sleep(beatMs - (now() % beatMs));
  }
}

async function obey(message: ToClient): Promise<void> {
  if (message.type === "finish-work") return void inbox.emit(message.type);
  const { id } = message;
  if (message.type === "value") inbox.emit(`value ${id}`, message.value);
  if (message.type === "release" || message.type === "hang-up") inbox.emit(`${message.type} ${id}`);
  if (message.type === "take") {
    const released = once(inbox, `release ${id}`);
    await cycle(id, message.request, () => released);
  }
  if (message.type === "count-waiters") {
    send({ type: "waiters", id, count: await locker.waiters(message.name).catch(() => 0) });
  }
}

process.on("message", (messages: ToClient[]) => {
  for (const message of messages) void obey(message);
});
process.on("disconnect", () => process.exit());
process.on("SIGTERM", async () => {
  stopping = true;
  inbox.emit("finish-work");
  await Promise.all(holding);
  await Promise.all([locker.close(), quietLocker.close()]);
  setImmediate(() => process.disconnect()); // After the last batch.
});

const jobs = plan.plain ? plainJobs : plan.language ? drivenJobs : jobsFor(plan.subject);
for (const [index, job] of jobs.entries()) void keepAt(job, `${plan.life}.${index}`);
send({ type: "ready" });
