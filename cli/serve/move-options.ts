// The flags that say which Redis to take the leases over from.
import type { Option } from "commander";
import { type RedisConfig, StartupError } from "../../server/config.js";
import { hostOf, parseRedisUrl, type RedisUrl } from "../../server/redis/url.js";
import { setting, wholeNumber } from "../options.js";

export interface MoveFlags {
  moveFrom?: string;
  moveFromKeyPrefix?: string;
  moveFromCa?: string;
  moveFromMinReplicas: number;
}

export function moveOptions(): Option[] {
  return [
    setting("--move-from <url>", "stop the locks on this Redis, and take its leases over"),
    setting("--move-from-key-prefix <text>", "its key prefix, if that isn't --key-prefix"),
    setting("--move-from-ca <file>", "its CA, if that isn't --redis-ca (PEM)"),
    setting("--move-from-min-replicas <n>", "its --min-replicas").argParser(wholeNumber(0)).default(0),
  ];
}

/** The old Redis has the new one's settings, except those that can't fit it. */
export function oldRedis(flags: MoveFlags, redis: RedisConfig): RedisConfig | undefined {
  const { moveFrom: url, moveFromCa, moveFromMinReplicas: minReplicas } = flags;
  if (url === undefined) return undefined;
  const from = parseOldUrl(url);
  const noTls = { caFile: undefined, certFile: undefined, keyFile: undefined };
  return {
    ...redis,
    ...(from.tls ? { caFile: moveFromCa ?? redis.caFile } : noTls),
    ...(from.password !== undefined && { password: undefined, passwordFile: undefined }),
    tlsNames: from.tls && redis.tlsNames ? [...redis.tlsNames, ...from.addresses.map(hostOf)] : undefined,
    url,
    keyPrefix: flags.moveFromKeyPrefix ?? redis.keyPrefix,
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
