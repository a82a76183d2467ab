import { setTimeout as sleep } from "node:timers/promises";
import { expect } from "vitest";
import type { CandidateOptions } from "../drivers/protocol.js";
import type { Candidate } from "../drivers/remote-client.js";
import { eventually, needing, type Scenario, type Stage } from "../stage.js";

/** No scenario outlasts it, so only a release lets the successor in. */
const longTtlMs = 600_000;

const untilEvents = (candidate: Candidate, ...events: string[]) =>
  eventually(() => expect(candidate.events).toEqual(events));

async function stand(stage: Stage, options: CandidateOptions = {}): Promise<Candidate> {
  const candidate = await (await stage.client()).stand(stage.name, { ttlMs: longTtlMs, ...options });
  stage.afterwards(() => void candidate.finish());
  return candidate;
}

async function leaderAndSuccessor(stage: Stage, options?: CandidateOptions) {
  const leader = await stand(stage, options);
  await untilEvents(leader, "elected");
  const successor = await stand(stage);
  await stage.untilWaiters(1);
  return { leader, successor };
}

/** Nothing new may happen to `waiter` until the work of `worker` returns. Then it is elected. */
async function expectElectedAfterWork(waiter: Candidate, worker: Candidate): Promise<void> {
  const before = [...waiter.events];
  await sleep(1_000);
  expect(waiter.events).toEqual(before);
  await worker.finish();
  await untilEvents(waiter, ...before, "elected");
}

async function revokeLeader(stage: Stage, { immediate = false } = {}): Promise<void> {
  const { fencingToken } = await stage.untilHeld();
  await stage.observer.calls.forceRelease({ name: stage.name, fencingToken, immediate });
}

const calling =
  (options: CandidateOptions, ...events: string[]): Scenario =>
  async (stage) => {
    const { leader, successor } = await leaderAndSuccessor(stage, options);
    if (options.onLost) void leader.resign();
    await leader.finish();
    await untilEvents(successor, "elected");
    await eventually(() => expect(leader.events.toSorted()).toEqual(["elected", ...events].toSorted()));
    await leader.resign();
  };

const scenarios: Record<string, Scenario> = {
  async "a leader that resigns is told at once, and its successor waits for its work"(stage) {
    const { leader, successor } = await leaderAndSuccessor(stage);
    const resigned = leader.resign();
    await untilEvents(leader, "elected", "RELEASED");
    await expectElectedAfterWork(successor, leader);
    await resigned;
  },

  async "work that goes on after a resignation is renewed, but not for ever"(stage) {
    const { leader, successor } = await leaderAndSuccessor(stage, { ttlMs: 3_000 });
    await eventually(async () => expect((await stage.untilHeld()).remainingMs).toBeLessThan(2_400));
    const resignedAt = performance.now();
    void leader.resign();
    await untilEvents(successor, "elected");
    expect(performance.now() - resignedAt).toBeGreaterThan(2_900);
  },

  async "a leader that is revoked is told, and its successor waits for its work"(stage) {
    const { leader, successor } = await leaderAndSuccessor(stage, { ttlMs: 7_500 });
    await revokeLeader(stage);
    await untilEvents(leader, "elected", "LOST");
    await expectElectedAfterWork(successor, leader);
  },

  async "a candidate starts no term while its last one still works"(stage) {
    const candidate = await stand(stage, { ttlMs: 3_000 });
    await untilEvents(candidate, "elected");
    await revokeLeader(stage, { immediate: true });
    await untilEvents(candidate, "elected", "LOST");
    await expectElectedAfterWork(candidate, candidate);
  },

  "onElected may resign": calling({ onElected: "resign" }, "resign", "RELEASED"),
  "onElected may release its lease": calling({ onElected: "release" }, "release", "RELEASED"),
  "onElected may close the client": calling({ onElected: "close" }, "close", "CLOSED"),
  "onLost may resign": calling({ onLost: "resign" }, "resign", "RELEASED"),
  "onLost may release the lease": calling({ onLost: "release" }, "release", "RELEASED"),
  "onLost may close the client": calling({ onLost: "close" }, "close", "RELEASED"),

  "a candidate that can't reach a gateway says so, at a bounded rate, and keeps trying": needing(
    "network",
    async (stage) => {
      const link = await stage.link(stage.address);
      link.refuse();
      const client = await stage.client({ address: [link.address], retryMs: 1_000, ownProcess: true });
      const candidate = await client.stand(stage.name);
      const complaints = () => client.driver.process.output.split(stage.name).length - 1;
      await client.driver.process.printed(new RegExp(`${stage.name}.*${link.address}`));
      const before = complaints();
      await sleep(2_500);
      expect(complaints()).toBe(before);
      link.heal();
      await untilEvents(candidate, "elected");
    },
  ),
};

export const elections = Object.fromEntries(
  Object.entries(scenarios).map(([title, scenario]) => [title, needing("elections", scenario)]),
);
