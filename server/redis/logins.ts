// How the gateway logs in to Redis and to the Sentinels, with what was last renewed on disk.
import { isUtf8 } from "node:buffer";
import type { Logger } from "pino";
import type { Registry } from "prom-client";
import type { RedisConfig } from "../config.js";
import { loadAndReload, type ReloadOptions, reloadMs } from "../credentials/reload.js";
import type { RedisCredentials } from "./connection.js";
import { redisTls } from "./tls.js";
import type { RedisUrl } from "./url.js";

export interface Login extends Omit<RedisCredentials, "password"> {
  password: Password;
}

export interface Logins {
  redis: Login;
  sentinels: Login;
  close(): void;
}

/** It sets real timers only for files, and a simulated gateway has none. */
export function openLogins(url: RedisUrl, config: RedisConfig, registry: Registry, log: Logger): Logins {
  const closing = new AbortController();
  const reload: ReloadOptions = { intervalMs: reloadMs, log, signal: closing.signal };
  const passwordOf = (flag: string, path: string | undefined, fixed: string | undefined): Password => {
    const password = new Password(fixed);
    const renew = ([contents]: Buffer[]): void => password.renew(passwordIn(contents as Buffer));
    if (path) loadAndReload(`the contents of ${flag}`, { [flag]: path }, renew, reload);
    return password;
  };
  try {
    const tls = redisTls(url, config, reload, registry);
    const forRedis = passwordOf(
      "--redis-password-file",
      config.passwordFile,
      config.password ?? url.password,
    );
    const forSentinels = passwordOf(
      "--sentinel-password-file",
      config.sentinelPasswordFile,
      config.sentinelPassword,
    );
    return {
      redis: { username: url.username, password: forRedis, db: url.db, tls },
      sentinels: { username: config.sentinelUsername, password: forSentinels, db: 0, tls },
      close: () => closing.abort(),
    };
  } catch (error) {
    closing.abort();
    throw error;
  }
}

/** Spaces are kept, as in a variable. */
function passwordIn(contents: Buffer): string {
  if (!isUtf8(contents) || contents.includes(0)) throw new Error("it is not UTF-8 text; save it as UTF-8");
  const lines = contents
    .toString()
    .replace(/^\uFEFF/, "")
    .split(/[\r\n]/)
    .filter((line) => line.trim() !== "");
  if (lines.length !== 1) throw new Error("it must have one line, with the password alone");
  return lines[0] as string;
}

/**
 * Only Redis can tell a good password from one that is half written, or that a node hasn't been given yet.
 * So a node that refuses the latest is offered the last good one, and the other way round.
 */
export class Password {
  /** The last one that each address took. */
  private readonly taken = new Map<string, string | undefined>();
  private lastTaken: string | undefined;
  private readonly refusingLatest = new Set<string>();

  constructor(private latest: string | undefined) {}

  renew(password: string): void {
    this.latest = password;
    this.refusingLatest.clear();
  }

  toOffer(address: string): string | undefined {
    if (!this.refusingLatest.has(address)) return this.latest;
    return this.taken.get(address) ?? this.lastTaken ?? this.latest;
  }

  wasTaken(address: string, password: string | undefined): void {
    this.taken.set(address, password);
    this.lastTaken = password;
  }

  wasRefused(address: string, password: string | undefined): void {
    if (password === this.latest) this.refusingLatest.add(address);
    else this.refusingLatest.delete(address);
  }
}
