// The flags that say which Redis to take the leases over from.
import type { Option } from "commander";
import { type RedisConfig, StartupError } from "../../server/config.js";
import { describeRedis, hostOf, parseRedisUrl, type RedisUrl } from "../../server/redis/url.js";
import { setting, wholeNumber } from "../options.js";

export interface MoveFlags {
  moveFrom?: string;
  moveFromCa?: string;
  moveFromMinReplicas: number;
}

export function moveOptions(): Option[] {
  return [
    setting("--move-from <url>", "stop the locks on this Redis, and take its leases over"),
    setting("--move-from-ca <file>", "its CA, if that isn't --redis-ca (PEM)"),
    setting("--move-from-min-replicas <n>", "its --min-replicas").argParser(wholeNumber(0)).default(0),
  ];
}

/** The old Redis has the new one's settings, except those that can't fit it. */
export function oldRedis(flags: MoveFlags, redis: RedisConfig): RedisConfig | undefined {
  const { moveFrom: url, moveFromCa, moveFromMinReplicas: minReplicas } = flags;
  if (url === undefined) return undefined;
  const [from, to] = [parseOldUrl(url), parseRedisUrl(redis.url)];
  if (describeRedis(from) === describeRedis(to) && from.db === to.db) {
    throw new StartupError("--move-from names the same Redis as --redis-url");
  }
  const noTls = { caFile: undefined, certFile: undefined, keyFile: undefined };
  return {
    ...redis,
    ...(from.tls ? { caFile: moveFromCa ?? redis.caFile } : noTls),
    ...(from.password !== undefined && { password: undefined, passwordFile: undefined }),
    tlsNames: from.tls && redis.tlsNames ? [...redis.tlsNames, ...from.addresses.map(hostOf)] : undefined,
    url,
    minReplicas,
    waitForRedis: false,
  };
}

function parseOldUrl(url: string): RedisUrl {
  try {
    return parseRedisUrl(url);
  } catch (error) {
    throw new StartupError(`--move-from: ${(error as Error).message}`);
  }
}
