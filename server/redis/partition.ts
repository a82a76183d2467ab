import { createHash } from "node:crypto";
import type { Logger } from "pino";
import * as limits from "../limits.js";
import {
  type Input,
  type Kind,
  type Later,
  type Output,
  type Partition,
  type PartitionListener,
  StoreError,
  type TickRequest,
  type Timing,
} from "../locks/store.js";
import type { Metrics } from "../monitoring/metrics.js";
import type { Clock } from "../runtime/clock.js";
import type { Operation } from "./backlog.js";
import { Batcher } from "./batcher.js";
import * as codec from "./codec.js";
import type { Confirmer, Wait } from "./confirmer.js";
import type { RedisConnection } from "./connection.js";
import { RedisClock } from "./redis-clock.js";
import type { OnSent, Router } from "./router.js";

/** How the script knows this gateway. Its hint channel is `channel`, followed by its id. */
export interface Identity {
  gateway: number;
  host: string;
  seat: string | undefined;
  channel: string;
}

interface Pending extends Operation {
  input: Input<Kind>;
  resolve(result: never): void;
  reject(error: StoreError): void;
}

interface TimedReply {
  reply: codec.Reply;
  timing: Timing;
  client: RedisConnection;
  address: string;
}

/** The results that say whether a lease is held now. */
const needsFreshReply = new Set(["granted", "held", "lost"]);
/** The results and events that say what became of a lease. A replaced primary may be wrong about these. */
const needsConfirmation = new Set([
  ...needsFreshReply,
  ...["released", "cooled", "cooling", "revoked", "undone", "absent", "unsure", "published", "ended"],
  // Nobody claims a parked place again, so it must outlast a failover that nobody notices.
  "parked",
]);

const canLinger = ({ kind, input }: Pending): boolean =>
  kind === "acquire" && (input as Input<"acquire">).canLinger;
/** An Acquire that can linger will only get a place, and that needs no confirmation. */
const isLikelyToBind = (pending: Pending): boolean =>
  pending.kind !== "inspect" && pending.kind !== "names" && !canLinger(pending);

const notConfirmed =
  "neither the replicas nor a majority confirmed this primary's answer; send the request again";
const mayHaveRun = "Redis may have run a copy of this request; send the request again";
// What general.lua and move.lua say.
const scriptFailure = /the script failed.*|user_script.*/;
const movedAway = /the locks have moved.*--redis-url/;
const later = { status: "later" } as never;

/** A number for a seat, as seen from a connection's local address. Zero for none. */
function seatNumber(seat: string | undefined, client: RedisConnection): number {
  if (seat === undefined) return 0;
  return createHash("sha256").update(`${seat} ${client.localAddress}`).digest().readUIntBE(0, 6);
}

/** One partition's traffic: it batches operations, follows the epoch, and withholds what isn't safe. */
export class RedisPartition implements Partition {
  epoch = "";
  recovering = false;
  full = false;
  redisNow = 0;
  doubtedAt = 0;
  /** Why the last tick failed. */
  outage: StoreError | undefined = new StoreError("Redis hasn't answered yet", false);
  /** It is never reset, since the old Redis may forget the move. */
  moved = false;
  private unconfirmedSince: number | undefined;
  /** The highest counter value seen, which no later epoch may start below. */
  floor = 0;
  /** The counter after the last write that this gateway relied on. */
  private reliedOn = 0;
  private readonly redisClock = new RedisClock();
  private clockOffset = 0;
  private isMoving = false;
  private seat: number | undefined;
  private failureLoggedAt = -Infinity;
  private lastBatch = 0;
  private listener!: PartitionListener;
  private readonly batcher: Batcher<Pending>;

  constructor(
    private readonly router: Router,
    private readonly confirmer: Confirmer,
    private readonly caller: Identity,
    private readonly clock: Clock,
    private readonly metrics: Metrics,
    private readonly log: Logger,
  ) {
    this.batcher = new Batcher(clock, (batch) => this.send(batch));
  }

  get up(): boolean {
    return this.outage === undefined;
  }

  listen(listener: PartitionListener): void {
    this.listener = listener;
  }

  run<K extends Kind>(kind: K, input: Input<K>, source?: object): Promise<Output<K> | Later> {
    // While its ticks fail, a gateway would miss a new epoch, and couldn't replay what it granted.
    if (this.outage) return Promise.reject(this.outage);
    // While nothing is confirmed, each Acquire would fail and leave an undo that can't be confirmed either.
    if (kind === "acquire" && this.clock.now() - (this.unconfirmedSince ?? Infinity) > limits.freshReplyMs) {
      return Promise.reject(new StoreError(notConfirmed, false));
    }
    return new Promise((resolve, reject) => {
      const { name = "", leaseToken = "" } = codec.subjectOf(input);
      const weight = codec.weightOf(kind, input);
      const pending = { kind, input, name, leaseToken, source, weight, resolve, reject };
      this.batcher.add(pending, canLinger(pending));
    });
  }

  async tick(request: TickRequest): ReturnType<Partition["tick"]> {
    if (this.moved) return { status: "failed" };
    this.isMoving = request.move !== false;
    const afterStep = this.redisClock.afterStep(this.clock.now());
    const { ops, tick: asked } = codec.encodeTick(request, {
      host: this.caller.host,
      seat: this.seat ?? 0,
      afterStep,
    });
    const known = this.epoch;
    let answer: TimedReply | undefined;
    try {
      answer = await this.exchange(ops, asked);
    } catch (error) {
      const { message } = error as StoreError;
      if (this.up && !this.moved) this.log.error(message);
      if (!this.moved) this.outage = new StoreError(message, false);
      return { status: "failed" };
    }
    if (!answer || this.moved) return { status: this.up ? "later" : "failed" };
    const { reply, client, address } = answer;
    this.seat ??= seatNumber(this.caller.seat, client);
    if (this.outage && known !== "") this.log.info("Redis is back");
    this.outage = undefined;
    if (!reply.tick) return { status: reply.behind ? "behind" : "later" };

    this.deliverEvents(answer, "unconfirmed");
    const tick = codec.decodeTick(request, reply, this.caller.gateway);
    const mark = tick.complete?.mark ?? 0;
    const { position, cursor, covered } = request;
    const wrote = ops.length > 0 || covered.length > 0;
    const isNews = wrote || tick.position !== position || cursor !== "" || mark !== request.mark;
    if (isNews && !(await this.confirmer.confirm(client, address, reply.replicas))) {
      this.metrics.confirmations.failed.inc();
      this.unconfirmedSince ??= answer.timing.sentAt;
      return { status: "failed" };
    }
    this.unconfirmedSince = undefined;
    if (isNews) this.reliedOn = Math.max(this.reliedOn, reply.counter);
    return reply.epoch === this.epoch ? tick : { status: "later" };
  }

  /** Attempt ids are unique in the gateway, so each id wakes an attempt in at most one partition. */
  hinted(attempts: readonly number[]): void {
    for (const attempt of attempts) this.listener.wake(attempt);
  }

  /** One script call. Undefined if it didn't run, and can be sent again shortly. */
  private async exchange(ops: unknown[], tick?: object, onSent?: OnSent): Promise<TimedReply | undefined> {
    const { epoch: known, floor, caller } = this;
    const sentAt = this.clock.now();
    const call = {
      gateway: caller.gateway,
      epoch: known,
      floor,
      stage: this.listener.stage,
      mirrored: this.listener.ready,
      number: tick ? this.lastBatch : ++this.lastBatch,
      channel: caller.channel,
      expected: this.redisClock.expected(sentAt),
      tick,
      ops,
      // The router sets these.
      node: "",
      replicated: false,
      anonymous: false,
    };
    let routed: Awaited<ReturnType<Router["send"]>>;
    try {
      routed = await this.router.send(tick ? "ticks" : "calls", call, onSent);
    } catch (error) {
      this.doubtedAt = this.clock.now();
      this.noteRefusal((error as StoreError).message);
      throw error;
    }
    if (!routed) return undefined;
    const { reply } = routed;
    if (reply.timeInDoubt) {
      this.redisClock.doubt(reply.redisNow, sentAt, this.clock.now());
      // A new gateway may doubt for a while, and mustn't take Redis for unreachable.
      if (known === "" && !this.moved) this.outage = undefined;
      return undefined;
    }
    this.follow(reply, known, sentAt);
    return {
      reply,
      timing: { sentAt, redisNow: reply.redisNow },
      client: routed.client,
      address: routed.address,
    };
  }

  private noteRefusal(message: string): void {
    const [moved] = movedAway.exec(message) ?? [];
    if (moved && !this.moved) {
      this.moved = true;
      if (this.up && !this.isMoving) this.log.error(moved);
      this.outage = new StoreError(moved, false);
    }
    if (!moved && scriptFailure.test(message)) this.logFailure(message);
  }

  private logFailure(message: string, name?: string): void {
    if (this.clock.now() - this.failureLoggedAt < limits.failureLogMs) return;
    this.failureLoggedAt = this.clock.now();
    this.log.error({ name, cause: message }, "the script failed");
  }

  private follow(reply: codec.Reply, known: string, sentAt: number): void {
    const { epoch, parent, redisNow, recovering, counter } = reply;
    const now = this.clock.now();
    this.metrics.redisSeconds.observe((now - sentAt) / 1000);
    this.floor = Math.max(this.floor, counter);
    this.full = reply.full;
    // Epoch ids have no order. An epoch is surely newer only if it answers a call sent under the current one.
    const isNewer = epoch !== this.epoch && known === this.epoch;
    if (epoch !== this.epoch && !isNewer) return;
    this.redisNow = redisNow;
    this.recovering = recovering;
    const { clockOffset = this.clockOffset } = reply;
    const stepMs = this.clockOffset - clockOffset;
    this.clockOffset = clockOffset;
    if (!isNewer) {
      if (stepMs !== 0) this.log.warn({ stepMs }, "Redis's clock has stepped; the leases keep their lengths");
      this.redisClock.follow(redisNow, sentAt, now);
      return;
    }
    this.epoch = epoch;
    this.doubtedAt = now;
    const skewMs = this.redisClock.restart(redisNow, sentAt, now, known === "");
    const intact = parent.length === 2 && parent[0] === known && parent[1] >= this.reliedOn && skewMs === 0;
    this.listener.epochChanged({ previous: known, skewMs, intact });
  }

  private async send(batch: readonly Pending[]): Promise<() => void> {
    let answer: TimedReply | undefined;
    let early: Wait | undefined;
    const onSent: OnSent = (client) => {
      early = batch.some(isLikelyToBind) ? this.confirmer.waitBehindScript(client) : undefined;
    };
    try {
      answer = await this.exchange(codec.encode(batch), undefined, onSent);
    } catch (error) {
      return () => {
        for (const { reject } of batch) reject(error as StoreError);
      };
    }
    if (!answer) {
      return () => {
        for (const { resolve } of batch) resolve(later);
      };
    }
    const { events, results, replicas } = answer.reply;
    const binds =
      batch.some((_, i) => needsConfirmation.has(codec.statusAt(results, i))) ||
      events.some(([kind]) => needsConfirmation.has(kind));
    const by = binds
      ? await this.confirmer.confirm(answer.client, answer.address, replicas, early)
      : "needless";
    if (by !== "needless") this.metrics.confirmations[by || "failed"].inc();
    if (binds && (by || this.confirmer.trustsReleases(replicas))) {
      this.reliedOn = Math.max(this.reliedOn, answer.reply.counter);
    }
    return () => this.deliver(batch, answer, by !== false);
  }

  private deliver(batch: readonly Pending[], answer: TimedReply, confirmed: boolean): void {
    const { timing, reply } = answer;
    // Redis may have lost a write of a past epoch. After a slow reply, it may be too late to replay the
    // write.
    const past = reply.epoch !== this.epoch;
    const slow = this.clock.now() - timing.sentAt > limits.freshReplyMs;
    if (past || slow) this.doubtedAt = this.clock.now();
    this.deliverEvents(answer, !confirmed || past ? "unconfirmed" : slow ? "slow" : "fresh");
    for (let i = 0; i < batch.length; i++) {
      const pending = batch[i] as Pending;
      const result = codec.decode(pending, reply.results, i, timing);
      const stands = confirmed || this.standsUnconfirmed(result, reply);
      // If a duplicate has run, a second release would find nothing, and the caller would think the lease
      // lost.
      if (reply.overtaken && pending.kind === "release") pending.reject(new StoreError(mayHaveRun, true));
      else if (result.status === "failed") this.fail(pending, `${result.message}`);
      else if (!stands && needsConfirmation.has(result.status))
        pending.reject(new StoreError(notConfirmed, true));
      else if (past && needsConfirmation.has(result.status))
        pending.resolve({ status: "later", outdated: result } as never);
      else pending.resolve(slow && needsFreshReply.has(result.status) ? later : (result as never));
    }
  }

  /** If the mirror lacks a released lease, it may still have the one that this lease was swapped for. */
  private standsUnconfirmed(result: ReturnType<typeof codec.decode>, { replicas }: codec.Reply): boolean {
    if (result.status !== "released" || !this.confirmer.trustsReleases(replicas)) return false;
    return this.listener.mirrors(result.fencingToken as number);
  }

  private fail({ name, reject }: Pending, message: string): void {
    this.logFailure(message, name);
    reject(new StoreError(`the script failed for this lock: ${message}`, false));
  }

  private deliverEvents({ reply, timing }: TimedReply, trust: "fresh" | "slow" | "unconfirmed"): void {
    const { listener } = this;
    for (const event of reply.events) {
      if (event[0] === "expired") listener.expired(codec.decodeLease(event[1]));
      else if (event[0] === "granted" && trust === "fresh") {
        listener.granted(event[1], { status: "granted", fencingToken: event[2], timing });
      } else if (event[0] === "granted" || event[0] === "wake") listener.wake(event[1]);
      else if (trust === "unconfirmed") continue;
      else if (event[0] === "published") listener.published(codec.decodeLease(event[1]));
      else listener.ended({ fencingToken: event[1], name: event[2] });
    }
  }
}
