// One leader at work: however a term ends, its successor waits for the leader's callbacks.
import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { beforeAll, expect, test } from "vitest";
import type { Candidacy, CandidateOptions, Lease, LockClient } from "../../client/typescript/index.js";
import { Gateway } from "../framework/gateway.js";
import { until } from "../framework/processes.js";
import { settledRedis } from "../framework/vitest/settled-redis.js";
import { clientOf, failureOf, newName, program, untilWaiting } from "./support.js";

let address: string;
beforeAll(async () => {
  const gateway = await Gateway.start((await settledRedis()).url);
  await gateway.granting();
  address = gateway.address;
});

interface Leader {
  client: LockClient;
  candidacy: Candidacy;
  term: Lease;
}

/** A leads with these callbacks, and B stands behind it. A lease that is left to run out fails the test. */
async function contest({ onElected, onLost, ttlMs = 600_000 }: CandidateOptions) {
  const [name, client, other] = [newName(), clientOf(address), clientOf(address)];
  const [events, errors, terms]: [string[], string[], Lease[]] = [[], [], []];
  const candidacy = client.election(name).stand({
    ttlMs,
    onElected: (term) => terms.push(term) === 1 && onElected?.(term),
    onLost: (reason) => terms.length === 1 && onLost?.(reason),
    onError: ({ message }) => errors.push(message),
  });
  const term = await until(() => terms[0], "a to lead");
  const successor = other.election(name).stand({ onElected: () => events.push("b won") });
  await untilWaiting(other, name, 1);
  const handedOver = () => until(() => events.includes("b won"), "b to lead");
  return { name, client, other, candidacy, term, terms, successor, events, errors, handedOver };
}

/** Time for a Release that was sent too early to let the successor in. */
const lastStep = () => sleep(100);

function gate() {
  let open!: () => void;
  const opened = new Promise<void>((resolve) => {
    open = resolve;
  });
  return { open, opened };
}

const endings: [string, (leader: Leader) => Promise<unknown>][] = [
  ["resign", ({ candidacy }) => candidacy.resign()],
  ["resign and done", ({ candidacy }) => candidacy.resign() && candidacy.done],
  ["close", ({ client }) => client.close()],
  ["release", ({ term }) => term.release()],
  [
    "a revocation",
    async ({ client, term }) => {
      await client.forceRelease(term.name, { fencingToken: term.fencingToken });
      await term.renew().catch(() => {});
    },
  ],
];

test.each(endings)("after %s, onLost comes first, and the successor waits for the work", async (_, end) => {
  const a = await contest({
    async onElected({ signal }) {
      await once(signal, "abort");
      await lastStep();
      a.events.push("a stopped");
      signal.throwIfAborted();
    },
    onLost: () => a.events.push("a lost"),
  });
  await Promise.all([end(a), a.handedOver()]);
  expect([a.events, a.errors]).toEqual([["a lost", "a stopped", "b won"], []]);
  expect([a.candidacy.isLeader, a.term.remainingMs()]).toEqual([false, 0]);
});

test.each(
  endings.flatMap(([how, end]) => ["onElected", "onLost"].map((where) => [how, where, end] as const)),
)("%s inside %s returns, and the successor waits for the rest of that callback", async (_, where, end) => {
  const { open, opened } = gate();
  const a = await contest({
    async [where]() {
      await opened;
      await end(a);
      a.events.push("a returned");
      await lastStep();
      a.events.push("a stopped");
    },
  });
  open();
  if (where === "onLost") void a.candidacy.resign();
  await until(() => a.events.length > 0, "the call to return", 4_000);
  await a.handedOver();
  expect([a.events, a.errors]).toEqual([["a returned", "a stopped", "b won"], []]);
});

test("a timer that a finished callback has started waits for its resignation", async () => {
  const { open, opened } = gate();
  const a = await contest({
    onElected: () => void opened.then(() => a.candidacy.resign()).then(() => a.events.push("a resigned")),
    onLost: () => lastStep().then(() => a.events.push("a stopped")),
  });
  open();
  await until(() => a.events.length === 3, "the hand-over");
  expect(a.events[0]).toBe("a stopped");
});

test("two leaders whose callbacks resign both don't wait for each other", async () => {
  const onLost = () => Promise.all([a.candidacy.resign(), b.candidacy.resign()]);
  const [a, b] = await Promise.all([contest({ onLost }), contest({ onLost })]);
  await a.candidacy.resign();
  await Promise.all([a.handedOver(), b.handedOver()]);
  expect([a.errors, b.errors]).toEqual([[], []]);
});

test.each(["onElected", "onLost"])("if %s throws, the successor waits for the other", async (broken) => {
  const { open, opened } = gate();
  const a = await contest({
    [broken]: () => opened.then(() => Promise.reject(new Error("broken"))),
    [broken === "onLost" ? "onElected" : "onLost"]: () =>
      opened.then(lastStep).then(() => a.events.push("a stopped")),
  });
  open();
  if (broken === "onLost") void a.candidacy.resign();
  await a.handedOver();
  expect((await failureOf(a.candidacy.done)).message).toBe("broken");
  expect([a.events, a.errors]).toEqual([["a stopped", "b won"], [expect.stringMatching(/no more: broken$/)]]);
});

test("a callback that throws is a warning, and doesn't end the process", async () => {
  const child = program(
    `locks.election("${newName()}").stand({ onElected() { throw new Error("broken"); } });`,
    { FENCELINE_ADDRESS: address },
  );
  expect(await child.exited).toBe(0);
  expect(child.output).toMatch(
    /FencelineWarning: the candidate for "lock:\d+" has failed.*: broken\n.*onElected/s,
  );
});

test("a candidate that releases its term stands again, after its cooldown", async () => {
  const a = await contest({});
  await a.successor.resign();
  expect(await a.term.release({ cooldownMs: 600_000 })).toBe(true);
  await untilWaiting(a.other, a.name, 1);
  expect((await a.other.inspect(a.name)).holders).toMatchObject([{ ending: true }]);
});

test("a candidate starts no term while its last one still works", async () => {
  const { open, opened } = gate();
  const a = await contest({ onElected: () => opened });
  await a.successor.resign();
  await a.other.forceRelease(a.name, { fencingToken: a.term.fencingToken, immediate: true });
  expect((await failureOf(a.term.renew())).code).toBe("LOST");
  await lastStep();
  expect([a.terms.length, await a.other.election(a.name).leader()]).toEqual([1, undefined]);
  open();
  await until(() => a.terms.length === 2, "the next term");
});

test("work that hangs is covered for one more lease after resign, and for none after close", async () => {
  const ttlMs = 1_500;
  const hanging = () => contest({ ttlMs, onElected: () => new Promise(() => {}) });
  const [resigning, releasing, closing] = await Promise.all([hanging(), hanging(), hanging()]);
  const endedAt = performance.now();
  void closing.client.close();
  const calls = [resigning.candidacy.resign(), releasing.term.release(), closing.candidacy.done];
  await closing.handedOver();
  expect(resigning.events).toEqual([]);
  await resigning.handedOver();
  expect(performance.now() - endedAt).toBeGreaterThan(1.3 * ttlMs);
  await Promise.all(calls);
  expect(resigning.errors).toEqual([expect.stringContaining("hasn't returned")]);
});
