import type { Logger } from "pino";
import type { Registry } from "prom-client";
import { Credentials } from "../api/auth.js";
import { Connections } from "../api/connections.js";
import type { Context } from "../api/handlers.js";
import { createHandlers, OperationsInFlight } from "../api/handlers.js";
import { Holds } from "../api/hold.js";
import { defaultIntervals, type Intervals } from "../api/limits.js";
import { createStatusOf } from "../api/status.js";
import { parseTokensFile } from "../api/tokens-file.js";
import { type Address, type SecurityConfig, StartupError } from "../config.js";
import { loadAndReload, type ReloadOptions } from "../credentials/reload.js";
import { createGrpcServer } from "../grpc/grpc-js.js";
import { addHold } from "../grpc/hold-stream.js";
import { sessionServer } from "../grpc/session.js";
import { addHealth, addReflection } from "../grpc/standard-services.js";
import { addUnaryMethods } from "../grpc/unary.js";
import type { LockService } from "../locks/types.js";
import { formatAddress } from "../runtime/listen.js";
import { resolve, startListener } from "./listener.js";
import { type ListenerTls, loadTls } from "./tls.js";

export interface GrpcOptions {
  listen: Address;
  security: SecurityConfig;
  locks: LockService;
  log: Logger;
  registry: Registry;
  /** Until it returns true, the port is taken but every connection is reset. */
  isOpen?(): boolean;
}

export interface GrpcServer {
  address: string;
  /** False while an expired certificate fails every new connection. */
  canBeReached(): boolean;
  /** Sets what the health service says, which is NOT_SERVING at first and from a drain on. */
  setServing(serving: boolean): void;
  /** Sends every caller elsewhere, and resolves when the last connection is closed. */
  drain(): Promise<void>;
}

export async function startGrpcServer(
  options: GrpcOptions,
  intervals: Intervals = defaultIntervals,
): Promise<GrpcServer> {
  const { security, locks, log, registry } = options;
  const credentials = new Credentials(security);
  const { address, isLoopback } = await resolve(options.listen);
  if (!isLoopback && !credentials.inUse && !security.allowUnauthenticated) {
    throw new StartupError(
      `refusing to listen on ${formatAddress(options.listen)} without credentials: set FENCELINE_AUTH_TOKEN, ` +
        "--tokens-file or --tls-client-ca, or pass --allow-unauthenticated",
    );
  }

  const stopping = new AbortController();
  let tls: ListenerTls | undefined;
  const canBeReached = (): boolean => tls?.isValid() ?? true;
  const connections = new Connections(intervals, log, stopping.signal, canBeReached);
  const holds = new Holds(locks, registry);
  const context: Context = {
    credentials,
    connections,
    holds,
    handlers: createHandlers(locks, holds, log),
    inFlight: new OperationsInFlight(),
    statusOf: createStatusOf(log, registry),
  };
  const grpc = createGrpcServer();
  addUnaryMethods(grpc, context);
  addHold(grpc, context);
  const setServing = addHealth(grpc, context);
  addReflection(grpc, context);

  try {
    const reload: ReloadOptions = { intervalMs: intervals.reloadMs, log, signal: stopping.signal };
    if (security.tokensFile) followTokensFile(security.tokensFile, context, reload);
    // A certificate is checked only as its connection opens.
    tls = loadTls(security, reload, registry, () => connections.retireAll());
    const listener = await startListener({
      address,
      grpc,
      serveSession: sessionServer(context, registry),
      log,
      tls: tls?.credentials,
      context,
      intervals,
      isOpen: options.isOpen ?? (() => true),
    });
    let drained: Promise<void> | undefined;
    return {
      address: listener.address,
      canBeReached,
      setServing: (serving) => setServing(serving && !stopping.signal.aborted),
      drain() {
        setServing(false);
        drained ??= listener.close(intervals.drainMs).then(() => grpc.forceShutdown());
        stopping.abort();
        return drained;
      },
    };
  } catch (error) {
    stopping.abort();
    throw error;
  }
}

function followTokensFile(path: string, { credentials, connections }: Context, reload: ReloadOptions): void {
  const apply = ([contents = Buffer.alloc(0)]: Buffer[]): void => {
    credentials.setFileTokens(parseTokensFile(contents));
    for (const rpc of connections.rpcs()) {
      if (!rpc.caller) continue;
      const caller = credentials.reloaded(rpc.caller);
      if (!caller) rpc.revoke();
      else if (rpc.checkRights) rpc.checkRights(caller);
      // The client then sends its requests again, and they are checked against the new rights.
      else if (!caller.sameAs(rpc.caller)) rpc.retire();
    }
  };
  loadAndReload("the bearer tokens", { "--tokens-file": path }, apply, reload);
  if (!credentials.hasTokens)
    throw new StartupError(`${path} holds no token, so nobody could call the gateway`);
}
