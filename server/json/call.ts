// One call as JSON over HTTP, in the form of the Connect protocol.
import type { IncomingHttpHeaders, OutgoingHttpHeaders } from "node:http";
import type { Readable } from "node:stream";
import type { DescMethod } from "@bufbuild/protobuf";
import { status } from "@grpc/grpc-js";
import type { HoldRequest__Output } from "../../proto/generated/fenceline/v1/HoldRequest.js";
import type { Caller } from "../api/auth.js";
import type { Connection } from "../api/connections.js";
import type { Context, Method, OpenCall, Request } from "../api/handlers.js";
import { HoldCall } from "../api/hold.js";
import { maxJsonBytes } from "../api/limits.js";
import { UnaryCall } from "../api/unary-call.js";
import { Refusal } from "../locks/types.js";
import { decodeRequest, encodeResponse, service } from "./codec.js";
import { endOfStream, envelope, openEnvelope } from "./envelope.js";

/** A request and its response, over either version of HTTP. */
export interface Exchange {
  readonly peer: string;
  readonly method: string | undefined;
  readonly path: string | undefined;
  readonly headers: IncomingHttpHeaders;
  readonly body: Readable;
  /** The request is whole and its call starts. The exchange cancels the call if the caller hangs up. */
  begin(call: OpenCall): void;
  /** Sends a part of the body. The first time, a head with the status 200 goes before it. */
  send(headers: OutgoingHttpHeaders, bytes: Buffer, onTaken: () => void): void;
  /** Like `send`, for a part that only shows that the gateway is running. */
  heartbeat(headers: OutgoingHttpHeaders, bytes: Buffer): void;
  /** Ends the response. After a part, it sends only the body. */
  respond(httpStatus: number, headers: OutgoingHttpHeaders, body: string | Buffer): void;
}

/** What differs between Connect's unary and streaming calls. */
interface Form {
  contentType: string;
  encodingHeader: string;
  heartbeat: Buffer;
}

const unary: Form = {
  contentType: "application/json",
  encodingHeader: "content-encoding",
  heartbeat: Buffer.from(" "),
};
const streaming: Form = {
  contentType: "application/connect+json",
  encodingHeader: "connect-content-encoding",
  heartbeat: envelope("{}"),
};

interface Failure {
  httpStatus: number;
  code: string;
  message: string;
}

const rpcs = new Map<string | undefined, DescMethod>(
  service.methods
    .filter(({ methodKind }) => methodKind !== "bidi_streaming")
    .map((rpc) => [`/${service.typeName}/${rpc.name}`, rpc]),
);

const httpStatuses: Partial<Record<status, number>> = {
  [status.INVALID_ARGUMENT]: 400,
  [status.FAILED_PRECONDITION]: 400,
  [status.UNAUTHENTICATED]: 401,
  [status.PERMISSION_DENIED]: 403,
  [status.NOT_FOUND]: 404,
  [status.ABORTED]: 409,
  [status.RESOURCE_EXHAUSTED]: 429,
  [status.CANCELLED]: 499,
  [status.UNAVAILABLE]: 503,
};

const requestIdHeader = "fenceline-request-id";
const utf8Parameter = /; *charset="?utf-8"?$/i;
const fromWebPage = new Refusal("PERMISSION_DENIED", "a request from a web page, with an Origin, is refused");
const tooLong = new Refusal("RESOURCE_EXHAUSTED", `the body must be at most ${maxJsonBytes} bytes`);

export function serveJson(exchange: Exchange, context: Context, heartbeatMs: number): void {
  const rpc = rpcs.get(exchange.path) as DescMethod;
  const misuse = misuseOf(exchange, rpc);
  if (misuse) fail(exchange, misuse);
  else if (rpc.methodKind === "unary") {
    readBody(exchange.body, (body) =>
      call(exchange, rpc, body, context, heartbeatMs).then(
        (answer) => respond(exchange, 200, answer),
        (error) => fail(exchange, failureOf(error, context)),
      ),
    );
  } else {
    readBody(exchange.body, (body) =>
      hold(exchange, rpc, body, context, heartbeatMs).then(
        // The release that ended it goes to Redis first, since the lock's next holder waits for that.
        () => setImmediate(endStream, exchange),
        (error) => endStream(exchange, failureOf(error, context)),
      ),
    );
  }
}

function admit({ headers, peer }: Exchange, context: Context): { caller: Caller; connection: Connection } {
  // Any web page could otherwise use a gateway on loopback, which needs no credential.
  if (headers.origin !== undefined) throw fromWebPage;
  const connection = context.connections.accept(peer);
  return { connection, caller: context.credentials.authenticate(headers.authorization) };
}

async function call(
  exchange: Exchange,
  rpc: DescMethod,
  body: Buffer | undefined,
  context: Context,
  heartbeatMs: number,
): Promise<string> {
  const { caller, connection } = admit(exchange, context);
  if (!body) throw tooLong;
  const request = decodeRequest(rpc, body) as Request<Method>;
  const unaryCall = new UnaryCall(caller, connection, timeoutMsOf(exchange.headers));
  const stopHeartbeats = startHeartbeats(exchange, unary, heartbeatMs);
  try {
    exchange.begin(unaryCall);
    return encodeResponse(rpc, await unaryCall.run(rpc.localName as Method, request, context));
  } finally {
    stopHeartbeats?.();
  }
}

async function hold(
  exchange: Exchange,
  rpc: DescMethod,
  body: Buffer | undefined,
  context: Context,
  heartbeatMs: number,
): Promise<void> {
  const { caller, connection } = admit(exchange, context);
  if (!body) throw tooLong;
  const request = decodeRequest(rpc, openEnvelope(body)) as HoldRequest__Output;
  const holdCall = new HoldCall(
    caller,
    connection,
    timeoutMsOf(exchange.headers),
    request,
    (message, onTaken) => {
      stopHeartbeats?.();
      exchange.send(
        unbufferedHeadersFor(exchange, streaming),
        envelope(encodeResponse(rpc, message)),
        onTaken,
      );
    },
  );
  const stopHeartbeats = startHeartbeats(exchange, streaming, heartbeatMs);
  try {
    exchange.begin(holdCall);
    await holdCall.run(context);
  } finally {
    stopHeartbeats?.();
  }
}

/**
 * A heartbeat is part of the body, since not every proxy passes a 102 on. The caller must ask for
 * heartbeats, because Connect's clients don't expect them.
 */
function startHeartbeats(exchange: Exchange, form: Form, everyMs: number): (() => void) | undefined {
  const firstMs = exchange.headers["fenceline-heartbeat-ms"];
  if (firstMs === undefined) return undefined;
  if (!/^\d{1,6}$/.test(firstMs as string)) {
    throw new Refusal("INVALID_ARGUMENT", "Fenceline-Heartbeat-Ms must be a number of at most 6 digits");
  }
  const beat = (): void => {
    exchange.heartbeat(unbufferedHeadersFor(exchange, form), form.heartbeat);
    timer = setTimeout(beat, everyMs);
  };
  let timer = setTimeout(beat, Number(firstMs));
  return () => clearTimeout(timer);
}

/** Returns a failure if the request isn't a call of this protocol at all. */
function misuseOf({ method, headers }: Exchange, rpc: DescMethod | undefined): Failure | undefined {
  const unimplemented = (httpStatus: number, message: string): Failure => ({
    httpStatus,
    code: "unimplemented",
    message,
  });
  if (!rpc) return unimplemented(404, `the path must be one of ${[...rpcs.keys()].join(", ")}`);
  if (method !== "POST") return unimplemented(405, "the method must be POST");
  const { contentType, encodingHeader } = rpc.methodKind === "unary" ? unary : streaming;
  if (headers["content-type"]?.replace(utf8Parameter, "").trimEnd().toLowerCase() !== contentType) {
    return unimplemented(415, `the content type must be ${contentType}`);
  }
  if ((headers[encodingHeader] ?? "identity") !== "identity") {
    return unimplemented(501, "the body must not be compressed");
  }
  return undefined;
}

/** Passes undefined as soon as the body is too long, and drops the rest. */
function readBody(stream: Readable, onBody: (body: Buffer | undefined) => void): void {
  const chunks: Buffer[] = [];
  let bytes = 0;
  const onEnd = (): void => onBody(chunks.length === 1 ? chunks[0] : Buffer.concat(chunks));
  const onData = (chunk: Buffer): void => {
    bytes += chunk.length;
    if (bytes <= maxJsonBytes) chunks.push(chunk);
    else {
      stream.off("data", onData).off("end", onEnd);
      onBody(undefined);
    }
  };
  stream.on("data", onData).on("end", onEnd);
}

function timeoutMsOf({ "connect-timeout-ms": timeout }: IncomingHttpHeaders): number {
  if (timeout === undefined) return Infinity;
  if (/^\d{1,10}$/.test(timeout as string) && Number(timeout) > 0) return Number(timeout);
  throw new Refusal("INVALID_ARGUMENT", "Connect-Timeout-Ms must be a positive number of at most 10 digits");
}

function failureOf(error: unknown, context: Context): Failure {
  const { code, details } = context.statusOf(error);
  const name = code === status.CANCELLED ? "canceled" : status[code].toLowerCase();
  return { httpStatus: httpStatuses[code] ?? 500, code: name, message: details };
}

function fail(exchange: Exchange, { httpStatus, ...error }: Failure): void {
  exchange.body.resume();
  respond(exchange, httpStatus, JSON.stringify(error));
}

function endStream(exchange: Exchange, failure?: Failure): void {
  const error = failure && { code: failure.code, message: failure.message };
  exchange.body.resume();
  exchange.respond(200, headersFor(exchange, streaming), envelope(JSON.stringify({ error }), endOfStream));
}

function respond(exchange: Exchange, httpStatus: number, body: string): void {
  const headers = headersFor(exchange, unary);
  headers["content-length"] = Buffer.byteLength(body);
  if (httpStatus === 405) headers.allow = "POST";
  exchange.respond(httpStatus, headers, body);
}

/** nginx would otherwise keep the body until its buffer is full. */
function unbufferedHeadersFor(exchange: Exchange, form: Form): OutgoingHttpHeaders {
  const headers = headersFor(exchange, form);
  headers["x-accel-buffering"] = "no";
  return headers;
}

function headersFor(exchange: Exchange, { contentType }: Form): OutgoingHttpHeaders {
  const headers: OutgoingHttpHeaders = { "content-type": contentType };
  const requestId = exchange.headers[requestIdHeader];
  if (requestId !== undefined) headers[requestIdHeader] = requestId;
  return headers;
}
