import { homedir } from "node:os";
import { join } from "node:path";
import { type Command, InvalidArgumentError, type Option } from "commander";
import type { Address, GatewayConfig } from "../../server/config.js";
import {
  defaultLongHoldMs,
  defaultLongWaitMs,
  defaultMaxLeases,
  defaultMaxRecoveryWaitMs,
  defaultMaxWaiters,
  maxTtlMs,
  sealMs,
} from "../../server/limits.js";
import { duration, formatDuration } from "../durations.js";
import { listenAddress, secret, setting, text, wholeNumber } from "../options.js";
import { checkEnvironment } from "./environment.js";
import { type MoveFlags, moveOptions, oldRedis } from "./move-options.js";
import { type RedisFlags, redisOptions, redisSecretsHelp, redisSettings } from "./redis-options.js";

export interface ServeFlags extends RedisFlags, MoveFlags {
  listen: Address;
  metricsListen: Address;
  logLevel: string;
  longHold: number;
  longWait: number;
  maxLeases: number;
  maxWaiters: number;
  maxRecoveryWait: number;
  dataDir?: string;
  tokensFile?: string;
  tlsCert?: string;
  tlsKey?: string;
  tlsClientCa?: string;
  allowUnauthenticated?: true;
}

const logLevels = ["trace", "debug", "info", "warn", "error", "fatal", "silent"];

const moreHelp = `
Secrets, from the environment only:
  FENCELINE_AUTH_TOKEN         the bearer token that callers must present
  FENCELINE_ADMIN_TOKEN        a bearer token that may also force-release
${redisSecretsHelp}

Examples:
  fenceline serve
  FENCELINE_AUTH_TOKEN=$(cat token) fenceline serve --listen 0.0.0.0:50051 \\
    --redis-url redis://redis:6379 --tls-cert gateway.crt --tls-key gateway.key`;

export function addServe(program: Command): void {
  const command = program.command("serve").description("run a gateway").addHelpText("after", moreHelp);
  const groups: Record<string, Option[]> = {
    "Gateway:": [
      addressSetting("--listen <host:port>", "where to serve gRPC", "127.0.0.1:50051"),
      addressSetting(
        "--metrics-listen <host:port>",
        "where to serve /metrics, /healthz, /readyz",
        "127.0.0.1:9464",
      ),
      countSetting(
        "--max-leases <n>",
        "the most leases that all gateways together hold",
        1,
        defaultMaxLeases,
      ),
      countSetting("--max-waiters <n>", "the most callers that wait on this gateway", 1, defaultMaxWaiters),
      setting("--log-level <level>", logLevels.join(", ")).argParser(logLevel).default("info"),
      durationSetting(
        "--long-hold <duration>",
        "log a hold that lasted this long",
        maxTtlMs,
        defaultLongHoldMs,
      ),
      durationSetting(
        "--long-wait <duration>",
        "log a wait that lasted this long",
        maxTtlMs,
        defaultLongWaitMs,
      ),
    ],
    "Redis:": [
      ...redisOptions(),
      setting(
        "--data-dir <folder>",
        "without --redis-url the gateway runs a private redis-server, in this folder; " +
          "~/.local/state/fenceline unless set",
      ).argParser(folder),
      durationSetting(
        "--max-recovery-wait <duration>",
        "how long to wait for a missing gateway after Redis loses data",
        sealMs,
        defaultMaxRecoveryWaitMs,
      ),
      setting("--wait-for-redis", "start unready while Redis can't serve, instead of exiting"),
    ],
    "Changing to another Redis:": moveOptions(),
    "Security:": [
      setting("--tokens-file <file>", "bearer tokens, each with its name prefixes and permissions"),
      setting("--tls-cert <file>", "serve TLS with this certificate (PEM)"),
      setting("--tls-key <file>", "its private key (PEM)"),
      setting("--tls-client-ca <file>", "require client certificates signed by this CA (PEM)"),
      setting("--allow-unauthenticated", "listen beyond loopback with no credentials"),
    ],
  };
  for (const [heading, options] of Object.entries(groups)) {
    for (const option of options) command.addOption(option.helpGroup(heading));
  }
  command.action(async (flags: ServeFlags) => {
    const warnings = checkEnvironment(command);
    const source = flags.redisUrl ?? { dataDir: dataDir(flags) };
    const { serve } = await import("./serve.js");
    await serve(flags.logLevel, warnings, configure(flags, command), source);
  });
}

function configure(flags: ServeFlags, command: Command): (redisUrl: string) => GatewayConfig {
  const redis = redisSettings(flags, command);
  return (url) => ({
    listen: flags.listen,
    metricsListen: flags.metricsListen,
    maxLeases: flags.maxLeases,
    maxWaiters: flags.maxWaiters,
    longHoldMs: flags.longHold,
    longWaitMs: flags.longWait,
    // A private Redis has only this gateway, and keeps every write on disk. So there is nobody to wait for.
    maxRecoveryWaitMs: flags.redisUrl === undefined ? 0 : flags.maxRecoveryWait,
    redis: { ...redis, url },
    moveFrom: oldRedis(flags, { ...redis, url }),
    security: {
      authToken: secret("FENCELINE_AUTH_TOKEN"),
      adminToken: secret("FENCELINE_ADMIN_TOKEN"),
      tokensFile: flags.tokensFile,
      tlsCertFile: flags.tlsCert,
      tlsKeyFile: flags.tlsKey,
      tlsClientCaFile: flags.tlsClientCa,
      allowUnauthenticated: flags.allowUnauthenticated ?? false,
    },
  });
}

/** The default doesn't depend on the working directory, so that a restart finds the same leases. */
function dataDir(flags: ServeFlags): string {
  return flags.dataDir ?? join(process.env.XDG_STATE_HOME || join(homedir(), ".local/state"), "fenceline");
}

function addressSetting(flags: string, description: string, preset: string): Option {
  return setting(flags, description).argParser(listenAddress).default(listenAddress(preset), preset);
}

function countSetting(flags: string, description: string, min: number, preset: number): Option {
  return setting(flags, description).argParser(wholeNumber(min)).default(preset);
}

function durationSetting(flags: string, description: string, maxMs: number, presetMs: number): Option {
  return setting(flags, description)
    .argParser(duration(0, maxMs))
    .default(presetMs, formatDuration(presetMs));
}

function folder(value: string): string {
  if (value.includes("://")) throw new InvalidArgumentError("Give a folder. A URL goes in --redis-url.");
  return text(value);
}

function logLevel(value: string): string {
  const level = value.toLowerCase();
  if (!logLevels.includes(level)) throw new InvalidArgumentError(`Give one of ${logLevels.join(", ")}.`);
  return level;
}
