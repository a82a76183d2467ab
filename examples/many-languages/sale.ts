import { until } from "../../test/framework/processes.js";
import type { Buyer } from "./buyers.js";
import type { LockService } from "./lock-service.js";

/** Each buyer's orders in one round. Rationing them keeps stock for after the last fault. */
const ordersPerRound = 8;

export interface Round {
  /** By buyer. */
  sold: number[];
  /** By gateway, after the round's fault. */
  granted: number[];
  /** In a round with a fault: whether the same lease still held the lock after it. */
  leaseKept?: boolean;
}

export class Sale {
  constructor(
    private readonly locks: LockService,
    private readonly buyers: readonly Buyer[],
  ) {}

  async calmRound(orders: number = ordersPerRound): Promise<Round> {
    const before = { sold: this.#sold(), granted: await this.locks.grants() };
    for (const buyer of this.buyers) buyer.order(orders);
    return this.#finish(before);
  }

  /** The fault comes at the worst moment: the holder has read but not written, and the others wait. */
  async faultyRound(holder: Buyer, fault: (holdersGateway: number) => Promise<void>): Promise<Round> {
    const sold = this.#sold();
    const earlier = await this.locks.grants();
    const fencingToken = await holder.hold();
    const holdersGateway = (await this.locks.grants()).findIndex((count, index) => count !== earlier[index]);
    const others = this.buyers.filter((buyer) => buyer !== holder);
    const held = async () => (await this.locks.inspect()).holders[0]?.fencingToken === fencingToken;
    const queued = async () => (await this.locks.inspect()).waiters === others.length;

    for (const buyer of others) buyer.order(ordersPerRound);
    await until(queued, "the other buyers to queue");
    await fault(holdersGateway);
    await until(async () => (await queued()) || !(await held()), "the other buyers to be queued still");
    const leaseKept = await held();

    const granted = await this.locks.grants();
    holder.goOn();
    holder.order(ordersPerRound - 1);
    return { ...(await this.#finish({ sold, granted })), leaseKept };
  }

  async #finish(before: Round): Promise<Round> {
    await Promise.all(this.buyers.map((buyer) => buyer.idle()));
    const since = (now: number[], then: number[]) => now.map((count, index) => count - (then[index] ?? 0));
    return {
      sold: since(this.#sold(), before.sold),
      granted: since(await this.locks.grants(), before.granted),
    };
  }

  #sold(): number[] {
    return this.buyers.map((buyer) => buyer.count("sold"));
  }
}
