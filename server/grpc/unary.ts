import type { handleUnaryCall, Server } from "@grpc/grpc-js";
import { LockServiceStub } from "../../proto/contract.js";
import * as codecs from "../../proto/generated/codecs.js";
import { type Codec, decode, encodeFrame, framePrefixBytes } from "../../proto/wire.js";
import type { Context, Method, Request, Response } from "../api/handlers.js";
import { malformed } from "../api/status.js";
import { UnaryCall } from "../api/unary-call.js";

/**
 * grpc-js passes the messages on as bytes. So nothing is decoded for a caller without a credential,
 * a malformed message gets INVALID_ARGUMENT, and an answer's size is known.
 */
export const asIs = (bytes: Buffer): Buffer => bytes;

export function decodeRequest<T>(rpc: string, codec: Codec<never, T>, bytes: Buffer): T {
  try {
    return decode(codec, bytes);
  } catch {
    throw malformed(rpc);
  }
}

export function addUnaryMethods(server: Server, context: Context): void {
  for (const [rpc, { path, responseStream, originalName }] of Object.entries(LockServiceStub.service)) {
    if (!responseStream)
      server.register(path, unary(rpc, originalName as Method, context), asIs, asIs, "unary");
  }
}

function unary<M extends Method>(rpc: string, method: M, context: Context): handleUnaryCall<Buffer, Buffer> {
  const codecsByName: Record<string, unknown> = codecs;
  const requestCodec = codecsByName[`${rpc}Request`] as Codec<never, Request<M>>;
  const responseCodec = codecsByName[`${rpc}Response`] as Codec<Response<M>, unknown>;

  const serve = async (grpcCall: Parameters<handleUnaryCall<Buffer, Buffer>>[0]): Promise<Buffer> => {
    const connection = context.connections.accept(grpcCall.getPeer());
    const caller = context.credentials.authenticate(grpcCall.metadata.get("authorization")[0]);
    const request = decodeRequest(rpc, requestCodec, grpcCall.request);
    const call = new UnaryCall(caller, connection, Number(grpcCall.getDeadline()) - Date.now());
    grpcCall.once("cancelled", () => call.end("cancelled"));
    const response = await call.run(method, request, context);
    const answer = encodeFrame(responseCodec, response).subarray(framePrefixBytes);
    // "cancelled" also fires once an answer has gone out.
    if (!grpcCall.cancelled) grpcCall.once("cancelled", connection.countUnread(answer));
    return answer;
  };

  return (grpcCall, respond) => {
    serve(grpcCall).then(
      (answer) => respond(null, answer),
      (error) => respond(context.statusOf(error)),
    );
  };
}
