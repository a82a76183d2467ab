import { pino } from "pino";
import { expect, onTestFinished, test, vi } from "vitest";
import { systemClock } from "../../server/clock.js";
import { Locks } from "../../server/locks/locks.js";
import { Metrics } from "../../server/metrics.js";
import { dialRedis } from "../../server/redis/connection.js";
import { RedisStore } from "../../server/redis/store.js";
import { RedisServer } from "../../testbed/redis.js";
import { request } from "../redis/machine.js";

// No network fault forces this order at will, so the test delivers the late event itself.
test("word of a grant that comes after the grant was reported doesn't undo it", async () => {
  const [metrics, log] = [new Metrics(), pino({ enabled: false })];
  const { url } = await RedisServer.start();
  const config = { url, keyPrefix: "test", minReplicas: 0, waitForRedis: true };
  const store = new RedisStore(config, { clock: systemClock, dial: dialRedis, gatewayId: 1 }, metrics, log);
  const [listen, run] = [vi.spyOn(store.partitions[0], "listen"), vi.spyOn(store.partitions[0], "run")];
  const locks = new Locks(store, systemClock, metrics, log, { maxLeases: 10, maxWaiters: 10 });
  onTestFinished(() => locks.close().then(() => store.close()));
  await store.open();
  const call = () => ({ arrivedAt: performance.now(), deadline: Infinity, ended: undefined, onEnd() {} });

  const { fencingToken } = await locks.acquire(request("stock", "holder"), call());
  const key = { name: "stock", leaseToken: "holder", attempt: run.mock.calls[0][1].attempt };
  const [[keeper]] = listen.mock.calls;
  keeper.granted(key, fencingToken, { sentAt: performance.now(), epoch: store.partitions[0].epoch });
  keeper.unconfirmed(key, fencingToken, new Error("unconfirmed"));

  await expect(locks.acquire(request("stock", "rival"), call())).rejects.toMatchObject({ code: "ABORTED" });
});
