// Judges each answer as its client hears it: who may hold a lock, and what must stay ended.
import type { Holder } from "../../../server/locks/types.js";
import type { CallStep } from "../plan.js";
import {
  type Client,
  type Exchange,
  fitTogether,
  isUnknown,
  type Lease,
  lifeAskedBy,
  limitOf,
  validUntil,
} from "./exchanges.js";
import {
  type Excuse,
  whyEndedEarly,
  whyForgotten,
  whyNotUndone,
  whyRenewable,
  whyTokenFell,
} from "./excuses.js";
import { type History, syncMs } from "./history.js";
import { checkAnswered, checkOrder, checkRefusal, checkServed } from "./progress.js";
import type { Check, Verdict } from "./verdict.js";

/** Redis counts in whole milliseconds. */
const roundingMs = 1;

const named = ({ client, fencingToken }: Lease): string => `${client.name} (fencing token ${fencingToken})`;

export class Oracle {
  private readonly locks = new Map<string, LockOracle>();

  constructor(
    private readonly history: History,
    private readonly verdict: Verdict,
  ) {}

  sent(exchange: Exchange): void {
    const { lock } = exchange.client;
    if (!this.locks.has(lock)) this.locks.set(lock, new LockOracle(this.history, this.verdict));
    this.locks.get(lock)?.sent(exchange);
  }

  ended(exchange: Exchange): void {
    this.verdict.count(`call ${exchange.step.do} ${exchange.outcome}`);
    this.locks.get(exchange.client.lock)?.ended(exchange);
  }

  /** Looks for what should have happened by now. */
  watch(): void {
    for (const lock of this.locks.values()) lock.watch();
  }

  expected({ client, do: kind, expect }: CallStep, last: Exchange | undefined): void {
    if (last?.outcome === expect) return;
    this.verdict.fail(
      "unexpected",
      `${client}'s ${kind} ended with ${last?.outcome ?? "no gateway"}, not ${expect}`,
    );
  }
}

class LockOracle {
  private readonly exchanges: Exchange[] = [];
  private readonly leases: Lease[] = [];
  /** After an excused loss of a write, nothing more can be said of who should hold this lock. */
  private spoiled = false;

  constructor(
    private readonly history: History,
    private readonly verdict: Verdict,
  ) {}

  sent(exchange: Exchange): void {
    const { step, client, lease, sentAt } = exchange;
    this.exchanges.push(exchange);
    client.exchanges.push(exchange);
    if (step.do === "release") {
      if (lease && !client.releasing) lease.givenUpAt = Math.min(lease.givenUpAt, sentAt);
      client.releasing = true;
    } else if (lease && step.do === "swap" && !client.swapping) {
      // Until the answer, the client relies only on what both leases allow.
      client.swapping = { limit: lease.limit, givenUpAt: lease.givenUpAt };
      lease.limit = Math.max(lease.limit, step.limit);
      lease.givenUpAt = Math.min(lease.givenUpAt, sentAt + step.ttlMs - roundingMs);
    } else if (lease && step.do === "revoke" && lease.threatened !== "revoke now") {
      lease.threatened = step.immediate ? "revoke now" : "revoke";
    }
  }

  ended(exchange: Exchange): void {
    const { step, client, lease, outcome, reply } = exchange;
    if (outcome === "NOT_FOUND" && lease?.threatened === "no" && !client.releasing) {
      this.checkNotLost(lease, `its ${step.do} got NOT_FOUND`);
    }
    if (outcome === "ABORTED" && step.do === "swap" && lease && !exchange.isRetry) {
      Object.assign(lease, client.swapping);
      client.swapping = undefined;
    }
    if (reply) {
      if (step.do === "release") this.released(exchange);
      else if (step.do === "revoke" && lease && reply.released) lease.revoked ??= exchange;
      else if (reply.lock) this.inspected(exchange, reply.lock.holders);
      else if (reply.fencingToken) this.confirmed(exchange, reply.fencingToken);
    }
    if (this.spoiled) return;
    checkRefusal(this.history, this.verdict, this.exchanges, exchange);
    if (step.do === "acquire") checkOrder(this.history, this.verdict, this.exchanges, this.leases);
  }

  watch(): void {
    checkAnswered(this.history, this.verdict, this.exchanges);
    if (!this.spoiled) checkServed(this.history, this.verdict, this.exchanges);
  }

  private fail(check: Check, message: string, excuse?: Excuse): void {
    if (this.spoiled) return;
    this.verdict.fail(check, message, excuse);
    this.spoiled = true;
  }

  private isValid(lease: Lease): boolean {
    return lease.threatened !== "revoke now" && this.history.now < validUntil(lease);
  }

  /** A lease is without protection only if each promise that still runs may have been forgotten. */
  private whyUnprotected(lease: Lease): Excuse | undefined {
    const running = lease.promises.filter(({ until }) => until > this.history.now);
    const excuses = running.map(({ exchange, until }) => whyEndedEarly(this.history, exchange, until));
    return excuses.every(Boolean) ? excuses[0] : undefined;
  }

  private checkNotLost(lease: Lease, how: string): void {
    if (!this.isValid(lease)) return;
    this.fail("lost-lease", `${named(lease)} has a valid lease, but ${how}`, this.whyUnprotected(lease));
  }

  private checkHolders(): void {
    const valid = this.leases.filter((lease) => this.isValid(lease));
    if (fitTogether(valid.map(({ limit }) => limit))) return;
    const limit = Math.min(...valid.map(({ limit }) => limit));
    const excuse = valid.map((lease) => this.whyUnprotected(lease)).find(Boolean);
    this.fail("two-holders", `${valid.map(named).join(" and ")} hold a lock whose limit is ${limit}`, excuse);
  }

  /** An Acquire, a swap or a renewal said that its client holds the lock. */
  private confirmed(exchange: Exchange, fencingToken: number): void {
    const { step, client, sentAt, reply } = exchange;
    const known = this.leases.find((lease) => lease.fencingToken === fencingToken);
    if ((known && known.client !== client) || !client.exchanges.some(({ step }) => step.do === "acquire")) {
      this.verdict.fail(
        "not-the-owner",
        `${client.name}'s ${step.do} got fencing token ${fencingToken}, which isn't its own`,
      );
    }
    if (known) this.checkNotRevived(known, exchange);
    // A renewal that names another fencing token has renewed nothing that the client relies on.
    if (step.do === "renew" && (!known || known !== client.lease || client.releasing)) return;

    const lease = known ?? this.granted(exchange, fencingToken);
    const until = sentAt + (reply?.waitedMs ?? 0) + (reply?.ttlMs ?? 0) - roundingMs;
    lease.promises.push({ exchange, until });
    const asked = Math.max(
      ...client.exchanges.map((one) => (isUnknown(one) ? this.history.now : one.endedAt) + lifeAskedBy(one)),
    );
    if (until > asked + this.history.slackSince(lease.grant.sentAt)) {
      this.verdict.fail(
        "false-ttl",
        `${named(lease)} is told of ${Math.round(until - asked)} ms more than it asked for`,
      );
    }
    this.checkHolders();
    this.checkNotOvertaken(lease, exchange);
  }

  private granted(grant: Exchange, fencingToken: number): Lease {
    const { step, client } = grant;
    const old = client.lease;
    if (
      old &&
      step.do === "acquire" &&
      old.threatened === "no" &&
      !this.history.lossWithin(client.exchanges[0]?.sentAt ?? 0, grant.endedAt)
    ) {
      this.checkNotLost(old, "a repeated Acquire got another");
    }
    if (old) old.givenUpAt = Math.min(old.givenUpAt, grant.endedAt);
    // The grant may have been made for any earlier try.
    const askedAt = client.exchanges.find((one) => one.step === step || isUnknown(one))?.sentAt ?? 0;
    const lease: Lease = {
      client,
      fencingToken,
      grant,
      limit: limitOf(step),
      promises: [],
      givenUpAt: Infinity,
      threatened: "no",
    };
    const higher = this.leases.find(
      (other) => other.grant.endedAt < askedAt && other.fencingToken > fencingToken,
    );
    if (higher) {
      const message = `${named(lease)} was granted after ${named(higher)}`;
      this.verdict.fail("fencing-order", message, whyTokenFell(this.history, higher.grant));
      this.spoiled = true;
    }
    this.leases.push(lease);
    client.lease = lease;
    client.swapping = undefined;
    return lease;
  }

  /** A higher fencing token that conflicts with a lease proves that the lease has ended. */
  private checkNotOvertaken(lease: Lease, exchange: Exchange): void {
    const { sentAt } = exchange;
    const later = this.leases.find(
      ({ client, fencingToken, grant }) =>
        client !== lease.client &&
        fencingToken > lease.fencingToken &&
        grant.endedAt < sentAt &&
        !fitTogether([lease.limit, limitOf(grant.step)]),
    );
    if (!later) return;
    // There is no excuse if a fencing token is too low when it is first handed out.
    const reported = lease.client.exchanges.some((one) => one !== exchange && one.answer === "OK");
    this.fail(
      "fencing-order",
      `${named(lease)} is confirmed after the grant to ${named(later)}`,
      reported ? whyForgotten(this.history, later.grant) : undefined,
    );
  }

  private checkNotRevived(lease: Lease, { step, sentAt }: Exchange): void {
    const ends = [lease.client.released, lease.revoked].filter(
      (end): end is Exchange => !!end && end.endedAt < sentAt,
    );
    if (ends.length === 0) return;
    const excuses = ends.map((end) =>
      end === lease.client.released && step.do === "renew"
        ? whyRenewable(this.history, end, sentAt)
        : whyForgotten(this.history, end),
    );
    this.fail(
      "revived",
      `${named(lease)} is confirmed by ${step.do} after its ${ends[0]?.step.do}`,
      excuses.every(Boolean) ? excuses[0] : undefined,
    );
  }

  private released(exchange: Exchange): void {
    const { step, client, lease, reply, sentAt, endedAt } = exchange;
    const isFirst = !client.exchanges.some((one) => one !== exchange && one.step.do === "release");
    client.released ??= exchange;
    if (reply?.released && !client.exchanges.some(({ step }) => step.do === "acquire")) {
      this.verdict.fail("not-the-owner", `${client.name} released a lease, and never asked for one`);
    }
    if (!lease || !isFirst || client.swapping) return;
    const promised = Math.max(...lease.promises.map(({ until }) => until));
    if (promised <= endedAt || lease.threatened === "revoke now") return;
    if (!reply?.released) {
      this.fail(
        "lost-lease",
        `${named(lease)} had a valid lease, but its release found none`,
        this.whyUnprotected(lease),
      );
    } else if (step.do === "release" && step.cooldownMs) {
      const until = sentAt + step.cooldownMs - roundingMs;
      lease.promises = [{ exchange, until: lease.threatened === "no" ? until : Math.min(until, promised) }];
      lease.givenUpAt = Infinity;
      this.checkHolders();
    }
  }

  /** Inspect is confirmed by nobody, so it counts only while all is well. */
  private inspected({ sentAt, endedAt }: Exchange, holders: readonly Holder[]): void {
    if (!this.history.settled(sentAt, endedAt)) return;
    for (const lease of this.leases) {
      const promised = Math.max(
        ...lease.promises.filter(({ exchange }) => exchange.endedAt < sentAt).map(({ until }) => until),
      );
      if (promised <= endedAt || !this.isValid(lease) || lease.client.swapping) continue;
      const holder = holders.find(({ owner }) => owner === lease.client.name);
      if (!holder) this.checkNotLost(lease, "Inspect doesn't show it");
      else if (endedAt + holder.remainingMs + 2 * roundingMs < promised) {
        const excuse = lease.promises
          .filter(({ until }) => until > endedAt + holder.remainingMs)
          .map(({ exchange, until }) => whyEndedEarly(this.history, exchange, until - holder.remainingMs));
        this.fail(
          "false-ttl",
          `${named(lease)} ends sooner than it was told`,
          excuse.every(Boolean) ? excuse[0] : undefined,
        );
      }
    }
    for (const holder of holders) {
      const client = this.exchanges.find(({ client }) => client.name === holder.owner)?.client;
      if (client) this.checkHasHolder(client, holder, sentAt);
      else this.verdict.fail("not-the-owner", `${holder.owner} holds a lock that it never asked for`);
    }
  }

  private checkHasHolder(client: Client, { fencingToken, ending, remainingMs }: Holder, at: number): void {
    const { history } = this;
    const { released, exchanges } = client;
    if (exchanges.some(({ answeredAt, endedAt }) => Math.max(answeredAt, endedAt) > at - syncMs)) return;
    const lease = this.leases.find((lease) => lease.fencingToken === fencingToken);
    const cooldownMs = Math.max(
      ...exchanges.map((one) => (one.step.do === "release" ? lifeAskedBy(one) : 0)),
    );
    if (ending && cooldownMs > 0 && remainingMs <= cooldownMs + history.slackSince(exchanges[0]?.sentAt ?? 0))
      return;
    const forgotten = released && whyForgotten(history, released);
    if (lease && released)
      this.fail("revived", `${named(lease)} holds the lock after its release`, forgotten);
    else if (lease?.revoked && lease.revoked.endedAt < at && !ending) {
      this.fail("revived", `${named(lease)} is no longer revoked`, whyForgotten(history, lease.revoked));
    } else if (released || !exchanges.some(({ reply }) => reply?.fencingToken)) {
      const excuse = forgotten ?? whyNotUndone(history, client);
      const message = `${client.name} holds the lock with fencing token ${fencingToken}, and doesn't know`;
      if (excuse && !this.spoiled) this.verdict.fail("held-by-nobody", message, excuse);
      else this.fail("held-by-nobody", message);
    }
  }
}
