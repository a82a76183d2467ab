import type { LockInfo__Output } from "../../proto/generated/fenceline/v1/LockInfo.js";
import type { Holder, LockInfo } from "./types.js";

const modes: Record<string, Holder["mode"]> = { MODE_SHARED: "shared", MODE_SEMAPHORE: "semaphore" };

export function lockInfo(lock: LockInfo__Output): LockInfo {
  const { name, holders, holderCount, waiters, oldestWaitMs, queue } = lock;
  return {
    name,
    // On the wire, `remainingMs` is capped at 24 days.
    holders: holders.map(({ longRemainingMs, ...holder }) => ({
      ...holder,
      remainingMs: longRemainingMs,
      mode: modes[holder.mode] ?? "exclusive",
    })),
    holderCount,
    waiters,
    oldestWaitMs,
    queue: queue.map(({ owner, mode, waitedMs }) => ({ owner, mode: modes[mode] ?? "exclusive", waitedMs })),
  };
}
