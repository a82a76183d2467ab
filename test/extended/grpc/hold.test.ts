// Hold through real proxies and a restart of Redis, and for a host that vanishes.
// The last needs root, for network namespaces.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { cleanEnvironment, cliPath, Gateway } from "../../framework/gateway.js";
import { Process, scratchFolder, until } from "../../framework/processes.js";
import { redisServerProgram } from "../../framework/redis.js";
import { idleTimeoutMs, reverseProxies } from "../../framework/reverse-proxies.js";
import { connect } from "../../framework/vitest/calls.js";
import { newLease, openHold } from "../../grpc/holds.js";
import { closing, frame, long, sharedCalls, sharedGateway } from "../../grpc/support.js";
import { enter, Network } from "../deploy/support/network.js";

const shared = sharedGateway();
const calls = sharedCalls(shared, "unary");
const ttlMs = 3_000;
const holderOf = async ({ name }) => (await calls.inspect({ name })).lock.holders[0];

describe.each(Object.keys(reverseProxies))("through %s", (kind) => {
  test.each(["gRPC", "HTTP/1.1"])(
    "a Hold over %s is not buffered, outlasts a reload and the idle time-out, and ends with its caller",
    async (transport) => {
      const proxy = await reverseProxies[kind]([shared.gateway, shared.gateway]);
      onTestFinished(() => proxy.stop());
      const address = transport === "gRPC" ? proxy.grpcAddress : proxy.jsonAddress;
      const [quiet, released, closed] = [newLease(long), newLease(ttlMs), newLease(ttlMs)];
      const holds = [quiet, released, closed].map((acquire) => openHold(address, transport, { acquire }));
      await Promise.all(holds.map((hold) => hold.message(0)));
      expect(holds[0].messages).toHaveLength(1);
      await proxy.reload();
      await holds[1].message(idleTimeoutMs / 1_000 + 2);

      await closing(connect(proxy.jsonAddress, "json")).release(released);
      expect(await holds[1].ended).toBe("OK");
      expect((await holderOf(closed)).heldMs).toBeGreaterThan(ttlMs);
      holds[2].close();
      await until(async () => !(await holderOf(closed)), "the lease to run out");
    },
  );
});

test("a Hold keeps its lease while Redis restarts empty, and through the recovery window", async () => {
  const acquire = newLease(2 * ttlMs);
  const hold = openHold(shared.gateway.address, "gRPC", { acquire });
  const { fencingToken } = await hold.message(0);
  await shared.redis.restart();
  await hold.message(4);
  expect(await shared.gateway.metric("fenceline_recoveries_total")).toBeGreaterThan(0);
  expect(await holderOf(acquire)).toMatchObject({ fencingToken });
});

test.concurrent.for(["0.0.0.0", "[::]"])(
  "a gateway on %s renews for a frozen process, and stops when its host vanishes",
  async (listen, { expect }) => {
    const network = await Network.start();
    const [server, client] = [await network.addHost("server"), await network.addHost("client")];
    const cwd = scratchFolder();
    const run = ({ keeper }, ...command) =>
      new Process("nsenter", [...enter(keeper), ...command], { cwd, env: cleanEnvironment() });
    await run(server, redisServerProgram, "--save", "").printed(/Ready to accept/);
    const serve = [
      "serve",
      "--redis-url",
      "redis://127.0.0.1",
      "--listen",
      `${listen}:50051`,
      "--allow-unauthenticated",
    ];
    await Gateway.attach(run(server, process.execPath, cliPath, ...serve));
    const post = (host, rpc, type, body) => {
      const url = `http://${server.address}:50051/fenceline.v1.LockService/${rpc}`;
      return run(
        host,
        "curl",
        "-sSN",
        "--noproxy",
        "*",
        "-H",
        `content-type: ${type}`,
        "--data-binary",
        body,
        url,
      );
    };
    const waitFor = async (waitMs) => {
      const waiter = post(
        server,
        "Acquire",
        "application/json",
        JSON.stringify({ name: "a", ttlMs, waitMs }),
      );
      await waiter.exited;
      return waiter.output;
    };

    writeFileSync(
      join(cwd, "request"),
      frame(Buffer.from(JSON.stringify({ acquire: { name: "a", ttlMs } }))),
    );
    const holder = post(client, "Hold", "application/connect+json", "@request");
    await holder.printed(/leaseToken/);
    holder.freeze();
    expect(await waitFor(3 * ttlMs)).toContain('"aborted"');
    client.unplug();
    expect(await waitFor(30_000)).toContain("fencingToken");
  },
);
