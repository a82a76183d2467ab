// The stated limits of the promises, and nothing else. The oracle asks here before it reports a
// violation, and each use of an excuse is counted. An excuse rests only on the faults that were injected
// and on the calls, never on what a gateway believes, so a broken gateway can't excuse itself.
//
// The other limits need no excuse. No schedule steps Redis's clock by a little, or uses two histories at once.
// A client stops relying on a lease at its deadline, or once someone asks to revoke it with `--now`.
import * as limits from "../../../server/limits.js";
import { type Client, type Exchange, isUnknown } from "./exchanges.js";
import { type History, type Life, type Loss, overlaps, syncMs } from "./history.js";

export const excuses = {
  died: "every gateway that knew of the write was gone when Redis lost it",
  late: "every gateway that knew of the write was later than the wait",
  unheardOf: "nobody present had heard of the late gateway",
  unseenStep: "Redis's clock stepped forward, and a new gateway reached it well before any older one",
  counterLost: "Redis's clock had stepped back, and no gateway remembered the counter that Redis lost",
  stillAwaited: "a renewal came while the window waited for the only gateway that knew of the release",
  answerLost: "the grant was reported, but its client didn't hear it",
  retried: "a retry or renewal may have confirmed the grant, and its outcome is unknown too",
  noUndoer: "the gateway was gone before it could undo its grant",
} as const;
export type Excuse = (typeof excuses)[keyof typeof excuses];

/** Redis ran it between these two times, for this gateway. */
type Write = Pick<Exchange, "life" | "sentAt" | "answeredAt">;

/** Why a confirmed write may be without effect by now. */
export function whyForgotten(history: History, write: Write): Excuse | undefined {
  return follow(history, write).excuse;
}

/** Why a lease that was promised until this time may have ended by now. */
export function whyEndedEarly(history: History, promise: Write, until: number): Excuse | undefined {
  const unseen = history.clockSteps.filter(({ at, ms }) => {
    if (ms < 0 || history.settledBy(at) < promise.sentAt) return false;
    const older = history.lives.filter(({ readyAt }) => readyAt < at);
    const seenAt = Math.min(...older.map((life) => history.inTouchBy(life, at)));
    const isFirst = (life: Life): boolean => Math.max(life.startedAt, at) + limits.slowestNoticeMs < seenAt;
    return history.lives.some((life) => !older.includes(life) && isFirst(life));
  });
  const lostMs = unseen.reduce((sum, { ms }) => sum + ms, 0);
  return whyForgotten(history, promise) ?? (until - lostMs < history.now ? excuses.unseenStep : undefined);
}

/** Why a fencing token may be lower than this earlier grant's. */
export function whyTokenFell(history: History, grant: Write): Excuse | undefined {
  const isBehind = history.clockSteps.some(({ ms }) => ms < 0);
  return isBehind && whyForgotten(history, grant) ? excuses.counterLost : undefined;
}

/** Whether the window must wait for this gateway's merge, however long that takes. */
function keepsMerging(history: History, life: Life, loss: Loss, until: number): boolean {
  const breaks = life.troubles.filter(({ onlySlows }) => !onlySlows);
  return (
    life.endedAt > until &&
    !overlaps(breaks, loss.at, until) &&
    !history.outages.some(({ from }) => from > loss.at && from < until) &&
    isAwaited(history, life, loss)
  );
}

/** Why a renewal that was sent at this time may have found a lease after its release. */
export function whyRenewable(history: History, release: Write, sentAt: number): Excuse | undefined {
  const { excuse, storedAt } = follow(history, release);
  return excuse ?? (storedAt > sentAt ? excuses.stillAwaited : undefined);
}

/**
 * Follows a write through each loss. It finds the gateways that knew of the write, and whether one of them
 * reached Redis before the window could close. From `storedAt` on, Redis must have the write again.
 */
function follow(history: History, write: Write): { storedAt: number; excuse?: Excuse } {
  const knowers = new Set([write.life]);
  let storedAt = write.answeredAt;
  for (const [index, loss] of history.losses.entries()) {
    if (loss.until < write.sentAt || loss.keptUpTo >= storedAt) continue;
    for (const life of history.lives) if (history.inTouchBy(life, storedAt) <= loss.at) knowers.add(life);

    const reportsAt = (life: Life): number => history.inTouchBy(life, loss.until);
    const heirs = heirsOf(history, write.life, loss);
    // A drain waits for some peer, so only all of them together are sure to know.
    const byHeirs = heirs.length > 0 ? Math.max(...heirs.map(reportsAt)) : Infinity;
    storedAt = Math.min(byHeirs, ...[...knowers].map(reportsAt));

    const storedBy = Math.min(storedAt, history.now);
    // A gateway that knows no history takes this Redis as it finds it.
    const isNew = ({ startedAt, readyAt }: Life): boolean =>
      startedAt < loss.noticedAt && history.settledBy(Math.min(startedAt, readyAt)) > loss.at;
    if (loss.isForeign && history.lives.some(isNew)) return { storedAt, excuse: excuses.unheardOf };
    if (!loss.elected && [...knowers].some((life) => keepsMerging(history, life, loss, storedBy))) continue;

    const awaited = !loss.elected && [...knowers].some((life) => isAwaited(history, life, loss));
    const closesAt = windowEnd(
      history,
      loss,
      awaited ? history.plan.maxRecoveryWaitMs : limits.recoveryWindowMs,
    );
    // The next loss opens a window of its own, unless this one has closed by then.
    const next = history.losses[index + 1];
    if (
      storedAt <= closesAt ||
      history.now < closesAt ||
      (next && next.at < closesAt && next.keptUpTo < Infinity)
    )
      continue;
    if ([...knowers].every(({ endedAt }) => endedAt <= closesAt)) return { storedAt, excuse: excuses.died };
    return { storedAt, excuse: awaited || loss.elected ? excuses.late : excuses.unheardOf };
  }
  return { storedAt };
}

/** The peers of a gateway that signed off before the loss, if each was in touch as it drained. */
function heirsOf(history: History, { signedOff, drainedAt, endedAt }: Life, loss: Loss): Life[] {
  if (!signedOff || endedAt > loss.at) return [];
  const peers = history.lives.filter(
    (peer) => peer.startedAt < endedAt && peer.endedAt > drainedAt && peer.endedAt !== endedAt,
  );
  return peers.every((peer) => peer.readyAt < drainedAt && !overlaps(peer.troubles, drainedAt, endedAt))
    ? peers
    : [];
}

/** Whether Redis's remaining data, or a gateway that came in the first two seconds, had it on the roster. */
function isAwaited(history: History, life: Life, loss: Loss): boolean {
  const hasSuccessor = history.lives.some(({ seat, id }) => seat === life.seat && id > life.id);
  if (life.drainedAt < Infinity || hasSuccessor) return false;
  const closesAt = windowEnd(history, loss, limits.recoveryWindowMs);
  const present = history.lives.filter(
    (peer) => peer !== life && history.inTouchBy(peer, loss.until) <= closesAt,
  );
  // In each stretch between two losses, it may have got onto the roster, and a peer may have read that.
  return history.losses.slice(0, history.losses.indexOf(loss)).some(({ until }, index) => {
    const end = history.losses[index + 1] as Loss;
    const enrolledAt = history.inTouchBy(life, until);
    if (end === loss && enrolledAt <= Math.min(loss.at, loss.keptUpTo)) return true;
    return present.some((peer) => history.inTouchBy(peer, enrolledAt) <= end.at);
  });
}

/** The soonest that the window may close. A stall lengthens it, by as much as Redis can tell. */
function windowEnd(history: History, { noticedAt }: Loss, ms: number): number {
  let end = noticedAt + ms;
  let countedTo = noticedAt;
  for (const { from, to } of history.stalls) {
    if (from < countedTo || from > end - syncMs) continue;
    end += Math.max(to - from - syncMs, 0);
    countedTo = to;
  }
  return end;
}

/** By when an Acquire's gateway has had its chance to undo it. Infinity if it never had. */
function undoneBy(history: History, { life, sentAt, answeredAt }: Exchange): number {
  if (history.settled(sentAt, answeredAt)) {
    return life.signedOff ? Math.min(answeredAt + syncMs, life.endedAt) : history.inTouchBy(life, answeredAt);
  }
  // An undo waits for the pause after a stall, and for a window to close.
  const afterPause = history.inTouchBy(life, answeredAt, 3 * syncMs);
  return history.lossWithin(sentAt, afterPause)
    ? history.inTouchBy(life, history.settledBy(afterPause))
    : afterPause;
}

/** Why a lease that its client never heard of may still be there. */
export function whyNotUndone(history: History, client: Client): Excuse | undefined {
  const tries = client.exchanges.filter(({ step }) => step.do === "acquire" || step.do === "swap");
  for (const exchange of tries.filter((one) => isUnknown(one) || one.outcome === "CANCELLED")) {
    const { life, sentAt, answeredAt, answer, step } = exchange;
    if (answer === "OK") return excuses.answerLost;
    // A gateway undoes its own grant, but not one that it found or swapped.
    const found = step.do === "swap" || exchange !== tries[0];
    if (found && !history.settled(sentAt, answeredAt)) return excuses.retried;
    const undoneAt = undoneBy(history, exchange);
    if (undoneAt === Infinity) return excuses.noUndoer;
    const forgotten = whyForgotten(history, { life, sentAt, answeredAt: undoneAt });
    if (forgotten) return forgotten;
  }
  // A renewal confirms a grant as a retry does, and is never undone.
  const mayHaveRenewed = (one: Exchange): boolean =>
    one.step.do === "renew" && isUnknown(one) && !history.settled(one.sentAt, one.answeredAt);
  return client.exchanges.some(mayHaveRenewed) ? excuses.retried : undefined;
}
