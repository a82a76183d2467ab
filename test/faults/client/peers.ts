// The usual ways of locking on Redis directly, each used as its own documentation advises.
import { randomUUID } from "node:crypto";
import { createRequire } from "node:module";
import { setTimeout as sleep } from "node:timers/promises";
import { Cluster, Redis } from "ioredis";
import type RedlockClass from "../../../node_modules/redlock/dist/index.js";
import type { Held, Locker } from "./locker.js";
import type { Request } from "./messages.js";

// Its package's exports leave out its types.
const Redlock: typeof RedlockClass = createRequire(import.meta.url)("redlock").default;

const retryMs = 100;

/** Set to follow a failover quickly, which the driver doesn't do by default. */
function connect(url: string): Redis | Cluster {
  const [, scheme, hosts = "", name] = /^([^:]+):\/\/([^/]+)\/?(.*)$/.exec(url) ?? [];
  const nodes = hosts.split(",").map((host) => ({ host: "127.0.0.1", port: Number(host.split(":")[1]) }));
  const quick = { socketTimeout: 1_000, connectTimeout: 1_000 };
  if (scheme === "redis+cluster") {
    return new Cluster(nodes, { redisOptions: quick, slotsRefreshInterval: 1_000 }).on("error", () => {});
  }
  return new Redis({
    ...quick,
    retryStrategy: () => retryMs,
    reconnectOnError: (error) => error.message.includes("READONLY"),
    ...(name ? { name, sentinels: nodes, failoverDetector: true, sentinelCommandTimeout: 500 } : nodes[0]),
  }).on("error", () => {});
}

/** A holder's view of a lock that ends at a time on the wall clock. */
function held(expiration: () => number, lost: AbortController, release: Held["release"]): Held {
  const watch = (): void => {
    if (expiration() <= Date.now()) lost.abort();
    else setTimeout(watch, expiration() - Date.now());
  };
  watch();
  return {
    signal: lost.signal,
    remainingMs: () => Math.max(0, expiration() - Date.now()),
    release,
  };
}

/** There is no queue: a waiter tries again and again. */
function polling(redis: Redis | Cluster, tryOnce: (request: Request) => Promise<Held | undefined>): Locker {
  const refused = new Set<Request>();
  return {
    async acquire(request) {
      const deadline = Date.now() + request.waitMs;
      do {
        const lock = await tryOnce(request).catch(() => undefined);
        if (lock) {
          refused.delete(request);
          return lock;
        }
        refused.add(request);
        await sleep(retryMs * (0.5 + Math.random()));
      } while (Date.now() < deadline);
      refused.delete(request);
      throw new Error("still taken");
    },
    waiters: async (name) => [...refused].filter((request) => request.name === name).length,
    close: async () => redis.disconnect(),
  };
}

export function setNxLocker(url: string): Locker {
  const redis = connect(url);
  const compareAndDelete =
    "if redis.call('GET', KEYS[1]) == ARGV[1] then return redis.call('DEL', KEYS[1]) end";
  return polling(redis, async ({ name, ttlMs }) => {
    const token = randomUUID();
    // The same allowance for drift as redlock makes.
    const expiration = Date.now() + ttlMs * 0.99 - 2;
    if (!(await redis.set(name, token, "PX", ttlMs, "NX"))) return undefined;
    return held(
      () => expiration,
      new AbortController(),
      async () => (await redis.eval(compareAndDelete, 1, name, token)) === 1,
    );
  });
}

export function redlockLocker(url: string): Locker {
  const redis = connect(url);
  const redlock = new Redlock([redis as never], { retryCount: 0 });
  return polling(redis, async ({ name, ttlMs }) => {
    let lock = await redlock.acquire([name], ttlMs);
    let { expiration } = lock;
    const lost = new AbortController();
    const extend = async (): Promise<void> => {
      lock = await lock.extend(ttlMs);
      expiration = lock.expiration;
    };
    // As often as Fenceline renews, so that it hears of a loss as soon.
    const watchdog = setInterval(() => extend().catch(() => lost.abort()), ttlMs / 3);
    const release = (): Promise<boolean> => {
      clearInterval(watchdog);
      return lock.release().then(
        () => true,
        () => false,
      );
    };
    return held(() => expiration, lost, release);
  });
}
