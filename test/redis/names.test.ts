// The order of look-ups. test/extended/redis/dns.test.ts has real ones.
import { setImmediate as turn } from "node:timers/promises";
import { afterEach, beforeEach, expect, test, vi } from "vitest";
import * as limits from "../../server/limits.js";
import { Names } from "../../server/redis/names.js";
import { systemClock } from "../../server/runtime/clock.js";

let names: Names;
/** The look-ups in flight. */
let asked: { host: string; resolve(ips: string[]): void; reject(error: Error): void }[];
beforeEach(() => {
  vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout", "setInterval", "clearInterval", "Date"] });
  asked = [];
  const clock = { ...systemClock, now: () => Date.now(), soon: (action) => action() };
  names = new Names(clock, (host) => new Promise((resolve, reject) => asked.push({ host, resolve, reject })));
});
afterEach(() => void vi.useRealTimers());

async function end(host: string, ...ips: string[]) {
  const [lookUp] = asked.splice(
    asked.findIndex((each) => each.host === host),
    1,
  );
  if (ips.length > 0) lookUp.resolve(ips);
  else lookUp.reject(new Error(`ENOTFOUND ${host}`));
  await turn();
}

/** What a connection gets if no look-up ends meanwhile. */
async function slowly(host: string) {
  const answer = names.resolve(host).catch(({ message }) => message);
  await vi.advanceTimersByTimeAsync(limits.lookUpPatienceMs);
  return answer;
}

const inFlight = () => asked.map(({ host }) => host);

test("a quick answer is never reused", async () => {
  for (const ip of ["10.0.0.1", "10.0.0.2"]) {
    const answer = names.resolve("primary");
    await end("primary", ip);
    expect(await answer).toEqual({ ips: [ip], inDoubt: false });
  }
});

test("dead names take turns, and don't hold a live one up", async () => {
  const dead = ["a", "b", "c"];
  for (const host of [...dead, ...dead]) expect(await slowly(host)).toContain("still looking up");
  expect(inFlight()).toEqual(dead);
  for (const host of dead) await end(host);

  for (const next of [...dead, ...dead]) {
    for (const host of dead) expect(await slowly(host)).toContain("ENOTFOUND");
    const live = names.resolve("live");
    expect(inFlight()).toEqual([next, "live"]);
    await end("live", "10.0.0.1");
    expect((await live).ips).toEqual(["10.0.0.1"]);
    await end(next);
  }
});

test("a slow name that gives another address each time moves a connection only once", async () => {
  await slowly("pool");
  await end("pool", "10.0.0.1");
  await vi.advanceTimersByTimeAsync(limits.slowAnswerMs);
  const kept = await slowly("pool");
  expect(kept).toEqual({ ips: ["10.0.0.1"], inDoubt: true });

  const onMoved = vi.fn();
  names.verify("pool", kept, onMoved);
  await vi.advanceTimersByTimeAsync(5_000);
  await end("pool", "10.0.0.2");
  await vi.advanceTimersByTimeAsync(limits.tickMs + limits.reconnectMs);
  expect(onMoved).toHaveBeenCalledOnce();
  expect(await slowly("pool")).toEqual({ ips: ["10.0.0.2"], inDoubt: false });
  expect(inFlight()).toEqual([]);
});
