import type { Server, ServerWritableStream } from "@grpc/grpc-js";
import { LockServiceStub } from "../../proto/contract.js";
import { HoldRequest, HoldResponse } from "../../proto/generated/codecs.js";
import { encodeFrame, framePrefixBytes } from "../../proto/wire.js";
import type { Context } from "../api/handlers.js";
import { HoldCall, type Send } from "../api/hold.js";
import { asIs, decodeRequest } from "./unary.js";

/** Serves Hold over gRPC. */
export function addHold(server: Server, context: Context): void {
  const serve = async (stream: ServerWritableStream<Buffer, Buffer>): Promise<void> => {
    const connection = context.connections.accept(stream.getPeer());
    const caller = context.credentials.authenticate(stream.metadata.get("authorization")[0]);
    const request = decodeRequest("Hold", HoldRequest, stream.request);
    const send: Send = (message, onTaken) => {
      if (stream.writable)
        stream.write(encodeFrame(HoldResponse, message).subarray(framePrefixBytes), onTaken);
    };
    const call = new HoldCall(caller, connection, Number(stream.getDeadline()) - Date.now(), request, send);
    stream.once("cancelled", () => call.end("cancelled"));
    await call.run(context);
  };
  const handler = (stream: ServerWritableStream<Buffer, Buffer>): void => {
    serve(stream).then(
      () => stream.end(),
      (error) => stream.emit("error", context.statusOf(error)),
    );
  };
  server.register(LockServiceStub.service.Hold.path, handler, asIs, asIs, "serverStream");
}
