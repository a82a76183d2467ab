// Queues whose order is known, because each waiter is seen in its place before the next one asks.
import { setTimeout as sleep } from "node:timers/promises";
import type { Random } from "../../framework/random.js";
import { clientResumeMs } from "../check/service.js";
import type { Request } from "../client/messages.js";
import { type Attempt, now } from "../history.js";
import { answered, awhile, newName, release, take, unrenewedTtlMs } from "./probes.js";
import type { World } from "./world.js";

type Caller = { client: number } & Partial<Request>;

async function waitersAre(world: World, name: string, wanted: number, timeoutMs: number): Promise<boolean> {
  // A peer has no queue to ask, so each client counts its own callers that were refused.
  const asked = world.plain ? [world.client(1)] : world.clients;
  const counts = (): Promise<number[]> => Promise.all(asked.map((client) => client.waiters(name)));
  return awhile(timeoutMs, async () => (await counts()).reduce((a, b) => a + b) === wanted);
}

/** The first caller takes the lock, and the others queue behind it. */
async function formQueue(world: World, name: string, callers: readonly Caller[]): Promise<Attempt[]> {
  const queue: Attempt[] = [];
  for (const { client, ...terms } of callers) {
    const attempt = take(world, client, name, terms);
    queue.push(attempt);
    if (queue.length === 1) await answered(queue, clientResumeMs);
    else if (await waitersAre(world, name, queue.length - 1, 5_000)) attempt.queuedAt = now();
    else break;
  }
  return queue;
}

/** With no fault under way: waiters of each client in turn, behind one that hangs up. */
export async function runQueue(world: World, random: Random): Promise<void> {
  const { plain } = world;
  const name = newName("queue");
  const waiters = random.shuffled([0, 1, 2, random.between(0, 2)]).map((client) => ({ client }));
  const quitters = plain ? [{ client: plain.index, gateway: 1 }] : [];
  const queue = await formQueue(world, name, [{ client: 1 }, ...quitters, ...waiters]);
  if (plain && queue[1]) {
    plain.hangUp(queue[1]);
    await waitersAre(world, name, waiters.length, 1_000);
  }
  release(world, queue);
  await answered(queue, 3_000);
}

/**
 * Queues the plain client's waiters at both gateways. The queue lasts through the next fault.
 * In half of the runs it advances during the fault. Try-once requests keep asking for its lock. Returns the
 * function that ends it.
 */
export async function standInQueue(world: World, random: Random): Promise<() => Promise<void>> {
  const { plain } = world;
  if (!plain) return async () => {};
  const name = newName("queue");
  const terms = { client: plain.index, ttlMs: unrenewedTtlMs, waitMs: unrenewedTtlMs };
  const callers = random
    .shuffled([0, 0, 1, 1, random.between(0, 1)])
    .map((gateway) => ({ ...terms, gateway, releaseAt: 1 }));
  const queue = await formQueue(world, name, callers);

  let dueInMs = 0;
  const turns = queue.slice(0, random.pick([0, 3])).map((attempt) => {
    dueInMs += random.between(100, 1_200);
    return setTimeout(() => release(world, [attempt]), dueInMs);
  });
  let standing = true;
  const keepTrying = async (): Promise<void> => {
    for (; standing; await sleep(150)) {
      const tryOnce = [take(world, plain.index, name, { waitMs: 0, gateway: 1 })];
      release(world, tryOnce);
      await answered(tryOnce, 1_000);
    }
  };
  void keepTrying();
  return async () => {
    turns.forEach(clearTimeout);
    release(world, queue);
    await answered(queue, 3_000);
    standing = false;
  };
}
