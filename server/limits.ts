// Every interval and cap, with the reason for each.

// What a request may hold. The contract states these.

export const maxNameBytes = 512;
export const minLeaseTokenBytes = 16;
export const maxLeaseTokenBytes = 128;
export const maxOwnerBytes = 256;
export const maxReasonBytes = 256;
export const minTtlMs = 100;
export const maxTtlMs = 14 * 24 * 3_600_000;
/** 1,000 years, which stands for "for ever". A deadline that far off is still an exact number in Lua. */
export const maxLongTtlMs = 1_000 * 365 * 24 * 3_600_000;
export const maxWaitMs = 3_600_000;
export const maxSemaphoreHolders = 1_000_000;
export const defaultPageSize = 100;
export const maxPageSize = 1_000;
/** A lock may have any number of readers, but an answer has a size. */
export const holdersInInspect = 1_000;
export const holdersInList = 10;

// What one gateway takes on. Each costs it memory.

export const defaultMaxLeases = 250_000;
export const defaultMaxWaiters = 50_000;
/** Each distinct group is some sixty series in Prometheus. */
export const maxMetricGroups = 100;
export const maxMetricGroupLength = 64;

// Recovery. A healthy gateway must learn of a new epoch, and start its replay, inside the window.

/** How long nothing is granted after Redis forgets. */
export const recoveryWindowMs = 2_000;
/** Each replay call keeps an open window open this long, so that a long replay fits. */
export const windowExtensionMs = 1_000;
/** An open window starts again where nobody called for this long: Redis was stalled or unreachable. */
export const windowGapMs = 500;
/** Leases that end within this time are replayed first, so that their renewals needn't wait. */
export const urgentReplayMs = 5_000;
/** How often a gateway checks the epoch and sweeps. It bounds how late an expiry wakes a waiter. */
export const tickMs = 100;
/** How often each Sentinel, or each of a Cluster's primaries, is asked who the primary is. */
export const topologyPollMs = 200;
/** A connection that watches Redis is dropped when it owes an answer for this long. */
export const silenceMs = 700;
export const reconnectMs = 100;
export const connectTimeoutMs = 500;
/**
 * The longest that a gateway which can reach Redis takes to see a new epoch: its next tick goes
 * into a dead connection, whose silence is counted from a tick later; one attempt to connect fails;
 * and the next tick follows the next poll. A test holds it below the window.
 */
export const slowestNoticeMs: number =
  2 * tickMs + silenceMs + reconnectMs + connectTimeoutMs + topologyPollMs + tickMs;

/**
 * A grant or renewal that took longer than this is run again rather than reported: Redis may have
 * forgotten it meanwhile, and the window may be too far gone for a replay.
 */
export const freshReplyMs = 1_000;
/** The connection that carries calls may queue behind WAIT, and no window depends on it. */
export const workSilenceMs = 1_500;
/** The longest that a call with no deadline is held back by a recovery or a slot migration. */
export const maxHeldBackMs = 10_000;

// Waiting.

/** How long a place outlives its gateway, and so how long a dead waiter can hold up a queue. */
export const placeMs = 3_000;
/** Two in a row may fail before a place lapses. It also bounds the delay from a lost hint. */
export const keepPlaceEveryMs = 1_000;
/** The places that are due in a tick are kept alive in this many steps, with calls in between. */
export const keepPlaceSlices = 16;
/** After no call for this long, places may be about to lapse although their gateways are alive. */
export const stallMs = 1_500;
/** A waiter outlasts a failover, but not a gateway that is cut off: its caller should try another. */
export const waiterPatienceMs = 5_000;
/** A wait ends this long before its call's deadline, so that the answer arrives in time. */
export const deadlineMarginMs = 100;
export const hintPingMs = 1_000;

// Replicas.

export const replicaWaitMs = 100;
/** After WAIT comes up short, grants go straight to the majority for this long, and don't stall. */
export const replicaRestMs = 2_000;
/** How long a Cluster's redirect is followed before the majority's word counts again. */
export const redirectMs = 2_000;
/** Every partition ticks its primary, so a node unused for this long is no longer one. */
export const idleNodeMs = 30_000;

// Work for one script call. Redis serves nobody else meanwhile, so each takes a few milliseconds.

/** Small enough that client, gateway and Redis work on different batches at the same time. */
export const callBatchSize = 32;
/** Behind a backlog, larger batches cost less for each operation. */
export const backlogBatchSize = 256;
export const upkeepBatchSize = 500;
export const batchesInFlight = 8;
export const sweepStep = 256;
export const rebuildStep = 500;
/** Readers that one call admits in its own reply. */
export const directGrants = 128;
/** A tick checks at least this many notes, and enough to go round them all in `noteRoundTicks`. */
export const noteChecksPerTick = 100;
export const noteRoundTicks = 600;
/** It checks more while it keeps finding ended leases, up to this many. */
export const mostNoteChecksPerTick = 2_000;

// Starting and stopping.

/** How long Redis may be unreachable at start. */
export const startupPatienceMs = 3_000;
/** How long a stopping gateway tries to undo grants that nobody heard of. */
export const undoPatienceMs = 1_000;
