// gRPC health and reflection, from their libraries, with streams that a drain can end.
import type { Server, ServerDuplexStream, ServerWritableStream } from "@grpc/grpc-js";
import { ReflectionService } from "@grpc/reflection";
import { HealthImplementation, protoPath as healthProtoPath } from "grpc-health-check";
import type { Caller } from "../api/auth.js";
import type { OpenRpc } from "../api/connections.js";
import { contractFile, describe } from "../api/descriptors.js";
import type { Context } from "../api/handlers.js";
import { draining, tokenRemoved } from "../api/status.js";

type GrpcStream = ServerWritableStream<unknown, unknown> | ServerDuplexStream<unknown, unknown>;

/** Needs no credential, so that probes can ask. Returns the function that sets the status. */
export function addHealth(server: Server, context: Context): (serving: boolean) => void {
  const health = new HealthImplementation();
  health.addToServer(withTrackedStreams(server, context, () => undefined));
  const setServing = (serving: boolean): void => {
    for (const service of ["", "fenceline.v1.LockService"]) {
      health.setStatus(service, serving ? "SERVING" : "NOT_SERVING");
    }
  };
  let current = false;
  setServing(current);
  // The library notifies its watchers even if the status hasn't changed.
  return (serving) => {
    if (serving !== current) setServing(serving);
    current = serving;
  };
}

export function addReflection(server: Server, context: Context): void {
  new ReflectionService(describe([contractFile, healthProtoPath])).addToServer(
    withTrackedStreams(server, context, (stream) =>
      context.credentials.authenticate(stream.metadata.get("authorization")[0]),
    ),
  );
}

function withTrackedStreams(
  server: Server,
  context: Context,
  authenticate: (stream: GrpcStream) => Caller | undefined,
): Pick<Server, "addService"> {
  const tracked = (handler: (stream: GrpcStream) => void) => (grpcStream: GrpcStream) => {
    const fail = (error: unknown): void => {
      grpcStream.removeAllListeners("data").emit("error", context.statusOf(error));
    };
    try {
      const connection = context.connections.accept(grpcStream.getPeer());
      const rpc: OpenRpc = {
        caller: authenticate(grpcStream),
        outlivesConnectionAge: false,
        retire: () => end(draining),
        revoke: () => end(tokenRemoved),
      };
      const end = (error: unknown): void => {
        if (connection.rpcs.delete(rpc)) fail(error);
      };
      connection.rpcs.add(rpc);
      grpcStream.once("cancelled", () => connection.rpcs.delete(rpc));
      handler(grpcStream);
      if ("pause" in grpcStream) {
        // Otherwise a client that asks without reading would fill the gateway's memory.
        grpcStream.on("data", () => grpcStream.writableNeedDrain && grpcStream.pause());
        grpcStream.on("drain", () => grpcStream.resume());
      }
    } catch (error) {
      fail(error);
    }
  };

  return {
    addService(service, implementation) {
      const streaming = Object.entries(service).filter(([, method]) => method.responseStream);
      const wrapped = streaming.map(([name, method]) => {
        const handler = implementation[name] ?? implementation[method.originalName ?? name];
        return [name, tracked(handler as (stream: GrpcStream) => void)];
      });
      server.addService(service, { ...implementation, ...Object.fromEntries(wrapped) });
    },
  };
}
