// The transport's intervals and caps, with the reason for each.
import { reloadMs } from "../credentials/reload.js";

const MiB = 1024 * 1024;

/** The contract states this. */
export const maxOperationsInMessage = 1_000;
/** Fits that many operations with every field at its longest. */
export const maxMessageBytes = MiB;
/** A session that has inflated this much waits for the next turn of the event loop. */
export const inflatedBytesInTurn = 64 * 1024;
/** A compressed session is read in steps of this size. One step inflates to a megabyte at most. */
export const compressedBytesInStep = 1_024;
/** Fits any valid request, even if each of its characters is written as an escape. */
export const maxJsonBytes = 16 * 1024;
/** Keeps a message of short answers far below the 4 MiB that gRPC clients accept. */
export const maxAnswersInMessage = 500;

// Operations in flight. New work is refused first, which leaves room for Renew, Release and ForceRelease.

/** Past this, a session's new work is refused. */
export const sessionRefusesAt = 30_000;
/** Past this, a session isn't read until some operations finish. So a burst of renewals is never refused. */
export const sessionPausesAt = 40_000;
/** Past this in the whole gateway, new work is refused, unless it comes from a light source. */
export const gatewayRefusesAt = 100_000;
/** A session or connection with fewer calls in flight is light: it isn't causing the overload. */
export const lightSource = 100;
export const gatewayRefusesLightAt = 125_000;
export const gatewayRefusesAllAt = 150_000;
/** A unary call has an HTTP/2 stream to itself, which takes the memory of several operations. */
export const unaryWeight = 5;

// Hold. The contract states the first two.

export const defaultMaxHoldMs = 3_600_000;
/** The longest pause between renewals. It is below the idle time-out of common proxies. */
export const holdRenewalMs = 10_000;
export const holdRetryMs = 100;
/** A Hold watches its lock from this age. Most are over sooner, and cost Redis nothing more than an Acquire. */
export const holdWatchAfterMs = 200;
export const holdWatchRetryMs = 1_000;
/** A Hold isn't renewed while its caller's host has left this many retransmissions unanswered: 3 s or more. */
export const silentRetransmits = 4;

// An Inspect's answer can reach 300 kB and a page 3.5 MB, so only so many are built at once. The rest queue.

export const inspectsAtOnce = 32;
export const listsAtOnce = 4;
/** A Top makes every gateway go through its counts, and write to Redis. */
export const topsAtOnce = 1;

// Bytes buffered for a connection, which are mostly answers that its client hasn't taken.

/** Past this, the connection's Inspect, Watch, Top and ListLocks calls are refused. */
export const unreadBytesRefusingReads = 8 * MiB;
/** Past this, the connection is closed: nothing else frees the memory. */
export const maxBufferedBytesOfConnection = 32 * MiB;
/** Past this, the connection with the most is closed. */
export const maxBufferedBytesOfGateway = 64 * MiB;
/** What a queued message costs beyond its own bytes. */
export const messageOverheadBytes = 1_024;
/** No valid unary request is longer. A longer message counts as buffered until all of it has arrived. */
export const smallRequestBytes = 2_048;

export const maxSessions = 10_000;
/** Each PHP worker keeps one. */
export const maxConnections = 30_000;
/** Each takes about a millisecond to set up. Thousands in one turn of the event loop would delay renewals. */
export const connectionsInTurn = 8;
/** More than the unary calls that a gateway accepts, so that a Release never queues behind waiting Acquires. */
export const maxStreamsOfConnection = 32_768;
/** It counts even streams whose request never arrives. Past this, the connection with the most is closed. */
export const maxStreamsOfGateway = 50_000;

/** A connection is dropped once a keepalive probe has gone unanswered for this many intervals. */
export const missedKeepalives = 3;

export interface Intervals {
  /** Clients reconnect this often, give or take a tenth, and so find gateways that were added. */
  connectionAgeMs: number;
  keepaliveMs: number;
  /** How often a JSON call that asks for heartbeats gets one. */
  heartbeatMs: number;
  reloadMs: number;
  /** How long a drain waits for clients to take their answers and leave. */
  drainMs: number;
}

export const defaultIntervals: Intervals = {
  connectionAgeMs: 150_000,
  keepaliveMs: 5_000,
  heartbeatMs: 1_000,
  reloadMs,
  drainMs: 3_000,
};
