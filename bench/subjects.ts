/** The locks that are measured, as the report describes them. workers/callers.ts sets them up. */
export const subjects = {
  fenceline: {
    label: "Fenceline",
    setUp:
      "the TypeScript client and a separate gateway, both with default settings: watchdog, metrics and recovery on",
  },
  balanced: {
    label: "Fenceline, one balanced address",
    setUp: "each process reaches only one of the gateways, as it would through a load balancer",
  },
  batcher: {
    label: "Fenceline, batcher",
    setUp: "one lease, one read and one write serve all the orders that wait in a process",
  },
  redlock: {
    label: "redlock",
    setUp:
      "`acquire` and `release` on one Redis, with no watchdog; retries every 10 ± 5 ms without end, in place of ten times every 200 ms",
  },
  "redlock-pipelined": {
    label: "redlock, auto-pipelined",
    setUp: "the same, with ioredis's `enableAutoPipelining`",
  },
  "redis-semaphore": {
    label: "redis-semaphore",
    setUp: "`Mutex`, with its watchdog and its default retry every 10 ms",
  },
  "redis-semaphore-tuned": {
    label: "redis-semaphore, best retry",
    setUp: "the same, at whichever of 1, 2, 5, 20, 50, 100 and 200 ms was fastest in a trial round",
  },
  "set-nx": {
    label: "SET NX, auto-pipelined",
    setUp:
      "`SET NX PX` and a compare-and-delete script, with `enableAutoPipelining` and no watchdog; retries every 10 ms",
  },
  etcd: {
    label: "etcd",
    setUp:
      "its lock service, on one member with `--unsafe-no-fsync`, since Redis doesn't write to disk either; each caller has one etcd lease, made beforehand",
  },
  unary: {
    label: "Fenceline, unary",
    setUp: "`Acquire` and `Release` from the plain grpc-js stub, with no watchdog",
  },
  "no-op": {
    label: "grpc-js, doing nothing",
    setUp: "the same stub against grpc-js handlers that answer at once, with channelz off",
  },
} as const satisfies Record<string, { label: string; setUp: string }>;

export type Subject = keyof typeof subjects;

export const ourSubjects: readonly Subject[] = ["fenceline", "balanced", "batcher"];

/** The locks that a user might choose instead. The other subjects show what a part of Fenceline costs. */
export const peers: readonly Subject[] = [
  "redlock",
  "redlock-pipelined",
  "redis-semaphore",
  "redis-semaphore-tuned",
  "set-nx",
  "etcd",
];
