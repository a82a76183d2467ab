import { dirname } from "node:path";
import { expect, test } from "vitest";
import { freePorts, startCli } from "../../cli/support.js";
import { Gateway } from "../../framework/gateway.js";
import { scratchFolder } from "../../framework/processes.js";
import { GatewayClient } from "../../framework/vitest/gateway-client.js";

/** A real redis-server 6.0, which CI takes from Debian. */
const oldRedisServer = process.env.FENCELINE_TEST_OLD_REDIS_SERVER;

test.runIf(oldRedisServer)("a private Redis 6.0 keeps a lease through a restart", async () => {
  const PATH = `${dirname(oldRedisServer)}:${process.env.PATH}`;
  const args = ["serve", ...freePorts, "--data-dir", scratchFolder(), "--log-level", "debug"];
  const start = async () => new GatewayClient(await Gateway.attach(startCli(args, { PATH })));
  const first = await start();
  expect(first.gateway.process.output).toContain("Redis version=6.0.");
  const lease = await first.take("stock");
  await first.gateway.stop();
  await (await start()).expectHeldBy("stock", lease);
});
