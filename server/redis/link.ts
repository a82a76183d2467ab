import * as limits from "../limits.js";
import type { Clock, Timer } from "../runtime/clock.js";
import type { ConnectionListener, Dial, RedisConnection, RedisCredentials } from "./connection.js";
import type { Login } from "./logins.js";
import { stillLookingUp } from "./names.js";
import { tlsAdvice } from "./tls.js";

/** All that is needed to connect, except the address. */
export interface Dialer {
  clock: Clock;
  dial: Dial;
  credentials: Login;
  /** The second host that a Cluster node announces, by the node's address. */
  aliases: Map<string, string | undefined>;
}

export interface LinkFailure {
  message: string;
  /** Redis answered, and said no. */
  refused: boolean;
}

/** Returns only what is safe to log. An ioredis error has its command's arguments, and Redis quotes some. */
export function describeFailure(error: unknown): LinkFailure {
  const { name, message, code } = error as NodeJS.ErrnoException;
  return { message: (message || code || name).replace(/, with args.*/s, ""), refused: name === "ReplyError" };
}

/** Undefined if Redis refuses the command. */
export function unlessRefused(reply: Promise<unknown>): Promise<unknown> {
  return reply.catch((error) => {
    if (!describeFailure(error).refused) throw error;
  });
}

/** Whether a name's first look-up is still under way. */
export function awaitsDns({ message }: LinkFailure): boolean {
  return message.includes(stillLookingUp);
}

/**
 * Runs `action` if a command stays unanswered. It counts its own checks, not elapsed time. ioredis's
 * `socketTimeout` counts time, so after a pause of this process it would drop a healthy connection.
 */
function whenSilent(client: RedisConnection, clock: Clock, silenceMs: number, action: () => void): Timer {
  let bytesRead = 0;
  let silentMs = 0;
  return clock.every(limits.tickMs, () => {
    const owesAnswer = client.awaitsReply && client.bytesRead === bytesRead;
    bytesRead = client.bytesRead;
    silentMs = owesAnswer ? silentMs + limits.tickMs : 0;
    if (silentMs >= silenceMs) action();
  });
}

/** Doesn't use ioredis's `db` option: if its SELECT fails, ioredis goes on in database 0. */
export function enterDatabase(client: RedisConnection, { db }: RedisCredentials): Promise<unknown> {
  return db === 0 ? client.call("PING") : client.call("SELECT", db);
}

/**
 * Keeps a connection to one address. Each `client` lives for one TCP connection only, so no command
 * is ever queued or resent, and two commands on one client surely share a connection.
 */
export class Link {
  client: RedisConnection | undefined;
  /** Why there is no client. Undefined while there is one, and during the first attempt. */
  failure: LinkFailure | undefined;
  /** The newest connection, even if it isn't ready yet. */
  private newest: RedisConnection | undefined;
  private timer: Timer | undefined;
  private closed = false;
  private hasWorked = false;

  constructor(
    readonly address: string,
    private readonly dialer: Dialer,
    private readonly silenceMs: number,
    /** The first commands on each connection. */
    private readonly prepare: typeof enterDatabase = enterDatabase,
  ) {
    void this.connect();
  }

  /** Drops the connection and makes another, looking the host up again. */
  reset(): void {
    this.newest?.close();
  }

  close(): void {
    this.closed = true;
    this.timer?.cancel();
    this.reset();
  }

  private async connect(): Promise<void> {
    const { clock, dial, credentials: login, aliases } = this.dialer;
    const credentials: RedisCredentials = { ...login, password: login.password.toOffer(this.address) };
    let cause: LinkFailure | undefined;
    let ended = false;
    const listener: ConnectionListener = {
      failed(error) {
        cause ??= describeFailure(error);
      },
      closed: () => {
        ended = true;
        watchdog.cancel();
        this.client = undefined;
        const { message, refused } = cause ?? { message: "the connection closed", refused: false };
        if (refused) login.password.wasRefused(this.address, credentials.password);
        const advice = !this.hasWorked && !refused && tlsAdvice(message, credentials.tls !== undefined);
        this.failure = { message: advice ? `${message.trim()} (${advice})` : message, refused };
        if (!this.closed) this.timer = clock.after(limits.reconnectMs, () => void this.connect());
      },
    };
    const client = dial(this.address, credentials, listener, aliases.get(this.address));
    this.newest = client;
    const watchdog = whenSilent(client, clock, this.silenceMs, () => {
      cause ??= { message: `no answer in ${this.silenceMs} ms`, refused: false };
      client.close();
    });
    try {
      await client.open();
      await this.prepare(client, credentials);
      if (ended) return;
      this.client = client;
      this.hasWorked = true;
      login.password.wasTaken(this.address, credentials.password);
      this.failure = undefined;
    } catch (error) {
      cause ??= describeFailure(error);
      client.close();
    }
  }
}
