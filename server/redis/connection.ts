import { ADDRCONFIG } from "node:dns";
import { lookup } from "node:dns/promises";
import { connect, isIP, type LookupFunction, type Socket } from "node:net";
import { connect as connectTls } from "node:tls";
import { AbstractConnector, Redis } from "ioredis";
import * as limits from "../limits.js";
import { systemClock } from "../runtime/clock.js";
import { Names } from "./names.js";
import type { Tls } from "./tls.js";
import { hostOf } from "./url.js";

export interface RedisCredentials {
  username: string | undefined;
  password: string | undefined;
  db: number;
  tls: Tls | undefined;
}

/** One TCP connection to Redis. No command is ever queued or resent, and replies come in order. */
export interface RedisConnection {
  /** Connects and logs in. If that fails, the connection closes. */
  open(): Promise<void>;
  /** An error that Redis sent has the name "ReplyError". */
  call(command: string, ...args: (string | number)[]): Promise<unknown>;
  subscribe(channel: string, onMessage: (message: string) => void): Promise<unknown>;
  /** Whether a command is still unanswered. */
  readonly awaitsReply: boolean;
  /** Grows whenever anything arrives, even a part of a reply. */
  readonly bytesRead: number;
  /** This machine's address on it; empty for a Unix socket. */
  readonly localAddress: string;
  close(): void;
}

export interface ConnectionListener {
  failed(error: Error): void;
  /** Runs once, whoever closed the connection. */
  closed(): void;
}

export interface Dial {
  /**
   * The address is "host:port", or the path of a Unix socket. The caller selects the database. `alias` is a
   * second host that the node announces. Its certificate may have either, and an IP address stands in for a
   * name that doesn't resolve.
   */
  (
    address: string,
    credentials: RedisCredentials,
    listener: ConnectionListener,
    alias?: string,
  ): RedisConnection;
  /** Say this often of an address that may be dialled at any moment, so that its name is known by then. */
  expect?(address: string): void;
}

/** One for the process, as Node's threads for look-ups are. */
const names = new Names(systemClock, async (host) =>
  (await lookup(host, { all: true, hints: ADDRCONFIG })).map(({ address }) => address),
);

/** Makes Node try these addresses in turn, as it would after a look-up of its own. */
function answering(ips: readonly string[]): LookupFunction {
  const all = ips.map((address) => ({ address, family: isIP(address) }));
  return (_host, _options, callback) => setImmediate(callback, null, all);
}

/** ioredis starts the connection's time-out only once `connect` returns, so a look-up doesn't count. */
function connectorTo(dial: (isWanted: () => boolean) => Promise<Socket>): new () => AbstractConnector {
  return class extends AbstractConnector {
    constructor() {
      super(0);
    }

    override async connect(): Promise<Socket> {
      this.connecting = true;
      this.stream = await dial(() => this.connecting);
      return this.stream;
    }
  };
}

async function connectTcp(
  address: string,
  tls: Tls | undefined,
  alias: string | undefined,
  isWanted: () => boolean,
): Promise<Socket> {
  const host = hostOf(address);
  const standIn = alias && isIP(alias) ? alias : undefined;
  const answer = isIP(host) ? { ips: [host], inDoubt: false } : await names.resolve(host, standIn);
  if (!isWanted()) throw new Error("the connection closed");
  const port = Number(address.slice(host.length + 1));
  const options = { host, port, autoSelectFamily: true, lookup: answering(answer.ips) };
  const socket = tls ? connectTls({ ...options, ...tls(host, alias) }) : connect(options);
  if (answer.inDoubt) {
    // Behind a plain address, a new answer is the failover. The old primary may still take writes.
    const timer = names.verify(host, answer, () => socket.destroy(new Error(`${host} has a new address`)));
    socket.once("close", () => timer.cancel());
  }
  return socket;
}

export const dialRedis: Dial = (address, { username, password, tls }, listener, alias) => {
  let socket: Socket | undefined;
  let unanswered = 0;
  const answered = (): number => unanswered--;
  const counted = <T>(reply: Promise<T>): Promise<T> => {
    unanswered++;
    reply.then(answered, answered);
    return reply;
  };
  const client = new Redis({
    Connector: connectorTo(async (isWanted) => {
      socket = address.startsWith("/") ? connect(address) : await connectTcp(address, tls, alias, isWanted);
      return socket;
    }),
    // Only tells ioredis to wait for the handshake.
    tls: tls && {},
    username,
    password,
    protocol: 2,
    lazyConnect: true,
    retryStrategy: null,
    enableOfflineQueue: false,
    enableReadyCheck: false,
    disableClientInfo: true,
    connectTimeout: limits.connectTimeoutMs,
  });
  client.on("error", (error) => listener.failed(error));
  client.once("end", () => listener.closed());
  return {
    open: () => client.connect(),
    call: (command, ...args) => counted(client.call(command, ...args)),
    subscribe(channel, onMessage) {
      client.on("message", (_, message) => onMessage(message));
      return counted(client.subscribe(channel));
    },
    get awaitsReply() {
      // In this status, ioredis waits for the answer to its own AUTH.
      return unanswered > 0 || client.status === "connect";
    },
    get bytesRead() {
      return socket?.bytesRead ?? 0;
    },
    get localAddress() {
      return socket?.localAddress ?? "";
    },
    close() {
      if (client.status !== "end") client.disconnect();
    },
  };
};

dialRedis.expect = (address) => {
  const host = hostOf(address);
  if (!isIP(host)) names.refresh(host, limits.lookAheadMs);
};
