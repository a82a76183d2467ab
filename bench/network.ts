import type { Gateway } from "../test/framework/gateway.js";
import { RedisServer } from "../test/framework/redis.js";
import type { Rig } from "./rig.js";
import type { Contender } from "./rounds.js";
import type { Worker } from "./worker.js";
import type { Distance } from "./workers/distance.js";

/** Links that are as slow as a real network's. They add no delay until `addRoundTrip`. */
export class Network {
  private addedMs = 0;

  private constructor(private readonly proxy: Worker<Distance>) {}

  static async start(rig: Rig): Promise<Network> {
    const proxy = rig.worker<Distance>("distance");
    await proxy.run("pingAt", (await RedisServer.start()).port);
    return new Network(proxy);
  }

  /** Returns the port that leads there. */
  linkTo(port: number): Promise<number> {
    return this.proxy.run("listen", port);
  }

  async addressOf({ address }: Gateway): Promise<string> {
    return `127.0.0.1:${await this.linkTo(Number(address.split(":").at(-1)))}`;
  }

  addRoundTrip(ms: number): Promise<void> {
    this.addedMs = ms;
    return this.proxy.run("addRoundTrip", ms);
  }

  /** The machine's speed drifts. So each round first corrects the delay, and then says what a link added. */
  measuring({ label, round }: Contender): Contender {
    return {
      label,
      round: async (tuning) => {
        await this.addRoundTrip(this.addedMs);
        return { ...(await round(tuning)), addedMs: await this.proxy.run("addedMs") };
      },
    };
  }
}
