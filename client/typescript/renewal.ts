import { status } from "@grpc/grpc-js";
import type { RenewRequest } from "../../proto/generated/fenceline/v1/RenewRequest.js";
import { Call } from "./call.js";
import type { Session } from "./session.js";
import type { Answer, Operation } from "./stream.js";
import { minStayMs, renewalPatienceMs } from "./timing.js";
import type { Transport } from "./transport.js";

export interface Renewed {
  sentAt: number;
  ttlMs: number;
}

export interface RenewalTerms {
  fencingToken: number;
  /** The lease's last safe moment. */
  safeUntil: number;
  request: RenewRequest;
  /** The answer came after all, from a gateway that was only slow. */
  renewedLate(sentAt: number, ttlMs: number): void;
}

/** One attempt to renew. Retries are the lease's business, so that they hold up no other lease. */
export class Renewal extends Call<Renewed> {
  constructor(
    transport: Transport,
    private readonly terms: RenewalTerms,
  ) {
    super(transport, terms.safeUntil);
  }

  override answered(session: Session, answer: Answer): void {
    // A lease that is near its end can't wait to see whether this gateway recovers.
    if (answer.code === status.UNAVAILABLE && this.giveUpAt - performance.now() < 2 * minStayMs) {
      this.transport.gateways.leave(session, answer.message);
    }
    super.answered(session, answer);
  }

  protected operation(now: number): Operation & { timeoutMs: number } {
    return { id: 0, timeoutMs: this.timeoutMs(now), renew: this.terms.request };
  }

  protected accept({ renew }: Answer): void {
    if (renew?.fencingToken !== this.terms.fencingToken) this.retry("another lease was renewed");
    else this.succeed({ sentAt: this.sentAt, ttlMs: renew.ttlMs });
  }

  protected override acceptLate({ renew }: Answer): void {
    if (renew?.fencingToken === this.terms.fencingToken) this.terms.renewedLate(this.sentAt, renew.ttlMs);
  }

  protected override patienceMs(): number {
    return renewalPatienceMs(this.giveUpAt - this.sentAt);
  }

  protected override mayRetry(): boolean {
    return false;
  }

  // Renewals don't keep the process alive.
  protected override began(): void {}
  protected override ended(): void {}
}
