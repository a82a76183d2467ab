// Original file: proto/fenceline/v1/lock_service.proto

import { type Codec, type Reader, readInt64, readNested, type Writer } from "../wire.js";
import type * as AcquireRequestTypes from "./fenceline/v1/AcquireRequest.js";
import type * as AcquireResponseTypes from "./fenceline/v1/AcquireResponse.js";
import type * as HoldRequestTypes from "./fenceline/v1/HoldRequest.js";
import type * as HoldResponseTypes from "./fenceline/v1/HoldResponse.js";
import type * as RenewRequestTypes from "./fenceline/v1/RenewRequest.js";
import type * as RenewResponseTypes from "./fenceline/v1/RenewResponse.js";
import type * as ReleaseRequestTypes from "./fenceline/v1/ReleaseRequest.js";
import type * as ReleaseResponseTypes from "./fenceline/v1/ReleaseResponse.js";
import type * as InspectRequestTypes from "./fenceline/v1/InspectRequest.js";
import type * as InspectResponseTypes from "./fenceline/v1/InspectResponse.js";
import type * as WatchRequestTypes from "./fenceline/v1/WatchRequest.js";
import type * as WatchResponseTypes from "./fenceline/v1/WatchResponse.js";
import type * as TopRequestTypes from "./fenceline/v1/TopRequest.js";
import type * as TopResponseTypes from "./fenceline/v1/TopResponse.js";
import type * as LockActivityTypes from "./fenceline/v1/LockActivity.js";
import type * as ListLocksRequestTypes from "./fenceline/v1/ListLocksRequest.js";
import type * as ListLocksResponseTypes from "./fenceline/v1/ListLocksResponse.js";
import type * as ForceReleaseRequestTypes from "./fenceline/v1/ForceReleaseRequest.js";
import type * as ForceReleaseResponseTypes from "./fenceline/v1/ForceReleaseResponse.js";
import type * as LockInfoTypes from "./fenceline/v1/LockInfo.js";
import type * as WaiterTypes from "./fenceline/v1/Waiter.js";
import type * as HolderTypes from "./fenceline/v1/Holder.js";
import type * as SessionRequestTypes from "./fenceline/v1/SessionRequest.js";
import type * as OperationTypes from "./fenceline/v1/Operation.js";
import type * as CancelTypes from "./fenceline/v1/Cancel.js";
import type * as PingTypes from "./fenceline/v1/Ping.js";
import type * as SessionResponseTypes from "./fenceline/v1/SessionResponse.js";
import type * as AnswerTypes from "./fenceline/v1/Answer.js";

const namesOfMode: Record<number, string> = {"0":"MODE_UNSPECIFIED","1":"MODE_EXCLUSIVE","2":"MODE_SHARED","3":"MODE_SEMAPHORE"};
const numbersOfMode: Record<string, number> = {"MODE_UNSPECIFIED":0,"MODE_EXCLUSIVE":1,"MODE_SHARED":2,"MODE_SEMAPHORE":3};

function readMode<Name>(reader: Reader): Name {
  const number = reader.int32();
  return (namesOfMode[number] ?? number) as Name;
}

function readAcquireRequest(reader: Reader): AcquireRequestTypes.AcquireRequest__Output {
  const message: AcquireRequestTypes.AcquireRequest__Output = {
    name: "",
    ttlMs: 0,
    waitMs: 0,
    leaseToken: "",
    owner: "",
    mode: "MODE_UNSPECIFIED",
    maxHolders: 0,
    maxWaiters: 0,
    replaces: 0,
    longTtlMs: 0,
    longLived: false,
  };
  while (reader.pos < reader.len) {
    const tag = reader.uint32();
    switch (tag >>> 3) {
      case 1: message.name = reader.string(); break;
      case 2: message.ttlMs = reader.uint32(); break;
      case 3: message.waitMs = reader.uint32(); break;
      case 4: message.leaseToken = reader.string(); break;
      case 5: message.owner = reader.string(); break;
      case 6: message.mode = readMode(reader); break;
      case 7: message.maxHolders = reader.uint32(); break;
      case 8: message.maxWaiters = reader.uint32(); break;
      case 9: message.replaces = readInt64(reader, false); break;
      case 10: message.longTtlMs = readInt64(reader, true); break;
      case 11: message.longLived = reader.bool(); break;
      default: reader.skipType(tag & 7);
    }
  }
  return message;
}

function writeAcquireRequest(writer: Writer, message: AcquireRequestTypes.AcquireRequest): void {
  if (message.name) writer.string(10, message.name);
  if (message.ttlMs) writer.uint32(16, message.ttlMs);
  if (message.waitMs) writer.uint32(24, message.waitMs);
  if (message.leaseToken) writer.string(34, message.leaseToken);
  if (message.owner) writer.string(42, message.owner);
  if (message.mode) writer.int64(48, typeof message.mode === "number" ? message.mode : (numbersOfMode[message.mode] ?? 0));
  if (message.maxHolders) writer.uint32(56, message.maxHolders);
  if (message.maxWaiters) writer.uint32(64, message.maxWaiters);
  if (message.replaces) writer.int64(72, Number(message.replaces));
  if (message.longTtlMs) writer.int64(80, Number(message.longTtlMs));
  if (message.longLived) writer.uint32(88, 1);
}

export const AcquireRequest: Codec<AcquireRequestTypes.AcquireRequest, AcquireRequestTypes.AcquireRequest__Output> = { read: readAcquireRequest, write: writeAcquireRequest };

function readAcquireResponse(reader: Reader): AcquireResponseTypes.AcquireResponse__Output {
  const message: AcquireResponseTypes.AcquireResponse__Output = {
    leaseToken: "",
    fencingToken: 0,
    ttlMs: 0,
    waitedMs: 0,
    alreadyHeld: false,
    longTtlMs: 0,
  };
  while (reader.pos < reader.len) {
    const tag = reader.uint32();
    switch (tag >>> 3) {
      case 1: message.leaseToken = reader.string(); break;
      case 2: message.fencingToken = readInt64(reader, false); break;
      case 3: message.ttlMs = reader.uint32(); break;
      case 4: message.waitedMs = reader.uint32(); break;
      case 5: message.alreadyHeld = reader.bool(); break;
      case 6: message.longTtlMs = readInt64(reader, true); break;
      default: reader.skipType(tag & 7);
    }
  }
  return message;
}

function writeAcquireResponse(writer: Writer, message: AcquireResponseTypes.AcquireResponse): void {
  if (message.leaseToken) writer.string(10, message.leaseToken);
  if (message.fencingToken) writer.int64(16, Number(message.fencingToken));
  if (message.ttlMs) writer.uint32(24, message.ttlMs);
  if (message.waitedMs) writer.uint32(32, message.waitedMs);
  if (message.alreadyHeld) writer.uint32(40, 1);
  if (message.longTtlMs) writer.int64(48, Number(message.longTtlMs));
}

export const AcquireResponse: Codec<AcquireResponseTypes.AcquireResponse, AcquireResponseTypes.AcquireResponse__Output> = { read: readAcquireResponse, write: writeAcquireResponse };

function readHoldRequest(reader: Reader): HoldRequestTypes.HoldRequest__Output {
  const message: HoldRequestTypes.HoldRequest__Output = {
    acquire: null,
    maxHoldMs: 0,
    graceMs: 0,
    fencingToken: 0,
  };
  while (reader.pos < reader.len) {
    const tag = reader.uint32();
    switch (tag >>> 3) {
      case 1: message.acquire = readNested(reader, readAcquireRequest); break;
      case 2: message.maxHoldMs = reader.uint32(); break;
      case 3: message.graceMs = reader.uint32(); break;
      case 4: message.fencingToken = readInt64(reader, false); break;
      default: reader.skipType(tag & 7);
    }
  }
  return message;
}

function writeHoldRequest(writer: Writer, message: HoldRequestTypes.HoldRequest): void {
  if (message.acquire) { const start = writer.startNested(10); writeAcquireRequest(writer, message.acquire); writer.endNested(start); }
  if (message.maxHoldMs) writer.uint32(16, message.maxHoldMs);
  if (message.graceMs) writer.uint32(24, message.graceMs);
  if (message.fencingToken) writer.int64(32, Number(message.fencingToken));
}

export const HoldRequest: Codec<HoldRequestTypes.HoldRequest, HoldRequestTypes.HoldRequest__Output> = { read: readHoldRequest, write: writeHoldRequest };

function readHoldResponse(reader: Reader): HoldResponseTypes.HoldResponse__Output {
  const message: HoldResponseTypes.HoldResponse__Output = {
    leaseToken: "",
    fencingToken: 0,
    ttlMs: 0,
    waitedMs: 0,
    alreadyHeld: false,
  };
  while (reader.pos < reader.len) {
    const tag = reader.uint32();
    switch (tag >>> 3) {
      case 1: message.leaseToken = reader.string(); break;
      case 2: message.fencingToken = readInt64(reader, false); break;
      case 3: message.ttlMs = reader.uint32(); break;
      case 4: message.waitedMs = reader.uint32(); break;
      case 5: message.alreadyHeld = reader.bool(); break;
      default: reader.skipType(tag & 7);
    }
  }
  return message;
}

function writeHoldResponse(writer: Writer, message: HoldResponseTypes.HoldResponse): void {
  if (message.leaseToken) writer.string(10, message.leaseToken);
  if (message.fencingToken) writer.int64(16, Number(message.fencingToken));
  if (message.ttlMs) writer.uint32(24, message.ttlMs);
  if (message.waitedMs) writer.uint32(32, message.waitedMs);
  if (message.alreadyHeld) writer.uint32(40, 1);
}

export const HoldResponse: Codec<HoldResponseTypes.HoldResponse, HoldResponseTypes.HoldResponse__Output> = { read: readHoldResponse, write: writeHoldResponse };

function readRenewRequest(reader: Reader): RenewRequestTypes.RenewRequest__Output {
  const message: RenewRequestTypes.RenewRequest__Output = {
    name: "",
    leaseToken: "",
    ttlMs: 0,
    longTtlMs: 0,
  };
  while (reader.pos < reader.len) {
    const tag = reader.uint32();
    switch (tag >>> 3) {
      case 1: message.name = reader.string(); break;
      case 2: message.leaseToken = reader.string(); break;
      case 3: message.ttlMs = reader.uint32(); break;
      case 4: message.longTtlMs = readInt64(reader, true); break;
      default: reader.skipType(tag & 7);
    }
  }
  return message;
}

function writeRenewRequest(writer: Writer, message: RenewRequestTypes.RenewRequest): void {
  if (message.name) writer.string(10, message.name);
  if (message.leaseToken) writer.string(18, message.leaseToken);
  if (message.ttlMs) writer.uint32(24, message.ttlMs);
  if (message.longTtlMs) writer.int64(32, Number(message.longTtlMs));
}

export const RenewRequest: Codec<RenewRequestTypes.RenewRequest, RenewRequestTypes.RenewRequest__Output> = { read: readRenewRequest, write: writeRenewRequest };

function readRenewResponse(reader: Reader): RenewResponseTypes.RenewResponse__Output {
  const message: RenewResponseTypes.RenewResponse__Output = {
    fencingToken: 0,
    ttlMs: 0,
    longTtlMs: 0,
  };
  while (reader.pos < reader.len) {
    const tag = reader.uint32();
    switch (tag >>> 3) {
      case 1: message.fencingToken = readInt64(reader, false); break;
      case 2: message.ttlMs = reader.uint32(); break;
      case 3: message.longTtlMs = readInt64(reader, true); break;
      default: reader.skipType(tag & 7);
    }
  }
  return message;
}

function writeRenewResponse(writer: Writer, message: RenewResponseTypes.RenewResponse): void {
  if (message.fencingToken) writer.int64(8, Number(message.fencingToken));
  if (message.ttlMs) writer.uint32(16, message.ttlMs);
  if (message.longTtlMs) writer.int64(24, Number(message.longTtlMs));
}

export const RenewResponse: Codec<RenewResponseTypes.RenewResponse, RenewResponseTypes.RenewResponse__Output> = { read: readRenewResponse, write: writeRenewResponse };

function readReleaseRequest(reader: Reader): ReleaseRequestTypes.ReleaseRequest__Output {
  const message: ReleaseRequestTypes.ReleaseRequest__Output = {
    name: "",
    leaseToken: "",
    cooldownMs: 0,
    fencingToken: 0,
  };
  while (reader.pos < reader.len) {
    const tag = reader.uint32();
    switch (tag >>> 3) {
      case 1: message.name = reader.string(); break;
      case 2: message.leaseToken = reader.string(); break;
      case 3: message.cooldownMs = reader.uint32(); break;
      case 4: message.fencingToken = readInt64(reader, false); break;
      default: reader.skipType(tag & 7);
    }
  }
  return message;
}

function writeReleaseRequest(writer: Writer, message: ReleaseRequestTypes.ReleaseRequest): void {
  if (message.name) writer.string(10, message.name);
  if (message.leaseToken) writer.string(18, message.leaseToken);
  if (message.cooldownMs) writer.uint32(24, message.cooldownMs);
  if (message.fencingToken) writer.int64(32, Number(message.fencingToken));
}

export const ReleaseRequest: Codec<ReleaseRequestTypes.ReleaseRequest, ReleaseRequestTypes.ReleaseRequest__Output> = { read: readReleaseRequest, write: writeReleaseRequest };

function readReleaseResponse(reader: Reader): ReleaseResponseTypes.ReleaseResponse__Output {
  const message: ReleaseResponseTypes.ReleaseResponse__Output = {
    released: false,
  };
  while (reader.pos < reader.len) {
    const tag = reader.uint32();
    switch (tag >>> 3) {
      case 1: message.released = reader.bool(); break;
      default: reader.skipType(tag & 7);
    }
  }
  return message;
}

function writeReleaseResponse(writer: Writer, message: ReleaseResponseTypes.ReleaseResponse): void {
  if (message.released) writer.uint32(8, 1);
}

export const ReleaseResponse: Codec<ReleaseResponseTypes.ReleaseResponse, ReleaseResponseTypes.ReleaseResponse__Output> = { read: readReleaseResponse, write: writeReleaseResponse };

function readInspectRequest(reader: Reader): InspectRequestTypes.InspectRequest__Output {
  const message: InspectRequestTypes.InspectRequest__Output = {
    name: "",
    leaseToken: "",
  };
  while (reader.pos < reader.len) {
    const tag = reader.uint32();
    switch (tag >>> 3) {
      case 1: message.name = reader.string(); break;
      case 2: message.leaseToken = reader.string(); break;
      default: reader.skipType(tag & 7);
    }
  }
  return message;
}

function writeInspectRequest(writer: Writer, message: InspectRequestTypes.InspectRequest): void {
  if (message.name) writer.string(10, message.name);
  if (message.leaseToken) writer.string(18, message.leaseToken);
}

export const InspectRequest: Codec<InspectRequestTypes.InspectRequest, InspectRequestTypes.InspectRequest__Output> = { read: readInspectRequest, write: writeInspectRequest };

function readInspectResponse(reader: Reader): InspectResponseTypes.InspectResponse__Output {
  const message: InspectResponseTypes.InspectResponse__Output = {
    lock: null,
    heldByToken: false,
  };
  while (reader.pos < reader.len) {
    const tag = reader.uint32();
    switch (tag >>> 3) {
      case 1: message.lock = readNested(reader, readLockInfo); break;
      case 2: message.heldByToken = reader.bool(); break;
      default: reader.skipType(tag & 7);
    }
  }
  return message;
}

function writeInspectResponse(writer: Writer, message: InspectResponseTypes.InspectResponse): void {
  if (message.lock) { const start = writer.startNested(10); writeLockInfo(writer, message.lock); writer.endNested(start); }
  if (message.heldByToken) writer.uint32(16, 1);
}

export const InspectResponse: Codec<InspectResponseTypes.InspectResponse, InspectResponseTypes.InspectResponse__Output> = { read: readInspectResponse, write: writeInspectResponse };

function readWatchRequest(reader: Reader): WatchRequestTypes.WatchRequest__Output {
  const message: WatchRequestTypes.WatchRequest__Output = {
    name: "",
    version: "",
    waitMs: 0,
  };
  while (reader.pos < reader.len) {
    const tag = reader.uint32();
    switch (tag >>> 3) {
      case 1: message.name = reader.string(); break;
      case 2: message.version = reader.string(); break;
      case 3: message.waitMs = reader.uint32(); break;
      default: reader.skipType(tag & 7);
    }
  }
  return message;
}

function writeWatchRequest(writer: Writer, message: WatchRequestTypes.WatchRequest): void {
  if (message.name) writer.string(10, message.name);
  if (message.version) writer.string(18, message.version);
  if (message.waitMs) writer.uint32(24, message.waitMs);
}

export const WatchRequest: Codec<WatchRequestTypes.WatchRequest, WatchRequestTypes.WatchRequest__Output> = { read: readWatchRequest, write: writeWatchRequest };

function readWatchResponse(reader: Reader): WatchResponseTypes.WatchResponse__Output {
  const message: WatchResponseTypes.WatchResponse__Output = {
    lock: null,
    version: "",
  };
  while (reader.pos < reader.len) {
    const tag = reader.uint32();
    switch (tag >>> 3) {
      case 1: message.lock = readNested(reader, readLockInfo); break;
      case 2: message.version = reader.string(); break;
      default: reader.skipType(tag & 7);
    }
  }
  return message;
}

function writeWatchResponse(writer: Writer, message: WatchResponseTypes.WatchResponse): void {
  if (message.lock) { const start = writer.startNested(10); writeLockInfo(writer, message.lock); writer.endNested(start); }
  if (message.version) writer.string(18, message.version);
}

export const WatchResponse: Codec<WatchResponseTypes.WatchResponse, WatchResponseTypes.WatchResponse__Output> = { read: readWatchResponse, write: writeWatchResponse };

function readTopRequest(reader: Reader): TopRequestTypes.TopRequest__Output {
  const message: TopRequestTypes.TopRequest__Output = {
    prefix: "",
    limit: 0,
  };
  while (reader.pos < reader.len) {
    const tag = reader.uint32();
    switch (tag >>> 3) {
      case 1: message.prefix = reader.string(); break;
      case 2: message.limit = reader.uint32(); break;
      default: reader.skipType(tag & 7);
    }
  }
  return message;
}

function writeTopRequest(writer: Writer, message: TopRequestTypes.TopRequest): void {
  if (message.prefix) writer.string(10, message.prefix);
  if (message.limit) writer.uint32(16, message.limit);
}

export const TopRequest: Codec<TopRequestTypes.TopRequest, TopRequestTypes.TopRequest__Output> = { read: readTopRequest, write: writeTopRequest };

function readTopResponse(reader: Reader): TopResponseTypes.TopResponse__Output {
  const message: TopResponseTypes.TopResponse__Output = {
    locks: [],
    gateways: 0,
    missingGateways: 0,
  };
  while (reader.pos < reader.len) {
    const tag = reader.uint32();
    switch (tag >>> 3) {
      case 1: message.locks.push(readNested(reader, readLockActivity)); break;
      case 2: message.gateways = reader.uint32(); break;
      case 3: message.missingGateways = reader.uint32(); break;
      default: reader.skipType(tag & 7);
    }
  }
  return message;
}

function writeTopResponse(writer: Writer, message: TopResponseTypes.TopResponse): void {
  if (message.locks) for (const item of message.locks) { const start = writer.startNested(10); writeLockActivity(writer, item); writer.endNested(start); }
  if (message.gateways) writer.uint32(16, message.gateways);
  if (message.missingGateways) writer.uint32(24, message.missingGateways);
}

export const TopResponse: Codec<TopResponseTypes.TopResponse, TopResponseTypes.TopResponse__Output> = { read: readTopResponse, write: writeTopResponse };

function readLockActivity(reader: Reader): LockActivityTypes.LockActivity__Output {
  const message: LockActivityTypes.LockActivity__Output = {
    name: "",
    waiters: 0,
    waits: 0,
    waitedMs: 0,
    refusals: 0,
    heldMs: 0,
  };
  while (reader.pos < reader.len) {
    const tag = reader.uint32();
    switch (tag >>> 3) {
      case 1: message.name = reader.string(); break;
      case 2: message.waiters = reader.uint32(); break;
      case 3: message.waits = reader.uint32(); break;
      case 4: message.waitedMs = readInt64(reader, true); break;
      case 5: message.refusals = reader.uint32(); break;
      case 6: message.heldMs = readInt64(reader, true); break;
      default: reader.skipType(tag & 7);
    }
  }
  return message;
}

function writeLockActivity(writer: Writer, message: LockActivityTypes.LockActivity): void {
  if (message.name) writer.string(10, message.name);
  if (message.waiters) writer.uint32(16, message.waiters);
  if (message.waits) writer.uint32(24, message.waits);
  if (message.waitedMs) writer.int64(32, Number(message.waitedMs));
  if (message.refusals) writer.uint32(40, message.refusals);
  if (message.heldMs) writer.int64(48, Number(message.heldMs));
}

export const LockActivity: Codec<LockActivityTypes.LockActivity, LockActivityTypes.LockActivity__Output> = { read: readLockActivity, write: writeLockActivity };

function readListLocksRequest(reader: Reader): ListLocksRequestTypes.ListLocksRequest__Output {
  const message: ListLocksRequestTypes.ListLocksRequest__Output = {
    prefix: "",
    pageSize: 0,
    pageToken: "",
  };
  while (reader.pos < reader.len) {
    const tag = reader.uint32();
    switch (tag >>> 3) {
      case 1: message.prefix = reader.string(); break;
      case 2: message.pageSize = reader.uint32(); break;
      case 3: message.pageToken = reader.string(); break;
      default: reader.skipType(tag & 7);
    }
  }
  return message;
}

function writeListLocksRequest(writer: Writer, message: ListLocksRequestTypes.ListLocksRequest): void {
  if (message.prefix) writer.string(10, message.prefix);
  if (message.pageSize) writer.uint32(16, message.pageSize);
  if (message.pageToken) writer.string(26, message.pageToken);
}

export const ListLocksRequest: Codec<ListLocksRequestTypes.ListLocksRequest, ListLocksRequestTypes.ListLocksRequest__Output> = { read: readListLocksRequest, write: writeListLocksRequest };

function readListLocksResponse(reader: Reader): ListLocksResponseTypes.ListLocksResponse__Output {
  const message: ListLocksResponseTypes.ListLocksResponse__Output = {
    locks: [],
    nextPageToken: "",
  };
  while (reader.pos < reader.len) {
    const tag = reader.uint32();
    switch (tag >>> 3) {
      case 1: message.locks.push(readNested(reader, readLockInfo)); break;
      case 2: message.nextPageToken = reader.string(); break;
      default: reader.skipType(tag & 7);
    }
  }
  return message;
}

function writeListLocksResponse(writer: Writer, message: ListLocksResponseTypes.ListLocksResponse): void {
  if (message.locks) for (const item of message.locks) { const start = writer.startNested(10); writeLockInfo(writer, item); writer.endNested(start); }
  if (message.nextPageToken) writer.string(18, message.nextPageToken);
}

export const ListLocksResponse: Codec<ListLocksResponseTypes.ListLocksResponse, ListLocksResponseTypes.ListLocksResponse__Output> = { read: readListLocksResponse, write: writeListLocksResponse };

function readForceReleaseRequest(reader: Reader): ForceReleaseRequestTypes.ForceReleaseRequest__Output {
  const message: ForceReleaseRequestTypes.ForceReleaseRequest__Output = {
    name: "",
    fencingToken: 0,
    immediate: false,
    reason: "",
  };
  while (reader.pos < reader.len) {
    const tag = reader.uint32();
    switch (tag >>> 3) {
      case 1: message.name = reader.string(); break;
      case 2: message.fencingToken = readInt64(reader, false); break;
      case 3: message.immediate = reader.bool(); break;
      case 4: message.reason = reader.string(); break;
      default: reader.skipType(tag & 7);
    }
  }
  return message;
}

function writeForceReleaseRequest(writer: Writer, message: ForceReleaseRequestTypes.ForceReleaseRequest): void {
  if (message.name) writer.string(10, message.name);
  if (message.fencingToken) writer.int64(16, Number(message.fencingToken));
  if (message.immediate) writer.uint32(24, 1);
  if (message.reason) writer.string(34, message.reason);
}

export const ForceReleaseRequest: Codec<ForceReleaseRequestTypes.ForceReleaseRequest, ForceReleaseRequestTypes.ForceReleaseRequest__Output> = { read: readForceReleaseRequest, write: writeForceReleaseRequest };

function readForceReleaseResponse(reader: Reader): ForceReleaseResponseTypes.ForceReleaseResponse__Output {
  const message: ForceReleaseResponseTypes.ForceReleaseResponse__Output = {
    released: false,
    remainingMs: 0,
    longRemainingMs: 0,
  };
  while (reader.pos < reader.len) {
    const tag = reader.uint32();
    switch (tag >>> 3) {
      case 1: message.released = reader.bool(); break;
      case 2: message.remainingMs = reader.uint32(); break;
      case 3: message.longRemainingMs = readInt64(reader, true); break;
      default: reader.skipType(tag & 7);
    }
  }
  return message;
}

function writeForceReleaseResponse(writer: Writer, message: ForceReleaseResponseTypes.ForceReleaseResponse): void {
  if (message.released) writer.uint32(8, 1);
  if (message.remainingMs) writer.uint32(16, message.remainingMs);
  if (message.longRemainingMs) writer.int64(24, Number(message.longRemainingMs));
}

export const ForceReleaseResponse: Codec<ForceReleaseResponseTypes.ForceReleaseResponse, ForceReleaseResponseTypes.ForceReleaseResponse__Output> = { read: readForceReleaseResponse, write: writeForceReleaseResponse };

function readLockInfo(reader: Reader): LockInfoTypes.LockInfo__Output {
  const message: LockInfoTypes.LockInfo__Output = {
    name: "",
    holders: [],
    waiters: 0,
    oldestWaitMs: 0,
    holderCount: 0,
    queue: [],
  };
  while (reader.pos < reader.len) {
    const tag = reader.uint32();
    switch (tag >>> 3) {
      case 1: message.name = reader.string(); break;
      case 2: message.holders.push(readNested(reader, readHolder)); break;
      case 3: message.waiters = reader.uint32(); break;
      case 4: message.oldestWaitMs = reader.uint32(); break;
      case 5: message.holderCount = reader.uint32(); break;
      case 6: message.queue.push(readNested(reader, readWaiter)); break;
      default: reader.skipType(tag & 7);
    }
  }
  return message;
}

function writeLockInfo(writer: Writer, message: LockInfoTypes.LockInfo): void {
  if (message.name) writer.string(10, message.name);
  if (message.holders) for (const item of message.holders) { const start = writer.startNested(18); writeHolder(writer, item); writer.endNested(start); }
  if (message.waiters) writer.uint32(24, message.waiters);
  if (message.oldestWaitMs) writer.uint32(32, message.oldestWaitMs);
  if (message.holderCount) writer.uint32(40, message.holderCount);
  if (message.queue) for (const item of message.queue) { const start = writer.startNested(50); writeWaiter(writer, item); writer.endNested(start); }
}

export const LockInfo: Codec<LockInfoTypes.LockInfo, LockInfoTypes.LockInfo__Output> = { read: readLockInfo, write: writeLockInfo };

function readWaiter(reader: Reader): WaiterTypes.Waiter__Output {
  const message: WaiterTypes.Waiter__Output = {
    owner: "",
    mode: "MODE_UNSPECIFIED",
    waitedMs: 0,
  };
  while (reader.pos < reader.len) {
    const tag = reader.uint32();
    switch (tag >>> 3) {
      case 1: message.owner = reader.string(); break;
      case 2: message.mode = readMode(reader); break;
      case 3: message.waitedMs = reader.uint32(); break;
      default: reader.skipType(tag & 7);
    }
  }
  return message;
}

function writeWaiter(writer: Writer, message: WaiterTypes.Waiter): void {
  if (message.owner) writer.string(10, message.owner);
  if (message.mode) writer.int64(16, typeof message.mode === "number" ? message.mode : (numbersOfMode[message.mode] ?? 0));
  if (message.waitedMs) writer.uint32(24, message.waitedMs);
}

export const Waiter: Codec<WaiterTypes.Waiter, WaiterTypes.Waiter__Output> = { read: readWaiter, write: writeWaiter };

function readHolder(reader: Reader): HolderTypes.Holder__Output {
  const message: HolderTypes.Holder__Output = {
    owner: "",
    mode: "MODE_UNSPECIFIED",
    fencingToken: 0,
    heldMs: 0,
    remainingMs: 0,
    maxHolders: 0,
    ending: false,
    longRemainingMs: 0,
  };
  while (reader.pos < reader.len) {
    const tag = reader.uint32();
    switch (tag >>> 3) {
      case 1: message.owner = reader.string(); break;
      case 2: message.mode = readMode(reader); break;
      case 3: message.fencingToken = readInt64(reader, false); break;
      case 4: message.heldMs = readInt64(reader, true); break;
      case 5: message.remainingMs = reader.uint32(); break;
      case 6: message.maxHolders = reader.uint32(); break;
      case 7: message.ending = reader.bool(); break;
      case 8: message.longRemainingMs = readInt64(reader, true); break;
      default: reader.skipType(tag & 7);
    }
  }
  return message;
}

function writeHolder(writer: Writer, message: HolderTypes.Holder): void {
  if (message.owner) writer.string(10, message.owner);
  if (message.mode) writer.int64(16, typeof message.mode === "number" ? message.mode : (numbersOfMode[message.mode] ?? 0));
  if (message.fencingToken) writer.int64(24, Number(message.fencingToken));
  if (message.heldMs) writer.int64(32, Number(message.heldMs));
  if (message.remainingMs) writer.uint32(40, message.remainingMs);
  if (message.maxHolders) writer.uint32(48, message.maxHolders);
  if (message.ending) writer.uint32(56, 1);
  if (message.longRemainingMs) writer.int64(64, Number(message.longRemainingMs));
}

export const Holder: Codec<HolderTypes.Holder, HolderTypes.Holder__Output> = { read: readHolder, write: writeHolder };

function readSessionRequest(reader: Reader): SessionRequestTypes.SessionRequest__Output {
  const message: SessionRequestTypes.SessionRequest__Output = {
    operations: [],
  };
  while (reader.pos < reader.len) {
    const tag = reader.uint32();
    switch (tag >>> 3) {
      case 1: message.operations.push(readNested(reader, readOperation)); break;
      default: reader.skipType(tag & 7);
    }
  }
  return message;
}

function writeSessionRequest(writer: Writer, message: SessionRequestTypes.SessionRequest): void {
  if (message.operations) for (const item of message.operations) { const start = writer.startNested(10); writeOperation(writer, item); writer.endNested(start); }
}

export const SessionRequest: Codec<SessionRequestTypes.SessionRequest, SessionRequestTypes.SessionRequest__Output> = { read: readSessionRequest, write: writeSessionRequest };

function readOperation(reader: Reader): OperationTypes.Operation__Output {
  const message: OperationTypes.Operation__Output = {
    id: 0,
    timeoutMs: 0,
    acquire: undefined,
    renew: undefined,
    release: undefined,
    inspect: undefined,
    listLocks: undefined,
    forceRelease: undefined,
    cancel: undefined,
    ping: undefined,
    watch: undefined,
    top: undefined,
    request: undefined,
  };
  while (reader.pos < reader.len) {
    const tag = reader.uint32();
    switch (tag >>> 3) {
      case 1: message.id = reader.uint32(); break;
      case 2: message.timeoutMs = reader.uint32(); break;
      case 3: message.acquire = readNested(reader, readAcquireRequest); break;
      case 4: message.renew = readNested(reader, readRenewRequest); break;
      case 5: message.release = readNested(reader, readReleaseRequest); break;
      case 6: message.inspect = readNested(reader, readInspectRequest); break;
      case 7: message.listLocks = readNested(reader, readListLocksRequest); break;
      case 8: message.forceRelease = readNested(reader, readForceReleaseRequest); break;
      case 9: message.cancel = readNested(reader, readCancel); break;
      case 10: message.ping = readNested(reader, readPing); break;
      case 11: message.watch = readNested(reader, readWatchRequest); break;
      case 12: message.top = readNested(reader, readTopRequest); break;
      default: reader.skipType(tag & 7);
    }
  }
  if (message.acquire) message.request = "acquire";
  if (message.renew) message.request = "renew";
  if (message.release) message.request = "release";
  if (message.inspect) message.request = "inspect";
  if (message.listLocks) message.request = "listLocks";
  if (message.forceRelease) message.request = "forceRelease";
  if (message.cancel) message.request = "cancel";
  if (message.ping) message.request = "ping";
  if (message.watch) message.request = "watch";
  if (message.top) message.request = "top";
  return message;
}

function writeOperation(writer: Writer, message: OperationTypes.Operation): void {
  if (message.id) writer.uint32(8, message.id);
  if (message.timeoutMs) writer.uint32(16, message.timeoutMs);
  if (message.acquire) { const start = writer.startNested(26); writeAcquireRequest(writer, message.acquire); writer.endNested(start); }
  if (message.renew) { const start = writer.startNested(34); writeRenewRequest(writer, message.renew); writer.endNested(start); }
  if (message.release) { const start = writer.startNested(42); writeReleaseRequest(writer, message.release); writer.endNested(start); }
  if (message.inspect) { const start = writer.startNested(50); writeInspectRequest(writer, message.inspect); writer.endNested(start); }
  if (message.listLocks) { const start = writer.startNested(58); writeListLocksRequest(writer, message.listLocks); writer.endNested(start); }
  if (message.forceRelease) { const start = writer.startNested(66); writeForceReleaseRequest(writer, message.forceRelease); writer.endNested(start); }
  if (message.cancel) { const start = writer.startNested(74); writeCancel(writer, message.cancel); writer.endNested(start); }
  if (message.ping) { const start = writer.startNested(82); writePing(writer, message.ping); writer.endNested(start); }
  if (message.watch) { const start = writer.startNested(90); writeWatchRequest(writer, message.watch); writer.endNested(start); }
  if (message.top) { const start = writer.startNested(98); writeTopRequest(writer, message.top); writer.endNested(start); }
}

export const Operation: Codec<OperationTypes.Operation, OperationTypes.Operation__Output> = { read: readOperation, write: writeOperation };

function readCancel(reader: Reader): CancelTypes.Cancel__Output {
  const message: CancelTypes.Cancel__Output = {
  };
  while (reader.pos < reader.len) {
    const tag = reader.uint32();
    switch (tag >>> 3) {
      default: reader.skipType(tag & 7);
    }
  }
  return message;
}

function writeCancel(writer: Writer, message: CancelTypes.Cancel): void {
}

export const Cancel: Codec<CancelTypes.Cancel, CancelTypes.Cancel__Output> = { read: readCancel, write: writeCancel };

function readPing(reader: Reader): PingTypes.Ping__Output {
  const message: PingTypes.Ping__Output = {
  };
  while (reader.pos < reader.len) {
    const tag = reader.uint32();
    switch (tag >>> 3) {
      default: reader.skipType(tag & 7);
    }
  }
  return message;
}

function writePing(writer: Writer, message: PingTypes.Ping): void {
}

export const Ping: Codec<PingTypes.Ping, PingTypes.Ping__Output> = { read: readPing, write: writePing };

function readSessionResponse(reader: Reader): SessionResponseTypes.SessionResponse__Output {
  const message: SessionResponseTypes.SessionResponse__Output = {
    answers: [],
  };
  while (reader.pos < reader.len) {
    const tag = reader.uint32();
    switch (tag >>> 3) {
      case 1: message.answers.push(readNested(reader, readAnswer)); break;
      default: reader.skipType(tag & 7);
    }
  }
  return message;
}

function writeSessionResponse(writer: Writer, message: SessionResponseTypes.SessionResponse): void {
  if (message.answers) for (const item of message.answers) { const start = writer.startNested(10); writeAnswer(writer, item); writer.endNested(start); }
}

export const SessionResponse: Codec<SessionResponseTypes.SessionResponse, SessionResponseTypes.SessionResponse__Output> = { read: readSessionResponse, write: writeSessionResponse };

function readAnswer(reader: Reader): AnswerTypes.Answer__Output {
  const message: AnswerTypes.Answer__Output = {
    id: 0,
    code: 0,
    message: "",
    acquire: undefined,
    renew: undefined,
    release: undefined,
    inspect: undefined,
    listLocks: undefined,
    forceRelease: undefined,
    watch: undefined,
    top: undefined,
    response: undefined,
  };
  while (reader.pos < reader.len) {
    const tag = reader.uint32();
    switch (tag >>> 3) {
      case 1: message.id = reader.uint32(); break;
      case 2: message.code = reader.uint32(); break;
      case 3: message.message = reader.string(); break;
      case 4: message.acquire = readNested(reader, readAcquireResponse); break;
      case 5: message.renew = readNested(reader, readRenewResponse); break;
      case 6: message.release = readNested(reader, readReleaseResponse); break;
      case 7: message.inspect = readNested(reader, readInspectResponse); break;
      case 8: message.listLocks = readNested(reader, readListLocksResponse); break;
      case 9: message.forceRelease = readNested(reader, readForceReleaseResponse); break;
      case 10: message.watch = readNested(reader, readWatchResponse); break;
      case 11: message.top = readNested(reader, readTopResponse); break;
      default: reader.skipType(tag & 7);
    }
  }
  if (message.acquire) message.response = "acquire";
  if (message.renew) message.response = "renew";
  if (message.release) message.response = "release";
  if (message.inspect) message.response = "inspect";
  if (message.listLocks) message.response = "listLocks";
  if (message.forceRelease) message.response = "forceRelease";
  if (message.watch) message.response = "watch";
  if (message.top) message.response = "top";
  return message;
}

function writeAnswer(writer: Writer, message: AnswerTypes.Answer): void {
  if (message.id) writer.uint32(8, message.id);
  if (message.code) writer.uint32(16, message.code);
  if (message.message) writer.string(26, message.message);
  if (message.acquire) { const start = writer.startNested(34); writeAcquireResponse(writer, message.acquire); writer.endNested(start); }
  if (message.renew) { const start = writer.startNested(42); writeRenewResponse(writer, message.renew); writer.endNested(start); }
  if (message.release) { const start = writer.startNested(50); writeReleaseResponse(writer, message.release); writer.endNested(start); }
  if (message.inspect) { const start = writer.startNested(58); writeInspectResponse(writer, message.inspect); writer.endNested(start); }
  if (message.listLocks) { const start = writer.startNested(66); writeListLocksResponse(writer, message.listLocks); writer.endNested(start); }
  if (message.forceRelease) { const start = writer.startNested(74); writeForceReleaseResponse(writer, message.forceRelease); writer.endNested(start); }
  if (message.watch) { const start = writer.startNested(82); writeWatchResponse(writer, message.watch); writer.endNested(start); }
  if (message.top) { const start = writer.startNested(90); writeTopResponse(writer, message.top); writer.endNested(start); }
}

export const Answer: Codec<AnswerTypes.Answer, AnswerTypes.Answer__Output> = { read: readAnswer, write: writeAnswer };
