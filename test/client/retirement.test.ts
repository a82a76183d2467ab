import { pino } from "pino";
import { expect, onTestFinished, test } from "vitest";
import { defaultIntervals } from "../../server/api/limits.js";
import { startGrpcServer } from "../../server/listener/server.js";
import { Metrics } from "../../server/monitoring/metrics.js";
import { dialRedis } from "../../server/redis/connection.js";
import { systemClock } from "../../server/runtime/clock.js";
import { createService } from "../../server/service.js";
import { settledRedis } from "../framework/vitest/settled-redis.js";
import { clientOf, newName, untilWaiting } from "./support.js";

/** The gateway's own parts, with sessions that are retired in a moment rather than in minutes. */
async function startRestlessGateway() {
  const [{ url }, metrics, log] = [await settledRedis(), new Metrics(), pino({ level: "silent" })];
  const redis = { url, keyPrefix: "fenceline", minReplicas: 0, waitForRedis: false };
  const environment = { clock: systemClock, dial: dialRedis, gatewayId: 1, host: "here" };
  const locks = createService(
    {
      redis,
      maxLeases: 1_000,
      maxWaiters: 1_000,
      maxRecoveryWaitMs: 0,
      longHoldMs: 60_000,
      longWaitMs: 60_000,
    },
    environment,
    metrics,
    log,
  );
  await locks.open();
  const listen = { host: "127.0.0.1", port: 0 };
  const server = await startGrpcServer(
    { listen, security: { allowUnauthenticated: false }, locks, log, registry: metrics.registry },
    { ...defaultIntervals, connectionAgeMs: 400 },
  );
  onTestFinished(async () => {
    await server.drain();
    await locks.close();
  });
  const retriedCalls = async () =>
    (await metrics.registry.getSingleMetric("fenceline_refusals_total").get()).values.find(
      ({ labels }) => labels.code === "UNAVAILABLE",
    )?.value ?? 0;
  return { address: server.address, retriedCalls };
}

test("sessions that are retired again and again fail no call, and lose no lease or place", async () => {
  const { address, retriedCalls } = await startRestlessGateway();
  const [client, other, name] = [clientOf(address), clientOf(address), newName()];
  const lease = await client.acquire(name, { ttlMs: 2_000 });
  const served = [];
  const waits = [];
  for (const [turn, each] of [client, other, client, other].entries()) {
    waits.push(each.withLock(name, { waitMs: Infinity }, () => served.push(turn)));
    await untilWaiting(client, name, turn + 1);
  }
  const before = await retriedCalls();
  while ((await retriedCalls()) < before + 20) await client.withLock(newName(), { waitMs: 0 }, () => {});
  expect(await lease.release()).toBe(true);
  await Promise.all(waits);
  expect(served).toEqual([0, 1, 2, 3]);
});
