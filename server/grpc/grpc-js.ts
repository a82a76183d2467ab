// All that relies on the internals of grpc-js, or works around them. package.json pins its version, and
// `takeHttp2Server` checks at each start that the internals are as this file expects.
import type { Http2Server, IncomingHttpHeaders, ServerHttp2Stream } from "node:http2";
import { Server as NetServer, type Socket } from "node:net";
import { type SecureContext, type SecureContextOptions, Server as TlsServer } from "node:tls";
import {
  logVerbosity,
  Server,
  ServerCredentials,
  ServerInterceptingCall,
  setLogVerbosity,
} from "@grpc/grpc-js";
import { BaseServerInterceptingCall } from "@grpc/grpc-js/build/src/server-interceptors.js";
import { framePrefixBytes } from "../../proto/wire.js";
import { maxMessageBytes, maxStreamsOfConnection, smallRequestBytes } from "../api/limits.js";
import { StartupError } from "../config.js";
import { inflate } from "./compression.js";

type ServeStream = (stream: ServerHttp2Stream, headers: IncomingHttpHeaders) => void;

export function createGrpcServer(): Server {
  check(decompressMessage.name in BaseServerInterceptingCall.prototype, "its inflating can't be bounded");
  // It would print each header that has a character outside ASCII, even one with a bearer token.
  setLogVerbosity(logVerbosity.NONE);
  return new Server({
    "grpc.enable_channelz": 0,
    "grpc.max_receive_message_length": maxMessageBytes,
    "grpc.max_concurrent_streams": maxStreamsOfConnection,
    // If a call ends while its request is still arriving, grpc-js runs the handler anyway, and never tells
    // it. An Acquire would then take a lock for nobody. This wrapper passes nothing on after the end.
    interceptors: [(_method, call) => new ServerInterceptingCall(Object.assign(call, { decompressMessage }))],
  });
}

/**
 * Takes the place of grpc-js's own method. That would inflate all the messages of a frame at once, each up
 * to the limit for a session's message, and before the caller's credential is checked.
 */
function decompressMessage(frame: Buffer, encoding: string): Buffer | Promise<never> {
  const message = frame.subarray(framePrefixBytes);
  const inflated = encoding === "identity" ? message : inflate(message, encoding, smallRequestBytes);
  return Buffer.isBuffer(inflated) ? inflated : Promise.reject(inflated);
}

/** A certificate that can be replaced while the gateway runs. */
export class TlsCredentials extends ServerCredentials {
  constructor(readonly isMutual: boolean) {
    super({
      requestCert: isMutual,
      rejectUnauthorized: isMutual,
      // A client that offers both may be a gRPC client.
      ALPNCallback: ({ protocols }) => ["h2", "http/1.1"].find((protocol) => protocols.includes(protocol)),
    });
    check(typeof this.updateSecureContextOptions === "function", "its certificate can't be replaced");
  }

  /** Applies to the connections that follow. */
  use(options: SecureContextOptions): void {
    this.updateSecureContextOptions(options);
  }

  override _equals(other: ServerCredentials): boolean {
    return this === other;
  }
}

/**
 * Returns the HTTP/2 server inside grpc-js, to which there is no public way. From now on, grpc-js sees only
 * the streams that are passed to `serveGrpc`. The gateway serves sessions and JSON itself.
 */
export function takeHttp2Server(
  grpc: Server,
  tls: TlsCredentials | undefined,
): { http2Server: Http2Server; serveHttp2(socket: Socket): void; serveGrpc: ServeStream } {
  const { injectConnection } = grpc.createConnectionInjector(tls ?? ServerCredentials.createInsecure());
  const { http2Servers } = grpc as unknown as { http2Servers: unknown };
  const servers = http2Servers instanceof Map ? [...http2Servers.keys()] : [];
  check(servers.length === 1 && servers[0] instanceof NetServer, "its HTTP/2 server can't be found");
  const http2Server = servers[0] as Http2Server & { requestCert?: boolean; rejectUnauthorized?: boolean };
  if (tls) {
    const checksClients = http2Server.requestCert && http2Server.rejectUnauthorized;
    check(http2Server instanceof TlsServer && checksClients === tls.isMutual, "it ignores the TLS options");
  }
  if (tls?.isMutual) {
    check(typeof tls._addWatcher === "function", "it doesn't tell of a new certificate");
    trustIntermediates(http2Server);
    tls._addWatcher(() => trustIntermediates(http2Server));
  }
  const listeners = http2Server.listeners("stream") as ServeStream[];
  check(listeners.length === 1, "its listener for streams can't be found");
  const listener = listeners[0] as ServeStream;
  http2Server.off("stream", listener);
  return {
    http2Server,
    serveHttp2: injectConnection,
    serveGrpc(stream, headers) {
      // grpc-js keeps a time-out in 32 bits, so a longer one can wrap round and end the call at once.
      if ((timeoutMsOf(headers) ?? 0) > maxTimerMs) delete headers["grpc-timeout"];
      listener(stream, headers);
    },
  };
}

/** Node's TLS server drops the option `allowPartialTrustChain`. Node 22 has no such thing before 22.9. */
function trustIntermediates(server: object): void {
  // If Node changes this internal, a client whose only trusted CA is an intermediate one is refused.
  const { _sharedCreds } = server as { _sharedCreds?: SecureContext };
  _sharedCreds?.context.setAllowPartialTrustChain?.();
}

function check(isAsExpected: boolean, problem: string): void {
  if (isAsExpected) return;
  throw new StartupError(
    `cannot use this version of @grpc/grpc-js: ${problem}; install the version in Fenceline's package.json`,
  );
}

/** Nearly 25 days. A deadline that is further away counts as none. */
export const maxTimerMs = 2 ** 31 - 1;

const unitsMs: Record<string, number> = { H: 3_600_000, M: 60_000, S: 1_000, m: 1, u: 1e-3, n: 1e-6 };

/** Infinity if the caller set no deadline, and undefined if the header is malformed. */
export function timeoutMsOf({ "grpc-timeout": timeout }: IncomingHttpHeaders): number | undefined {
  if (timeout === undefined) return Infinity;
  const [, amount, unit] = /^(\d+)\s*([HMSmun])$/.exec(String(timeout)) ?? [];
  return unit === undefined ? undefined : Number(amount) * (unitsMs[unit] as number);
}
