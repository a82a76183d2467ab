import { lookup } from "node:dns/promises";
import { once } from "node:events";
import { BlockList, createServer, isIPv6, type Socket } from "node:net";
import { setImmediate as nextTurn } from "node:timers/promises";
import type { Server } from "@grpc/grpc-js";
import type { Logger } from "pino";
import { sessionPath } from "../../proto/wire.js";
import { ConcurrencyLimit } from "../api/concurrency-limit.js";
import { Http2Connection, peerOf } from "../api/connections.js";
import type { Context } from "../api/handlers.js";
import { connectionsInTurn, type Intervals, maxConnections, missedKeepalives } from "../api/limits.js";
import type { Address } from "../config.js";
import { type TlsCredentials, takeHttp2Server } from "../grpc/grpc-js.js";
import type { ServeSession } from "../grpc/session.js";
import { http1Server } from "../json/http1.js";
import { serveJsonStream } from "../json/http2.js";
import { cannotListen, listen } from "../runtime/listen.js";
import { destroyBetweenPackets } from "./node-http2.js";

const loopback = new BlockList();
loopback.addSubnet("127.0.0.0", 8);
loopback.addAddress("::1", "ipv6");

/** Looks the host up once, so that the address that is checked is the one that is bound. */
export async function resolve(address: Address): Promise<{ address: Address; isLoopback: boolean }> {
  const { address: host } = await lookup(address.host || "::").catch((error: Error) => {
    throw cannotListen(address, "--listen", error);
  });
  return {
    address: { host, port: address.port },
    isLoopback: loopback.check(host, isIPv6(host) ? "ipv6" : "ipv4"),
  };
}

export interface Listener {
  address: string;
  /** Takes no more connections, and closes those that are still open after the grace. */
  close(graceMs: number): Promise<void>;
}

/** Serves gRPC and JSON on one port. It owns the sockets, since grpc-js can't close a stuck one. */
export async function startListener(options: {
  address: Address;
  grpc: Server;
  serveSession: ServeSession;
  tls: TlsCredentials | undefined;
  log: Logger;
  context: Context;
  intervals: Intervals;
  isOpen(): boolean;
}): Promise<Listener> {
  const { context, tls, intervals, serveSession } = options;
  const serveHttp1 = http1Server(context, intervals);
  const { http2Server, serveHttp2, serveGrpc } = takeHttp2Server(options.grpc, tls);
  // Node makes each session within this event, and gives no way to close a session's socket.
  let newest: Socket;
  http2Server.prependListener(tls ? "secureConnection" : "connection", (socket: Socket) => {
    newest = socket;
  });
  http2Server.on("session", (http2) => {
    destroyBetweenPackets(http2);
    context.connections.add(new Http2Connection(http2, newest, context.connections), newest);
  });
  http2Server.on("unknownProtocol", serveHttp1);
  http2Server.on("stream", (stream, headers) => {
    // First, since the stream may have failed already. "close" follows an error.
    stream.on("error", () => {});
    // Node reads a whole packet before it hands a stream over, and throws if an ended one is answered.
    if (stream.closed || !stream.session) return;
    const peer = peerOf(stream.session.socket);
    // Node has already ended the response to a HEAD, so only JSON's plain refusal fits another method.
    const isGrpc = headers[":method"] === "POST" && headers["content-type"]?.startsWith("application/grpc");
    if (!isGrpc) serveJsonStream(stream, headers, peer, context, intervals.heartbeatMs);
    else if (headers[":path"] === sessionPath) serveSession(stream, headers, peer);
    else serveGrpc(stream, headers);
  });

  const sockets = new Set<Socket>();
  const patienceMs = intervals.keepaliveMs * (missedKeepalives + 1);
  const newConnections = new ConcurrencyLimit(connectionsInTurn);
  const server = createServer({ noDelay: true }, (socket) => {
    if (!options.isOpen()) return void socket.resetAndDestroy();
    sockets.add(socket);
    socket.once("close", () => sockets.delete(socket));
    detectHttp2(socket, patienceMs, (isHttp2) => {
      // Under TLS, the handshake chooses the version.
      const serve = isHttp2 || tls ? serveHttp2 : serveHttp1;
      void newConnections.run(sockets, async () => {
        if (!socket.destroyed) serve(socket);
        await nextTurn();
      });
    });
  });
  server.maxConnections = maxConnections;
  const address = await listen(server, options.address, "--listen");
  server.on("error", (error) => options.log.error({ problem: error.message }, "cannot accept a connection"));

  return {
    address,
    async close(graceMs) {
      const cutOff = setTimeout(() => {
        for (const socket of sockets) socket.destroy();
      }, graceMs);
      await once(server.close(), "close");
      clearTimeout(cutOff);
    },
  };
}

/** HTTP/2 starts with "PRI", which no HTTP/1.1 request does. The bytes are put back for the server to read. */
function detectHttp2(socket: Socket, patienceMs: number, onDetected: (isHttp2: boolean) => void): void {
  const preface = "PRI";
  const close = (): void => void socket.destroy();
  let head = Buffer.alloc(0);
  const onData = (chunk: Buffer): void => {
    head = Buffer.concat([head, chunk]);
    if (head.length < preface.length) return;
    socket.off("data", onData).off("timeout", close).setTimeout(0).pause().unshift(head);
    onDetected(head.toString("latin1", 0, preface.length) === preface);
  };
  socket.on("data", onData).on("error", close).setTimeout(patienceMs, close);
}
