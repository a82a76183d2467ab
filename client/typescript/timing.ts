// Every interval and cap of the client, with the reason for each.

/** Outlasts a gateway's restart, and leaves time to retry at another gateway if one doesn't answer. */
export const defaultRetryMs = 10_000;
/** Outlasts the two seconds for which a gateway usually holds calls back after Redis loses data. */
export const attemptMs = 5_000;
/** After an attempt's time-out, how long the gateway's own answer to that may take. */
export const answerSlackMs = 500;
/** How long `close` waits for releases, and for work inside `withLock` to stop. */
export const closeGraceMs = 5_000;

/** If a session isn't open after this, the client also dials the next address. */
export const dialStaggerMs = 250;
/** One address may stand for several gateways, so at least this many dials are made at that pace. */
export const minQuickDials = 4;
export const dialTimeoutMs = 5_000;
/** A look-up that takes longer holds up no connection, if the name has had an answer before. */
export const lookUpPatienceMs = 200;
/** A watcher or a candidate that a full gateway has refused asks again after this. So does a failed release. */
export const refusedPauseMs = 1_000;
/** A gateway without Redis ends a wait sooner than this. So a wait that lasted longer was being served. */
export const lastingAttemptMs = 7_000;
/** How often a watcher or a candidate says that it is still cut off. */
export const reportEveryMs = 30_000;
/** The client stays this long with a gateway that fails only some calls, since the next may be no better. */
export const minStayMs = 1_000;

/** The time that a home has to connect and answer, and the pause before it is tried again. */
export const homeTrialMs = 1_000;
/** How often a busy client with several gateways asks DNS for new ones. */
export const lookUpEveryMs = 5_000;
/** Each home costs a connection. A client that knows more gateways than this uses one at a time. */
export const maxHomes = 32;

/** The uptime counts in steps of this, so it can show no shorter suspension. */
export const minSuspensionMs = 10;

/** How often `RunningTime` advances. A pause of this process counts as at most two of these. */
export const beatMs = 50;

/** Silence is counted in ticks, so that a pause of this process isn't blamed on the gateway. */
export const tickMs = 250;
export const ticksBetweenPings = 4;
export const ticksBeforeLeaving = 8;
/** Closing a session undoes its grants, so it stays until retries have taken them over. */
export const ticksBeforeClosing = 12;

/**
 * The most bytes that may be sent and not yet read by the gateway. So at most some 400 operations are
 * ahead of a renewal. It is half of HTTP/2's smallest usual window.
 */
export const maxUnreadBytes = 32 * 1024;
/** By default nginx cuts a stream at 1 MB. Past this size, the next stream is opened. */
export const rollOverBytes = 512 * 1024;
/** Past this size, only renewals go on the old stream until the next is open. */
export const maxStreamBytes = 768 * 1024;
/** HAProxy allows 100 streams and nginx 128. An old stream stays open while it has a waiter. */
export const maxStreamsOfConnection = 64;

/** Bounds the burst after an outage, and so the delay of an urgent renewal behind it. */
export const maxRenewalsInFlight = 512;

/** Short, since places are kept for only three seconds. Jitter keeps clients out of step. */
export function backoffMs(failures: number): number {
  return Math.min(250, 10 * 2 ** failures) * (0.5 + Math.random() / 2);
}

/** A third of the lease leaves time for several tries. With the cap, a holder soon learns of a revocation. */
export function renewalIntervalMs(ttlMs: number): number {
  return Math.min(ttlMs / 3, 10_000);
}

/** How long to wait for a renewal's answer. It leaves time to try other gateways. */
export function renewalPatienceMs(remainingMs: number): number {
  return Math.min(Math.max(remainingMs / 3, 50), 3_000);
}

/** A lease of a new group is renewed if it ends this part of its length before the last one. */
export const maxGroupLag = 0.01;
/** Once `acquireAll` has its first name, it waits at least this long for the others. It is a few round trips. */
export const rivalGraceMs = 50;

export const maxMarginMs = 1_000;

/**
 * The last moment at which it is safe to work, given that the lease lasts `heldMs` from `sentAt`.
 * The margin is for a timer that fires late, and for a clock that runs 0.1% slower than Redis's.
 */
export function lastSafeMoment(sentAt: number, heldMs: number, ttlMs: number): number {
  return sentAt + heldMs * 0.999 - Math.min(ttlMs / 10, maxMarginMs);
}

/** How long an Acquire that will only join a queue waits to share a message with the next release. */
export const lingerMs = 1;
