import { clearTimeout, realTime, setTimeout } from "./clock.js";
import { Gateways } from "./gateways.js";
import { isUnserved, type Session } from "./session.js";
import type { Endpoint } from "./stream.js";
import { homeTrialMs, minStayMs } from "./timing.js";

export interface HomeListener {
  /** How long calls wait for a home's connection to open. */
  readonly patienceMs: number;
  needsGateway(): boolean;
  /** Some names may have another route now. */
  changed(): void;
  mayHaveRoom(): void;
}

type State =
  /** It has no connection, and nothing is known against it. */
  | "closed"
  /** Its calls wait for the connection. */
  | "opening"
  /** It is still opening, and its calls go elsewhere. */
  | "slow"
  | "working"
  | "failed"
  /** It has failed, and gets calls again once it has answered a question from Redis. */
  | "onTrial";

/** One gateway, as the home of some names. It connects only when one of those is asked for. */
export class Home {
  readonly route: Gateways;
  #state: State = "closed";
  #nextTrialAt = 0;
  #trialName = "";
  #timer: NodeJS.Timeout | undefined;

  constructor(
    readonly seed: number,
    endpoint: Endpoint,
    private readonly listener: HomeListener,
  ) {
    this.route = new Gateways([endpoint], {
      // Even an unused session is watched, so that a waiter never moves to one that has long been silent.
      needsGateway: () => listener.needsGateway(),
      mayDial: (pending) => pending === 0 && this.#state !== "closed" && this.#state !== "failed",
      recovered: () => this.#opened(),
      mayHaveRoom: () => listener.mayHaveRoom(),
      failed: (session, hasEnded) => this.#failed(session, hasEnded),
    });
  }

  get isSlow(): boolean {
    return this.#state === "slow";
  }

  /** Whether a call for this name should go here. If it isn't connected, it starts to connect. */
  takes(name: string, mayWait: boolean): boolean {
    if (this.#state === "working") return true;
    if (this.#state === "closed") {
      this.#connect(mayWait ? "opening" : "slow");
    } else if (this.#state === "failed" && realTime.now() >= this.#nextTrialAt) {
      this.#trialName = name;
      this.#connect("onTrial");
    }
    return this.#state === "opening";
  }

  /** Operations in flight stay, so that no waiter loses its place. */
  leave(state: "closed" | "failed" = "failed", pauseMs: number = homeTrialMs): void {
    this.#nextTrialAt = realTime.now() + pauseMs;
    this.#enter(state);
    this.route.retire();
    this.listener.changed();
  }

  disconnect(): void {
    this.#enter(this.#state === "failed" || this.#state === "onTrial" ? "failed" : "closed");
    this.route.disconnect();
  }

  #connect(state: State): void {
    this.#enter(state);
    this.route.connect();
  }

  #enter(state: State): void {
    this.#state = state;
    clearTimeout(this.#timer);
    if (state === "opening") {
      this.#timer = setTimeout(() => this.#changeTo("slow"), this.listener.patienceMs).unref();
    } else if (state === "slow" || state === "onTrial") {
      this.#timer = setTimeout(() => this.leave(), homeTrialMs).unref();
    }
  }

  #changeTo(state: State): void {
    this.#enter(state);
    this.listener.changed();
  }

  #opened(): void {
    const session = this.route.current;
    if (this.#state !== "onTrial") {
      this.#changeTo("working");
      return;
    }
    // A gateway that has lost Redis still accepts sessions, and answers pings.
    session?.send(
      { id: 0, timeoutMs: homeTrialMs, inspect: { name: this.#trialName } },
      {
        isWaiting: false,
        answered: (answer) => {
          if (session === this.route.current && !isUnserved(answer)) this.#changeTo("working");
        },
        stalled() {},
        interrupted() {},
      },
    );
  }

  /** A gateway ends every session after some minutes, so the end of one that has lasted is no bad sign. */
  #failed(session: Session, hasEnded: boolean): void {
    if (session.ageMs > minStayMs && this.#state === "working") this.leave(hasEnded ? "closed" : "failed", 0);
    else this.leave();
  }
}
