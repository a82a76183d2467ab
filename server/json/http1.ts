// HTTP/1.1 connections, which carry one JSON call at a time.
import { createServer, type IncomingMessage, type OutgoingHttpHeaders, type ServerResponse } from "node:http";
import type { Socket } from "node:net";
import { Connection } from "../api/connections.js";
import type { Context, OpenCall } from "../api/handlers.js";
import { type Intervals, missedKeepalives, smallRequestBytes } from "../api/limits.js";
import { serveJson } from "./call.js";

/** Returns the function that takes over a socket. */
export function http1Server(context: Context, intervals: Intervals): (socket: Socket) => void {
  const connections = new WeakMap<Socket, Http1Connection>();
  // Node's own time-outs run only in a server that listens. `probe` does their work.
  const server = createServer({ keepAliveTimeout: 0 }, (request, response) =>
    connections.get(request.socket)?.serve(request, response),
  );
  return (socket) => {
    const connection = new Http1Connection(socket, context, intervals.heartbeatMs);
    connections.set(socket, connection);
    context.connections.add(connection, socket);
    // Detects a host that has vanished in the middle of a wait.
    socket.setKeepAlive(true, intervals.keepaliveMs);
    server.emit("connection", socket);
    socket.resume();
  };
}

class Http1Connection extends Connection {
  private unanswered = false;
  private call: OpenCall | undefined = undefined;
  private sendsHeartbeats = false;
  /** Whether the client answers heartbeats in this call. Once it has answered one, it must keep answering. */
  private answersHeartbeats = false;
  /** The socket's `bytesRead` when the connection last made progress. */
  private bytesSeen = -1;
  private missedProbes = 0;
  private retiring = false;

  constructor(
    private readonly socket: Socket,
    private readonly context: Context,
    private readonly heartbeatMs: number,
  ) {
    super(socket, context.connections);
    socket.once("close", () => this.call?.end("cancelled"));
  }

  serve(request: IncomingMessage, response: ServerResponse): void {
    // A pipelined grant would be stuck behind the earlier call's wait, with its lease running.
    if (this.unanswered) {
      this.destroy();
      return;
    }
    this.unanswered = true;
    const { method, url: path, headers } = request;
    const stated = Number(headers["content-length"] ?? Infinity);
    const markReceived = stated > smallRequestBytes ? this.countOversizeRequest(request) : undefined;
    serveJson(
      {
        peer: this.peer,
        method,
        path,
        headers,
        body: request,
        begin: (call) => this.begin(call),
        heartbeat: (responseHeaders, bytes) => {
          this.sendsHeartbeats = true;
          // Invites the client to answer. A proxy drops this header, and would take an answer for a request.
          this.start(response, 200, { ...responseHeaders, connection: "answer-heartbeats" }).write(bytes);
        },
        send: (responseHeaders, bytes, onTaken) => {
          this.stopHeartbeats();
          this.start(response, 200, responseHeaders).write(bytes, onTaken);
        },
        respond: (httpStatus, responseHeaders, body) => {
          markReceived?.();
          this.finish();
          this.start(response, httpStatus, responseHeaders).end(body, this.countUnread(body));
        },
      },
      this.context,
      this.heartbeatMs,
    );
  }

  /** Closes a connection that is slow to send a request, to take an answer or to answer heartbeats. */
  probe(): void {
    const heard = this.socket.bytesRead !== this.bytesSeen;
    if (this.call && heard) {
      this.answersHeartbeats = this.sendsHeartbeats;
      this.progress();
    }
    const isLate = this.call
      ? this.answersHeartbeats
      : heard || this.retiring || this.socket.writableLength > 0;
    if (isLate && ++this.missedProbes > missedKeepalives) this.destroy();
  }

  /** Tells the client with its next answer. Closing now could cut off a request that is on its way. */
  retire(): void {
    this.retiring = true;
  }

  override retireWithWaits(): void {
    super.retireWithWaits();
    if (!this.call) this.socket.destroySoon();
  }

  protected close(): void {
    this.socket.destroy();
  }

  private begin(call: OpenCall): void {
    this.call = call;
    this.progress();
    if (!this.socket.writable) call.end("cancelled");
  }

  /** Writes the head, unless an earlier part of the body has. */
  private start(response: ServerResponse, httpStatus: number, headers: OutgoingHttpHeaders): ServerResponse {
    if (response.headersSent) return response;
    if (this.retiring) headers.connection = "close";
    response.sendDate = false;
    return response.writeHead(httpStatus, headers);
  }

  private stopHeartbeats(): void {
    this.sendsHeartbeats = false;
    this.answersHeartbeats = false;
  }

  private finish(): void {
    this.stopHeartbeats();
    this.call = undefined;
    this.unanswered = false;
    this.progress();
  }

  private progress(): void {
    this.bytesSeen = this.socket.bytesRead;
    this.missedProbes = 0;
  }
}
