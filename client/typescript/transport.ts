import { type Alarm, Alarms } from "./alarms.js";
import {
  clearInterval,
  clearTimeout,
  RunningTime,
  realTime,
  setImmediate,
  setInterval,
  setTimeout,
} from "./clock.js";
import {
  closedError,
  errorFromStatus,
  isAboutCredentials,
  type LockError,
  status,
  unavailable,
} from "./errors.js";
import { Gateways } from "./gateways.js";
import { Homes } from "./homes.js";
import { isUnserved, type Sender, type Session } from "./session.js";
import type { Answer, Endpoint, Operation } from "./stream.js";
import {
  answerSlackMs,
  attemptMs,
  backoffMs,
  closeGraceMs,
  dialStaggerMs,
  minStayMs,
  renewalPatienceMs,
} from "./timing.js";

/** What every attempt of one call has in common. */
export interface Plan {
  readonly kind: "renew" | "release" | "acquire" | "watch" | "query";
  /** In running time. */
  readonly giveUpAt: number;
  /** Makes the operation, at the real time when it is sent. */
  operation(now: number): Operation;
}

/** How an attempt ended. `sentAt` is in real time, and `lateAnswer` may never resolve. */
export type Outcome =
  | { kind: "answered"; sentAt: number; answer: Answer }
  /** Its result is unknown, and another attempt may do better. */
  | { kind: "failed"; sentAt: number; problem: string; lateAnswer: Promise<Answer> }
  /** The call is over. */
  | { kind: "abandoned"; error: LockError; wasSent: boolean; lateAnswer: Promise<Answer> };

/** Counts the attempts that failed one soon after another. The count restarts after an attempt that lasted. */
export function failuresAfter(failures: number, sentAt: number): number {
  return realTime.now() - sentAt > minStayMs ? 1 : failures + 1;
}

/** The first retry goes at once. */
export function retryDelayMs(failures: number): number {
  return failures <= 1 ? 0 : backoffMs(failures - 1);
}

/** Sends a request until a gateway serves it or `limitMs` is up, and returns its OK answer. */
export async function call(
  transport: Transport,
  kind: "release" | "query",
  request: Operation,
  limitMs = transport.retryMs,
): Promise<{ answer: Answer; attempts: number }> {
  const giveUpAt = transport.clock.now() + limitMs;
  let plan: Plan = { kind, giveUpAt, operation: () => ({ id: 0, timeoutMs: 0, ...request }) };
  transport.begin();
  try {
    for (let attempts = 1, failures = 0; ; attempts++) {
      const outcome = await new Attempt(transport, plan, retryDelayMs(failures)).outcome;
      if (outcome.kind === "abandoned") throw outcome.error;
      if (outcome.kind === "answered") {
        const { answer } = outcome;
        if (answer.code !== status.OK) throw errorFromStatus(answer.code, answer.message);
        return { answer, attempts };
      }
      if (kind === "query" && transport.keepTrying(outcome.problem))
        plan = { ...plan, giveUpAt: transport.clock.now() + limitMs };
      if (transport.clock.now() >= plan.giveUpAt) throw unavailable(outcome.problem);
      failures = failuresAfter(failures, outcome.sentAt);
    }
  } finally {
    transport.end();
  }
}

/** What the calls of one client share: the gateways, the queues, a clock, and a hold on the process. */
export class Transport {
  /** The route to any gateway that works. It takes every operation that no home takes. */
  readonly gateways: Gateways;
  readonly #homes: Homes;
  readonly clock: RunningTime = new RunningTime(() => this.#pending + this.attempts.all.length > 0);
  /** Every attempt that hasn't ended has an alarm. */
  readonly attempts = new Alarms<Attempt>(this.clock);
  /** The attempts that wait to be sent, oldest first. An earlier queue goes ahead of a later one. */
  readonly #queues = { renew: new Queue(), release: new Queue(), other: new Queue() };
  readonly #queuesInOrder = Object.values(this.#queues);
  /** The attempts whose answer is overdue. They go on waiting for it until there is a better session. */
  readonly stalled = new Set<Attempt>();
  isClosed = false;
  #pending = 0;
  /** How many of `#pending` are work inside `withLock`. `close` waits for them only until its grace ends. */
  #working = 0;
  #keepAlive: NodeJS.Timeout | undefined;
  #endClose: (() => void) | undefined;

  constructor(
    endpoints: readonly Endpoint[],
    readonly retryMs: number,
    holdsLeases: () => boolean,
    readonly keepTrying: (problem: string) => boolean,
  ) {
    const needsGateway = (): boolean => this.attempts.all.length > 0 || holdsLeases();
    const mayHaveRoom = (): void => this.#sendQueued();
    const changed = (): void => {
      for (const attempt of this.stalled)
        if (this.routeOf(attempt.plan).isHealthy) attempt.fail("no answer in time");
      this.#sendQueued();
    };
    const patienceMs = Math.min(dialStaggerMs, retryMs / 2);
    this.#homes = new Homes(endpoints, { patienceMs, needsGateway, changed, mayHaveRoom });
    this.gateways = new Gateways(endpoints, {
      needsGateway,
      mayDial: needsGateway,
      stoppedDialing: () => {
        // A home has served the calls. A dial that hangs would keep the process alive.
        if (this.#homes.areInUse) this.gateways.dropDials();
      },
      recovered: () => {
        this.#homes.update();
        changed();
      },
      mayHaveRoom,
      refused: (code, message) => {
        for (const attempt of this.attempts.all.filter((each) => each.isQueued)) {
          attempt.abandon(errorFromStatus(code, message));
        }
      },
    });
  }

  queueOf({ kind }: Plan): Queue {
    return this.#queues[kind === "renew" || kind === "release" ? kind : "other"];
  }

  routeOf(plan: Plan): Gateways {
    if (!this.#homes.areInUse || (plan.kind !== "acquire" && plan.kind !== "release")) return this.gateways;
    // The name is the same at any time.
    const { acquire, release } = plan.operation(0);
    return this.#homes.routeOf((acquire ?? release)?.name ?? "") ?? this.gateways;
  }

  /** The session that can take a new attempt now, without overtaking one that is queued. */
  sessionForNew(plan: Plan): Session | undefined {
    return this.queueOf(plan).first() ? undefined : this.#sessionFor(plan);
  }

  /** Keeps the process alive, and `close` waiting, until the matching `end`. */
  begin(): void {
    if (this.#pending++ > 0) return;
    this.#keepAlive ??= setInterval(() => {}, 3_600_000);
    this.#keepAlive.ref();
  }

  end(): void {
    if (--this.#pending > 0) return;
    this.#keepAlive?.unref();
    if (this.isClosed) this.#disconnectIfIdle();
  }

  beginWork(): void {
    this.#working++;
    this.begin();
  }

  endWork(): void {
    if (this.#working === 0) return;
    this.#working--;
    this.end();
  }

  /** Ends the waits at once, and the queries after a grace. Releases go on, and may connect again. */
  close(): Promise<void> {
    this.isClosed = true;
    this.#abandonAll("acquire");
    this.#abandonAll("watch");
    this.#disconnectIfIdle();
    return new Promise((resolve) => {
      const grace = setTimeout(() => {
        this.#abandonAll("query");
        while (this.#working > 0) this.endWork();
        resolve();
      }, closeGraceMs);
      this.#endClose = () => {
        clearTimeout(grace);
        resolve();
      };
    });
  }

  #abandonAll(kind: Plan["kind"]): void {
    for (const attempt of [...this.attempts.all])
      if (attempt.plan.kind === kind) attempt.abandon(closedError());
  }

  /** Deferred, so that releases in a row share a connection. */
  #disconnectIfIdle(): void {
    setImmediate(() => {
      if (this.#pending > 0) return;
      this.gateways.disconnect();
      this.#homes.disconnect();
      clearInterval(this.#keepAlive);
      this.#keepAlive = undefined;
      this.#endClose?.();
    });
  }

  #sessionFor(plan: Plan): Session | undefined {
    if (plan.kind === "renew") return this.gateways.current;
    return plan.kind !== "release" && this.#queues.release.first() ? undefined : this.routeOf(plan).withRoom;
  }

  #sendQueued(): void {
    for (const queue of this.#queuesInOrder) {
      for (let attempt = queue.first(); attempt; attempt = queue.first()) {
        const session = this.#sessionFor(attempt.plan);
        if (!session) break;
        attempt.send(session);
      }
    }
  }
}

/** It skips the attempts that are no longer queued. A Set would cause far more garbage collection. */
class Queue {
  #newest: Attempt[] = [];
  /** In reverse order. */
  #oldest: Attempt[] = [];

  add(attempt: Attempt): void {
    // Drops those that have given up, so that they don't pile up during an outage.
    this.first();
    this.#newest.push(attempt);
  }

  first(): Attempt | undefined {
    for (;;) {
      if (this.#oldest.length === 0) {
        if (this.#newest.length === 0) return undefined;
        this.#oldest = this.#newest.reverse();
        this.#newest = [];
      }
      const attempt = this.#oldest[this.#oldest.length - 1] as Attempt;
      if (attempt.isQueued) return attempt;
      this.#oldest.pop();
    }
  }
}

type State =
  | { name: "pausing" | "queued" | "ended" }
  | { name: "sent" | "stalled"; session: Session; id: number; sentAt: number };

const [pausing, queued, ended]: [State, State, State] = [
  { name: "pausing" },
  { name: "queued" },
  { name: "ended" },
];

/** One sending of one operation. It starts after `delayMs`. */
export class Attempt implements Alarm, Sender {
  dueAt = 0;
  slot = -1;
  #state = pausing;
  #resolve!: (outcome: Outcome) => void;
  #resolveLate: ((answer: Answer) => void) | undefined;
  readonly outcome = new Promise<Outcome>((resolve) => {
    this.#resolve = resolve;
  });

  constructor(
    private readonly transport: Transport,
    readonly plan: Plan,
    delayMs = 0,
  ) {
    if (delayMs > 0) transport.attempts.set(this, transport.clock.now() + delayMs);
    else this.#start();
  }

  get isWaiting(): boolean {
    return this.#state !== ended;
  }

  get isQueued(): boolean {
    return this.#state === queued;
  }

  send(session: Session): void {
    const { clock, attempts, gateways } = this.transport;
    const sentAt = realTime.now();
    const now = clock.now(sentAt);
    const leftMs = this.plan.giveUpAt - now;
    const operation = this.plan.operation(sentAt);
    const timeoutMs = Math.ceil(
      Math.max(1, Math.min(((operation.acquire ?? operation.watch)?.waitMs ?? 0) + attemptMs, leftMs)),
    );
    operation.timeoutMs = timeoutMs;
    session.send(operation, this);
    this.#state = { name: "sent", session, id: operation.id as number, sentAt };
    attempts.set(
      this,
      now + (this.plan.kind === "renew" ? renewalPatienceMs(leftMs) : timeoutMs + answerSlackMs),
    );
    if (session === gateways.current && !gateways.isHealthy) this.stalled("no answer in time");
  }

  answered(answer: Answer): void {
    const state = this.#state;
    if (!("session" in state)) {
      this.#resolveLate?.(answer);
    } else if (isUnserved(answer)) {
      // The gateway may be stopping or cut off from Redis, but the next may be no better.
      const { session } = state;
      const isUrgent =
        this.plan.kind === "renew" && this.plan.giveUpAt - this.transport.clock.now() < 2 * minStayMs;
      if (isUrgent || !session.hasServed || session.ageMs > minStayMs)
        session.owner.doubt(session, answer.message);
      this.fail(answer.message);
    } else {
      this.#end({ kind: "answered", sentAt: state.sentAt, answer });
    }
  }

  stalled(problem: string): void {
    const state = this.#state;
    if (state.name !== "sent") return;
    state.session.owner.doubt(state.session, problem);
    if (this.transport.routeOf(this.plan).isHealthy) {
      this.fail(problem);
    } else {
      state.name = "stalled";
      this.transport.stalled.add(this);
      this.#awaitGateway();
    }
  }

  interrupted(code: number, message: string): void {
    if (isAboutCredentials(code)) this.abandon(errorFromStatus(code, message));
    else this.fail(message);
  }

  ring(): void {
    if (this.#state.name === "pausing") this.#start();
    else if (this.#state.name === "sent") this.stalled("no answer in time");
    else this.abandon(unavailable(this.transport.gateways.problems));
  }

  /** Ends an attempt that was sent, so that its call can make another. */
  fail(problem: string): void {
    const state = this.#state;
    if (!("session" in state)) return;
    const { address } = state.session.connection.endpoint;
    this.#end({
      kind: "failed",
      sentAt: state.sentAt,
      problem: `${address}: ${problem}`,
      lateAnswer: this.#lateAnswer(),
    });
  }

  abandon(error: LockError): void {
    const state = this.#state;
    if (state === ended) return;
    const wasSent = "session" in state;
    if (wasSent && (this.plan.kind === "acquire" || this.plan.kind === "watch"))
      state.session.cancel(state.id);
    this.#end({ kind: "abandoned", error, wasSent, lateAnswer: this.#lateAnswer() });
  }

  #start(): void {
    const session = this.transport.sessionForNew(this.plan);
    if (session) {
      this.send(session);
    } else {
      this.#state = queued;
      this.transport.queueOf(this.plan).add(this);
      this.#awaitGateway();
    }
  }

  #awaitGateway(): void {
    const { attempts, clock, gateways, retryMs } = this.transport;
    attempts.set(this, Math.min(this.plan.giveUpAt, clock.now() + retryMs));
    gateways.connect();
  }

  #lateAnswer(): Promise<Answer> {
    return new Promise((resolve) => {
      this.#resolveLate = resolve;
    });
  }

  #end(outcome: Outcome): void {
    if (this.#state.name === "stalled") this.transport.stalled.delete(this);
    this.#state = ended;
    this.transport.attempts.clear(this);
    this.#resolve(outcome);
  }
}
