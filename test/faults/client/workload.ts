// What every client does all the time.

import type { Random } from "../../framework/random.js";
import { longTtlMs } from "../check/checker.js";
import { isPeer, type Subject } from "../subjects.js";
import type { Request } from "./messages.js";

export interface Job {
  names: string[];
  /** Chosen among for each cycle. Undefined is a reader. */
  maxHolders: (number | undefined)[];
  ttlMs: number;
  holdMs: [number, number];
  /** Chosen among for each cycle. Zero tries once. */
  waitMs: number[];
  /** Chosen among for each cycle. */
  cooldownMs?: number[];
}

const quick = { ttlMs: 2_000, holdMs: [0, 1], waitMs: [3_000, 3_000, 3_000, 20, 0] } satisfies Partial<Job>;
/** Held across faults while the other clients wait, so a lost write would cause two holders. */
const long = { ttlMs: longTtlMs, holdMs: [1_000, 7_000], waitMs: [30_000] } satisfies Partial<Job>;
/** Shorter than most faults, so these do run out, and their holders must hear of it in time. */
const brief = { ttlMs: 1_500, holdMs: [200, 3_000], waitMs: [30_000] } satisfies Partial<Job>;
const reader = undefined;
/** Enough that most requests find their lock free, and that every shard of a Cluster has some. */
const spread = Array.from({ length: 100 }, (_, index) => `spread:${index}`);

const jobs: readonly Job[] = [
  { ...quick, names: ["hot:0"], maxHolders: [1] },
  { ...quick, names: ["hot:1"], maxHolders: [1] },
  ...Array.from({ length: 16 }, () => ({ ...quick, names: spread, maxHolders: [1] })),
  { ...quick, names: ["read-write:quick"], maxHolders: [1, reader, reader] },
  { ...quick, names: ["semaphore:quick"], maxHolders: [2] },
  ...[0, 1].map((n) => ({ ...brief, names: [`brief:${n}`], maxHolders: [1] })),
  ...[0, 1, 2].map((n) => ({ ...long, names: [`long:${n}`], maxHolders: [1] })),
  { ...long, names: ["read-write:long"], maxHolders: [1, reader, reader] },
  { ...long, names: ["semaphore:long"], maxHolders: [2] },
];

/** Fewer quick ones, since each cycle crosses a pipe, and in PHP each job takes a process. */
export const drivenJobs: readonly Job[] = jobs.filter(
  (job, index) => job.names !== spread || index % 8 === 0,
);

/** Nobody renews these, so only what the gateways remember protects them. Each lock has one caller too many. */
const unrenewed = { ...long, ttlMs: 30_000, waitMs: [30_000, 30_000, 0], cooldownMs: [0, 0, 1_000, 4_000] };
export const plainJobs: readonly Job[] = [
  ...[0, 0, 1, 1].map((n) => ({ ...unrenewed, names: [`unrenewed:${n}`], maxHolders: [1] })),
  ...[1, reader, reader].map((limit) => ({
    ...unrenewed,
    names: ["read-write:unrenewed"],
    maxHolders: [limit],
  })),
  ...[2, 2, 2].map((limit) => ({ ...unrenewed, names: ["semaphore:unrenewed"], maxHolders: [limit] })),
];

/** A peer gets only what it could do right with no fault: exclusive holds that fit in one lease. */
export function jobsFor(subject: Subject): readonly Job[] {
  if (!isPeer(subject)) return jobs;
  return jobs
    .filter((job) => job.maxHolders.every((limit) => limit === 1))
    .map((job) => ({ ...job, holdMs: [job.holdMs[0], Math.min(job.holdMs[1], job.ttlMs / 2)] }));
}

export function lockNames(subject: Subject): string[] {
  const all = [...jobsFor(subject), ...(isPeer(subject) ? [] : plainJobs)];
  return [...new Set(all.flatMap((job) => job.names))];
}

export function nextCycle(job: Job, random: Random): { request: Request; holdMs: number } {
  const [name, maxHolders, waitMs] = [
    random.pick(job.names),
    random.pick(job.maxHolders),
    random.pick(job.waitMs),
  ];
  const plainly = job.cooldownMs && {
    cooldownMs: random.pick(job.cooldownMs),
    gateway: random.between(0, 1),
    releaseAt: random.between(0, 1),
  };
  const request = { name, maxHolders, waitMs, ttlMs: job.ttlMs, ...plainly };
  return { request, holdMs: random.between(...job.holdMs) };
}
