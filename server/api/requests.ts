// Checks each request against the contract. No error quotes a string, since it could be a lease token.
import { Buffer } from "node:buffer";
import { createHash, randomBytes } from "node:crypto";
import type { AcquireRequest__Output } from "../../proto/generated/fenceline/v1/AcquireRequest.js";
import type { ForceReleaseRequest__Output } from "../../proto/generated/fenceline/v1/ForceReleaseRequest.js";
import type { HoldRequest__Output } from "../../proto/generated/fenceline/v1/HoldRequest.js";
import type { InspectRequest__Output } from "../../proto/generated/fenceline/v1/InspectRequest.js";
import type { ListLocksRequest__Output } from "../../proto/generated/fenceline/v1/ListLocksRequest.js";
import type { ReleaseRequest__Output } from "../../proto/generated/fenceline/v1/ReleaseRequest.js";
import type { RenewRequest__Output } from "../../proto/generated/fenceline/v1/RenewRequest.js";
import type { TopRequest__Output } from "../../proto/generated/fenceline/v1/TopRequest.js";
import type { WatchRequest__Output } from "../../proto/generated/fenceline/v1/WatchRequest.js";
import * as limits from "../limits.js";
import {
  type AcquireRequest,
  type ForceReleaseRequest,
  type InspectRequest,
  type Mode,
  Refusal,
  type ReleaseRequest,
  type RenewRequest,
  type WatchRequest,
} from "../locks/types.js";
import { defaultMaxHoldMs } from "./limits.js";

export function acquireRequest(wire: AcquireRequest__Output): AcquireRequest {
  const mode = modeOf(wire.mode);
  if (mode === "semaphore") within("max_holders", wire.maxHolders, 1, limits.maxSemaphoreHolders);
  else if (wire.maxHolders !== 0) throw invalid("max_holders must be 0 unless mode is MODE_SEMAPHORE");
  if (wire.replaces !== 0 && wire.leaseToken === "") {
    throw invalid("replaces needs the lease_token of the lease that it replaces");
  }
  return {
    name: lockName(wire.name),
    leaseToken: wire.leaseToken === "" ? randomBytes(16).toString("hex") : leaseToken(wire.leaseToken),
    ttlMs: leaseLength(wire),
    waitMs: within("wait_ms", wire.waitMs, 0, limits.maxWaitMs),
    owner: text("owner", wire.owner, 0, limits.maxOwnerBytes),
    mode,
    maxHolders: wire.maxHolders,
    maxWaiters: wire.maxWaiters,
    replaces: within("replaces", wire.replaces, 0, Number.MAX_SAFE_INTEGER),
    longLived: wire.longLived,
  };
}

export interface HoldRequest {
  acquire: AcquireRequest;
  maxHoldMs: number;
  graceMs: number;
  /** The lease to take over, or 0. */
  fencingToken: number;
}

export function holdRequest(wire: HoldRequest__Output): HoldRequest {
  if (!wire.acquire) throw invalid("acquire is required");
  if (wire.fencingToken !== 0 && wire.acquire.leaseToken === "") {
    throw invalid("fencing_token needs the lease_token of the lease that it takes over");
  }
  return {
    acquire: acquireRequest(wire.acquire),
    maxHoldMs: within("max_hold_ms", wire.maxHoldMs, 0, limits.maxTtlMs) || defaultMaxHoldMs,
    graceMs: within("grace_ms", wire.graceMs, 0, limits.maxTtlMs),
    fencingToken: within("fencing_token", wire.fencingToken, 0, Number.MAX_SAFE_INTEGER),
  };
}

export function renewRequest(wire: RenewRequest__Output): RenewRequest {
  return {
    name: lockName(wire.name),
    leaseToken: leaseToken(wire.leaseToken),
    ttlMs: wire.ttlMs === 0 && wire.longTtlMs === 0 ? 0 : leaseLength(wire),
  };
}

export function releaseRequest(wire: ReleaseRequest__Output): ReleaseRequest {
  return {
    name: lockName(wire.name),
    leaseToken: leaseToken(wire.leaseToken),
    cooldownMs: within("cooldown_ms", wire.cooldownMs, 0, limits.maxTtlMs),
    fencingToken: within("fencing_token", wire.fencingToken, 0, Number.MAX_SAFE_INTEGER),
  };
}

export function inspectRequest(wire: InspectRequest__Output): InspectRequest {
  return { name: lockName(wire.name), leaseToken: wire.leaseToken === "" ? "" : leaseToken(wire.leaseToken) };
}

export function watchRequest(wire: WatchRequest__Output): WatchRequest {
  return {
    name: lockName(wire.name),
    version: text("version", wire.version, 0, limits.maxVersionBytes),
    waitMs: within("wait_ms", wire.waitMs, 0, limits.maxWaitMs),
  };
}

export function topRequest(wire: TopRequest__Output): { prefix: string; limit: number } {
  return {
    prefix: exactText("prefix", wire.prefix, 0, limits.maxNameBytes),
    limit: within("limit", wire.limit, 0, limits.maxTopLimit) || limits.defaultTopLimit,
  };
}

export function listRequest(wire: ListLocksRequest__Output): {
  prefix: string;
  after: string;
  pageSize: number;
} {
  return {
    prefix: exactText("prefix", wire.prefix, 0, limits.maxNameBytes),
    after: decodePageToken(wire.pageToken),
    pageSize: within("page_size", wire.pageSize, 0, limits.maxPageSize) || limits.defaultPageSize,
  };
}

export function forceReleaseRequest(
  wire: ForceReleaseRequest__Output,
): ForceReleaseRequest & { reason: string } {
  return {
    name: lockName(wire.name),
    fencingToken: within("fencing_token", wire.fencingToken, 1, Number.MAX_SAFE_INTEGER),
    immediate: wire.immediate,
    reason: text("reason", wire.reason, 0, limits.maxReasonBytes),
  };
}

/** The checksum isn't a secret. Without it, a damaged token would return a page that skips names. */
export function encodePageToken(after: string): string {
  const checksum = createHash("sha256").update(after).digest("hex").slice(0, 8);
  return checksum + Buffer.from(after).toString("base64url");
}

function decodePageToken(token: string): string {
  if (token === "") return "";
  const after = Buffer.from(token.slice(8), "base64url").toString();
  if (encodePageToken(after) !== token) {
    throw invalid("page_token must be empty, or a next_page_token as it was given");
  }
  return after;
}

/** A value that the contract doesn't name arrives as a number. */
function modeOf(wire: AcquireRequest__Output["mode"]): Mode {
  switch (wire) {
    case "MODE_UNSPECIFIED":
    case "MODE_EXCLUSIVE":
      return "exclusive";
    case "MODE_SHARED":
      return "shared";
    case "MODE_SEMAPHORE":
      return "semaphore";
    default:
      throw invalid(`mode must be MODE_EXCLUSIVE, MODE_SHARED or MODE_SEMAPHORE, not ${wire}`);
  }
}

function leaseLength({ ttlMs, longTtlMs }: { ttlMs: number; longTtlMs: number }): number {
  if (longTtlMs === 0) return within("ttl_ms", ttlMs, limits.minTtlMs, limits.maxTtlMs);
  if (ttlMs !== 0) throw invalid("long_ttl_ms must be 0 if ttl_ms is set");
  return within("long_ttl_ms", longTtlMs, limits.minTtlMs, limits.maxLongTtlMs);
}

function lockName(value: string): string {
  return exactText("name", value, 1, limits.maxNameBytes);
}

function leaseToken(value: string): string {
  return exactText("lease_token", value, limits.minLeaseTokenBytes, limits.maxLeaseTokenBytes);
}

/** Bytes that aren't UTF-8 all decode to U+FFFD, which would make different names, or tokens, equal. */
function exactText(field: string, value: string, minBytes: number, maxBytes: number): string {
  if (value.includes("\uFFFD")) {
    throw invalid(`${field} must be valid UTF-8 without U+FFFD; write binary data as hex or base64`);
  }
  return text(field, value, minBytes, maxBytes);
}

function text(field: string, value: string, minBytes: number, maxBytes: number): string {
  // Each unit of a string takes 1 to 3 bytes, so most values need no counting.
  if (value.length >= minBytes && value.length * 3 <= maxBytes) return value;
  const bytes = Buffer.byteLength(value);
  if (bytes < minBytes || bytes > maxBytes) {
    throw invalid(`${field} must be ${minBytes} to ${maxBytes} bytes of UTF-8, not ${bytes}`);
  }
  return value;
}

function within(field: string, value: number, min: number, max: number): number {
  if (value < min || value > max) throw invalid(`${field} must be ${min} to ${max}, not ${value}`);
  return value;
}

function invalid(message: string): Refusal {
  return new Refusal("INVALID_ARGUMENT", message);
}
