import type { IncomingHttpHeaders, OutgoingHttpHeaders, ServerHttp2Stream } from "node:http2";
import type { Context, OpenCall } from "../api/handlers.js";
import { serveJson } from "./call.js";

/** Under TLS, a client that offers both versions gets HTTP/2, since it may be a gRPC client. curl is one. */
export function serveJsonStream(
  stream: ServerHttp2Stream,
  headers: IncomingHttpHeaders,
  peer: string,
  context: Context,
  heartbeatMs: number,
): void {
  let call: OpenCall | undefined;
  const send = (responseHeaders: OutgoingHttpHeaders, bytes: Buffer, onTaken?: () => void): void => {
    if (stream.closed || stream.destroyed) return;
    if (!stream.headersSent) stream.respond({ ":status": 200, ...responseHeaders });
    stream.write(bytes, onTaken);
  };
  serveJson(
    {
      peer,
      method: headers[":method"],
      path: headers[":path"],
      headers,
      body: stream,
      begin(started) {
        call = started;
        // A stream that is reset also ends its body.
        if (stream.closed) started.end("cancelled");
        else stream.once("close", () => started.end("cancelled"));
      },
      heartbeat(responseHeaders, bytes) {
        // A client that reads nothing gets no more.
        if (stream.writableLength === 0) send(responseHeaders, bytes);
      },
      send,
      respond(httpStatus, responseHeaders, body) {
        if (stream.closed || stream.destroyed) return;
        if (call) stream.once("close", call.connection.countUnread(body));
        if (!stream.headersSent) stream.respond({ ":status": httpStatus, ...responseHeaders });
        if (!stream.writableEnded) stream.end(body); // The response to HEAD has ended already.
      },
    },
    context,
    heartbeatMs,
  );
}
