import { setTimeout as sleep } from "node:timers/promises";
import { inspect } from "node:util";
import type { Alarm } from "./alarms.js";
import { PlainCall } from "./call.js";
import { duration, knownOptions, maxTtlMs } from "./checks.js";
import { LockError } from "./errors.js";
import { Renewal } from "./renewal.js";
import type { Request } from "./request.js";
import { checkedController } from "./signals.js";
import { backoffMs, lastSafeMoment, minStayMs, renewalIntervalMs } from "./timing.js";
import type { Transport } from "./transport.js";
import type { Lease, ReleaseOptions } from "./types.js";
import type { Watchdog } from "./watchdog.js";

interface Term {
  /** When the lease's time began to run, at the earliest. */
  at: number;
  safeUntil: number;
}

export class HeldLease implements Lease, Alarm {
  readonly name: string;
  dueAt = 0;
  slot = -1;
  safeUntil: number;
  /** Why the work had to stop. A lost lease never comes back, whatever answer arrives later. */
  loss: LockError | undefined;
  /** Set by `withLock`, which releases when its work has stopped. */
  guardsWork = false;
  readonly #transport: Transport;
  readonly #watchdog: Watchdog;
  readonly #request: Request;
  #state: "held" | "lost" | "released" = "held";
  #controller: AbortController | undefined;
  #renewal: Promise<void> | undefined;
  #release: Promise<boolean> | undefined;
  /** Of the renewals since the last that succeeded. */
  #failures = 0;
  #lastFailure: LockError | undefined;
  #extensions = 0;

  constructor(
    transport: Transport,
    watchdog: Watchdog,
    request: Request,
    readonly fencingToken: number,
    term: Term,
  ) {
    this.name = request.name;
    this.safeUntil = term.safeUntil;
    this.#transport = transport;
    this.#watchdog = watchdog;
    this.#request = request;
    this.#confirmed(term.at);
  }

  /** Made on first use, since it costs more than all the rest of a lease. */
  get signal(): AbortSignal {
    if (!this.#controller) {
      this.#controller = checkedController(() => this.remainingMs());
      if (this.loss) this.#controller.abort(this.loss);
    }
    return this.#controller.signal;
  }

  remainingMs(): number {
    if (this.#state !== "held") return 0;
    const remainingMs = Math.floor(this.safeUntil - performance.now());
    if (remainingMs > 0) return remainingMs;
    this.lose(this.#lossError(this.#request.autoRenew ? "could not be renewed in time" : "ran out"));
    return 0;
  }

  async renew(): Promise<void> {
    const giveUpAt = performance.now() + this.#transport.retryMs;
    const extensions = this.#extensions;
    this.#transport.begin();
    try {
      while (this.remainingMs() > 0) {
        if (this.#extensions > extensions) return;
        await this.#renewOnce();
        const failure = this.#state === "held" ? this.#lastFailure : undefined;
        if (failure && (failure.code !== "UNAVAILABLE" || performance.now() >= giveUpAt)) throw failure;
        if (failure) await sleep(this.#retryDelayMs());
      }
      throw this.loss ?? new LockError("RELEASED", `the lease on ${JSON.stringify(this.name)} was released`);
    } finally {
      this.#transport.end();
    }
  }

  release(options?: ReleaseOptions): Promise<boolean> {
    try {
      const { cooldownMs } = options === undefined ? {} : knownOptions(options, ["cooldownMs"]);
      const checkedMs =
        cooldownMs === undefined ? undefined : duration("cooldownMs", cooldownMs, 0, maxTtlMs);
      this.#release ??= this.#sendRelease(checkedMs);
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
    if (this.#request.autoRenew) this.#watchdog.renewSoon(this);
  }

  /** The watchdog's renewal. */
  async keepUp(): Promise<void> {
    if (this.remainingMs() > 0) await this.#renewOnce();
  }

  lose(error: LockError): void {
    if (this.#state === "held") this.#state = "lost";
    this.loss ??= error;
    this.#watchdog.leases.clear(this);
    this.#controller?.abort(this.loss);
  }

  /** Joins the renewal in flight, if there is one. Never rejects. */
  #renewOnce(): Promise<void> {
    const { name, leaseToken, ttlMs } = this.#request;
    const extend = (sentAt: number, heldMs: number): void => {
      if (this.remainingMs() === 0) return;
      this.safeUntil = Math.max(this.safeUntil, lastSafeMoment(sentAt, heldMs, ttlMs));
      this.#extensions++;
    };
    this.#renewal ??= new Renewal(this.#transport, {
      fencingToken: this.fencingToken,
      safeUntil: this.safeUntil,
      request: { name, leaseToken, ttlMs },
      renewedLate: extend,
    })
      .start()
      .then(
        (renewed) => {
          this.#renewal = undefined;
          extend(renewed.sentAt, renewed.ttlMs);
          if (this.#state === "held") this.#confirmed(renewed.sentAt);
        },
        (error: LockError) => {
          this.#renewal = undefined;
          if (this.#state === "held") this.#renewalFailed(error);
        },
      );
    return this.#renewal;
  }

  #confirmed(at: number): void {
    const { autoRenew, ttlMs } = this.#request;
    this.#failures = 0;
    this.#lastFailure = undefined;
    this.#wakeAt(autoRenew ? at + renewalIntervalMs(ttlMs) : Infinity);
    // The client may have left its gateway while this answer was on its way.
    this.#transport.gateways.connect();
  }

  #renewalFailed(error: LockError): void {
    this.#lastFailure = error;
    this.#failures++;
    if (error.code === "LOST") this.lose(this.#lossError("has ended or was revoked"));
    else this.#wakeAt(performance.now() + this.#retryDelayMs());
  }

  #retryDelayMs(): number {
    return Math.min(backoffMs(this.#failures - 1), (this.safeUntil - performance.now()) / 4 + 5);
  }

  #wakeAt(time: number): void {
    this.#watchdog.leases.set(this, Math.min(time, this.safeUntil));
  }

  /** A lost lease is released too: it may be revoked, or within its margin, and still block others. */
  #sendRelease(cooldownMs: number | undefined): Promise<boolean> {
    const { name, leaseToken } = this.#request;
    const { retryMs } = this.#transport;
    const isRepeat = this.#state === "released";
    const remainingMs = isRepeat ? this.safeUntil - performance.now() : this.remainingMs();
    this.#state = "released";
    this.#watchdog.leases.clear(this);
    // There is no point in trying for long to end a lease that is about to end by itself.
    const endsFirst = !cooldownMs && remainingMs < retryMs;
    const giveUpAt = performance.now() + (endsFirst ? Math.max(remainingMs, minStayMs) : retryMs);
    return new PlainCall(
      this.#transport,
      { release: { name, leaseToken, cooldownMs } },
      ({ release }, attempts) => {
        // Finding nothing is no loss where an earlier attempt, or the clock, may have ended the lease.
        if (!release?.released && !isRepeat && attempts === 1 && performance.now() < this.safeUntil) {
          this.lose(this.#lossError("had ended before its release"));
        }
        return !this.loss;
      },
      giveUpAt,
    )
      .start()
      .catch((error: LockError) => {
        if (endsFirst && (error.code === "UNAVAILABLE" || this.loss)) return !this.loss;
        this.#release = undefined;
        throw error;
      });
  }

  #lossError(what: string): LockError {
    const message = `the lease on ${JSON.stringify(this.name)} ${what}`;
    return new LockError("LOST", message, this.#lastFailure && { cause: this.#lastFailure });
  }
}
