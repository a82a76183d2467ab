// What can be put under the faults.
import type { Violation } from "./check/holds.js";

export interface Mutation {
  /** In dist/. */
  file: string;
  /** It must occur exactly once. */
  find: string;
  replace: string;
  caughtBy: Violation["check"];
}

/** Fenceline with one safeguard cut out. */
export const mutants = {
  "no-replay": {
    file: "server/locks/merge.js",
    find: "this.step ??= this.makeStep();",
    replace: "this.step ??= { ...this.makeStep(), replays: [] };",
    caughtBy: "overlap",
  },
  "no-confirmation": {
    file: "server/redis/confirmer.js",
    find: "const { voters } = this;",
    replace: "const voters = undefined;",
    caughtBy: "overlap",
  },
  "no-wait": {
    file: "server/locks/roster.js",
    find: "get hasWaited() {",
    replace: "get hasWaited() { return true;",
    caughtBy: "overlap",
  },
  "no-timer": {
    file: "client/typescript/lease.js",
    find: "ring() {",
    replace: "ring() { if (this.safeUntil - performance.now() < 20) return;",
    caughtBy: "overlap",
  },
  "no-undo": {
    file: "server/locks/attempt.js",
    find: "async run(key) {",
    replace: "async run(key) { return;",
    caughtBy: "freed",
  },
  "queue-jump": {
    file: "server/redis/lua/acquiring.lua",
    find: "lock.waiters == 0 and",
    replace: "(lock.waiters == 0 or not stays) and",
    caughtBy: "order",
  },
  "reversed-queue": {
    file: "server/redis/lua/acquiring.lua",
    find: "ticket, now - waited)",
    replace: "2 ^ 50 - ticket % 2 ^ 50, now - waited)",
    caughtBy: "order",
  },
} satisfies Record<string, Mutation>;
type Mutant = keyof typeof mutants;

/** These lock on Redis directly, and only exclusively. */
const peers = ["set-nx", "redlock"] as const;

export type Subject = "fenceline" | Mutant | (typeof peers)[number];
export const subjects: readonly Subject[] = ["fenceline", ...(Object.keys(mutants) as Mutant[]), ...peers];

export const isPeer = (subject: Subject): boolean => peers.some((peer) => peer === subject);
export const mutationOf = (subject: Subject): Mutation | undefined => mutants[subject as Mutant];
