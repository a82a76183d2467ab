// The clients' connections: their keepalive, their retirement, and the memory that they use.
import type { EventEmitter } from "node:events";
import type { IncomingHttpHeaders, ServerHttp2Session, ServerHttp2Stream } from "node:http2";
import type { Socket } from "node:net";
import type { Readable } from "node:stream";
import type { TLSSocket } from "node:tls";
import type { Logger } from "pino";
import { sessionPath } from "../../proto/wire.js";
import type { Caller } from "./auth.js";
import {
  type Intervals,
  maxBufferedBytesOfConnection,
  maxBufferedBytesOfGateway,
  maxStreamsOfGateway,
  messageOverheadBytes,
  missedKeepalives,
  smallRequestBytes,
} from "./limits.js";
import { SilentPeers } from "./silent-peers.js";
import { draining } from "./status.js";

/** A unary call, a Hold, a session or a health watch. */
export interface OpenRpc {
  /** Undefined if it needed no credential. */
  readonly caller: Caller | undefined;
  readonly outlivesConnectionAge: boolean;
  /** Whether its caller needn't answer a keepalive probe. */
  readonly callerMayBlock?: boolean;
  /** Takes the place of `retire` when the tokens are reloaded. */
  checkRights?(caller: Caller): void;
  /** Sends the caller elsewhere: waits are answered UNAVAILABLE, and keep their places. */
  retire(): void;
  /** Its bearer token is gone: cancels its work, and answers UNAUTHENTICATED. */
  revoke(): void;
}

/** "bufferedBytes" are answers that the client hasn't taken, and requests that are oversize. */
type Resource = "bufferedBytes" | "http2Streams";

/** The client's address, as grpc-js writes it. */
export function peerOf(socket: Socket): string {
  return `${socket.remoteAddress}:${socket.remotePort}`;
}

export abstract class Connection {
  readonly rpcs: Set<OpenRpc> = new Set();
  readonly peer: string;
  readonly certificateSubject: string | undefined;
  readonly usage: Record<Resource, number> = { bufferedBytes: 0, http2Streams: 0 };
  private destroyed = false;

  constructor(
    socket: Socket,
    private readonly connections: Connections,
  ) {
    this.peer = peerOf(socket);
    this.certificateSubject = (socket as TLSSocket)
      .getPeerX509Certificate?.()
      ?.subject?.replaceAll("\n", ", ");
  }

  get callerMayBlock(): boolean {
    return [...this.rpcs].some((rpc) => rpc.callerMayBlock);
  }

  /** Whether the client's host has stopped acknowledging what it is sent. */
  get isSilent(): boolean {
    return this.connections.silentPeers.has(this.peer);
  }

  /** Runs once in each keepalive interval, and destroys a connection that is dead. */
  abstract probe(): void;

  /** Has the client make its next calls on a new connection. */
  abstract retire(): void;

  protected abstract close(): void;

  /** Like `retire`, but it also ends the unary calls that are waiting, and the Holds. */
  retireWithWaits(): void {
    this.retire();
    for (const rpc of this.rpcs) rpc.retire();
  }

  /** Counts a message as unread until the function that this returns is called. */
  countUnread(message: Buffer | string): () => void {
    const bytes = message.length + messageOverheadBytes;
    this.use("bufferedBytes", bytes);
    return () => this.use("bufferedBytes", -bytes);
  }

  destroy(): void {
    this.use("bufferedBytes", -this.usage.bufferedBytes);
    this.use("http2Streams", -this.usage.http2Streams);
    this.destroyed = true;
    this.close();
  }

  /**
   * A unary request is read whole before its credential is checked. If it is oversize, this counts its
   * bytes until the returned function is called.
   */
  protected countOversizeRequest(request: Readable): () => void {
    let [received, counted] = [0, 0];
    const count = ({ length }: Buffer): void => {
      received += length;
      if (received <= smallRequestBytes) return;
      counted += length;
      this.use("bufferedBytes", length);
    };
    request.on("data", count);
    return () => {
      request.off("data", count);
      this.use("bufferedBytes", -counted);
    };
  }

  use(resource: Resource, change: number): void {
    if (this.destroyed) return;
    this.usage[resource] += change;
    this.connections.use(this, resource, change);
  }
}

/**
 * grpc-js has options for keepalive and age, but they don't work together. Node fails every ping after a
 * GOAWAY, so grpc-js would take an aged connection for a dead one and cut off the calls waiting on it.
 */
export class Http2Connection extends Connection {
  private unansweredProbes = 0;

  constructor(
    private readonly http2: ServerHttp2Session,
    private readonly socket: Socket,
    connections: Connections,
  ) {
    super(socket, connections);
    http2.on("stream", (stream, headers) => this.count(stream, headers));
  }

  probe(): void {
    if (this.unansweredProbes === missedKeepalives) {
      // Node can end a session and then wait for ever for its socket, which it has stopped reading.
      if (!this.callerMayBlock) this.socket.destroy();
    } else if (this.unansweredProbes++ === 0 && !this.http2.destroyed) {
      const answered = (): void => {
        this.unansweredProbes = 0;
      };
      // An empty SETTINGS frame must be acknowledged too, and can still be sent after a GOAWAY.
      if (this.http2.closed) this.http2.settings({}, answered);
      else this.http2.ping(answered);
    }
  }

  /**
   * Sends a GOAWAY, and retires the sessions at once. A grpc-js client that pings after a GOAWAY breaks
   * its own streams, and their waiters would lose their places.
   */
  retire(): void {
    this.http2.close();
    for (const rpc of this.rpcs) if (!rpc.outlivesConnectionAge) rpc.retire();
  }

  protected close(): void {
    this.http2.destroy();
  }

  private count(stream: ServerHttp2Stream, headers: IncomingHttpHeaders): void {
    // A session counts its own messages.
    const markReceived = headers[":path"] === sessionPath ? undefined : this.countOversizeRequest(stream);
    stream.once("close", () => {
      markReceived?.();
      this.use("http2Streams", -1);
    });
    this.use("http2Streams", 1);
  }
}

const gatewayCaps: Record<Resource, number> = {
  bufferedBytes: maxBufferedBytesOfGateway,
  http2Streams: maxStreamsOfGateway,
};

/** Probes, ages and drains the open connections, and closes those that would fill the memory. */
export class Connections {
  readonly silentPeers: SilentPeers;
  private readonly all = new Set<Connection>();
  private readonly byPeer = new Map<string, Connection>();
  private readonly usage: Record<Resource, number> = { bufferedBytes: 0, http2Streams: 0 };

  constructor(
    private readonly intervals: Intervals,
    private readonly log: Logger,
    /** Starts the drain. */
    private readonly stopping: AbortSignal,
    private readonly canReconnect: () => boolean,
  ) {
    this.silentPeers = new SilentPeers(intervals.keepaliveMs, stopping);
    const keepalive = setInterval(() => {
      for (const connection of this.all) connection.probe();
    }, intervals.keepaliveMs).unref();
    stopping.addEventListener("abort", () => {
      clearInterval(keepalive);
      this.retireAll();
    });
  }

  /** Tracks the connection until `transport` closes. */
  add(connection: Connection, transport: EventEmitter): void {
    const ageMs = this.intervals.connectionAgeMs * (0.9 + 0.2 * Math.random());
    // Not unref'd: Node would keep a list for each distinct delay until it is due, cleared or not.
    const age = setTimeout(
      () => {
        // A client that couldn't come back would lose its leases.
        if (this.canReconnect() || this.stopping.aborted) connection.retire();
        else age.refresh();
      },
      this.stopping.aborted ? 0 : ageMs,
    );
    this.all.add(connection);
    this.byPeer.set(connection.peer, connection);
    transport.once("close", () => {
      clearTimeout(age);
      connection.destroy();
      this.all.delete(connection);
      if (this.byPeer.get(connection.peer) === connection) this.byPeer.delete(connection.peer);
    });
  }

  /** The connection that a new call came on. Throws if it is gone, or the gateway is draining. */
  accept(peer: string): Connection {
    const connection = this.byPeer.get(peer);
    if (this.stopping.aborted || !connection) throw draining;
    return connection;
  }

  *rpcs(): Iterable<OpenRpc> {
    for (const connection of this.all) yield* connection.rpcs;
  }

  /** Sends every caller to a new connection, even one that is waiting in a unary call. */
  retireAll(): void {
    for (const connection of this.all) connection.retireWithWaits();
  }

  use(connection: Connection, resource: Resource, change: number): void {
    this.usage[resource] += change;
    if (change <= 0) return;
    if (connection.usage.bufferedBytes > maxBufferedBytesOfConnection) this.closeForMemory(connection);
    else if (this.usage[resource] > gatewayCaps[resource]) {
      this.closeForMemory(
        [...this.all].reduce((most, next) => (next.usage[resource] > most.usage[resource] ? next : most)),
      );
    }
  }

  private closeForMemory(connection: Connection): void {
    this.log.warn(
      { peer: connection.peer, ...connection.usage },
      "closed a connection that ties up too much memory",
    );
    connection.destroy();
  }
}
