// The gateway's intervals and caps. The transport's own are in api/limits.ts.

// The limits of a request. The contract states these.

export const maxNameBytes = 512;
export const minLeaseTokenBytes = 16;
export const maxLeaseTokenBytes = 128;
export const maxOwnerBytes = 256;
export const maxReasonBytes = 256;
export const maxVersionBytes = 64;
export const minTtlMs = 100;
export const maxTtlMs = 14 * 24 * 3_600_000;
/** 1,000 years, which stands for "for ever". A deadline that far off is still an exact number in Lua. */
export const maxLongTtlMs = 1_000 * 365 * 24 * 3_600_000;
export const maxWaitMs = 3_600_000;
export const maxSemaphoreHolders = 1_000_000;
export const defaultPageSize = 100;
export const maxPageSize = 1_000;
/** A lock may have any number of readers, so an answer lists only this many. */
export const holdersInInspect = 1_000;
export const holdersInList = 10;
export const waitersInInspect = 20;
export const defaultTopLimit = 10;
export const maxTopLimit = 50;

// What one gateway may keep in memory.

export const defaultMaxLeases = 250_000;
export const defaultMaxWaiters = 50_000;
/** One name may have this many times as much of a cap as is free. So it leaves a tenth for the others. */
export const capTimesFree = 9;
/** Of a large cap it leaves only about this much, which is plenty for callers that use little. */
export const maxCapReserve = 10_000;
/** A full cap knows whose this many of its users are. Looking at every lease would slow each grant. */
export const capSamples = 5_000;
/** From this share of a cap, the gateway warns. The alert FencelineNearLimit has the same figure. */
export const capWarningShare = 0.8;
export const capWarningMs = 60_000;
/** The warning lists whoever has this share of what is used. */
export const capShareLogged = 0.05;
/** Each distinct group is some sixty series in Prometheus. */
export const maxMetricGroups = 100;
export const maxMetricGroupLength = 64;
/** While every place is taken, a group that is unused for this long loses its own. */
export const metricGroupIdleMs = 15 * 60_000;
/** For the metrics, a lease with more time left than this doesn't run out. */
export const foreverMs = 365 * 24 * 3_600_000;

// Recovery. A healthy gateway must learn of a new epoch, and start its replay, inside the window.

/** How long nothing is granted after Redis loses data. */
export const recoveryWindowMs = 2_000;
/** How long a window may wait for a gateway that hasn't come. It outlasts most cached DNS names. */
export const defaultMaxRecoveryWaitMs = 30_000;
/** How long a window waits for a gateway that ticks, but whose merge makes no progress. */
export const mergePatienceMs = 30_000;
/** A merge that has fallen off the log's end more often than this makes no progress. */
export const mergeRestarts = 3;
/** A window holds renewals and releases back until every gateway has merged, for this long at most. */
export const renewalGraceMs = 400;
/**
 * If nobody called for longer, Redis was stalled or unreachable, or its clock has stepped. A window doesn't
 * count that time. A smaller step goes unnoticed.
 */
export const windowGapMs = 500;
/**
 * An epoch starts at least this far above the highest known counter. That exceeds the writes of a few ticks.
 */
export const epochGap = 20_000;
/** If the clocks of an old and a new primary differ by less, that isn't worth a replay of every lease. */
export const clockSkewMs = 10;
/** For how long after a loss a late gateway can restore a lease that no other knew of. */
export const sealMs = 3_600_000;
/** Beyond this many in a partition, a new tombstone replaces the oldest. Each costs as much as a lease. */
export const maxTombstonesInWindow = 50_000;
/** After the window, tombstones guard only against a gateway that came too late for it. */
export const maxTombstones = 2_000;
/** Leases that end within this time are replayed first, so that their renewals needn't wait. */
export const urgentReplayMs = 5_000;
/** How often a gateway checks the epoch and sweeps. It bounds how late an expiry wakes a waiter. */
export const tickMs = 100;
/** How often each Sentinel, or each of a Cluster's primaries, is asked who the primary is. */
export const topologyPollMs = 200;
/** A connection for ticks or to a voter is dropped if a command gets no answer for this long. */
export const silenceMs = 700;
export const reconnectMs = 100;
export const connectTimeoutMs = 500;
/** If a name's look-up takes longer, a connection goes ahead with the name's last good answer. */
export const lookUpPatienceMs = 150;
/** A slow answer is used for this long with no new look-up. It outlasts `reconnectMs` several times. */
export const slowAnswerMs = 500;
/** How often a failing name is looked up again while a connection rests on its last good answer. */
export const lookUpRetryMs = 1_000;
/** How often a replica's name is looked up, so that a failover needn't wait for DNS. */
export const lookAheadMs = 10_000;
/**
 * The longest that a gateway takes to see a new epoch, if it can reach Redis. Its next tick goes into a dead
 * connection, and the silence is counted from one tick later. One attempt to connect then fails. A poll finds
 * the new primary, and the next tick reaches it. A test keeps this sum below the window.
 */
export const slowestNoticeMs: number =
  2 * tickMs + silenceMs + reconnectMs + lookUpPatienceMs + connectTimeoutMs + topologyPollMs + tickMs;

/**
 * A grant or renewal that took longer than this is run again rather than reported. Redis may have lost it
 * meanwhile, and too little of the window may be left for a replay.
 */
export const freshReplyMs = 1_000;
/**
 * The same as `silenceMs`, for calls and hints. Calls may queue behind WAIT, and no window depends on them.
 */
export const workSilenceMs = 1_500;
/** The longest that a recovery or a slot migration holds a call back. */
export const maxHeldBackMs = 10_000;

// Mirrors and the roster.

/** A tick publishes the leases that are this old. Most are over sooner, and cost nothing more. */
export const publishMs = 50;
/** The log drops a page after one to two times this much time or this many bytes, whichever comes first. */
export const logMs = 5_000;
export const logBytes = 8 * 2 ** 20;
/** How long a gateway stays on the roster after its last renewal. Its peers have its writes long before. */
export const rosterMs = 10_000;
export const rosterRenewalMs = 2_000;
/** A gateway counts as present if it has ticked within this time. */
export const presentMs = 1_000;
/** How long a gateway waits for its peers to read that it has joined, or that it has revoked a lease. */
export const peerPatienceMs = 1_000;

// Waiting.

/** How long a place outlives its gateway, and so how long a dead waiter can hold up a queue. */
export const placeMs = 3_000;
/** How often a place is claimed until it is parked. It also bounds the delay from a lost hint. */
export const keepPlaceEveryMs = 1_000;
/** A tick's due places are claimed in up to this many steps, with other calls in between. */
export const keepPlaceSlices = 16;
/** If Redis gets no call for this long, it has stalled, and the places of live gateways may expire. */
export const stallMs = 1_500;
/** Grants then pause for this long, so that those gateways can keep their places alive. */
export const pauseMs = 1_000;
/**
 * How long a waiter's claims may fail. It is longer than a failover. Then the caller should try another
 * gateway.
 */
export const waiterPatienceMs = 5_000;
/** A wait ends this long before its call's deadline, so that the answer arrives in time. */
export const deadlineMarginMs = 100;
export const hintPingMs = 1_000;

// Watching, the busiest names, and the trail.

/** How often a watched lock is looked at if it has more holders than a look shows. */
export const crowdedLookMs = 1_000;
/** After a look at more holders than this, the lock's next look waits, so that watchers can't fill Redis. */
export const holdersInQuickLook = 100;
export const lookRestMs = 50;
/** After this long without news from Redis, watchers are sent to another gateway. */
export const watcherPatienceMs = 2_000;
export const activityMs = 60_000;
export const activitySliceMs = 5_000;
/** A slice counts up to this many names. When it is full, it keeps only `namesKept` for each measure. */
export const namesCounted = 4_000;
export const namesKept = 200;
/** It also keeps a few names of this many patterns and stems, so that a busy service hides no other. */
export const kindsKept = 30;
export const namesKeptOfKind = 5;
/** How long `Top` waits for the other gateways. A question and its answers take four ticks. */
export const topPatienceMs = 1_500;
/** Each gateway's answer goes through the log, which every gateway reads. */
export const topAnswerBytes = 16 * 1_024;
export const defaultLongHoldMs = 10_000;
export const defaultLongWaitMs = 5_000;
/** The rate of the trail's log lines, for each kind of line. Names of one pattern get half of a burst. */
export const trailLinesPerSecond = 10;
export const trailBurst = 200;

// Replicas.

export const replicaWaitMs = 100;
/** If a replica fails to confirm, the gateway asks only the majority for this long, so grants don't stall. */
export const replicaRestMs = 2_000;
/** How long the gateway follows a Cluster's redirect, before it follows the majority again. */
export const redirectMs = 2_000;
/** Every partition ticks its primary, so a node that is unused for this long is no longer a primary. */
export const idleNodeMs = 30_000;

// Work for one script call. Redis serves nobody else meanwhile, so each takes a few milliseconds.

/** Small enough that client, gateway and Redis work on different batches at the same time. */
export const callBatchSize = 32;
/**
 * With a backlog, larger batches cost less for each operation. But a renewal waits for all those in flight.
 */
export const backlogBatchSize = 48;
/** How long an Acquire that will only join a queue waits for the release that hands the lock over. */
export const lingerMs = 1;
export const mergeBatchSize = 500;
export const batchesInFlight = 8;
export const sweepStep = 256;
export const scanStep = 500;
export const logStep = 2_000;
export const logReadBytes = 512 * 1_024;
/** The most waiters that the general path grants in one reply. It wakes the next one instead. */
export const directGrants = 128;

/** Each partition logs at most one failure of the script in this time. */
export const failureLogMs = 1_000;

// Starting and stopping.

/** How long Redis may be unreachable at start. */
export const startupPatienceMs = 3_000;
/** With `--wait-for-redis`, how often Redis is checked after that. */
export const recheckMs = 1_000;
/** How long either Redis may be unreachable during a move. It is longer than a failover. */
export const movePatienceMs = 10_000;
/** How long a stopping gateway tries to undo unreported grants. It is longer than `recoveryWindowMs`. */
export const undoPatienceMs = 3_000;
/** How long it then waits for its peers to mirror its last writes. One of them may still be scanning. */
export const handOverPatienceMs = 6_000;
