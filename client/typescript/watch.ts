import type { LockInfo__Output } from "../../proto/generated/fenceline/v1/LockInfo.js";
import type { WatchResponse__Output } from "../../proto/generated/fenceline/v1/WatchResponse.js";
import { callback } from "./callbacks.js";
import { closedError, errorFromStatus, LockError, status, unavailable } from "./errors.js";
import { lockInfo } from "./lock-info.js";
import { abortSignal, knownOptions, lockName, maxWaitMs } from "./options.js";
import { Reporter } from "./reporter.js";
import { onAbort } from "./signals.js";
import { refusedPauseMs } from "./timing.js";
import { Attempt, failuresAfter, type Plan, retryDelayMs, type Transport } from "./transport.js";
import type { LockInfo, WatchOptions } from "./types.js";

/**
 * Yields what `describe` makes of a lock's state now, and after each change. After the first state, it retries
 * through any outage. It ends when the signal aborts, the client is closed, or its reader leaves.
 */
export function watch<T>(
  transport: Transport,
  name: string,
  options: WatchOptions | undefined,
  describe: (lock: LockInfo) => Iterable<T>,
): AsyncGenerator<T, void, undefined> {
  const stopping = new AbortController();
  const stop = (): void => stopping.abort();

  async function* states(): AsyncGenerator<T, void, undefined> {
    const given = knownOptions(options, ["signal", "onError"]);
    const signal = abortSignal(given.signal);
    const subject = `the watch of ${JSON.stringify(lockName(name))}`;
    const reporter = new Reporter(transport, subject, callback("onError", given.onError));
    if (transport.isClosed) throw closedError();
    if (signal?.aborted) return;
    const stopListening = signal && onAbort(signal, stop);
    try {
      for (let version = ""; ; ) {
        const state = await nextState(transport, name, version, stopping.signal, reporter);
        if (!state || stopping.signal.aborted) return;
        version = state.version;
        yield* describe(lockInfo(state.lock as LockInfo__Output));
      }
    } finally {
      stopListening?.();
    }
  }

  // A generator would run these two only after its pending `next`, which may wait for ever.
  const generator = states();
  const [end, fail] = [generator.return.bind(generator), generator.throw.bind(generator)];
  generator.return = (value) => {
    stop();
    return end(value);
  };
  generator.throw = (error) => {
    stop();
    return fail(error);
  };
  return generator;
}

/** With no version, it asks for the first state, and that can fail like any call. */
async function nextState(
  transport: Transport,
  name: string,
  version: string,
  signal: AbortSignal,
  reporter: Reporter,
): Promise<WatchResponse__Output | undefined> {
  const { clock, retryMs } = transport;
  const isFirst = version === "";
  const planFromNow = (): Plan => ({
    kind: "watch",
    giveUpAt: isFirst ? clock.now() + retryMs : Infinity,
    operation: () => ({ id: 0, timeoutMs: 0, watch: { name, version, waitMs: isFirst ? 0 : maxWaitMs } }),
  });
  const isStopped = (): boolean => transport.isClosed || signal.aborted;
  let attempt: Attempt | undefined;
  const stopListening = onAbort(signal, () => attempt?.abandon(new LockError("CANCELLED", "stopped")));
  transport.begin();
  try {
    for (let plan = planFromNow(), failures = 0, delayMs = 0; !isStopped(); ) {
      attempt = new Attempt(transport, plan, delayMs);
      const outcome = await attempt.outcome;
      if (isStopped()) break;
      failures = outcome.kind === "failed" ? failuresAfter(failures, outcome.sentAt) : 0;
      delayMs = retryDelayMs(failures);
      if (outcome.kind === "failed") {
        if (!isFirst) reporter.attemptFailed(unavailable(outcome.problem), outcome.sentAt);
        else if (transport.keepTrying(outcome.problem)) plan = planFromNow();
        else if (clock.now() >= plan.giveUpAt) throw unavailable(outcome.problem);
      } else if (outcome.kind === "answered" && outcome.answer.code === status.OK) {
        reporter.served();
        if (outcome.answer.watch?.version !== version) return outcome.answer.watch ?? undefined;
      } else {
        const error =
          outcome.kind === "abandoned"
            ? outcome.error
            : errorFromStatus(outcome.answer.code, outcome.answer.message);
        if (isFirst || (error.code !== "UNAVAILABLE" && error.code !== "RESOURCE_EXHAUSTED")) throw error;
        if (error.code === "RESOURCE_EXHAUSTED") delayMs = refusedPauseMs;
        reporter.outage(error);
      }
    }
    return undefined;
  } finally {
    stopListening();
    transport.end();
  }
}
