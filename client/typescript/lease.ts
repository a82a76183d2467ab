import { inspect } from "node:util";
import { type Alarm, Alarms, Heap, type HeapItem } from "./alarms.js";
import { realTime, setTimeout } from "./clock.js";
import { errorFromStatus, LockError, status, unavailable } from "./errors.js";
import { duration, knownOptions, maxTtlMs, type Request } from "./options.js";
import { release } from "./release.js";
import { checkedController } from "./signals.js";
import type { Answer } from "./stream.js";
import { backoffMs, lastSafeMoment, maxRenewalsInFlight, minStayMs, renewalIntervalMs } from "./timing.js";
import { Attempt, type Outcome, type Transport } from "./transport.js";
import type { Lease, ReleaseOptions } from "./types.js";

interface Span {
  /** The earliest moment at which the lease can have started. */
  at: number;
  safeUntil: number;
}

export function cooldownOf(options: ReleaseOptions | undefined): number | undefined {
  const { cooldownMs } = knownOptions(options, ["cooldownMs"]);
  return cooldownMs == null ? undefined : duration("cooldownMs", cooldownMs, 0, maxTtlMs);
}

export class HeldLease implements Lease, Alarm {
  readonly name: string;
  dueAt = 0;
  slot = -1;
  safeUntil: number;
  /** Why the work had to stop. A lost lease never comes back, whatever answer arrives later. */
  loss: LockError | undefined;
  /** Whether it ran out or was revoked. `close` sets `loss` without ending the lease. */
  #hasEnded = false;
  readonly #transport: Transport;
  readonly #watchdog: Watchdog;
  readonly #request: Request;
  #state: "held" | "stopped" | "released" = "held";
  #controller: AbortController | undefined;
  #renewal: { attempt: Attempt; done: Promise<void> } | undefined;
  #release: Promise<boolean> | undefined;
  /** Renewals that have failed since the last success. */
  #failures = 0;
  #lastFailure: LockError | undefined;
  #extensions = 0;
  #cooldownEndsAt = 0;
  #renewsUntil: number;

  constructor(
    transport: Transport,
    watchdog: Watchdog,
    request: Request,
    readonly fencingToken: number,
    span: Span,
  ) {
    this.name = request.name;
    this.safeUntil = span.safeUntil;
    this.#transport = transport;
    this.#watchdog = watchdog;
    this.#request = request;
    this.#renewsUntil = request.autoRenew ? Infinity : -Infinity;
    this.#confirmed(span.at);
  }

  /** Made on first use, since it costs more than all the rest of a lease. */
  get signal(): AbortSignal {
    if (!this.#controller) {
      this.#controller = checkedController(() => this.remainingMs());
      if (this.loss) this.#controller.abort(this.loss);
    }
    return this.#controller.signal;
  }

  get isReleased(): boolean {
    return this.#state === "released";
  }

  get ttlMs(): number {
    return this.#request.ttlMs;
  }

  remainingMs(): number {
    if (this.#state !== "held") return 0;
    const remainingMs = Math.floor(this.safeUntil - realTime.now());
    if (remainingMs > 0) return remainingMs;
    this.#expire();
    return 0;
  }

  async renew(): Promise<void> {
    const { clock, retryMs } = this.#transport;
    const giveUpAt = clock.now() + retryMs;
    const extensions = this.#extensions;
    this.#transport.begin();
    try {
      while (this.remainingMs() > 0) {
        if (this.#extensions > extensions) return;
        await this.renewOnce();
        if (this.#extensions > extensions) continue;
        const failure = this.#state === "held" ? this.#lastFailure : undefined;
        if (failure && (failure.code !== "UNAVAILABLE" || clock.now() >= giveUpAt)) throw failure;
        if (failure) await new Promise((resolve) => setTimeout(resolve, this.#retryDelayMs()));
      }
      throw this.loss ?? this.#releasedError();
    } finally {
      this.#transport.end();
    }
  }

  release(options?: ReleaseOptions): Promise<boolean> {
    try {
      const cooldownMs = cooldownOf(options);
      this.#release ??= this.#sendRelease(cooldownMs);
      return this.#release;
    } catch (error) {
      return Promise.reject(error);
    }
  }

  async [Symbol.asyncDispose](): Promise<void> {
    await this.release().catch(() => {});
  }

  toJSON(): { name: string; fencingToken: number } {
    return { name: this.name, fencingToken: this.fencingToken };
  }

  [inspect.custom](): string {
    return `Lease ${inspect(this.toJSON())}`;
  }

  ring(): void {
    if (this.remainingMs() === 0) return;
    this.#watchdog.leases.set(this, this.safeUntil);
    if (realTime.now() < this.#renewsUntil) this.#watchdog.renewSoon(this);
  }

  /** Ends the automatic renewals after this long. The lease then runs out. */
  renewFor(ms: number): void {
    this.#renewsUntil = realTime.now() + ms;
  }

  /** Tells the holder to stop its work, and stops renewing. */
  stop(reason: LockError): void {
    if (this.#state === "held") this.#state = "stopped";
    this.loss ??= reason;
    this.#stopRenewing();
    this.#controller?.abort(this.loss);
  }

  /** Tries once to renew, or joins the renewal in flight. Never rejects: a failure schedules a retry. */
  async renewOnce(): Promise<void> {
    if (!this.#renewal) {
      const remainingMs = this.remainingMs();
      if (remainingMs === 0) return;
      const { name, leaseToken, ttlMs } = this.#request;
      const attempt = new Attempt(this.#transport, {
        kind: "renew",
        giveUpAt: this.#transport.clock.now() + remainingMs,
        operation: () => ({ id: 0, timeoutMs: 0, renew: { name, leaseToken, ttlMs } }),
      });
      this.#renewal = { attempt, done: attempt.outcome.then((outcome) => this.#renewalEnded(outcome)) };
    }
    await this.#renewal.done;
  }

  #renewalEnded(outcome: Outcome): void {
    // An attempt that the lease's end has cut short must not hide the failure before it.
    const isOver = this.remainingMs() === 0;
    this.#renewal = undefined;
    if (isOver) return;
    if (outcome.kind === "abandoned") {
      this.#renewalFailed(outcome.error);
    } else if (outcome.kind === "failed") {
      // The gateway may only be slow, so a late answer still extends the lease.
      void outcome.lateAnswer.then((answer) => this.#extend(outcome.sentAt, answer));
      this.#renewalFailed(unavailable(outcome.problem));
    } else if (outcome.answer.code !== status.OK) {
      this.#renewalFailed(errorFromStatus(outcome.answer.code, outcome.answer.message));
    } else if (this.#extend(outcome.sentAt, outcome.answer)) {
      this.#confirmed(outcome.sentAt);
    } else if (this.#state === "held") {
      this.#renewalFailed(unavailable("another lease was renewed"));
    }
  }

  #extend(sentAt: number, { renew }: Answer): boolean {
    if (renew?.fencingToken !== this.fencingToken || this.remainingMs() === 0) return false;
    this.safeUntil = Math.max(this.safeUntil, lastSafeMoment(sentAt, renew.ttlMs, this.#request.ttlMs));
    this.#extensions++;
    return true;
  }

  #confirmed(at: number): void {
    this.#failures = 0;
    this.#lastFailure = undefined;
    this.#wakeAt(at + renewalIntervalMs(this.ttlMs));
    // The session may have ended while this answer was on its way.
    this.#transport.gateways.connect();
  }

  #renewalFailed(error: LockError): void {
    this.#lastFailure = error;
    this.#failures++;
    if (error.code === "LOST") this.#lose("has ended or was revoked", error);
    else this.#wakeAt(realTime.now() + this.#retryDelayMs());
  }

  #retryDelayMs(): number {
    return Math.min(backoffMs(this.#failures - 1), (this.safeUntil - realTime.now()) / 4 + 5);
  }

  #wakeAt(time: number): void {
    this.#watchdog.leases.set(this, Math.min(time, this.safeUntil));
  }

  #stopRenewing(): void {
    this.#watchdog.leases.clear(this);
    this.#renewal?.attempt.abandon(this.loss ?? this.#releasedError());
  }

  /** A lost lease is released too: Redis may still have it, and then it blocks others. */
  async #sendRelease(askedCooldownMs: number | undefined): Promise<boolean> {
    const { retryMs } = this.#transport;
    const isRepeat = this.#state === "released";
    const now = realTime.now();
    const remainingMs = this.safeUntil - now;
    // A plain release, such as withLock's, must not undo the cooldown of one that has failed.
    if (askedCooldownMs) this.#cooldownEndsAt = now + askedCooldownMs;
    const cooldownMs = askedCooldownMs || Math.max(Math.ceil(this.#cooldownEndsAt - now), 0);
    this.#state = "released";
    if (!isRepeat && remainingMs < 1) this.#expire();
    this.#stopRenewing();
    // There is no point in trying for long to end a lease that is about to end by itself.
    const endsFirst = !cooldownMs && (this.#hasEnded || remainingMs < retryMs);
    const limitMs = endsFirst ? Math.max(this.#hasEnded ? 0 : remainingMs, minStayMs) : retryMs;
    try {
      const { answer, attempts } = await release(this.#transport, this.#request, { cooldownMs }, limitMs);
      // "Not held" means a loss only if no earlier attempt released the lease, and its time wasn't up.
      if (!answer.release?.released && !isRepeat && attempts === 1 && realTime.now() < this.safeUntil) {
        this.#lose("had ended before its release");
      }
    } catch (error) {
      if (!endsFirst || ((error as LockError).code !== "UNAVAILABLE" && !this.#hasEnded)) {
        this.#release = undefined;
        throw error;
      }
    }
    return !this.#hasEnded;
  }

  #expire(): void {
    const { gateways } = this.#transport;
    const wasDue = this.#renewsUntil === Infinity;
    const isUnanswered = this.#renewal || (wasDue && !gateways.isHealthy);
    const cause = this.#lastFailure ?? (isUnanswered ? unavailable(gateways.problems) : undefined);
    if (!wasDue) this.#lose("ran out", cause);
    else this.#lose(`could not be renewed in time${cause ? "" : ": this process was paused or busy"}`, cause);
  }

  #lose(what: string, cause?: LockError): void {
    // A gateway's own word of a loss says the same as `what`.
    const why = cause && cause.code !== "LOST" ? `: ${cause.message}` : "";
    const message = `the lease on ${JSON.stringify(this.name)} ${what}${why}`;
    this.#hasEnded = true;
    this.stop(new LockError("LOST", message, cause && { cause }));
  }

  #releasedError(): LockError {
    return new LockError("RELEASED", `the lease on ${JSON.stringify(this.name)} was released`);
  }
}

/** `dueAt` is the end of the lease. */
interface DueRenewal extends HeapItem {
  lease: HeldLease;
}

/** Times all the leases of a client, and paces their renewals: the one that ends first goes first. */
export class Watchdog {
  /** Every lease that is held has an alarm: for its next renewal, or else for its end. */
  readonly leases = new Alarms<HeldLease>(realTime);
  readonly #due = new Heap<DueRenewal>();
  readonly #queued = new Set<HeldLease>();
  #inFlight = 0;

  renewSoon(lease: HeldLease): void {
    if (this.#queued.has(lease)) return;
    this.#queued.add(lease);
    this.#due.put({ lease, dueAt: lease.safeUntil, slot: -1 });
    this.#startRenewals();
  }

  #startRenewals(): void {
    while (this.#inFlight < maxRenewalsInFlight) {
      const next = this.#due.items[0];
      if (!next) return;
      this.#due.remove(next);
      this.#queued.delete(next.lease);
      this.#inFlight++;
      void next.lease.renewOnce().then(() => {
        this.#inFlight--;
        this.#startRenewals();
      });
    }
  }
}
