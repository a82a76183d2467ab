import { acquire } from "./acquire.js";
import { callback, mayWaitFor } from "./callbacks.js";
import { realTime, setTimeout } from "./clock.js";
import { closedError, type LockError } from "./errors.js";
import type { HeldLease, Watchdog } from "./lease.js";
import { knownOptions, type Request, requestFrom } from "./options.js";
import { Reporter } from "./reporter.js";
import { type Candidate, Term } from "./term.js";
import { lastingAttemptMs, refusedPauseMs } from "./timing.js";
import type { Transport } from "./transport.js";
import type { Candidacy, CandidateOptions, Election, Leader, LockInfo, WatchOptions } from "./types.js";
import { watch } from "./watch.js";

function leaderOf({ holders: [holder] }: LockInfo): Leader | undefined {
  if (holder?.mode !== "exclusive" || holder.ending) return undefined;
  return { owner: holder.owner, fencingToken: holder.fencingToken };
}

/** The leader is whoever holds the lock of this name. */
export class LockElection implements Election {
  readonly #inspect: () => Promise<LockInfo>;
  readonly #transport: Transport;
  readonly #watchdog: Watchdog;

  constructor(
    readonly name: string,
    inspect: () => Promise<LockInfo>,
    transport: Transport,
    watchdog: Watchdog,
  ) {
    this.#inspect = inspect;
    this.#transport = transport;
    this.#watchdog = watchdog;
  }

  async leader(): Promise<Leader | undefined> {
    return leaderOf(await this.#inspect());
  }

  follow(options?: WatchOptions): AsyncGenerator<Leader | undefined, void, undefined> {
    let last: number | undefined = -1;
    return watch(this.#transport, this.name, options, function* (lock) {
      const leader = leaderOf(lock);
      if (leader?.fencingToken !== last) yield leader;
      last = leader?.fencingToken;
    });
  }

  stand(options?: CandidateOptions): Candidacy {
    const given = knownOptions(options, ["owner", "ttlMs", "onElected", "onLost", "onError"]);
    const { owner, ttlMs } = given;
    const transport = this.#transport;
    const subject = `the candidate for ${JSON.stringify(this.name)}`;
    const reporter = new Reporter(transport, subject, callback("onError", given.onError));
    const resigning = new AbortController();
    const { signal } = resigning;
    const request = (): Request =>
      requestFrom(this.name, { owner, ttlMs, signal, waitMs: Infinity, longLived: true }, 0);
    let term: Term | undefined;
    let failure: { error: unknown } | undefined;

    const stop = (): void => {
      resigning.abort();
      term?.stepDown();
    };
    const candidate: Candidate = {
      onElected: callback("onElected", given.onElected),
      onLost: callback("onLost", given.onLost),
      reporter,
      isOver: () => signal.aborted || transport.isClosed,
      fail(error) {
        failure ??= { error };
        stop();
        reporter.problem("has failed, and stands no more", error);
      },
    };
    const run = async (next: Request): Promise<void> => {
      const stoodAt = realTime.now();
      const isNew = (): boolean => !term && realTime.now() - stoodAt < lastingAttemptMs;
      for (; !candidate.isOver(); next = request()) {
        const lease = await this.#win(next, candidate, isNew);
        if (!lease) continue;
        transport.beginWork();
        term = new Term(lease, candidate);
        if (signal.aborted) term.stepDown();
        await term.served;
        transport.endWork();
      }
      if (failure) throw failure.error;
    };

    if (transport.isClosed) throw closedError();
    const done = run(request());
    // The failure has been reported. If nobody awaits it, it must not end the process.
    done.catch(() => {});
    const ending = (): Promise<void> => (candidate.isOver() && !mayWaitFor(term) ? Promise.resolve() : done);
    const resign = (): Promise<void> => {
      stop();
      return ending();
    };
    return {
      get isLeader(): boolean {
        return term?.isOn ?? false;
      },
      get done(): Promise<void> {
        return ending();
      },
      resign,
      [Symbol.asyncDispose]: resign,
    };
  }

  /** Returns undefined if it didn't win. */
  async #win(
    request: Request,
    { reporter, fail }: Candidate,
    isNew: () => boolean,
  ): Promise<HeldLease | undefined> {
    try {
      const lease = await acquire(this.#transport, this.#watchdog, request, "fail", reporter);
      reporter.served();
      return lease;
    } catch (error) {
      const { code } = error as LockError;
      // A token that is refused at the start is a mistake. Later, it is being replaced.
      const isRefusedForNow = code === "RESOURCE_EXHAUSTED" || (code === "UNAUTHENTICATED" && !isNew());
      if (code === "UNAVAILABLE" || isRefusedForNow) reporter.outage(error as LockError);
      else if (!["BUSY", "LOST", "CANCELLED", "CLOSED"].includes(code)) fail(error);
      if (isRefusedForNow) await new Promise((resolve) => setTimeout(resolve, refusedPauseMs));
      return undefined;
    }
  }
}
