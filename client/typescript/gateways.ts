import { clearTimeout, realTime, setTimeout } from "./clock.js";
import { isAboutCredentials } from "./errors.js";
import { Session, type SessionOwner } from "./session.js";
import type { Connection, Endpoint } from "./stream.js";
import {
  backoffMs,
  dialStaggerMs,
  maxStreamBytes,
  maxUnreadBytes,
  minQuickDials,
  minStayMs,
  rollOverBytes,
} from "./timing.js";

export interface GatewaysListener {
  needsGateway(): boolean;
  /** Whether to dial, beside the dials that are pending. */
  mayDial(pending: number): boolean;
  /** `mayDial` has said no. */
  stoppedDialing?(): void;
  /** A session has opened, or the one in doubt works after all. */
  recovered(): void;
  mayHaveRoom(): void;
  /** The credentials were turned down. */
  refused?(code: number, message: string): void;
  /** A dial has failed, or the current session has ended or is in doubt. */
  failed?(session: Session, hasEnded: boolean): void;
}

/** A session stays the current one until it ends, or until its replacement is open. */
type Current =
  | { state: "good"; session: Session }
  /** Its stream is nearly as long as a proxy allows. */
  | { state: "long"; session: Session; maxBytes: number }
  /** It is silent, slow or failing. Only renewals go to it, until it shows that it works. */
  | { state: "doubted"; session: Session; since: number }
  | { state: "none"; session: undefined };

const none: Current = { state: "none", session: undefined };

/** Chooses the session that new operations go to, and opens another when that one must be replaced. */
export class Gateways implements SessionOwner {
  #current = none;
  /** The "long" session before the current one. New operations wait until the gateway has read it all. */
  #predecessor: Session | undefined;
  readonly #sessions = new Set<Session>();
  readonly #dialing = new Set<Session>();
  readonly #problems = new Map<Endpoint, string>();
  #turn = 0;
  /** Connections made since the last one that worked. */
  #dials = 0;
  #nextDial: NodeJS.Timeout | undefined;

  constructor(
    private readonly endpoints: readonly Endpoint[],
    private readonly listener: GatewaysListener,
  ) {}

  /** What last went wrong at each address. */
  get problems(): string {
    return this.endpoints
      .map((each) => `${each.address}: ${this.#problems.get(each) ?? each.explain("no answer")}`)
      .join("; ");
  }

  /** Whether there is a session, and it isn't in doubt. */
  get isHealthy(): boolean {
    return this.#current.state === "good" || this.#current.state === "long";
  }

  /** The session for a renewal, which is sent even if the session is full or in doubt. */
  get current(): Session | undefined {
    return this.#current.session;
  }

  /** The session for any other operation, if it can take one now. */
  get withRoom(): Session | undefined {
    const current = this.#current;
    if (current.state === "none" || current.state === "doubted" || this.#predecessor) return undefined;
    if (current.state === "long" && current.session.writtenBytes >= current.maxBytes) return undefined;
    return current.session.unreadBytes < maxUnreadBytes ? current.session : undefined;
  }

  /** Starts dialing, unless the current session is good or a dial is due already. */
  connect(): void {
    if (this.#current.state !== "good" && !this.#nextDial) this.#dial();
  }

  /** Looks for a replacement. Operations in flight stay, so that no waiter loses its place. */
  doubt(session: Session, problem: string): void {
    if (session !== this.current || this.#current.state === "doubted") return;
    this.#replace(session, problem, { state: "doubted", session, since: realTime.now() });
  }

  /** Gives up the current session without a replacement. It closes once its operations are done. */
  retire(): void {
    const session = this.current;
    this.#current = none;
    this.#predecessor = undefined;
    this.dropDials();
    session?.retire();
  }

  dropDials(): void {
    for (const session of this.#dialing) this.#close(session);
    this.#stopDialing();
  }

  /** The next call connects again. */
  disconnect(): void {
    for (const session of this.#sessions) this.#close(session);
    this.#stopDialing();
    this.#current = none;
    this.#predecessor = undefined;
    this.#dials = 0;
  }

  reliesOn(session: Session): boolean {
    return session === this.current && this.listener.needsGateway();
  }

  opened(session: Session): void {
    this.#dialing.delete(session);
    this.dropDials();
    this.#problems.delete(session.connection.endpoint);
    const old = this.#current;
    this.#current = { state: "good", session };
    this.#predecessor = old.state === "long" ? old.session : undefined;
    old.session?.retire();
    this.listener.recovered();
  }

  heard(session: Session): void {
    const current = this.#current;
    if (session === this.#predecessor && session.unreadBytes === 0) this.#predecessor = undefined;
    // A session in doubt is trusted again only after a replacement has had time to open.
    if (
      current.state === "doubted" &&
      current.session === session &&
      realTime.now() - current.since > dialStaggerMs
    ) {
      this.#current = { state: "good", session };
      this.#stopDialing();
      this.listener.recovered();
    } else {
      this.listener.mayHaveRoom();
    }
  }

  wrote(session: Session): void {
    if (session.writtenBytes < rollOverBytes || session !== this.current || this.#current.state !== "good")
      return;
    this.#current = { state: "long", session, maxBytes: maxStreamBytes };
    if (session.connection.acceptsStreams) this.#open(session.connection);
    else this.#dialSoon();
  }

  silent(session: Session, problem: string): void {
    this.doubt(session, problem);
    this.#stopWaitingFor(session);
  }

  ended(session: Session, code: number, message: string): void {
    this.#sessions.delete(session);
    if (session === this.current) this.#replace(session, message, none);
    this.#stopWaitingFor(session);
    if (!this.#dialing.delete(session)) return;
    this.#problems.set(session.connection.endpoint, message);
    if (this.#current.state === "long") {
      // No new stream could be opened. One that a proxy may cut is better than none.
      this.#current.maxBytes = Infinity;
      this.listener.mayHaveRoom();
    }
    if (isAboutCredentials(code) && !this.isHealthy) this.listener.refused?.(code, message);
    if (this.#current.state !== "good") this.#dialSoon();
    this.listener.failed?.(session, true);
  }

  #replace(session: Session, problem: string, meanwhile: Current): void {
    this.#current = meanwhile;
    this.#problems.set(session.connection.endpoint, problem);
    if (session.hasServed || session.ageMs > minStayMs) this.#dials = 0;
    this.#dialSoon();
    this.listener.failed?.(session, meanwhile === none);
  }

  #stopWaitingFor(session: Session): void {
    if (session !== this.#predecessor) return;
    this.#predecessor = undefined;
    this.listener.mayHaveRoom();
  }

  /** Tries each address once without a pause. */
  #dialSoon(): void {
    const beyondFirstRound = this.#dials - this.endpoints.length;
    this.#dialIn(beyondFirstRound < 0 ? 0 : backoffMs(beyondFirstRound));
  }

  #dialIn(delayMs: number): void {
    clearTimeout(this.#nextDial);
    this.#nextDial = setTimeout(() => this.#dial(), delayMs).unref();
  }

  #stopDialing(): void {
    clearTimeout(this.#nextDial);
    this.#nextDial = undefined;
  }

  #dial(): void {
    this.#nextDial = undefined;
    if (!this.listener.mayDial(this.#dialing.size)) {
      this.#dials = 0;
      this.listener.stoppedDialing?.();
      return;
    }
    if (this.#current.state === "doubted") this.#current.session.ping();
    this.#dials++;
    this.#open((this.endpoints[this.#turn++ % this.endpoints.length] as Endpoint).connect());
  }

  #open(connection: Connection): void {
    const session = new Session(connection, this);
    this.#sessions.add(session);
    this.#dialing.add(session);
    // If a whole round of dials hangs, the gateways may have too many connections already. So slow down.
    const hungRounds = Math.floor(this.#dialing.size / Math.max(this.endpoints.length, minQuickDials));
    this.#dialIn(dialStaggerMs * 4 ** hungRounds);
  }

  #close(session: Session): void {
    session.close();
    this.#sessions.delete(session);
    this.#dialing.delete(session);
  }
}
