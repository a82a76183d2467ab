// Checks what callers pass. Protobuf would silently wrap a number that is out of range, and mangle
// half a surrogate pair. A value that is null or undefined counts as left out.
import { randomFillSync } from "node:crypto";
import { hostname } from "node:os";
import { invalid } from "./errors.js";
import type { AcquireOptions } from "./types.js";

// The contract's limits.
const minTtlMs = 100;
export const maxTtlMs = 14 * 24 * 3_600_000;
export const maxWaitMs = 3_600_000;
export const maxNameBytes = 512;
export const maxRemarkBytes = 256;

function shown(value: unknown): string {
  return typeof value === "number" || value === undefined || value === null
    ? `${value}`
    : `a ${typeof value}`;
}

/** Rounds a fraction up. */
export function duration(field: string, value: number, min: number, max: number): number {
  if (typeof value === "number" && value >= min && value <= max) return Math.ceil(value);
  throw invalid(`${field} must be ${min} to ${max} milliseconds, not ${shown(value)}`);
}

export function count(field: string, value: number | undefined, max: number): number {
  if (typeof value === "number" && Number.isInteger(value) && value >= 1 && value <= max) return value;
  throw invalid(`${field} must be a whole number from 1 to ${max}, not ${shown(value)}`);
}

export function flag(field: string, value: boolean): boolean {
  if (typeof value === "boolean") return value;
  throw invalid(`${field} must be true or false, not ${shown(value)}`);
}

export function text(field: string, value: string, maxBytes: number): string {
  if (typeof value !== "string") throw invalid(`${field} must be a string, not ${shown(value)}`);
  if (value.length * 3 > maxBytes && Buffer.byteLength(value) > maxBytes) {
    throw invalid(`${field} must be at most ${maxBytes} bytes of UTF-8`);
  }
  if (/\p{Surrogate}/u.test(value)) throw invalid(`${field} holds half of a surrogate pair`);
  return value;
}

export function abortSignal(signal: AbortSignal | undefined): AbortSignal | undefined {
  if (signal == null || typeof signal.addEventListener === "function") return signal ?? undefined;
  throw invalid("signal must be an AbortSignal");
}

export function lockName(name: string): string {
  if (name === "") throw invalid("name must not be empty");
  return text("name", name, maxNameBytes);
}

/** A misspelt option would otherwise get the default, such as a shorter lease than was meant. */
export function knownOptions<T extends object>(
  options: T | null | undefined,
  known: readonly (keyof T)[],
): Partial<T> {
  if (options == null) return {};
  if (typeof options !== "object") throw invalid(`options must be an object, not ${shown(options)}`);
  for (const key in options) {
    if (!known.includes(key)) throw invalid(`unknown option "${key}": the options are ${known.join(", ")}`);
  }
  return options;
}

/** The contract's numbers. */
export const modes = { exclusive: 1, shared: 2, semaphore: 3 } as const;

/** One acquisition, checked and with its defaults filled in. */
export interface Request {
  readonly name: string;
  readonly leaseToken: string;
  readonly ttlMs: number;
  readonly waitMs: number;
  /** It takes only a free lock. `waitMs` then says only how long it keeps trying through a fault. */
  readonly neverQueues?: true;
  readonly owner: string;
  readonly mode: (typeof modes)[keyof typeof modes];
  readonly maxHolders: number | undefined;
  readonly maxWaiters: number | undefined;
  readonly autoRenew: boolean;
  readonly longLived: true | undefined;
  readonly signal: AbortSignal | undefined;
}

const optionNames = [
  "ttlMs",
  "waitMs",
  "mode",
  "maxHolders",
  "maxWaiters",
  "owner",
  "signal",
  "autoRenew",
  "longLived",
] as const;
const defaultTtlMs = 30_000;
export const defaultWaitMs = 30_000;
const defaultOwner = `${hostname().slice(0, 64)}:${process.pid}`;

export function requestFrom(name: string, options: AcquireOptions | undefined, usualWaitMs: number): Request {
  const { ttlMs, waitMs, mode, maxHolders, maxWaiters, owner, signal, autoRenew, longLived } = knownOptions(
    options,
    optionNames,
  );
  return {
    name: lockName(name),
    leaseToken: newLeaseToken(),
    ttlMs: duration("ttlMs", ttlMs ?? defaultTtlMs, minTtlMs, maxTtlMs),
    waitMs: waitMs === Infinity ? waitMs : duration("waitMs", waitMs ?? usualWaitMs, 0, maxWaitMs),
    owner: owner == null ? defaultOwner : text("owner", owner, maxRemarkBytes),
    mode: modeOf(mode, maxHolders != null),
    maxHolders: maxHolders == null ? undefined : count("maxHolders", maxHolders, 1_000_000),
    maxWaiters: maxWaiters == null ? undefined : count("maxWaiters", maxWaiters, 2 ** 32 - 1),
    autoRenew: flag("autoRenew", autoRenew ?? true),
    longLived: flag("longLived", longLived ?? false) || undefined,
    signal: abortSignal(signal),
  };
}

function modeOf(mode: AcquireOptions["mode"], isSemaphore: boolean): Request["mode"] {
  if (mode == null) return isSemaphore ? modes.semaphore : modes.exclusive;
  if (mode !== "exclusive" && mode !== "shared") {
    throw invalid('mode must be "exclusive" or "shared"; for a semaphore, give maxHolders alone');
  }
  if (isSemaphore) throw invalid("maxHolders makes a semaphore: leave mode out");
  return modes[mode];
}

const tokenBytes = 16;
const randomPool = Buffer.alloc(256 * tokenBytes);
let poolOffset = 0;

/** Not `randomUUID`: it builds its string from pieces, and such a string is slower to encode. */
function newLeaseToken(): string {
  if (poolOffset === 0) randomFillSync(randomPool);
  const token = randomPool.toString("base64url", poolOffset, poolOffset + tokenBytes);
  poolOffset = (poolOffset + tokenBytes) % randomPool.length;
  return token;
}
