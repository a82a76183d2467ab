import { readFileSync } from "node:fs";
import { join } from "node:path";
import type { Redis } from "ioredis";
import { projectRoot } from "../../test/framework/gateway.js";

export const lockName = "小米11库存";
const stockKey = "stock:mi11";
/** A buyer in any language can run this script: it holds all of the fencing. */
export const stockScriptPath: string = join(projectRoot, "examples/flash-sale/stock.lua");
/** If every buyer presents this fencing token, nobody is refused. */
export const unfenced = 0;

const script = readFileSync(stockScriptPath, "utf8");

export function isFenced(error: unknown): error is Error {
  return error instanceof Error && error.message.startsWith("FENCED");
}

/** Reading and writing are separate steps on purpose: they stand for any work that needs a lock. */
export class Stock {
  constructor(private readonly redis: Redis) {}

  async reset(items: number): Promise<void> {
    await this.redis.hset(stockKey, { left: items, sold: 0, fence: 0 });
  }

  async read(fencingToken: number): Promise<number> {
    return Number(await this.redis.eval(script, 1, stockKey, "read", fencingToken));
  }

  async sell(fencingToken: number, left: number, sales = 1): Promise<void> {
    await this.redis.eval(script, 1, stockKey, "sell", fencingToken, left, sales);
  }

  async sold(): Promise<number> {
    return Number(await this.redis.hget(stockKey, "sold"));
  }
}
