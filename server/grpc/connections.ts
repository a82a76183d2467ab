import type { EventEmitter } from "node:events";
import type { Logger } from "pino";
import type { Budget, Connection, Resource, Stream } from "./connection.js";
import {
  type Intervals,
  maxBufferedBytesOfConnection,
  maxBufferedBytesOfGateway,
  maxStreamsOfGateway,
} from "./limits.js";
import { draining } from "./status.js";

const gatewayCaps: Record<Resource, number> = {
  bufferedBytes: maxBufferedBytesOfGateway,
  http2Streams: maxStreamsOfGateway,
};

/** Probes, ages and drains the open connections, and closes those that would fill the memory. */
export class Connections implements Budget {
  private readonly all = new Set<Connection>();
  private readonly byPeer = new Map<string, Connection>();
  private readonly usage: Record<Resource, number> = { bufferedBytes: 0, http2Streams: 0 };

  constructor(
    private readonly intervals: Intervals,
    private readonly log: Logger,
    /** Starts the drain. */
    private readonly stopping: AbortSignal,
  ) {
    const keepalive = setInterval(() => {
      for (const connection of this.all) connection.probe();
    }, intervals.keepaliveMs).unref();
    stopping.addEventListener("abort", () => {
      clearInterval(keepalive);
      this.retireAll();
    });
  }

  /** Keeps it until `transport` closes. */
  add(connection: Connection, transport: EventEmitter): void {
    const ageMs = this.intervals.connectionAgeMs * (0.9 + 0.2 * Math.random());
    // Not unref'd: Node would keep a list for each distinct delay until it is due, cleared or not.
    const age = setTimeout(() => connection.retire(), this.stopping.aborted ? 0 : ageMs);
    this.all.add(connection);
    this.byPeer.set(connection.peer, connection);
    transport.once("close", () => {
      clearTimeout(age);
      connection.destroy();
      this.all.delete(connection);
      if (this.byPeer.get(connection.peer) === connection) this.byPeer.delete(connection.peer);
    });
  }

  /** The connection that a new call came on. Throws where it is gone, or the gateway is draining. */
  accept(peer: string): Connection {
    const connection = this.byPeer.get(peer);
    if (this.stopping.aborted || !connection) throw draining;
    return connection;
  }

  *streams(): Iterable<Stream> {
    for (const connection of this.all) yield* connection.streams;
  }

  /** Sends every caller to a new connection, those with a unary wait too. */
  retireAll(): void {
    for (const connection of this.all) connection.retireNow();
  }

  use(connection: Connection, resource: Resource, change: number): void {
    this.usage[resource] += change;
    if (change <= 0) return;
    if (connection.usage.bufferedBytes > maxBufferedBytesOfConnection) this.shed(connection);
    else if (this.usage[resource] > gatewayCaps[resource]) {
      this.shed(
        [...this.all].reduce((most, next) => (next.usage[resource] > most.usage[resource] ? next : most)),
      );
    }
  }

  private shed(connection: Connection): void {
    this.log.warn(
      { peer: connection.peer, ...connection.usage },
      "closed a connection that ties up too much memory",
    );
    connection.destroy();
  }
}
