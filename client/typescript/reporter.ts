import { inspect } from "node:util";
import { realTime } from "./clock.js";
import { LockError } from "./errors.js";
import { lastingAttemptMs, reportEveryMs } from "./timing.js";
import type { Transport } from "./transport.js";
import type { ErrorHandler } from "./types.js";

const lastOutageReport = new WeakMap<Reporter | Transport, number>();

/** Speaks for a candidate or a watcher, which has no caller that an error could reach. */
export class Reporter {
  #failingSince: number | undefined;

  constructor(
    private readonly transport: Transport,
    private readonly subject: string,
    private readonly onError: ErrorHandler | undefined,
  ) {}

  /** One failure is routine, since gateways stop and connections age. A whole retry time of them isn't. */
  attemptFailed(error: LockError, sentAt: number): void {
    const now = realTime.now();
    if (this.#failingSince === undefined || now - sentAt > lastingAttemptMs) this.#failingSince = now;
    if (now - this.#failingSince >= this.transport.retryMs) this.outage(error);
  }

  /** A call that had to wait has been served. */
  served(): void {
    this.#failingSince = undefined;
  }

  outage(cause: LockError): void {
    // A client may have thousands of watchers, and one warning says it for all.
    const speaker = this.onError ? this : this.transport;
    const now = realTime.now();
    if (now - (lastOutageReport.get(speaker) ?? -Infinity) < reportEveryMs) return;
    lastOutageReport.set(speaker, now);
    this.#tell(new LockError(cause.code, `${this.subject} keeps trying: ${cause.message}`, { cause }));
  }

  problem(what: string, cause?: unknown): void {
    const why = cause === undefined ? "" : `: ${(cause as Error | null)?.message ?? inspect(cause)}`;
    this.#tell(new Error(`${this.subject} ${what}${why}`, { cause }));
  }

  #tell(error: Error): void {
    (async () => (this.onError ?? warn)(error))().catch(() => warn(error));
  }
}

function warn({ message, cause }: Error): void {
  // The stack of a callback's own error shows where to look.
  const detail = cause instanceof LockError ? undefined : (cause as Error | undefined)?.stack;
  process.emitWarning(message, { type: "FencelineWarning", ...(detail && { detail }) });
}
