import { mayWaitFor, runCallback } from "./callbacks.js";
import { clearInterval, realTime, setInterval } from "./clock.js";
import { LockError } from "./errors.js";
import { cooldownOf, type HeldLease } from "./lease.js";
import type { Reporter } from "./reporter.js";
import { checkedController } from "./signals.js";
import { maxMarginMs, tickMs } from "./timing.js";
import type { CandidateOptions, Lease } from "./types.js";

/** What a term needs from its candidate. */
export interface Candidate extends Pick<CandidateOptions, "onElected" | "onLost"> {
  readonly reporter: Reporter;
  /** Whether it will stand no more. */
  isOver(): boolean;
  fail(error: unknown): void;
}

/**
 * One leader's time. The term ends first, and then the leader is told. The lock is released only when both
 * callbacks have returned, however long that takes. If they outlast the lease, it runs out by itself.
 */
export class Term {
  /** Resolves once the lock is released, or has run out. */
  readonly #handedOver: Promise<void>;
  /** Resolves once the candidate may stand again, or the lock is handed over and it will stand no more. */
  readonly served: Promise<void>;
  readonly #lease: HeldLease;
  readonly #candidate: Candidate;
  readonly #controller: AbortController;
  #cooldownMs: number | undefined;

  constructor(lease: HeldLease, candidate: Candidate) {
    this.#lease = lease;
    this.#candidate = candidate;
    this.#controller = checkedController(() => lease.remainingMs());
    lease.signal.addEventListener("abort", () => this.#controller.abort(lease.loss));
    // Deferred, so that a callback finds its term in the candidate.
    const work = Promise.resolve().then(() => (this.isOn ? this.#lead() : undefined));
    const released = work.then(() => lease.release({ cooldownMs: this.#cooldownMs })).catch(() => {});
    this.#handedOver = this.#handOver(work, released);
    this.served = this.#handedOver.then(() => whicheverFirst(released, candidate.isOver));
  }

  get isOn(): boolean {
    return this.#lease.remainingMs() > 0 && !this.#controller.signal.aborted;
  }

  /** Ends the term. Renewals cover the work while it stops, but not for ever, since it may hang. */
  stepDown(): void {
    if (!this.isOn) return;
    const lease = this.#lease;
    lease.renewFor(lease.ttlMs);
    this.#controller.abort(new LockError("RELEASED", `the leader of ${JSON.stringify(lease.name)} resigned`));
  }

  async #handOver(work: Promise<void>, released: Promise<unknown>): Promise<void> {
    let isAtWork = true;
    const returned = work.then(() => {
      isAtWork = false;
    });
    await whicheverFirst(returned, () => realTime.now() >= this.#lease.safeUntil + maxMarginMs);
    if (isAtWork) this.#candidate.reporter.problem("has no lease, but onElected or onLost hasn't returned");
    else await released;
  }

  async #lead(): Promise<void> {
    const { signal } = this.#controller;
    const { onElected, onLost, reporter, fail } = this.#candidate;
    const ended = new Promise((resolve) => signal.addEventListener("abort", resolve));
    const working = runCallback(this, () => onElected?.(this.#leadersLease())).catch((error) => {
      if (this.isOn) fail(error);
      else if (!isAbort(error, signal)) reporter.problem("failed after its term had ended", error);
    });
    await ended;
    await Promise.all([working, runCallback(this, () => onLost?.(signal.reason)).catch(fail)]);
  }

  /** It ends with the term, and can't free the lock under running work. */
  #leadersLease(): Lease {
    const lease = this.#lease;
    const { signal } = this.#controller;
    const release: Lease["release"] = async (options) => {
      const cooldownMs = cooldownOf(options);
      this.#cooldownMs ??= cooldownMs;
      this.stepDown();
      if (mayWaitFor(this)) await this.#handedOver;
      return lease.loss?.code !== "LOST";
    };
    return {
      name: lease.name,
      fencingToken: lease.fencingToken,
      signal,
      remainingMs: () => (this.isOn ? lease.remainingMs() : 0),
      renew: async () => {
        signal.throwIfAborted();
        await lease.renew();
      },
      release,
      [Symbol.asyncDispose]: async () => void (await release()),
    };
  }
}

/** Waits until the promise resolves, or the condition is found to hold. */
function whicheverFirst(promise: Promise<unknown>, condition: () => boolean): Promise<void> {
  let timer: NodeJS.Timeout;
  return new Promise<void>((resolve) => {
    void promise.then(() => resolve());
    timer = setInterval(() => condition() && resolve(), tickMs);
  }).finally(() => clearInterval(timer));
}

/** Work that stops on its signal usually throws one of these. */
function isAbort(error: unknown, { reason }: AbortSignal): boolean {
  const { name, cause } = Object(error) as Error;
  return error === reason || cause === reason || name === "AbortError";
}
