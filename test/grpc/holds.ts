// Hold, as callers that we didn't write make it: grpc-js, and Connect's own client over both versions of HTTP.
import { createClient } from "@connectrpc/connect";
import { createConnectTransport, Http2SessionManager } from "@connectrpc/connect-node";
import { status } from "@grpc/grpc-js";
import { onTestFinished } from "vitest";
import { service } from "../../server/json/codec.js";
import { until } from "../framework/processes.js";
import { newLeaseToken, openStub } from "../framework/vitest/calls.js";
import { newName } from "./support.js";

export const holdTransports = ["gRPC", "HTTP/1.1", "HTTP/2"] as const;

export const newLease = (ttlMs: number, name = newName()) => ({ name, leaseToken: newLeaseToken(), ttlMs });

function overGrpc(address, request, { token, timeoutMs }) {
  const { stub, metadata } = openStub(address, { token });
  const stream = stub.Hold(request, metadata, timeoutMs ? { deadline: Date.now() + timeoutMs } : {});
  const messages = new ReadableStream({
    start(controller) {
      stream.on("data", (message) => controller.enqueue(message)).on("error", () => {});
      stream.on("status", (end) =>
        setImmediate(() => (end.code ? controller.error(end) : controller.close())),
      );
    },
  });
  return {
    messages,
    close() {
      stream.cancel();
      stub.close();
    },
  };
}

function overConnect(address, request, { token, timeoutMs }, httpVersion) {
  const baseUrl = `http://${address}`;
  const sessionManager = new Http2SessionManager(baseUrl);
  const transport = createConnectTransport({ baseUrl, httpVersion, sessionManager, useBinaryFormat: false });
  const hangUp = new AbortController();
  const headers = token ? { authorization: `Bearer ${token}` } : {};
  const message = { ...request, fencingToken: BigInt(request.fencingToken ?? 0) };
  return {
    messages: createClient(service, transport).hold(message, { headers, timeoutMs, signal: hangUp.signal }),
    close() {
      hangUp.abort();
      sessionManager.abort();
    },
  };
}

/** `ended` gives the status by name. `message(0)` waits for the grant. */
export function openHold(address: string, transport: (typeof holdTransports)[number], request, options = {}) {
  const call = (transport === "gRPC" ? overGrpc : overConnect)(address, request, options, transport.slice(5));
  onTestFinished(call.close);
  const messages = [];
  const read = async () => {
    for await (const message of call.messages) {
      messages.push({ ...message, fencingToken: Number(message.fencingToken) });
    }
    return "OK";
  };
  return {
    messages,
    close: call.close,
    ended: read().catch(({ code }) => status[code]),
    message: (index: number) => until(() => messages[index], `message ${index}`),
  };
}
