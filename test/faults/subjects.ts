// What can be put under the faults.
import { locks, type Mutation, noUndo, queueJump, redis, reversedQueue } from "../framework/mutants.js";
import type { Violation } from "./check/holds.js";

interface CaughtMutation extends Mutation {
  caughtBy: Violation["check"];
}

/** Fenceline with one safeguard cut out. */
export const mutants = {
  "no-replay": {
    file: locks("merge"),
    from: "this.step ??= this.makeStep();",
    to: "this.step ??= { ...this.makeStep(), replays: [] };",
    caughtBy: "overlap",
  },
  "no-confirmation": {
    file: redis("confirmer"),
    from: "const { voters } = this;",
    to: "const voters = undefined;",
    caughtBy: "overlap",
  },
  "no-wait": {
    file: locks("roster"),
    from: "get hasWaited() {",
    to: "get hasWaited() { return true;",
    caughtBy: "overlap",
  },
  "no-timer": {
    file: "client/typescript/lease.js",
    from: "#expire() {",
    to: "#expire() { return;",
    caughtBy: "overlap",
  },
  "no-undo": { ...noUndo, caughtBy: "freed" },
  "queue-jump": { ...queueJump, caughtBy: "order" },
  "reversed-queue": { ...reversedQueue, caughtBy: "order" },
} satisfies Record<string, CaughtMutation>;
type Mutant = keyof typeof mutants;

/** These lock on Redis directly, and only exclusively. */
const peers = ["set-nx", "redlock"] as const;

export type Subject = "fenceline" | Mutant | (typeof peers)[number];
export const subjects: readonly Subject[] = ["fenceline", ...(Object.keys(mutants) as Mutant[]), ...peers];

export const isPeer = (subject: Subject): boolean => peers.some((peer) => peer === subject);
export const mutationOf = (subject: Subject): CaughtMutation | undefined => mutants[subject as Mutant];
