import { pino } from "pino";
import { Registry } from "prom-client";
import { expect, test } from "vitest";
import { startGrpcServer } from "../../server/listener/server.js";
import { codeOf, connect, newLeaseToken, transports } from "../framework/vitest/calls.js";

test.each(transports)(
  "a bug in the lock logic is logged and answered INTERNAL over %s",
  async (transport) => {
    const leaseToken = newLeaseToken();
    const bug = Object.assign(new TypeError("the bug"), { command: { args: [leaseToken] } });
    const lines = [];
    const server = await startGrpcServer({
      listen: { host: "127.0.0.1", port: 0 },
      security: { allowUnauthenticated: false },
      locks: {
        acquire: () => Promise.reject(bug),
        renew() {
          throw bug;
        },
      },
      log: pino({}, { write: (line) => lines.push(line) }),
      registry: new Registry(),
    });
    const calls = connect(server.address, transport);

    const internal = { code: "INTERNAL", details: expect.not.stringContaining("the bug") };
    await expect(calls.acquire({ name: "a", ttlMs: 1_000, leaseToken })).rejects.toMatchObject(internal);
    await expect(calls.renew({ name: "a", leaseToken })).rejects.toMatchObject(internal);
    expect(await codeOf(calls.renew({ name: "a" }))).toBe("INVALID_ARGUMENT");
    expect(lines).toEqual([expect.stringContaining("the bug"), expect.stringContaining("the bug")]);
    expect(lines.join()).not.toContain(leaseToken);
    await server.drain();
    calls.close();
  },
);
