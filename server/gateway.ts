import type { Logger } from "pino";
import { collectDefaultMetrics } from "prom-client";
import type { Intervals } from "./api/limits.js";
import type { GatewayConfig } from "./config.js";
import { certificateGauges } from "./credentials/certificates.js";
import * as limits from "./limits.js";
import { startGrpcServer } from "./listener/server.js";
import { startHttpServer } from "./monitoring/http.js";
import { Metrics } from "./monitoring/metrics.js";
import { createService, systemEnvironment } from "./service.js";
import { version } from "./version.js";

export interface Gateway {
  readonly address: string;
  readonly metricsAddress: string;
  /** Hands calls over to other gateways, and closes everything. */
  stop(): Promise<void>;
}

/** Rejects with a StartupError if the user can fix the cause. It then leaves nothing open. */
export async function startGateway(
  config: GatewayConfig,
  log: Logger,
  intervals?: Intervals,
): Promise<Gateway> {
  const metrics = new Metrics();
  const { registry } = metrics;
  collectDefaultMetrics({ register: registry });
  certificateGauges(registry);
  const closers: (() => void | Promise<void>)[] = [];
  let [opened, running] = [false, false];
  let canBeReached = (): boolean => false;
  const stop = async (): Promise<void> => {
    running = false;
    for (const close of closers.splice(0).reverse()) await close();
  };

  try {
    const locks = createService(config, systemEnvironment(config.listen), metrics, log);
    closers.push(() => locks.close());
    const isReady = (): boolean => running && canBeReached() && locks.ready();
    const hasMirror = (): boolean => running && locks.hasMirror();
    const http = await startHttpServer({ listen: config.metricsListen, metrics, isReady, hasMirror });
    // The metrics server closes last, so that probes see a live gateway for as long as it has work.
    closers.unshift(() => http.close());

    // Opening may convert or move the data, which stops the older gateways. So all else must work first.
    // Holding the port before the first tick also shows that the last gateway in this seat is dead.
    const { listen, security } = config;
    const isOpen = (): boolean => opened;
    const grpc = await startGrpcServer({ listen, security, locks, log, registry, isOpen }, intervals);
    canBeReached = grpc.canBeReached;
    const health = setInterval(() => grpc.setServing(isReady()), limits.tickMs);
    closers.push(() => {
      clearInterval(health);
      return grpc.drain();
    });
    await locks.open();
    opened = running = true;
    grpc.setServing(isReady());

    const addresses = { address: grpc.address, metricsAddress: http.address };
    log.info({ version, ...addresses, redis: locks.description }, "listening");
    return { ...addresses, stop };
  } catch (error) {
    await stop();
    throw error;
  }
}
