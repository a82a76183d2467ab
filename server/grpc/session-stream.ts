// The Session RPC on the wire. It is served straight from node:http2, because grpc-js passes each message
// through several promises and two more streams.
import type { IncomingHttpHeaders, OutgoingHttpHeaders, ServerHttp2Stream } from "node:http2";
import { status } from "@grpc/grpc-js";
import { SessionRequest, SessionResponse } from "../../proto/generated/codecs.js";
import type { Answer } from "../../proto/generated/fenceline/v1/Answer.js";
import type { Operation__Output } from "../../proto/generated/fenceline/v1/Operation.js";
import { decode, encodeFrame, FrameReader, framePrefixBytes, type Reader } from "../../proto/wire.js";
import type { Connection } from "../api/connections.js";
import {
  compressedBytesInStep,
  inflatedBytesInTurn,
  maxAnswersInMessage,
  maxMessageBytes,
  maxOperationsInMessage,
  messageOverheadBytes,
  smallRequestBytes,
} from "../api/limits.js";
import { malformed, type Status } from "../api/status.js";
import { Refusal } from "../locks/types.js";
import { acceptedEncodings, inflate } from "./compression.js";
import { maxTimerMs, timeoutMsOf } from "./grpc-js.js";

export interface StreamListener {
  received(operations: Operation__Output[]): void;
  /** A message was malformed, or `received` threw. */
  fail(error: unknown): void;
  /** The client will send no more. */
  halfClosed(): void;
  /** Runs once, however the stream ends. */
  ended(): void;
}

const responseHeaders = {
  ":status": 200,
  "content-type": "application/grpc+proto",
  "grpc-accept-encoding": acceptedEncodings,
};
const ok: Status = { code: status.OK, details: "OK" };
const deadlineExceeded: Status = { code: status.DEADLINE_EXCEEDED, details: "Deadline exceeded" };
const badTimeout: Status = { code: status.INTERNAL, details: "the header grpc-timeout is malformed" };
const tooLong: Status = {
  code: status.RESOURCE_EXHAUSTED,
  details: `a message must be at most ${maxMessageBytes} bytes`,
};

/** Answers with a status alone. */
export function refuseStream(stream: ServerHttp2Stream, refusal: Status): void {
  if (stream.closed || stream.destroyed) return;
  stream.respond({ ...responseHeaders, ...trailersOf(refusal) }, { endStream: true });
  stream.resume();
}

export class SessionStream {
  /** "closing": the status waits behind answers that the client hasn't taken. */
  private state: "open" | "closing" | "ended" = "open";
  private readonly frames = new FrameReader();
  /** Undefined if the client compresses nothing. */
  private readonly encoding: string | undefined;
  /** Since the stream last let other callers go first. */
  private inflatedBytes = 0;
  private pausedByListener = false;
  private readonly timeout: NodeJS.Timeout | undefined;
  private answers: Answer[] = [];
  /** This stream's share of its connection's buffered bytes. */
  private bufferedBytes = 0;
  /** Of that share, the request that hasn't come whole. */
  private unfinishedBytes = 0;

  constructor(
    private readonly http2: ServerHttp2Stream,
    headers: IncomingHttpHeaders,
    private readonly connection: Connection,
    private readonly listener: StreamListener,
  ) {
    const encoding = String(headers["grpc-encoding"] ?? "identity");
    this.encoding = encoding === "identity" ? undefined : encoding;
    http2.respond(responseHeaders, { waitForTrailers: true });
    http2.on("data", (chunk: Buffer) => (this.encoding ? this.readInSteps(chunk) : this.read(chunk)));
    http2.on("end", () => listener.halfClosed());
    http2.on("close", () => {
      this.countBuffered(-this.bufferedBytes);
      this.end();
    });
    const timeoutMs = timeoutMsOf(headers);
    if (timeoutMs === undefined) this.close(badTimeout);
    else if (timeoutMs <= maxTimerMs)
      this.timeout = setTimeout(() => this.abort(deadlineExceeded), timeoutMs);
  }

  /** The answers that one reply from Redis settles go out in one message. */
  send(answer: Answer): void {
    // Each of these can be nearly as large as a client's limit on a message, so it goes alone.
    if (answer.listLocks || answer.inspect || answer.watch || answer.top) {
      this.flush();
      this.write([answer]);
      return;
    }
    const count = this.answers.push(answer);
    if (count === 1) process.nextTick(this.flush);
    else if (count === maxAnswersInMessage) this.flush();
  }

  pause(): void {
    if (this.state !== "open") return;
    this.pausedByListener = true;
    this.http2.pause();
  }

  resume(): void {
    this.pausedByListener = false;
    this.http2.resume();
  }

  /** Ends the stream after the answers so far. Whatever the client still sends is dropped. */
  close(outcome: Status = ok): void {
    if (this.state !== "open") return;
    this.flush();
    this.state = "closing";
    this.http2.once("wantTrailers", () => {
      this.http2.sendTrailers(trailersOf(outcome));
      this.end();
    });
    this.http2.end();
    this.resume();
  }

  /** One chunk can inflate to many megabytes of operations, which would stall every other caller. */
  private readInSteps(chunk: Buffer): void {
    for (let start = 0; start < chunk.length; start += compressedBytesInStep) {
      if (this.inflatedBytes > inflatedBytesInTurn) {
        this.http2.pause().unshift(chunk.subarray(start));
        setImmediate(() => {
          this.inflatedBytes = 0;
          if (!this.pausedByListener) this.http2.resume();
        });
        return;
      }
      this.read(chunk.subarray(start, start + compressedBytesInStep));
    }
  }

  private read(chunk: Buffer): void {
    if (this.state !== "open" || this.http2.closed) return;
    for (const frame of this.frames.read(chunk)) {
      const message = this.messageOf(frame);
      if (!Buffer.isBuffer(message)) {
        this.abort(message);
        return;
      }
      try {
        this.listener.received(decodeOperations(message));
      } catch (error) {
        this.listener.fail(error);
      }
      if (this.state !== "open") return;
    }
    // A chunk is far shorter than the limit, so a frame that is too long is always still unfinished here.
    if (this.frames.statedLength > maxMessageBytes) this.abort(tooLong);
    const counted = this.unfinishedBytes;
    this.unfinishedBytes = this.frames.unfinishedBytes > smallRequestBytes ? this.frames.unfinishedBytes : 0;
    if (this.unfinishedBytes !== counted) this.countBuffered(this.unfinishedBytes - counted);
  }

  private messageOf(frame: Buffer): Buffer | Status {
    const message = frame.subarray(framePrefixBytes);
    if (frame[0] !== 1 || !this.encoding) return message;
    const inflated = inflate(message, this.encoding, maxMessageBytes);
    if (Buffer.isBuffer(inflated)) this.inflatedBytes += inflated.length;
    return inflated;
  }

  private readonly flush = (): void => {
    if (this.answers.length === 0) return;
    const { answers } = this;
    this.answers = [];
    this.write(answers);
  };

  private write(answers: Answer[]): void {
    if (!this.http2.writable) return;
    const frame = encodeFrame(SessionResponse, { answers });
    const bytes = frame.length + messageOverheadBytes;
    this.http2.write(frame, () => {
      // If the stream is destroyed, "close" takes back its whole share.
      if (!this.http2.destroyed) this.countBuffered(-bytes);
    });
    this.countBuffered(bytes);
  }

  private countBuffered(change: number): void {
    this.bufferedBytes += change;
    this.connection.use("bufferedBytes", change);
  }

  /** Closes, and doesn't wait for the operations that have no answer yet. */
  private abort(outcome: Status): void {
    this.close(outcome);
    this.end();
  }

  private end(): void {
    if (this.state === "ended") return;
    this.state = "ended";
    clearTimeout(this.timeout);
    this.listener.ended();
  }
}

function trailersOf({ code, details }: Status): OutgoingHttpHeaders {
  return { "grpc-status": code, "grpc-message": encodeURI(details) };
}

function decodeOperations(message: Buffer): Operation__Output[] {
  try {
    if (decode(operationCounter, message) <= maxOperationsInMessage)
      return decode(SessionRequest, message).operations;
  } catch {
    throw malformed("Session");
  }
  throw new Refusal("INVALID_ARGUMENT", `operations must have at most ${maxOperationsInMessage} entries`);
}

/** A message has room for half a million operations. Decoding them all would stall every other caller. */
const operationCounter = {
  read(reader: Reader): number {
    let count = 0;
    while (reader.pos < reader.len && count <= maxOperationsInMessage) {
      const tag = reader.uint32();
      const isOperation = tag >>> 3 === 1;
      if (isOperation) count++;
      // The decoder reads an operation as length-delimited, whatever its tag says.
      reader.skipType(isOperation ? 2 : tag & 7);
    }
    return count;
  },
};
