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
  /** Resolves once the lock is released, or once it has run out and the candidate will stand no more. */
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
    this.served = Promise.resolve().then(() => this.#serve());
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

  async #serve(): Promise<void> {
    const work = this.isOn ? this.#lead() : Promise.resolve();
    const released = work.then(() => this.#lease.release({ cooldownMs: this.#cooldownMs })).catch(() => {});
    if (await this.#returnsInTime(work)) await released;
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

  /** A candidate that will stand again waits for its work without a limit. Otherwise the lease is the limit. */
  #returnsInTime(work: Promise<void>): Promise<boolean> {
    let timer: NodeJS.Timeout;
    let isLate = false;
    return new Promise<boolean>((resolve) => {
      void work.then(() => resolve(true));
      timer = setInterval(() => {
        if (realTime.now() < this.#lease.safeUntil + maxMarginMs) return;
        if (!isLate)
          this.#candidate.reporter.problem("has no lease, but onElected or onLost hasn't returned");
        isLate = true;
        if (this.#candidate.isOver()) resolve(false);
      }, tickMs);
    }).finally(() => clearInterval(timer));
  }

  /** It ends with the term, and can't free the lock under running work. */
  #leadersLease(): Lease {
    const lease = this.#lease;
    const { signal } = this.#controller;
    const release: Lease["release"] = async (options) => {
      const cooldownMs = cooldownOf(options);
      this.#cooldownMs ??= cooldownMs;
      this.stepDown();
      if (mayWaitFor(this)) await this.served;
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

/** Work that stops on its signal usually throws one of these. */
function isAbort(error: unknown, { reason }: AbortSignal): boolean {
  const { name, cause } = Object(error) as Error;
  return error === reason || cause === reason || name === "AbortError";
}
