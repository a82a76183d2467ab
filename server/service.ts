import { randomInt } from "node:crypto";
import { existsSync, readFileSync } from "node:fs";
import { hostname } from "node:os";
import type { Logger } from "pino";
import { Gauge } from "prom-client";
import type { Address, GatewayConfig, RedisConfig } from "./config.js";
import { Locks } from "./locks/locks.js";
import { Trail } from "./locks/trail.js";
import type { LockService } from "./locks/types.js";
import { Metrics } from "./monitoring/metrics.js";
import { moveLocks, type Side } from "./move.js";
import { dialRedis } from "./redis/connection.js";
import { type Environment, RedisStore } from "./redis/store.js";
import { systemClock } from "./runtime/clock.js";
import { version } from "./version.js";

export type ServiceConfig = Omit<GatewayConfig, "listen" | "metricsListen" | "security">;

/** Many containers have none. */
const machineIdFile = "/etc/machine-id";

export function systemEnvironment(listen?: Address): Environment {
  const machineId = existsSync(machineIdFile) ? readFileSync(machineIdFile, "utf8") : "";
  const seat = listen?.port ? `${machineId} ${hostname()} ${listen.host} ${listen.port}` : undefined;
  const host = `${hostname()}:${process.pid}`;
  return { clock: systemClock, dial: dialRedis, gatewayId: randomInt(1, 2 ** 48), host, seat };
}

export interface Service extends LockService {
  /** Names the Redis, without credentials. */
  readonly description: string;
  /**
   * Waits until Redis is checked and mirrored, or says in a StartupError why not. Call it once the gateway has
   * its port, which proves that an earlier gateway on that port is gone.
   */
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
  const { clock, gatewayId } = environment;
  const { maxRecoveryWaitMs, moveFrom } = config;
  const connect = (redis: RedisConfig, metrics: Metrics, log: Logger): Side => {
    const store = new RedisStore(redis, environment, metrics, log);
    const trail = new Trail(config, clock, log);
    const context = { clock, metrics, trail, gatewayId, maxRecoveryWaitMs };
    return { store, locks: new Locks(store, context, config, log) };
  };
  const { store, locks } = connect(config.redis, metrics, log);
  const { partitions } = store;
  new Gauge({
    name: "fenceline_build_info",
    help: "Always 1. Gateways share locks only if they have the same deployment",
    labelNames: ["version", "deployment"],
    registers: [metrics.registry],
    collect(): void {
      this.reset();
      this.set({ version, deployment: locks.tables[0]?.sync.deployment }, 1);
    },
  });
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
      if (moveFrom) {
        const old = connect(moveFrom, new Metrics(), log.child({ redis: "old" }));
        await moveLocks(old, { store, locks }, clock, log).finally(() => disconnect(old));
      } else await store.open();
      await locks.open();
    },
    ready: () => locks.ready,
    hasMirror: () => locks.hasMirror(),
    close: () => disconnect({ store, locks }),
  };
}

async function disconnect({ store, locks }: Side): Promise<void> {
  await locks.close();
  store.close();
}
