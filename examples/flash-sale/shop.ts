import { fileURLToPath } from "node:url";
import { Redis } from "ioredis";
import { cleanEnvironment, Gateway } from "../../test/framework/gateway.js";
import { Process } from "../../test/framework/processes.js";
import { RedisServer } from "../../test/framework/redis.js";
import type { BuyerPlan } from "./buyer.js";
import { Stock } from "./stock.js";

export const items = 100;
export const ttlMs = 1_000;

const buyerPath = fileURLToPath(new URL("buyer.js", import.meta.url));

export class Buyer extends Process {
  constructor(plan: BuyerPlan) {
    super(process.execPath, [buyerPath, JSON.stringify(plan)], { stdio: "pipe", env: cleanEnvironment() });
  }

  async paused(): Promise<this> {
    await this.printed(/^paused$/m);
    return this;
  }

  goOn(): void {
    this.child.stdin?.end();
  }
}

/** One Redis, two gateways and the stock, all on free loopback ports. */
export class Shop {
  readonly stock: Stock;
  #buyers = 0;

  private constructor(
    private readonly redisUrl: string,
    private readonly gateways: readonly Gateway[],
  ) {
    this.stock = new Stock(new Redis(redisUrl, { retryStrategy: null }));
  }

  static async open(): Promise<Shop> {
    const { url } = await RedisServer.start();
    const gateways = await Promise.all([Gateway.start(url), Gateway.start(url)]);
    await Promise.all(gateways.map((gateway) => gateway.granting()));
    return new Shop(url, gateways);
  }

  /** Starts a buyer process. Buyers take the gateways in turn. */
  buyer(lock: BuyerPlan["lock"], pauseBefore?: BuyerPlan["pauseBefore"]): Buyer {
    const { address } = this.gateways[this.#buyers++ % this.gateways.length] as Gateway;
    return new Buyer({ redisUrl: this.redisUrl, gateway: address, lock, ttlMs, pauseBefore });
  }

  /** Resolves once all of them are buying. */
  async buyers(
    count: number,
    lock: BuyerPlan["lock"],
    pauseBefore?: BuyerPlan["pauseBefore"],
  ): Promise<Buyer[]> {
    const buyers = Array.from({ length: count }, () => this.buyer(lock, pauseBefore));
    await Promise.all(buyers.map((buyer) => buyer.printed(/^ready$/m)));
    return buyers;
  }
}
