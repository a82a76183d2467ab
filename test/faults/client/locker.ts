import { LockClient } from "../../../client/typescript/index.js";
import type { HeldLease } from "../../../client/typescript/lease.js";
import type { Attempt } from "../history.js";
import type { Request } from "./messages.js";

export interface Held {
  readonly fencingToken?: number;
  /** Aborts when the holder is told that it may have lost the lock. */
  readonly signal: AbortSignal;
  /** Until the holder's own deadline. It only reads, and never aborts the signal. */
  remainingMs(): number;
  /** False if the lock turns out to have been lost. */
  release(): Promise<boolean>;
}

/** One way of locking. */
export interface Locker {
  /** Rejects if the lock wasn't granted. It adds to the attempt whatever only it can see. */
  acquire(request: Request, attempt: Attempt, hangUp: Promise<unknown>): Promise<Held>;
  waiters(name: string): Promise<number>;
  close(): Promise<unknown>;
}

/** The shipped client, with its defaults. */
export function fencelineLocker(address: string[]): Locker {
  const client = new LockClient({ address });
  return {
    async acquire({ name, maxHolders, ttlMs, waitMs }, { id: owner }) {
      const mode = maxHolders === undefined ? { mode: "shared" as const } : maxHolders > 1 && { maxHolders };
      const lease = (await client.acquire(name, { ttlMs, waitMs, owner, ...mode })) as HeldLease;
      return {
        fencingToken: lease.fencingToken,
        signal: lease.signal,
        // The lease's own `remainingMs` aborts an overdue signal, which would hide a timer that doesn't.
        remainingMs: () => lease.safeUntil - performance.now(),
        release: () => lease.release(),
      };
    },
    waiters: async (name) => (await client.inspect(name)).waiters,
    close: () => client.close(),
  };
}
