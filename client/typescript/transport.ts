import { Alarms } from "./alarms.js";
import type { Call } from "./call.js";
import type { Endpoint } from "./endpoint.js";
import { closedError, errorFromStatus } from "./errors.js";
import { Gateways } from "./gateways.js";
import { closeGraceMs } from "./timing.js";

/** What the calls of one client share: the gateways, one timer, and a hold on the process. */
export class Transport {
  readonly gateways: Gateways;
  /** Every call that hasn't ended has an alarm. */
  readonly calls = new Alarms<Call<unknown>>();
  /** The calls that wait for a connection, oldest first. */
  readonly unsent = new Set<Call<unknown>>();
  closed = false;
  #pending = 0;
  #keepAlive: NodeJS.Timeout | undefined;
  #onIdle: (() => void) | undefined;

  constructor(
    endpoints: readonly Endpoint[],
    readonly retryMs: number,
    holdsLeases: () => boolean,
  ) {
    this.gateways = new Gateways(endpoints, {
      needsGateway: () => this.unsent.size > 0 || holdsLeases(),
      connected: () => {
        for (const call of this.unsent) call.attempt();
      },
      refused: (code, message) => {
        for (const call of this.unsent) call.fail(errorFromStatus(code, message));
      },
    });
  }

  /** Keeps the process alive, and `close` waiting, until the matching `end`. */
  begin(): void {
    if (this.#pending++ > 0 || this.closed) return;
    this.#keepAlive ??= setInterval(() => {}, 3_600_000);
    this.#keepAlive.ref();
  }

  end(): void {
    if (--this.#pending > 0) return;
    this.#keepAlive?.unref();
    this.#onIdle?.();
  }

  /** Gives true once nothing is pending, or false where that takes too long. */
  idle(): Promise<boolean> {
    if (this.#pending === 0) return Promise.resolve(true);
    return new Promise((resolve) => {
      this.#onIdle = () => resolve(true);
      setTimeout(resolve, closeGraceMs, false).unref();
    });
  }

  close(): void {
    this.closed = true;
    for (const call of [...this.calls.all]) call.fail(closedError());
    this.gateways.close();
    clearInterval(this.#keepAlive);
  }
}
