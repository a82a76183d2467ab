// The TypeScript buyer. buyers.ts says what it reads and prints.
import { createInterface } from "node:readline";
import { Redis } from "ioredis";
import { LockClient, LockError } from "../../client/typescript/index.js";
import { isFenced, lockName, Stock } from "../flash-sale/stock.js";

const [gateways, stockPort] = process.argv.slice(2);
const locks = new LockClient({ address: gateways });
const redis = new Redis(Number(stockPort), "127.0.0.1", { retryStrategy: null });
const stock = new Stock(redis);
const orders = createInterface({ input: process.stdin })[Symbol.asyncIterator]();

async function buyOne(fencingToken: number, hold: boolean): Promise<string> {
  try {
    const left = await stock.read(fencingToken);
    if (left === 0) return "sold out";
    if (hold) {
      console.log(`holding ${fencingToken}`);
      await orders.next(); // The watchdog renews meanwhile.
    }
    await stock.sell(fencingToken, left - 1);
    return "sold";
  } catch (error) {
    if (!isFenced(error)) throw error;
    return "fenced";
  }
}

for await (const order of orders) {
  try {
    await locks.withLock(lockName, async (lease) => {
      console.log(await buyOne(lease.fencingToken, order === "hold"));
    });
  } catch (error) {
    if (!(error instanceof LockError && error.code === "LOST")) throw error;
    console.log("lost");
  }
  console.log("done");
}
await locks.close();
redis.disconnect();
