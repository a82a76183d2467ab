// What can be put under the faults.
import { locks, type Mutation, noUndo, queueJump, redis, reversedQueue } from "../framework/mutants.js";
import type { Violation } from "./check/holds.js";

interface CaughtMutation extends Mutation {
  caughtBy: Violation["check"];
}

/** Fenceline with one safeguard cut out. */
export const mutants = {
  // Restores no lease. `flush` shows it.
  "no-replay": {
    file: locks("merge"),
    from: "this.step ??= this.makeStep();",
    to: "this.step ??= { ...this.makeStep(), replays: [] };",
    caughtBy: "overlap",
  },
  // Treats every write as confirmed. `partition` shows it.
  "no-confirmation": {
    file: redis("confirmer"),
    from: "const { voters } = this;",
    to: "const voters = undefined;",
    caughtBy: "overlap",
  },
  // Its recovery window waits for no missing gateway. `late-after-restart` shows it.
  "no-wait": {
    file: locks("roster"),
    from: "get hasWaited() {",
    to: "get hasWaited() { return true;",
    caughtBy: "overlap",
  },
  // The client never aborts the signal of a lease that runs out. `freeze-gateway` shows it.
  "no-timer": {
    file: "client/typescript/lease.js",
    from: "#expire() {",
    to: "#expire() { return;",
    caughtBy: "overlap",
  },
  // Undoes no grant or place. Any fault shows it.
  "no-undo": { ...noUndo, caughtBy: "freed" },
  // Lets a request that doesn't wait pass the queue. `delay-messages` shows it, but not in every run.
  "queue-jump": { ...queueJump, caughtBy: "order" },
  // Restores each queue backwards. `flush` shows it, but not in every run.
  "reversed-queue": { ...reversedQueue, caughtBy: "order" },
} satisfies Record<string, CaughtMutation>;
type Mutant = keyof typeof mutants;

/**
 * These lock on Redis directly, and only exclusively. They have no queue, so they serve waiters out of turn
 * even without a fault. They have no fencing tokens, so their counter checks none.
 */
const peers = ["set-nx", "redlock"] as const;

export type Subject = "fenceline" | Mutant | (typeof peers)[number];
export const subjects: readonly Subject[] = ["fenceline", ...(Object.keys(mutants) as Mutant[]), ...peers];

export const isPeer = (subject: Subject): boolean => peers.some((peer) => peer === subject);
export const mutationOf = (subject: Subject): CaughtMutation | undefined => mutants[subject as Mutant];
