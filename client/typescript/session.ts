import { clearInterval, realTime, setImmediate, setInterval, setTimeout } from "./clock.js";
import { status } from "./errors.js";
import { modes } from "./options.js";
import type { Answer, Connection, Operation, Stream, StreamListener } from "./stream.js";
import {
  dialTimeoutMs,
  lingerMs,
  maxUnreadBytes,
  tickMs,
  ticksBeforeClosing,
  ticksBeforeLeaving,
  ticksBetweenPings,
} from "./timing.js";

/** Small messages let the client, the gateway and Redis work at the same time. */
const maxOperationsPerMessage = 32;

/** Whether the gateway couldn't serve an operation, which another gateway may. */
export function isUnserved({ code }: Answer): boolean {
  return code === status.UNAVAILABLE || code === status.DEADLINE_EXCEEDED;
}

/** Whoever sent an operation. It hears the answer even if it has stopped waiting. */
export interface Sender {
  readonly isWaiting: boolean;
  answered(answer: Answer): void;
  /** The gateway has gone silent. The answer may still come. */
  stalled(problem: string): void;
  /** The answer will never come. */
  interrupted(code: number, message: string): void;
}

export interface SessionOwner {
  /** Whether this session must be watched even while it has no operation in flight. */
  reliesOn(session: Session): boolean;
  opened(session: Session): void;
  /** Answers have come, so the gateway is running and has read more. */
  heard(session: Session): void;
  wrote(session: Session): void;
  doubt(session: Session, problem: string): void;
  silent(session: Session, problem: string): void;
  ended(session: Session, code: number, message: string): void;
}

/** One stream to one gateway: batches operations, routes answers, and notices silence. */
export class Session implements StreamListener {
  /** Whether it has answered any operation with something other than UNAVAILABLE. */
  hasServed = false;
  writtenBytes = 0;
  readonly #stream: Stream;
  readonly #ticker = setInterval(() => this.#tick(), tickMs).unref();
  #state: "dialing" | "open" | "retired" = "dialing";
  #openedAt = Infinity;
  #senders = new Map<number, Sender>();
  #outbox: Operation[] = [];
  #isFlushDue = false;
  #isBusy = false;
  #lingerTimer: NodeJS.Timeout | undefined;
  #lastAcquire: Operation | undefined;
  #lastId = 0;
  /** Oldest first. A gateway reads in order, so an answer shows that it has read every earlier id. */
  readonly #unreadMessages: { lastId: number; endsAtByte: number }[] = [];
  #readBytes = 0;
  #pingedAtByte = 0;
  #watchedTicks = 0;
  #silentTicks = 0;
  #unwantedTicks = 0;

  constructor(
    readonly connection: Connection,
    readonly owner: SessionOwner,
  ) {
    this.#stream = connection.openStream(this);
  }

  get ageMs(): number {
    return realTime.now() - this.#openedAt;
  }

  /** What the gateway hasn't yet shown that it has read. */
  get unreadBytes(): number {
    return this.writtenBytes - this.#readBytes;
  }

  /** Gives the operation its id. */
  send(operation: Operation, sender: Sender): void {
    operation.id = ++this.#lastId;
    this.#senders.set(operation.id, sender);
    this.#post(operation, this.#joinsQueue(operation));
    if (operation.acquire) this.#lastAcquire = operation;
  }

  cancel(id: number): void {
    this.#post({ id, cancel: {} });
  }

  /** Sends all that is queued, and asks the gateway to show that it has read it. */
  ping(): void {
    this.#outbox.push({ id: ++this.#lastId, ping: {} });
    this.#write();
    this.#pingedAtByte = this.writtenBytes;
  }

  /** Takes no more operations, and closes once those that it has are done. */
  retire(): void {
    this.#state = "retired";
    this.ping();
  }

  close(): void {
    clearInterval(this.#ticker);
    this.#stream.destroy();
  }

  accepted(): void {
    this.#state = "open";
    this.#silentTicks = 0;
    this.#openedAt = realTime.now();
    this.owner.opened(this);
  }

  answered(answers: Answer[]): void {
    this.#silentTicks = 0;
    this.#isBusy = this.#senders.size > 1;
    let highestId = 0;
    for (const answer of answers) {
      highestId = Math.max(highestId, answer.id);
      const sender = this.#senders.get(answer.id);
      if (!sender) continue;
      this.#senders.delete(answer.id);
      this.hasServed ||= answer.code !== status.UNAVAILABLE;
      sender.answered(answer);
    }
    for (
      let next = this.#unreadMessages[0];
      next && next.lastId <= highestId;
      next = this.#unreadMessages[0]
    ) {
      this.#readBytes = next.endsAtByte;
      this.#unreadMessages.shift();
    }
    this.owner.heard(this);
  }

  ended(code: number, message: string): void {
    this.close();
    this.owner.ended(this, code, message);
    for (const sender of this.#senders.values()) sender.interrupted(code, message);
  }

  /** Whether it will wait behind this session's last Acquire, so that its turn can't come yet. */
  #joinsQueue({ acquire }: Operation): boolean {
    const last = this.#lastAcquire;
    if (!acquire || acquire.name !== last?.acquire?.name || !this.#senders.has(last?.id as number))
      return false;
    return acquire.mode === modes.exclusive && !!acquire.waitMs && !acquire.maxWaiters;
  }

  #post(operation: Operation, canLinger = false): void {
    if (this.#outbox.push(operation) === maxOperationsPerMessage) this.#flush();
    else if (canLinger) {
      // If the outbox had anything, a flush is due already.
      if (this.#outbox.length > 1) return;
      this.#lingerTimer = this.#lingerTimer?.refresh() ?? setTimeout(this.#flushRest, lingerMs);
    } else if (!this.#isFlushDue) {
      this.#isFlushDue = true;
      // A busy session waits for every caller that the same answers woke. A quiet one has none to wait for.
      if (this.#isBusy) setImmediate(this.#flushRest);
      else void Promise.resolve().then(this.#flushRest);
    }
  }

  readonly #flushRest = (): void => {
    this.#isFlushDue = false;
    if (this.#outbox.length > 0) this.#flush();
  };

  #flush(): void {
    this.#write();
    // Waiting Acquires have no answer, so only a ping shows that they were read.
    if (this.writtenBytes - Math.max(this.#readBytes, this.#pingedAtByte) >= maxUnreadBytes / 2) this.ping();
  }

  #write(): void {
    this.writtenBytes += this.#stream.write(this.#outbox);
    this.#outbox = [];
    this.#unreadMessages.push({ lastId: this.#lastId, endsAtByte: this.writtenBytes });
    this.owner.wrote(this);
  }

  #tick(): void {
    // Once V8 moves a busy map to its old generation, the map keeps deleted entries alive. A copy is young.
    if (this.#senders.size <= 1_024) this.#senders = new Map(this.#senders);
    if (this.#state === "dialing") {
      if (++this.#silentTicks * tickMs >= dialTimeoutMs)
        this.ended(status.UNAVAILABLE, this.connection.endpoint.explain("no answer"));
    } else if (this.#state === "retired" && !this.#isAwaited()) {
      if (this.#senders.size === 0) this.#stream.finish();
      // A gateway that thaws may grant an old Acquire before it sees the close, and then nobody would release.
      if (++this.#unwantedTicks === ticksBeforeClosing)
        for (const id of this.#senders.keys()) this.cancel(id);
      if (this.#unwantedTicks > ticksBeforeClosing) this.ended(status.UNAVAILABLE, "was replaced");
    } else if (this.#senders.size > 0 || this.owner.reliesOn(this)) {
      // Ping even while answers arrive, since a proxy may have an idle time-out for each direction.
      if (++this.#watchedTicks % ticksBetweenPings === 0) {
        this.ping();
        // Moves the waiters to a new stream now. They would lose their places when the old token is removed.
        if (this.#stream.tokenHasChanged()) this.#stall("has the token from before its file changed");
      }
      if (++this.#silentTicks >= ticksBeforeLeaving) this.#stall("stopped answering");
    }
  }

  #stall(problem: string): void {
    this.owner.silent(this, problem);
    for (const sender of this.#senders.values()) sender.stalled(problem);
  }

  #isAwaited(): boolean {
    for (const sender of this.#senders.values()) if (sender.isWaiting) return true;
    return false;
  }
}
