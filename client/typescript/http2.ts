// The Session RPC on the wire. It is on node:http2 because a grpc-js channel can't let the process
// exit while a stream is open, or drop a peer that has frozen.
import {
  type ClientHttp2Session,
  type ClientHttp2Stream,
  connect,
  constants,
  type IncomingHttpHeaders,
} from "node:http2";
import type { Socket } from "node:net";
import { unescape as percentDecode } from "node:querystring";
import { TLSSocket } from "node:tls";
import { SessionRequest, SessionResponse } from "../../proto/generated/codecs.js";
import { decode, encodeFrame, FrameReader, framePrefixBytes, sessionPath } from "../../proto/wire.js";
import type { NetworkEndpoint } from "./endpoint.js";
import { isAboutCredentials, status } from "./errors.js";
import type { Answer, Connection, Operation, Stream, StreamListener } from "./stream.js";
import { maxStreamsOfConnection } from "./timing.js";

const windowBytes = 1 << 20;

/** A proxy that turns the credentials down answers in plain HTTP. Any other such answer is UNAVAILABLE. */
const codeOfHttpStatus: Partial<Record<string, number>> = {
  401: status.UNAUTHENTICATED,
  403: status.PERMISSION_DENIED,
};

/** It closes with its last stream. Once connected, it doesn't keep the process alive. */
export class Http2Connection implements Connection {
  /** True if it is connected in clear text, and the other side has sent no HTTP/2 yet. */
  mayNeedTls = false;
  readonly #socket: Socket;
  readonly #http2: ClientHttp2Session;
  #streams = 0;

  constructor(readonly endpoint: NetworkEndpoint) {
    this.#socket = endpoint.openSocket();
    this.#socket.once("connect", () => {
      // Only now, because the socket gets a new handle for each of a name's addresses that it tries.
      this.#socket.unref();
      this.mayNeedTls = !(this.#socket instanceof TLSSocket);
    });
    this.#http2 = connect(endpoint.origin, {
      createConnection: () => this.#socket,
      settings: { initialWindowSize: windowBytes },
    });
    // Its streams get the error too.
    this.#http2.on("error", () => {});
    this.#http2.once("remoteSettings", () => {
      this.mayNeedTls = false;
      if (!this.#http2.destroyed) this.#http2.setLocalWindowSize(windowBytes);
    });
  }

  get acceptsStreams(): boolean {
    const { closed, destroyed, remoteSettings } = this.#http2;
    if (closed || destroyed) return false;
    return this.#streams < Math.min(remoteSettings.maxConcurrentStreams ?? Infinity, maxStreamsOfConnection);
  }

  openStream(listener: StreamListener): Stream {
    return new Http2Stream(this, listener);
  }

  request(token: string): ClientHttp2Stream {
    this.#streams++;
    return this.#http2.request({
      ":method": "POST",
      ":path": sessionPath,
      "content-type": "application/grpc",
      te: "trailers",
      ...(token && { authorization: `Bearer ${token}` }),
    });
  }

  closeStream(stream: ClientHttp2Stream): void {
    if (--this.#streams > 0) {
      stream.close(constants.NGHTTP2_CANCEL);
      return;
    }
    this.#http2.destroy();
    // HTTP/2 waits to send its last bytes, and a frozen peer never takes them.
    this.#socket.destroy();
  }
}

class Http2Stream implements Stream {
  readonly #token: string;
  #newestToken: string;
  readonly #stream: ClientHttp2Stream;
  #listener: StreamListener | undefined;
  #status: [code: number, message: string] | undefined;
  readonly #frames = new FrameReader();

  constructor(
    private readonly connection: Http2Connection,
    listener: StreamListener,
  ) {
    this.#listener = listener;
    this.#newestToken = connection.endpoint.token.newest();
    this.#token = connection.endpoint.token.next(this.#newestToken);
    this.#stream = connection.request(this.#token);
    this.#stream.on("response", (headers) => this.#readHeaders(headers));
    this.#stream.on("data", (chunk: Buffer) => this.#read(chunk));
    this.#stream.on("trailers", (trailers) => this.#readStatus(trailers));
    this.#stream.on("error", (error) => this.#end(causesOf(error)));
    for (const event of ["end", "close"]) this.#stream.on(event, () => this.#end("the connection closed"));
  }

  write(operations: Operation[]): number {
    const frame = encodeFrame(SessionRequest, { operations });
    if (this.#stream.writable) this.#stream.write(frame);
    return frame.length;
  }

  finish(): void {
    if (this.#stream.writable) this.#stream.end();
  }

  tokenHasChanged(): boolean {
    const earlier = this.#newestToken;
    this.#newestToken = this.connection.endpoint.token.newest();
    return this.#newestToken !== earlier;
  }

  destroy(): void {
    if (!this.#listener) return;
    this.#listener = undefined;
    this.connection.closeStream(this.#stream);
  }

  #readHeaders(headers: IncomingHttpHeaders): void {
    const httpStatus = `${headers[":status"]}`;
    if (headers["grpc-status"] !== undefined) {
      this.#readStatus(headers);
    } else if (httpStatus !== "200" || !headers["content-type"]?.startsWith("application/grpc")) {
      this.#end(`answered HTTP ${httpStatus}, not gRPC`, codeOfHttpStatus[httpStatus]);
    } else {
      this.connection.endpoint.token.accepted(this.#token);
      this.#listener?.accepted();
    }
  }

  #readStatus(headers: IncomingHttpHeaders): void {
    const message = percentDecode(`${headers["grpc-message"] ?? "the gateway ended the stream"}`);
    this.#status = [Number(headers["grpc-status"]), message];
  }

  #read(chunk: Buffer): void {
    for (const frame of this.#frames.read(chunk)) {
      let answers: Answer[];
      try {
        answers = decode(SessionResponse, frame.subarray(framePrefixBytes)).answers;
      } catch {
        this.#end("sent a message that can't be decoded");
        return;
      }
      this.#listener?.answered(answers);
    }
  }

  /** The gateway's own status, if it sent one, says more than `problem`. */
  #end(problem: string, problemCode: number = status.UNAVAILABLE): void {
    const [code, message] = this.#status ?? [problemCode, problem];
    const listener = this.#listener;
    if (!listener) return;
    this.destroy();
    const { endpoint, mayNeedTls } = this.connection;
    const canRetry = isAboutCredentials(code) && endpoint.token.hasAnotherAfter(this.#token);
    listener.ended(
      canRetry ? status.UNAVAILABLE : code,
      endpoint.explain(mayNeedTls ? `${message} (does it expect TLS?)` : message),
    );
  }
}

/** A stream wraps its connection's error, and a name with several addresses has an error for each. */
function causesOf(error: Error): string {
  const cause = (error.cause ?? error) as Error & { errors?: Error[] };
  return (cause.errors ?? [cause]).map(({ message }) => message.trim()).join(", ");
}
