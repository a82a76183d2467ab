import { realTime } from "./clock.js";
import { closedError, errorFromStatus, LockError, status, unavailable } from "./errors.js";
import type { Watchdog } from "./lease.js";
import { HeldLease } from "./lease.js";
import { maxWaitMs, type Request } from "./options.js";
import { release } from "./release.js";
import type { Reporter } from "./reporter.js";
import { onAbort } from "./signals.js";
import type { Answer, Operation } from "./stream.js";
import { lastSafeMoment } from "./timing.js";
import { Attempt, failuresAfter, type Plan, retryDelayMs, type Transport } from "./transport.js";

/**
 * Takes a lock. All attempts use one lease token, so retries never make a second place or lease.
 * If the lock stays taken, the result is undefined or a BUSY error, as `ifBusy` says.
 */
export async function acquire(
  transport: Transport,
  watchdog: Watchdog,
  request: Request,
  ifBusy: "fail" | "undefined",
  reporter?: Reporter,
): Promise<HeldLease | undefined> {
  const { clock, retryMs } = transport;
  const { signal, ttlMs, waitMs } = request;
  throwIfStopped(transport, request);
  const calledAt = realTime.now();
  const startedAt = clock.now(calledAt);
  const plan: Plan = {
    kind: "acquire",
    giveUpAt: startedAt + waitMs + retryMs,
    operation: (now) => operationOf(request, request.neverQueues ? 0 : waitMs - (now - calledAt)),
  };
  let attempt: Attempt;
  let lease: HeldLease | undefined;
  /** Whether Redis may have a lease or a place of this token. */
  let mayBeInRedis = false;
  let lateAnswers: Promise<Answer>[] | undefined;
  const stopListening = signal && onAbort(signal, () => attempt.abandon(cancelledError(request)));
  transport.begin();
  try {
    for (let failures = 0; ; ) {
      attempt = new Attempt(transport, plan, retryDelayMs(failures));
      const outcome = await attempt.outcome;
      if (outcome.kind !== "answered") lateAnswers = [...(lateAnswers ?? []), outcome.lateAnswer];
      if (outcome.kind === "abandoned") {
        mayBeInRedis ||= outcome.wasSent;
        throw outcome.error;
      }
      if (outcome.kind === "answered" && outcome.answer.code !== status.OK) {
        if (outcome.answer.code === status.ABORTED && ifBusy === "undefined") return undefined;
        throw errorFromStatus(outcome.answer.code, outcome.answer.message);
      }
      mayBeInRedis = true;
      throwIfStopped(transport, request);

      const grant = outcome.kind === "answered" && outcome.answer.acquire;
      if (grant) {
        const safeUntil = lastSafeMoment(outcome.sentAt, grant.waitedMs + grant.ttlMs, ttlMs);
        // If too little time is left, the loop asks again. That renews the lease, or queues if it has run out.
        if (safeUntil - realTime.now() >= ttlMs / 3) {
          const span = { at: outcome.sentAt + grant.waitedMs, safeUntil };
          lease = new HeldLease(transport, watchdog, request, grant.fencingToken, span);
          return lease;
        }
      }

      failures = failuresAfter(failures, outcome.sentAt);
      // `retryMs` is added for a fault at the very end of the wait. A lasting fault gets no extra time.
      const limitMs = failures > 3 ? Math.max(waitMs, retryMs) : waitMs + retryMs;
      const failure = unavailable(
        outcome.kind === "failed"
          ? outcome.problem
          : `the grant arrived with too little left of its ${ttlMs} ms`,
      );
      if (clock.now() - startedAt >= limitMs) throw failure;
      reporter?.attemptFailed(failure, outcome.sentAt);
    }
  } finally {
    stopListening?.();
    if (mayBeInRedis && !lease) giveBack(transport, request);
    if (lateAnswers) giveBackLateGrants(transport, request, lateAnswers, lease);
    transport.end();
  }
}

function operationOf(request: Request, leftMs: number): Operation {
  const { name, leaseToken, ttlMs, owner, mode, maxHolders, maxWaiters, longLived } = request;
  // An endless wait never reaches the cap: the gateway ends each session sooner, and the wait is sent again.
  const waitMs = Math.min(Math.max(Math.ceil(leftMs), 0), maxWaitMs, request.waitMs);
  return {
    id: 0,
    timeoutMs: 0,
    acquire: { name, leaseToken, ttlMs, waitMs, owner, mode, maxHolders, maxWaiters, longLived },
  };
}

function throwIfStopped(transport: Transport, request: Request): void {
  if (transport.isClosed) throw closedError();
  if (request.signal?.aborted) throw cancelledError(request);
}

export function cancelledError({ name, signal }: Pick<Request, "name" | "signal">): LockError {
  const message = `the wait for ${JSON.stringify(name)} was cancelled`;
  return new LockError("CANCELLED", message, { cause: signal?.reason });
}

function giveBack(transport: Transport, request: Request, fencingToken?: number): void {
  release(transport, request, { fencingToken }).catch(() => {});
}

/** An earlier attempt that was delayed may take the lock again after the caller has finished with it. */
function giveBackLateGrants(
  transport: Transport,
  request: Request,
  lateAnswers: Promise<Answer>[],
  lease: HeldLease | undefined,
): void {
  for (const lateAnswer of lateAnswers) {
    void lateAnswer.then(({ acquire: grant }) => {
      // While the caller has the lease, its work may be running. The caller's release will end this grant too.
      if (!grant || (lease && (!lease.isReleased || grant.fencingToken === lease.fencingToken))) return;
      giveBack(transport, request, grant.fencingToken);
    });
  }
}
