import { status } from "@grpc/grpc-js";
import { Call, PlainCall } from "./call.js";
import { maxWaitMs } from "./checks.js";
import { LockError } from "./errors.js";
import { HeldLease } from "./lease.js";
import type { Request } from "./request.js";
import type { Session } from "./session.js";
import { onAbort } from "./signals.js";
import type { Answer, Operation } from "./stream.js";
import { lastSafeMoment } from "./timing.js";
import type { Transport } from "./transport.js";
import type { Watchdog } from "./watchdog.js";

/** Takes a lock. Every attempt has the same lease token, so all lead to one place and one lease. */
export class Acquisition extends Call<HeldLease | undefined> {
  readonly #request: Request;
  readonly #startedAt: number;
  readonly #waitUntil: number;
  #stopListening: (() => void) | undefined;
  /** Whether Redis may have a lease or a place of this token that nobody will use. */
  #mayLeaveTrace = false;

  /** Where the lock stays taken, the result is undefined or a BUSY error, as `whenBusy` says. */
  constructor(
    transport: Transport,
    private readonly watchdog: Watchdog,
    request: Request,
    private readonly whenBusy: "fail" | "undefined",
  ) {
    const now = performance.now();
    super(transport, now + request.waitMs + transport.retryMs);
    this.#request = request;
    this.#startedAt = now;
    this.#waitUntil = now + request.waitMs;
  }

  override attempt(): void {
    if (this.#request.signal?.aborted) this.#cancel();
    else super.attempt();
  }

  protected override began(): void {
    super.began();
    const { signal } = this.#request;
    if (signal) this.#stopListening = onAbort(signal, () => this.#cancel());
  }

  protected operation(now: number): Operation & { timeoutMs: number } {
    const { name, leaseToken, ttlMs, owner, mode, maxHolders, maxWaiters } = this.#request;
    // An endless wait goes on in the next session, which comes long before the cap.
    const waitMs = Math.min(Math.max(Math.ceil(this.#waitUntil - now), 0), maxWaitMs, this.#request.waitMs);
    this.#mayLeaveTrace = true;
    return {
      id: 0,
      timeoutMs: this.timeoutMs(now, waitMs),
      acquire: { name, leaseToken, ttlMs, waitMs, owner, mode, maxHolders, maxWaiters },
    };
  }

  protected accept({ acquire: grant }: Answer): void {
    const { ttlMs } = this.#request;
    const safeUntil = grant ? lastSafeMoment(this.sentAt, grant.waitedMs + grant.ttlMs, ttlMs) : 0;
    if (!grant || safeUntil - performance.now() < ttlMs / 3) {
      // Asking again renews the lease, or queues anew where it has run out.
      this.retry(`the grant arrived with too little left of its ${ttlMs} ms`);
      return;
    }
    this.#mayLeaveTrace = false;
    const term = { at: this.sentAt + grant.waitedMs, safeUntil };
    this.succeed(new HeldLease(this.transport, this.watchdog, this.#request, grant.fencingToken, term));
  }

  /** An earlier attempt, slow on its way, may take the lock again after the caller is done with it. */
  protected override acceptLate({ acquire: grant }: Answer): void {
    void this.result
      .catch(() => undefined)
      .then((lease) => {
        if (grant && grant.fencingToken !== lease?.fencingToken) this.#giveBack(grant.fencingToken);
      });
  }

  protected override refuse(code: status, message: string): void {
    this.#mayLeaveTrace = this.attempts > 1;
    if (code === status.ABORTED && this.whenBusy === "undefined") this.succeed(undefined);
    else super.refuse(code, message);
  }

  /** The time beyond the wait is for a fault at its very end, not for one that has lasted. */
  protected override mayRetry(now: number): boolean {
    const hasHadItsTime = now >= Math.max(this.#waitUntil, this.#startedAt + this.transport.retryMs);
    return super.mayRetry(now) && !(hasHadItsTime && this.failures > 3);
  }

  protected override abandon(session: Session, id: number): void {
    session.cancel(id);
  }

  protected override ended(): void {
    this.#stopListening?.();
    if (this.#mayLeaveTrace) this.#giveBack();
    super.ended();
  }

  #cancel(): void {
    const { name, signal } = this.#request;
    const message = `the wait for ${JSON.stringify(name)} was cancelled`;
    this.fail(new LockError("CANCELLED", message, { cause: signal?.reason }));
  }

  #giveBack(fencingToken?: number): void {
    const { name, leaseToken } = this.#request;
    // Where this fails too, the lease or the place runs out by itself.
    new PlainCall(this.transport, { release: { name, leaseToken, fencingToken } }, () => {})
      .start()
      .catch(() => {});
  }
}
