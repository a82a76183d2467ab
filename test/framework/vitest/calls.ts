// The contract's calls as promises, with nothing added: no retry, no renewal, no default.
import { randomBytes } from "node:crypto";
import * as http from "node:http";
import * as https from "node:https";
import { json } from "node:stream/consumers";
import { credentials, Metadata, status } from "@grpc/grpc-js";
import { LockServiceStub } from "../../../proto/contract.js";

export const transports = ["unary", "session", "json"] as const;
const methods = [
  "acquire",
  "renew",
  "release",
  "inspect",
  "watch",
  "top",
  "listLocks",
  "forceRelease",
] as const;

/** `code` is the status by name, such as "ABORTED". */
export class CallError extends Error {
  constructor(
    readonly code: string,
    readonly details: string,
  ) {
    super(`${code}: ${details}`);
  }
}

export interface ConnectOptions {
  /** A bearer token. */
  token?: string;
  channelCredentials?: ReturnType<typeof credentials.createSsl>;
  channelOptions?: Record<string, unknown>;
  /** What `channelCredentials` is to gRPC, for "json". */
  tls?: https.AgentOptions;
}

/** `calls.acquire(request, { timeoutMs })` gives a promise that also has `cancel()`. */
export type Calls = Record<
  (typeof methods)[number],
  (request: object, options?: { timeoutMs?: number }) => Pending
> & {
  close(): void;
};
// biome-ignore lint/suspicious/noExplicitAny: tests read responses as they come.
export type Pending = Promise<any> & { cancel(): void };

export const newLeaseToken = () => randomBytes(16).toString("hex");

/** "OK", or the name of the status that the call failed with. */
export const codeOf = (call: Promise<unknown>) =>
  call.then(
    () => "OK",
    (error) => error.code,
  );

/** A stub with a connection of its own, and the metadata for its calls. */
export function openStub(address: string, options: ConnectOptions = {}) {
  const stub = new LockServiceStub(address, options.channelCredentials ?? credentials.createInsecure(), {
    "grpc.use_local_subchannel_pool": 1,
    "grpc.enable_http_proxy": 0,
    "grpc.initial_reconnect_backoff_ms": 50,
    "grpc.max_reconnect_backoff_ms": 200,
    ...options.channelOptions,
  });
  const metadata = new Metadata();
  if (options.token !== undefined) metadata.set("authorization", `Bearer ${options.token}`);
  return { stub, metadata };
}

/** `close()` cancels whatever is unanswered. Over "session", a call after the stream has ended opens another. */
export function connect(
  address: string,
  transport: (typeof transports)[number] = "unary",
  options: ConnectOptions = {},
): Calls {
  const carrier = { unary: unaryCarrier, session: sessionCarrier, json: jsonCarrier }[transport](
    address,
    options,
  );
  const calls = methods.map((method) => [
    method,
    (request, { timeoutMs = 0 } = {}) => {
      let cancel: () => void;
      const promise = new Promise((resolve, reject) => {
        cancel = carrier.send(method, request, timeoutMs, (code, details, response) =>
          code === status.OK ? resolve(response) : reject(new CallError(status[code], details)),
        );
      });
      promise.catch(() => {}); // A test may leave a wait parked, or look at it later.
      return Object.assign(promise, { cancel });
    },
  ]);
  return { ...Object.fromEntries(calls), close: carrier.close };
}

function unaryCarrier(address, connectOptions) {
  const { stub, metadata } = openStub(address, connectOptions);
  const open = new Set<{ cancel(): void }>();
  return {
    send(method, request, timeoutMs, settle) {
      const options = timeoutMs ? { deadline: Date.now() + timeoutMs } : {};
      const call = stub[method](request, metadata, options, (error, response) => {
        open.delete(call);
        settle(error?.code ?? status.OK, error?.details, response);
      });
      open.add(call);
      return () => call.cancel();
    },
    close() {
      for (const call of open) call.cancel();
      stub.close();
    },
  };
}

function sessionCarrier(address, options) {
  const { stub, metadata } = openStub(address, options);
  let session: ReturnType<typeof open> | undefined;
  let lastId = 0;

  function open() {
    const stream = stub.Session(metadata);
    const unanswered = new Map();
    const queued = [];
    stream.on("data", ({ answers }) => {
      for (const answer of answers) {
        unanswered.get(answer.id)(answer.code, answer.message, answer[answer.response]);
        unanswered.delete(answer.id);
      }
    });
    stream.on("error", (error) => {
      session = undefined;
      // Answers that came just before the status are still on their way to "data".
      setImmediate(() => {
        for (const settle of unanswered.values()) settle(error.code, error.details);
      });
    });
    // Calls that are made in one go share a message.
    const write = (operation) => {
      if (queued.push(operation) > 1) return;
      queueMicrotask(() => {
        while (queued.length > 0) stream.write({ operations: queued.splice(0, 1_000) });
      });
    };
    return { stream, unanswered, write };
  }

  return {
    send(method, request, timeoutMs, settle) {
      session ??= open();
      const { unanswered, write } = session;
      const id = ++lastId;
      unanswered.set(id, settle);
      write({ id, timeoutMs, [method]: request });
      return () => write({ id, cancel: {} });
    },
    close() {
      session?.stream.cancel();
      stub.close();
    },
  };
}

const int64Fields = ["fencingToken", "heldMs", "waitedMs", "longTtlMs", "longRemainingMs"];

/** Reads 64-bit numbers as the gRPC stubs do. */
function withNumbers(value, key = "") {
  if (Array.isArray(value)) return value.map((item) => withNumbers(item));
  if (typeof value !== "object") return int64Fields.includes(key) ? Number(value) : value;
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, withNumbers(item, key)]));
}

function jsonCarrier(address, { token, tls }: ConnectOptions) {
  const { Agent, request: post } = tls ? https : http;
  const agent = new Agent({ keepAlive: true, ...tls });
  return {
    send(method, message, timeoutMs, settle) {
      const { path, requestSerialize, requestDeserialize } =
        LockServiceStub.service[method[0].toUpperCase() + method.slice(1)];
      const headers = { "content-type": "application/json" };
      if (token !== undefined) headers.authorization = `Bearer ${token}`;
      if (timeoutMs) headers["connect-timeout-ms"] = timeoutMs;
      // A stub drops what isn't a field of the request, and tests count on that.
      const fields = Object.keys(requestDeserialize(requestSerialize({})));
      const request = post(`${tls ? "https" : "http"}://${address}${path}`, {
        method: "POST",
        agent,
        headers,
      });
      const broken = (error) => settle(status.UNAVAILABLE, error.message);
      request.on("error", broken).on("response", (response) =>
        json(response).then((body) => {
          if (response.statusCode === 200) settle(status.OK, "", withNumbers(body));
          else settle(status[body.code.replace("canceled", "cancelled").toUpperCase()], body.message);
        }, broken),
      );
      request.end(JSON.stringify(message, fields));
      return () => {
        settle(status.CANCELLED, "hung up");
        request.destroy();
      };
    },
    close: () => agent.destroy(),
  };
}
