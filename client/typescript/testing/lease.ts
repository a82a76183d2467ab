import { performance } from "node:perf_hooks";
import type * as proto from "../messages.js";

/** As large as real ones, and above those of earlier runs, which a test database may remember. */
let lastFencingToken = 0;
const { timeOrigin } = performance;

/** The most holders that a request can be one of. */
export function limitOf({ mode, maxHolders }: proto.AcquireRequest__Output): number {
  if (mode === "MODE_SHARED") return Infinity;
  return mode === "MODE_SEMAPHORE" ? maxHolders : 1;
}

/** One hold on an InMemoryLock. */
export class InMemoryLease {
  readonly fencingToken: number;
  state: "held" | "revoked" | "released" = "held";
  deadline = 0;

  constructor(
    readonly request: proto.AcquireRequest__Output,
    readonly since: number,
  ) {
    lastFencingToken = Math.max(lastFencingToken + 1, Math.floor((timeOrigin + since) * 1_000));
    this.fencingToken = lastFencingToken;
  }

  extend(now: number, ttlMs: number): { fencingToken: number; ttlMs: number } {
    this.deadline = Math.max(this.deadline, now + ttlMs);
    return { fencingToken: this.fencingToken, ttlMs };
  }

  remaining(now: number): { remainingMs: number; longRemainingMs: number } {
    const remainingMs = Math.max(Math.floor(this.deadline - now), 0);
    return { remainingMs, longRemainingMs: remainingMs };
  }

  describe(now: number): proto.Holder {
    const { owner, mode, maxHolders } = this.request;
    return {
      owner,
      mode,
      maxHolders,
      fencingToken: this.fencingToken,
      heldMs: Math.floor(now - this.since),
      ending: this.state !== "held",
      ...this.remaining(now),
    };
  }
}
