// The checks that calls get somewhere, and in their turn. Each takes the exchanges of one lock.
import * as limits from "../../../server/limits.js";
import {
  type Client,
  type Exchange,
  fitTogether,
  isUnknown,
  type Lease,
  lifeAskedBy,
  limitOf,
  waitOf,
} from "./exchanges.js";
import { type History, overlaps } from "./history.js";
import type { Verdict } from "./verdict.js";

/** While all is well, a call is answered and an admissible head is served within this time. */
const promptMs = 600;
/** By then a call has its place, or its undo has run. */
const arrivalMs = 100;

const clientsOf = (exchanges: readonly Exchange[]): Client[] => [
  ...new Set(exchanges.map(({ client }) => client)),
];

/** Whether a call that ended with no clear outcome may have left a place or a lease behind. */
function mayLinger(history: History, exchange: Exchange): boolean {
  const { sentAt, answeredAt, answer, life, client } = exchange;
  if (!isUnknown(exchange) && exchange.outcome !== "CANCELLED") return false;
  const alone = client.exchanges.every((other) => other === exchange || other.sentAt > answeredAt);
  return (
    answer !== "CANCELLED" ||
    !alone ||
    exchange.step.leaves?.how === "disconnect" ||
    life.drainedAt <= answeredAt ||
    !history.settled(sentAt, answeredAt + arrivalMs)
  );
}

/** The latest that a client can have held the lock, apart from a call that is still waiting. */
function mayHoldUntil(history: History, client: Client): number {
  const { exchanges, released } = client;
  const since = exchanges[0]?.sentAt ?? 0;
  const clean = !history.lossWithin(since, history.now) && !exchanges.some((one) => mayLinger(history, one));
  if (released && clean && exchanges.every((one) => one.step.do !== "release" || lifeAskedBy(one) === 0))
    return released.endedAt;
  const ends = exchanges.map((exchange) => {
    const { answeredAt, outcome, step } = exchange;
    if (outcome === "pending") return step.do === "acquire" && !client.lease ? 0 : Infinity;
    // Even a wait that ended as ABORTED may be back after a loss, but only as a place.
    if (outcome !== "OK" && !mayLinger(history, exchange))
      return outcome === "unheard" ? answeredAt + arrivalMs : 0;
    // A request that a fault held up may have run after its answer.
    const ranBy = outcome === "OK" ? answeredAt : history.settledBy(answeredAt) + limits.placeMs;
    return ranBy + lifeAskedBy(exchange) + history.slackSince(since);
  });
  return Math.max(...ends);
}

/** Whether a request that is first in the queue surely fitted beside every holder since `from`. */
function surelyFits(
  history: History,
  exchanges: readonly Exchange[],
  request: Exchange,
  from: number,
): boolean {
  const holders = clientsOf(exchanges).filter((client) => mayHoldUntil(history, client) >= from);
  const limitsOf = ({ exchanges }: Client): number[] =>
    exchanges
      .filter(({ step }) => step.do === "acquire" || step.do === "swap")
      .map(({ step }) => limitOf(step));
  return fitTogether([limitOf(request.step), ...holders.map((client) => Math.min(...limitsOf(client)))]);
}

/** The Acquires that may have had a place since `from`. */
function placesSince(history: History, exchanges: readonly Exchange[], from: number): Exchange[] {
  return exchanges.filter((exchange) => {
    if (exchange.step.do !== "acquire") return false;
    const lingers = mayLinger(history, exchange) || history.lossWithin(exchange.sentAt, history.now);
    const { answeredAt } = exchange;
    return (
      (lingers ? history.settledBy(answeredAt) + limits.placeMs + promptMs : answeredAt + arrivalMs) >= from
    );
  });
}

export function checkAnswered(history: History, verdict: Verdict, exchanges: readonly Exchange[]): void {
  const from = history.now - promptMs;
  const slow = exchanges.find(
    ({ outcome, sentAt, step }) => outcome === "pending" && sentAt + waitOf(step) < from,
  );
  if (slow && history.settled(from, history.now)) {
    verdict.fail(
      "unavailable",
      `${slow.client.name}'s ${slow.step.do} has no answer, long after the last fault`,
    );
  }
}

export function checkServed(history: History, verdict: Verdict, exchanges: readonly Exchange[]): void {
  const from = history.now - promptMs;
  const waiter = exchanges.find(
    ({ outcome, sentAt, step }) => outcome === "pending" && step.do === "acquire" && sentAt < from,
  );
  if (!waiter || !history.settled(from, history.now)) return;
  // Any that came before it had its place could be the head.
  const surelyPlaced =
    history.settled(waiter.sentAt, waiter.sentAt + arrivalMs) &&
    !overlaps(waiter.life.troubles, waiter.sentAt, from);
  const heads = placesSince(history, exchanges, from).filter(
    ({ client }) => !surelyPlaced || (client.exchanges[0]?.sentAt ?? 0) < waiter.sentAt + arrivalMs,
  );
  if (heads.every((head) => head.outcome === "pending" && surelyFits(history, exchanges, head, from))) {
    verdict.fail(
      "not-served",
      `${waiter.client.name} still waits, although the head of the queue could be admitted`,
    );
  }
}

export function checkRefusal(
  history: History,
  verdict: Verdict,
  exchanges: readonly Exchange[],
  exchange: Exchange,
): void {
  const { client, step, life, outcome, sentAt, endedAt } = exchange;
  if (!history.settled(sentAt, endedAt)) return;
  // Another try with its lease token takes a wait over, and a grant may come after a call's deadline.
  const alone = client.exchanges.every((other) => other === exchange || other.answeredAt < sentAt);
  if (outcome === "UNAVAILABLE" && alone && life.drainedAt > endedAt && step.leaves?.how !== "deadline") {
    verdict.fail("unavailable", `${client.name}'s ${step.do} got UNAVAILABLE, long after the last fault`);
  }
  if (outcome !== "ABORTED" || step.do !== "acquire") return;
  // An expiry is noticed at the next tick.
  const from = sentAt - 2 * limits.tickMs;
  if (
    placesSince(history, exchanges, from).every((place) => place === exchange) &&
    surelyFits(history, exchanges, exchange, from)
  ) {
    verdict.fail("not-served", `${client.name} is refused a lock that nobody can be in the way of`);
  }
}

/** A client's first Acquire and, after a drain, the retry that took its place over. */
function waitFor(history: History, first: Exchange): Exchange[] {
  const next = first.client.exchanges[1];
  const handedOver =
    first.outcome === "UNAVAILABLE" && first.life.drainedAt <= first.answeredAt && next?.step === first.step;
  const inTime = next && next.sentAt < first.endedAt + limits.keepPlaceEveryMs;
  const calm =
    next &&
    !overlaps(history.outages, first.sentAt, next.sentAt + arrivalMs) &&
    !history.lossWithin(first.sentAt, next.sentAt + arrivalMs);
  return handedOver && inTime && calm ? [first, next] : [first];
}

/** Across gateways, a waiter must have had its place by then. One gateway keeps the order even in a window. */
function cameLater(
  history: History,
  { exchanges }: Client,
  { life, sentAt }: Exchange,
  stayed: boolean,
): boolean {
  const gapMs = (exchanges[0]?.sentAt ?? 0) - sentAt;
  if (gapMs > arrivalMs && history.settledFor(life, sentAt, sentAt + arrivalMs)) return true;
  return (
    stayed &&
    gapMs > history.plan.latencyMs &&
    exchanges.every((one) => one.step.do !== "acquire" || one.life === life)
  );
}

/** Nobody who came after a waiter had its place is served before it, while its gateway is in touch. */
export function checkOrder(
  history: History,
  verdict: Verdict,
  exchanges: readonly Exchange[],
  leases: readonly Lease[],
): void {
  for (const first of exchanges) {
    if (first !== first.client.exchanges[0] || waitOf(first.step) === 0) continue;

    const tries = waitFor(history, first);
    const last = tries.at(-1) as Exchange;
    if (last.outcome !== "OK" && last.outcome !== "ABORTED" && last.outcome !== "unheard") continue;
    // A wait ends a little before its call's deadline.
    const waitedUntil =
      Math.min(last.sentAt + waitOf(last.step), last.answeredAt, last.endedAt) -
      limits.deadlineMarginMs -
      arrivalMs;

    for (const { client, grant, fencingToken } of leases) {
      if (grant.step.do !== "acquire" || !cameLater(history, client, first, tries.length === 1)) continue;
      const overtook = last.reply
        ? fencingToken < (last.reply.fencingToken ?? 0)
        : grant.endedAt < waitedUntil;
      if (!overtook || tries.some(({ life }) => overlaps(life.troubles, first.sentAt, grant.endedAt)))
        continue;
      // The waiter may have been granted first in an answer that was lost, and then been granted anew.
      const mayShare = fitTogether([limitOf(first.step), limitOf(grant.step)]);
      if (mayShare && !history.settled(first.sentAt, grant.endedAt)) continue;
      verdict.fail(
        "queue-order",
        `${client.name} was served before ${first.client.name}, who had been waiting`,
      );
    }
  }
}
