import { LockClient, type LockInfo } from "../../client/typescript/index.js";
import { Gateway } from "../../test/framework/gateway.js";
import { freePort, until } from "../../test/framework/processes.js";
import { RedisServer } from "../../test/framework/redis.js";
import { lockName } from "../flash-sale/stock.js";

/** The locks' Redis and two gateways, and the faults that they suffer. */
export class LockService {
  readonly addresses: readonly string[];
  readonly #observer: LockClient;

  private constructor(
    private readonly redis: RedisServer,
    private readonly gateways: Gateway[],
  ) {
    this.addresses = gateways.map((gateway) => gateway.address);
    this.#observer = new LockClient({ address: this.addresses });
  }

  static async start(): Promise<LockService> {
    const redis = await RedisServer.start();
    const start = async () => Gateway.start(redis.url, { listen: `127.0.0.1:${await freePort()}` });
    const gateways = await Promise.all([start(), start()]);
    await Promise.all(gateways.map((gateway) => gateway.granting()));
    return new LockService(redis, gateways);
  }

  inspect(): Promise<LockInfo> {
    return this.#observer.inspect(lockName);
  }

  /** How many leases each gateway has granted since it started. */
  grants(): Promise<number[]> {
    return this.#each("fenceline_acquires_total", { outcome: "granted" });
  }

  /** Kills a gateway, and starts another at its address. */
  async killGateway(index: number): Promise<void> {
    const doomed = this.gateways[index] as Gateway;
    await doomed.process.kill();
    const successor = await Gateway.start(this.redis.url, { listen: doomed.address });
    this.gateways[index] = successor;
    await successor.granting();
  }

  /** Kills Redis, which saves nothing, and waits until the lock could be granted again. */
  async restartRedisEmpty(): Promise<void> {
    const before = await this.#each("fenceline_recoveries_total");
    await this.redis.restart();
    await until(async () => {
      const recoveries = await this.#each("fenceline_recoveries_total");
      return recoveries.every((count, index) => count !== before[index]);
    }, "both gateways to notice the loss");
    await Promise.all(this.gateways.map((gateway) => gateway.granting()));
  }

  #each(metric: string, labels: Record<string, string> = {}): Promise<number[]> {
    return Promise.all(this.gateways.map((gateway) => gateway.metric(metric, labels)));
  }
}
