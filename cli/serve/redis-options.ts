// The flags and variables that say which Redis to use, and how to reach it.
import { type Command, InvalidArgumentError, type Option } from "commander";
import type { RedisConfig } from "../../server/config.js";
import { secret, setting, text, wholeNumber } from "../options.js";

export interface RedisFlags {
  redisUrl?: string;
  keyPrefix: string;
  minReplicas: number;
  redisPasswordFile?: string;
  sentinelPasswordFile?: string;
  redisCa?: string;
  redisCert?: string;
  redisKey?: string;
  redisTlsName?: string[];
  waitForRedis?: true;
}

export const redisSecretsHelp = `\
  FENCELINE_REDIS_PASSWORD     overrides the password in the Redis URL
  FENCELINE_SENTINEL_USERNAME  the user and password for the Sentinels
  FENCELINE_SENTINEL_PASSWORD`;

/** All but `--wait-for-redis`, which only a gateway has. */
export function redisOptions(): Option[] {
  return [
    setting(
      "--redis-url <url>",
      "redis://h:p, redis+sentinel://h:p,h:p/NAME or redis+cluster://h:p,h:p, with rediss for TLS",
    ),
    setting("--key-prefix <text>", "begins every Redis key and channel")
      .argParser(keyPrefix)
      .default("fenceline"),
    setting("--min-replicas <n>", "replicas that must acknowledge a grant, behind a redis:// URL")
      .argParser(wholeNumber(0))
      .default(0),
    setting("--redis-password-file <file>", "read Redis's password from here, also when it changes"),
    setting("--sentinel-password-file <file>", "the same for the Sentinels' password"),
    setting("--redis-ca <file>", "trust this CA for Redis (PEM)"),
    setting("--redis-cert <file>", "the client certificate to show Redis (PEM)"),
    setting("--redis-key <file>", "its private key (PEM)"),
    setting("--redis-tls-name <name>", "the name in Redis's certificates, if the URL lacks it").argParser(
      hostNames,
    ),
  ];
}

/** Everything but the URL. It ends the command if a setting needs a URL and there is none. */
export function redisSettings(flags: RedisFlags, command: Command): Omit<RedisConfig, "url"> {
  const password = secret("FENCELINE_REDIS_PASSWORD");
  const sentinelUsername = secret("FENCELINE_SENTINEL_USERNAME");
  const sentinelPassword = secret("FENCELINE_SENTINEL_PASSWORD");

  // Gateways that each fell back to a private Redis would each grant the same lock.
  const [needsUrl] =
    Object.entries({
      "--min-replicas": flags.minReplicas,
      "--redis-password-file": flags.redisPasswordFile,
      "--sentinel-password-file": flags.sentinelPasswordFile,
      "--redis-ca": flags.redisCa,
      "--redis-cert": flags.redisCert,
      "--redis-key": flags.redisKey,
      "--redis-tls-name": flags.redisTlsName,
      "--wait-for-redis": flags.waitForRedis,
      FENCELINE_REDIS_PASSWORD: password,
      FENCELINE_SENTINEL_USERNAME: sentinelUsername,
      FENCELINE_SENTINEL_PASSWORD: sentinelPassword,
    }).find(([, value]) => value) ?? [];
  if (needsUrl && flags.redisUrl === undefined) {
    command.error(
      `error: ${needsUrl} is for a Redis of your own: set --redis-url or FENCELINE_REDIS_URL too`,
    );
  }

  return {
    keyPrefix: flags.keyPrefix,
    minReplicas: flags.minReplicas,
    caFile: flags.redisCa,
    certFile: flags.redisCert,
    keyFile: flags.redisKey,
    tlsNames: flags.redisTlsName,
    password,
    sentinelUsername,
    sentinelPassword,
    passwordFile: flags.redisPasswordFile,
    sentinelPasswordFile: flags.sentinelPasswordFile,
    waitForRedis: flags.waitForRedis ?? false,
  };
}

function keyPrefix(value: string): string {
  if (/^redis[\w+]*:\/\//i.test(value)) throw new InvalidArgumentError("A URL goes in --redis-url.");
  return text(value);
}

function hostNames(value: string): string[] {
  const names = value.split(",").map((name) => name.trim());
  if (names.every((name) => /^\w[\w.-]*$/.test(name))) return names;
  throw new InvalidArgumentError("Give a host name without a port, or several with commas between.");
}
