// The peers that lock on Redis directly.
import { randomUUID } from "node:crypto";
import { createRequire } from "node:module";
import { setTimeout as sleep } from "node:timers/promises";
import { Redis } from "ioredis";
import { Mutex } from "redis-semaphore";
import type RedlockClass from "../../node_modules/redlock/dist/index.js";
import { type Locker, type Tuning, ttlMs, waitMs } from "./load.js";

// Its package doesn't export its types.
const Redlock: typeof RedlockClass = createRequire(import.meta.url)("redlock").default;

const retryMs = 10;

export function redlock(url: string, enableAutoPipelining: boolean): Locker {
  const redis = new Redis(url, { enableAutoPipelining });
  const locks = new Redlock([redis], { retryCount: -1, retryDelay: retryMs, retryJitter: retryMs / 2 });
  return (name) => locks.acquire([name], ttlMs);
}

export function redisSemaphore(url: string, tuning: Tuning): Locker {
  const redis = new Redis(url);
  return async (name) => {
    const retryInterval = tuning.retryMs ?? retryMs;
    const mutex = new Mutex(redis, name, { lockTimeout: ttlMs, acquireTimeout: waitMs, retryInterval });
    await mutex.acquire();
    return mutex;
  };
}

export async function setNx(url: string): Promise<Locker> {
  const redis = new Redis(url, { enableAutoPipelining: true });
  const compareAndDelete = (await redis.script(
    "LOAD",
    "return redis.call('GET', KEYS[1]) == ARGV[1] and redis.call('DEL', KEYS[1])",
  )) as string;
  return async (name) => {
    const token = randomUUID();
    while (!(await redis.set(name, token, "PX", ttlMs, "NX"))) await sleep(retryMs);
    return { release: () => redis.evalsha(compareAndDelete, 1, name, token) };
  };
}
