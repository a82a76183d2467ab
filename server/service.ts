import { randomInt } from "node:crypto";
import { hostname } from "node:os";
import type { Logger } from "pino";
import { systemClock } from "./clock.js";
import type { GatewayConfig } from "./config.js";
import { Locks } from "./locks/locks.js";
import { Trail } from "./locks/trail.js";
import type { LockService } from "./locks/types.js";
import type { Metrics } from "./metrics.js";
import { dialRedis } from "./redis/connection.js";
import { type Environment, RedisStore } from "./redis/store.js";

export type ServiceConfig = Omit<GatewayConfig, "listen" | "metricsListen" | "security">;

export function systemEnvironment(): Environment {
  const host = `${hostname()}:${process.pid}`;
  return { clock: systemClock, dial: dialRedis, gatewayId: randomInt(1, 2 ** 48), host };
}

export interface Service extends LockService {
  /** Names the Redis, without credentials. */
  readonly description: string;
  /** Waits until Redis is checked and mirrored, or says in a StartupError why not. */
  open(): Promise<void>;
  ready(): boolean;
  hasMirror(): boolean;
  /** Call it once every call is answered. */
  close(): Promise<void>;
}

/** A gateway without its listeners. It starts to connect at once. */
export function createService(
  config: ServiceConfig,
  environment: Environment,
  metrics: Metrics,
  log: Logger,
): Service {
  const store = new RedisStore(config.redis, environment, metrics, log);
  const { clock, gatewayId } = environment;
  const { maxRecoveryWaitMs } = config;
  const trail = new Trail(config, clock, log);
  const locks = new Locks(store, { clock, metrics, trail, gatewayId, maxRecoveryWaitMs }, config, log);
  const { partitions } = store;
  metrics.watch("redis_up", "1 while every partition answers", () => partitions.every(({ up }) => up));
  metrics.watch("redis_full", "1 while Redis is at maxmemory", () => store.full);
  metrics.watch("recovering", "1 while a recovery window is open", () =>
    partitions.some(({ recovering }) => recovering),
  );
  metrics.watch("leases_noted", "Leases that this gateway mirrors, and would replay", () => locks.leases);
  metrics.watch("watchers", "Watch calls waiting at this gateway", () => locks.watchers);
  metrics.measureOldest = () => locks.measureOldest();
  metrics.watch(
    "mirror_lag_seconds",
    "Time since this gateway's mirror last had every published lease",
    () => locks.mirrorLagMs / 1000,
  );

  return {
    acquire: locks.acquire.bind(locks),
    renew: locks.renew.bind(locks),
    release: locks.release.bind(locks),
    inspect: locks.inspect.bind(locks),
    watch: locks.watch.bind(locks),
    look: locks.look.bind(locks),
    top: locks.top.bind(locks),
    list: locks.list.bind(locks),
    forceRelease: locks.forceRelease.bind(locks),
    description: store.description,
    async open() {
      await store.open();
      await locks.open();
    },
    ready: () => locks.ready,
    hasMirror: () => locks.hasMirror(),
    async close() {
      await locks.close();
      store.close();
    },
  };
}
