import { pino } from "pino";
import { type GatewayConfig, StartupError } from "../../server/config.js";
import { startGateway } from "../../server/gateway.js";
import { allocateYoung } from "../../server/runtime/heap.js";
import { say } from "../messages.js";
import { withPasswordSlips } from "./environment.js";
import { PrivateRedis } from "./private-redis.js";

/** Runs a gateway until it is told to stop, on the Redis at a URL or on a private one. */
export async function serve(
  logLevel: string,
  warnings: readonly string[],
  configure: (redisUrl: string) => GatewayConfig,
  source: string | { dataDir: string },
): Promise<never> {
  allocateYoung();
  const log = pino({ level: logLevel });
  for (const warning of warnings) log.warn(warning);
  // The listeners stay, since one Ctrl-C arrives twice under `npm start` and must not cut the drain short.
  const signalled = new Promise<void>((resolve) => {
    for (const signal of ["SIGTERM", "SIGINT"]) process.on(signal, () => resolve());
  });

  try {
    const redis =
      typeof source === "string" ? externalRedis(source) : await PrivateRedis.start(source.dataDir, log);
    const gateway = await startGateway(configure(redis.url), log);
    const failure = await Promise.race([signalled, redis.failed]);
    await gateway.stop();
    await redis.stop();
    if (failure) throw failure;
  } catch (error) {
    if (!(error instanceof StartupError)) throw error;
    say(withPasswordSlips(error.message));
    process.exit(1);
  }
  process.exit(0);
}

function externalRedis(url: string): Pick<PrivateRedis, "url" | "failed" | "stop"> {
  return { url, failed: new Promise(() => {}), stop: async () => {} };
}
