import { status } from "@grpc/grpc-js";
import type { Alarm } from "./alarms.js";
import { closedError, errorFromStatus, LockError } from "./errors.js";
import { isAboutCredentials } from "./gateways.js";
import type { Sender, Session } from "./session.js";
import type { Answer, Operation } from "./stream.js";
import { answerSlackMs, attemptMs, backoffMs, minStayMs } from "./timing.js";
import type { Transport } from "./transport.js";

/** One request, sent again until a gateway serves it or its time is up. */
export abstract class Call<T> implements Alarm, Sender {
  dueAt = 0;
  slot = -1;
  /** Of the latest attempt. */
  sentAt = 0;
  attempts = 0;
  /** Attempts that failed in quick succession. */
  protected failures = 0;
  #state: "unsent" | "sent" | "pausing" | "ended" = "unsent";
  #session: Session | undefined;
  #id = 0;
  #resolve!: (value: unknown) => void;
  #reject!: (error: LockError) => void;
  readonly result = new Promise<T>((resolve, reject) => {
    this.#resolve = resolve as (value: unknown) => void;
    this.#reject = reject;
  });

  constructor(
    protected readonly transport: Transport,
    protected readonly giveUpAt: number,
  ) {}

  /** The operation of an attempt that is sent now. */
  protected abstract operation(now: number): Operation & { timeoutMs: number };

  /** Handles an OK answer, by `succeed` or `retry`. */
  protected abstract accept(answer: Answer): void;

  /** Handles an OK answer to an attempt that was given up on. */
  protected acceptLate(_answer: Answer): void {}

  /** Handles an answer that is neither OK nor worth another attempt. */
  protected refuse(code: status, message: string): void {
    this.fail(errorFromStatus(code, message));
  }

  /** How long an attempt may go unanswered. */
  protected patienceMs(timeoutMs: number): number {
    return timeoutMs + answerSlackMs;
  }

  protected mayRetry(now: number): boolean {
    return now < this.giveUpAt;
  }

  /** Runs once, with the first attempt. */
  protected began(): void {
    this.transport.begin();
  }

  /** Runs once, after `began`. */
  protected ended(): void {
    this.transport.end();
  }

  /** The time-out of an attempt that may rightly be held for `waitMs`. */
  protected timeoutMs(now: number, waitMs = 0): number {
    return Math.ceil(Math.max(1, Math.min(waitMs + attemptMs, this.giveUpAt - now)));
  }

  start(): Promise<T> {
    this.began();
    if (this.transport.closed) this.fail(closedError());
    else this.attempt();
    return this.result;
  }

  attempt(): void {
    const { gateways, calls, unsent, retryMs } = this.transport;
    const now = performance.now();
    this.#session = gateways.current;
    if (!this.#session) {
      this.#state = "unsent";
      unsent.add(this);
      calls.set(this, Math.min(this.giveUpAt, now + retryMs));
      gateways.connect();
      return;
    }
    if (unsent.size > 0) unsent.delete(this);
    const operation = this.operation(now);
    this.#state = "sent";
    this.sentAt = now;
    this.attempts++;
    this.#id = this.#session.send(operation, this);
    calls.set(this, now + this.patienceMs(operation.timeoutMs));
  }

  awaits(session: Session, id: number): boolean {
    return this.#state === "sent" && session === this.#session && id === this.#id;
  }

  answered(session: Session, answer: Answer): void {
    if (!this.awaits(session, answer.id)) {
      if (answer.code === status.OK) this.acceptLate(answer);
      return;
    }
    this.#state = "pausing";
    if (answer.code === status.OK) {
      this.accept(answer);
    } else if (answer.code === status.UNAVAILABLE || answer.code === status.DEADLINE_EXCEEDED) {
      this.transport.gateways.doubt(session, answer.message);
      this.retry(answer.message);
    } else {
      this.refuse(answer.code, answer.message);
    }
  }

  interrupted(code: status, message: string): void {
    if (isAboutCredentials(code)) this.fail(errorFromStatus(code, message));
    else this.retry(message);
  }

  ring(): void {
    if (this.#state === "pausing") {
      this.attempt();
    } else if (this.#session) {
      this.transport.gateways.leave(this.#session, "no answer in time");
      this.retry("no answer in time");
    } else {
      this.fail(
        new LockError("UNAVAILABLE", `no gateway is available (${this.transport.gateways.problems})`),
      );
    }
  }

  fail(error: LockError): void {
    if (this.#state === "ended") return;
    if (this.#state === "sent") this.abandon(this.#session as Session, this.#id);
    this.transport.unsent.delete(this);
    this.#reject(error);
    this.#end();
  }

  /** The call fails while this attempt has no answer. */
  protected abandon(_session: Session, _id: number): void {}

  protected succeed(value: T): void {
    this.#resolve(value);
    this.#end();
  }

  protected retry(problem: string): void {
    const now = performance.now();
    // A wait that ends with its session has not failed quickly, however often that happens.
    this.failures = now - this.sentAt > minStayMs ? 1 : this.failures + 1;
    if (!this.mayRetry(now)) {
      const address = this.#session?.endpoint.address;
      this.fail(new LockError("UNAVAILABLE", `no gateway is available (${address}: ${problem})`));
    } else if (this.failures === 1) {
      this.attempt();
    } else {
      this.#state = "pausing";
      this.transport.calls.set(this, now + backoffMs(this.failures - 1));
    }
  }

  #end(): void {
    this.#state = "ended";
    this.transport.calls.clear(this);
    this.ended();
  }
}

/** A call whose attempts are all alike. `read` turns its OK answer into the result. */
export class PlainCall<T> extends Call<T> {
  constructor(
    transport: Transport,
    private readonly request: Operation,
    private readonly read: (answer: Answer, attempts: number) => T,
    giveUpAt = performance.now() + transport.retryMs,
  ) {
    super(transport, giveUpAt);
  }

  protected operation(now: number): Operation & { timeoutMs: number } {
    return { id: 0, timeoutMs: this.timeoutMs(now), ...this.request };
  }

  protected accept(answer: Answer): void {
    this.succeed(this.read(answer, this.attempts));
  }
}
