// What the lock logic does with a deadline is tested on the virtual clock, in test/locks.
import { pino } from "pino";
import { Registry } from "prom-client";
import { expect, onTestFinished, test } from "vitest";
import { startGrpcServer } from "../../server/listener/server.js";
import { connect, transports } from "../framework/vitest/calls.js";
import { closing, long } from "./support.js";

test.each(transports)("a call's deadline reaches the lock logic over %s", async (transport) => {
  const allowedMs = [];
  const server = await startGrpcServer({
    listen: { host: "127.0.0.1", port: 0 },
    security: { allowUnauthenticated: false },
    locks: {
      async acquire({ ttlMs }, { timesOutAt, arrivedAt }) {
        allowedMs.push(timesOutAt - arrivedAt);
        return { ttlMs };
      },
    },
    log: pino({ enabled: false }),
    registry: new Registry(),
  });
  onTestFinished(() => server.drain());
  const calls = closing(connect(server.address, transport));

  await calls.acquire({ name: "a", ttlMs: long }, { timeoutMs: long });
  await calls.acquire({ name: "a", ttlMs: long });
  expect(allowedMs).toEqual([expect.toSatisfy((ms) => ms > long / 2 && ms < long + 1_000), Infinity]);
});
