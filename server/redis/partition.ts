import type { Logger } from "pino";
import type { Clock } from "../clock.js";
import * as limits from "../limits.js";
import {
  type Input,
  type Kind,
  type Later,
  type Output,
  type Partition,
  type PartitionListener,
  type Stamp,
  StoreError,
} from "../locks/store.js";
import type { Metrics } from "../metrics.js";
import { Batcher } from "./batcher.js";
import {
  decode,
  type Event,
  encode,
  needsConfirming,
  type Reply,
  statusAt,
  vouches,
  weightOf,
} from "./codec.js";
import type { Confirmer } from "./confirmer.js";
import type { Connection } from "./connection.js";
import type { Hint } from "./hints.js";
import type { Lane, Router } from "./router.js";

interface Pending {
  kind: Kind;
  input: Input<Kind>;
  weight: number;
  resolve(result: never): void;
  reject(error: StoreError): void;
}

interface Answer {
  reply: Reply;
  stamp: Stamp;
  client: Connection;
  address: string;
}

interface Doubts {
  unconfirmed: boolean;
  deposed: boolean;
}

const notConfirmed = new StoreError(
  "neither the replicas nor a majority confirmed this primary's answer; send the request again",
  true,
);
const later = { status: "later" } as never;

/** One partition's traffic: it batches operations, follows the epoch, and withholds what isn't safe. */
export class RedisPartition implements Partition {
  epoch = "";
  recovering = false;
  doubtedAt = 0;
  /** Why the last tick failed. */
  outage: StoreError | undefined = new StoreError("Redis hasn't answered yet", false);
  /** The highest counter value seen, which no later epoch may start below. */
  private floor = 0;
  private listener!: PartitionListener;
  private readonly work: Batcher<Pending>;
  private readonly upkeep: Batcher<Pending>;

  constructor(
    private readonly router: Router,
    private readonly confirmer: Confirmer,
    private readonly caller: { gateway: number; channel: string },
    private readonly clock: Clock,
    private readonly metrics: Metrics,
    private readonly log: Logger,
  ) {
    this.work = new Batcher(clock, limits.callBatchSize, (batch) => this.send("work", batch));
    this.upkeep = new Batcher(clock, limits.upkeepBatchSize, (batch) => this.send("upkeep", batch));
  }

  get up(): boolean {
    return this.outage === undefined;
  }

  listen(listener: PartitionListener): void {
    this.listener = listener;
  }

  run<K extends Kind>(kind: K, input: Input<K>): Promise<Output<K> | Later> {
    // A gateway that can't watch the epoch couldn't replay what it granted.
    if (this.outage) return Promise.reject(this.outage);
    const batcher = kind === "replay" || kind === "check" ? this.upkeep : this.work;
    return new Promise((resolve, reject) => {
      batcher.add({ kind, input, weight: weightOf(kind, input), resolve, reject });
    });
  }

  async tick(): Promise<"settled" | "behind" | "later" | "down"> {
    let answer: Answer | undefined;
    try {
      answer = await this.exchange("upkeep", []);
    } catch (error) {
      const { message } = error as StoreError;
      if (this.up) this.log.error(message);
      this.outage = new StoreError(message, false);
      return "down";
    }
    if (!answer) return this.up ? "later" : "down";
    this.deliverEvents(answer, false, false);
    return answer.reply[2] === 1 ? "behind" : "settled";
  }

  /** Attempts are numbered across partitions, and epochs are random, so a hint fits at most one. */
  hinted({ epoch, wake, ended }: Hint): void {
    for (const attempt of wake) this.listener.wake(attempt);
    for (const fencingToken of ended) this.listener.ended(fencingToken, epoch);
  }

  /** One script call. Undefined where it didn't run, and can be sent again shortly. */
  private async exchange(lane: Lane, batch: readonly Pending[]): Promise<Answer | undefined> {
    const { epoch: known, floor, caller } = this;
    const sentAt = this.clock.now();
    const ops = encode(batch, sentAt);
    const { gateway, channel } = caller;
    const request = {
      gateway,
      epoch: known,
      floor,
      grants: lane === "work",
      full: this.router.full,
      channel,
      ops,
    };
    let routed: Awaited<ReturnType<Router["send"]>>;
    try {
      routed = await this.router.send(lane, JSON.stringify(request));
    } catch (error) {
      this.doubtedAt = this.clock.now();
      throw error;
    }
    if (!routed) return undefined;
    this.metrics.redisSeconds.observe((this.clock.now() - sentAt) / 1000);

    const reply = routed.reply as Reply;
    const [epoch, recovering, , counter] = reply;
    this.floor = Math.max(this.floor, counter);
    if (lane === "upkeep" && this.outage) {
      if (this.epoch !== "") this.log.info("Redis is back");
      this.outage = undefined;
    }
    // Epochs have no order. One is surely the newer only if it answers a call sent under the current.
    const isNewer = epoch !== this.epoch && known === this.epoch;
    if (isNewer) this.epoch = epoch;
    if (epoch === this.epoch) this.recovering = recovering === 1;
    if (isNewer) {
      this.doubtedAt = this.clock.now();
      this.listener.epochChanged(known);
    }
    return { reply, stamp: { sentAt, epoch }, client: routed.client, address: routed.address };
  }

  private async send(lane: Lane, batch: readonly Pending[]): Promise<() => void> {
    let answer: Answer | undefined;
    try {
      answer = await this.exchange(lane, batch);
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
    const doubts = await this.confirm(batch, answer);
    return () => this.deliver(batch, answer, doubts);
  }

  private async confirm(batch: readonly Pending[], { reply, client, address }: Answer): Promise<Doubts> {
    const [, , , , replicas, events, results] = reply;
    const attached = replicas.split(" ").filter(Boolean);
    const statuses = batch.map((_, i) => statusAt(results, i));
    const writes = statuses.some(needsConfirming) || events.some(([kind]) => needsConfirming(kind));
    return {
      unconfirmed: writes && !(await this.confirmer.confirm(client, address, attached)),
      // A deposed primary doesn't know the leases of its successor.
      deposed: statuses.includes("lost") && !(await this.confirmer.stillPrimary(address, attached)),
    };
  }

  private deliver(batch: readonly Pending[], answer: Answer, { unconfirmed, deposed }: Doubts): void {
    const { stamp } = answer;
    const results = answer.reply[6];
    // A lease from a past epoch, or from long ago, may be gone, and others granted since.
    const stale = stamp.epoch !== this.epoch || this.clock.now() - stamp.sentAt > limits.freshReplyMs;
    if (stale) this.doubtedAt = this.clock.now();
    this.deliverEvents(answer, stale, unconfirmed);
    for (let i = 0; i < batch.length; i++) {
      const pending = batch[i] as Pending;
      const status = statusAt(results, i);
      if ((unconfirmed && needsConfirming(status)) || (deposed && status === "lost")) {
        pending.reject(notConfirmed);
      } else if (stale && (vouches(status) || status === "lost")) {
        pending.resolve(later);
      } else {
        pending.resolve(decode(pending, results, i, stamp) as never);
      }
    }
  }

  private deliverEvents({ reply, stamp }: Answer, stale: boolean, unconfirmed: boolean): void {
    const { listener } = this;
    for (const event of reply[5] as Event[]) {
      if (event[0] === "wake") listener.wake(event[1]);
      else if (event[0] === "ended") listener.ended(event[1], stamp.epoch);
      else if (event[0] === "expired") listener.expired(event[2], event[1]);
      else {
        const [, attempt, fencingToken, name, leaseToken] = event;
        if (unconfirmed) listener.unconfirmed({ name, leaseToken, attempt }, fencingToken, notConfirmed);
        else if (stale) listener.wake(attempt);
        else listener.granted({ name, leaseToken, attempt }, fencingToken, stamp);
      }
    }
  }
}
