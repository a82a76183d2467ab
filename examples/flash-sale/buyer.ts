// One buyer process: it buys until the stock is gone.
import { once } from "node:events";
import { Redis } from "ioredis";
import { LockClient, LockError } from "../../client/typescript/index.js";
import { withSetNx } from "./set-nx.js";
import { isFenced, lockName, Stock, unfenced } from "./stock.js";

export interface BuyerPlan {
  redisUrl: string;
  gateway: string;
  lock: "none" | "set-nx" | "fenceline" | "fenceline, fenced" | "batcher, fenced";
  ttlMs: number;
  /** In its first purchase it prints "paused" there, and goes on when its standard input ends. */
  pauseBefore?: "read" | "write" | undefined;
}

const plan = JSON.parse(process.argv[2] as string) as BuyerPlan;
const redis = new Redis(plan.redisUrl, { retryStrategy: null });
const stock = new Stock(redis);
const locks = new LockClient({ address: plan.gateway });

async function pauseBefore(step: "read" | "write"): Promise<void> {
  if (plan.pauseBefore !== step) return;
  plan.pauseBefore = undefined;
  console.log("paused");
  await once(process.stdin.resume(), "end");
}

/**
 * Sells one item for each order, with one read and one write, and says which orders got one.
 * It ignores `lease.signal`, since a pause may follow any check.
 */
async function sell(fencingToken: number, orders: readonly string[]): Promise<boolean[]> {
  await pauseBefore("read");
  const left = await stock.read(fencingToken);
  const sales = Math.min(left, orders.length);
  if (sales > 0) {
    await pauseBefore("write");
    await stock.sell(fencingToken, left - sales, sales);
    console.log("wrote");
  }
  return orders.map((_, index) => index < sales);
}

const { ttlMs } = plan;
const sellOne = async (fencingToken: number, order: string) =>
  (await sell(fencingToken, [order])).every(Boolean);
const sellInBatch = locks.batcher((lease, orders: readonly string[]) => sell(lease.fencingToken, orders), {
  ttlMs,
});

/** Returns false when the stock is gone. */
const buy: (order: string) => Promise<boolean> = {
  none: (order: string) => sellOne(unfenced, order),
  "set-nx": (order: string) => withSetNx(redis, lockName, ttlMs, () => sellOne(unfenced, order)),
  fenceline: (order: string) => locks.withLock(lockName, { ttlMs }, () => sellOne(unfenced, order)),
  "fenceline, fenced": (order: string) =>
    locks.withLock(lockName, { ttlMs }, (lease) => sellOne(lease.fencingToken, order)),
  "batcher, fenced": (order: string) => sellInBatch(lockName, order),
}[plan.lock];

async function buyUntilSoldOut(customer: string): Promise<void> {
  for (let inStock = true; inStock; ) {
    try {
      inStock = await buy(customer);
      if (inStock) console.log("bought");
    } catch (error) {
      if (!(error instanceof LockError && error.code === "LOST")) throw error;
      console.log(isFenced(error.cause) ? error.cause.message : error.message);
    }
  }
}

console.log("ready");
// A batcher needs several orders that wait in one process.
const customers = plan.lock === "batcher, fenced" ? 8 : 1;
await Promise.all(Array.from({ length: customers }, (_, index) => buyUntilSoldOut(`customer ${index}`)));
await locks.close();
redis.disconnect();
