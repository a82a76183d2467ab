import { once } from "node:events";
import { connect as connectHttp2 } from "node:http2";
import { connect as connectTcp } from "node:net";
import { expect, test } from "vitest";
import { Gateway } from "../../framework/gateway.js";
import { until } from "../../framework/processes.js";
import { RedisServer } from "../../framework/redis.js";
import { connect } from "../../framework/vitest/calls.js";
import { encode, frame } from "../../grpc/support.js";

const reportHeap =
  'process.on("SIGUSR2", () => { gc(); gc(); console.log("heap", process.memoryUsage().heapUsed); })';

test("probes and short connections leave nothing behind", { timeout: 400_000 }, async () => {
  const redis = await RedisServer.start();
  const gateway = await Gateway.start(redis.url, {
    // Compiled code would go on growing for a long time.
    nodeArgs: [
      "--jitless",
      "--expose-gc",
      "--import",
      `data:text/javascript,${encodeURIComponent(reportHeap)}`,
    ],
  });
  await gateway.granting();

  /** Opens a connection, waits for one answer on it, and leaves without a goodbye. */
  async function call(path, message) {
    const connection = connectHttp2(`http://${gateway.address}`);
    const stream = connection.request({
      ":method": "POST",
      ":path": path,
      "content-type": "application/grpc",
    });
    if (path.endsWith("Session")) stream.write(frame(message));
    else stream.end(frame(message));
    await once(stream, "data");
    connection.destroy();
  }
  async function tcpProbe() {
    const socket = connectTcp(Number(gateway.address.split(":")[1]), "127.0.0.1");
    await once(socket, "connect");
    socket.destroy();
  }
  function jsonCall() {
    const calls = connect(gateway.address, "json");
    return calls.inspect({ name: "a" }).finally(calls.close);
  }
  async function heapAfter(rounds) {
    for (let round = 0; round < rounds; round++) {
      await Promise.all([
        tcpProbe(),
        jsonCall(),
        gateway.http("/readyz").then((response) => response.text()),
        call("/grpc.health.v1.Health/Check", Buffer.alloc(0)),
        call("/grpc.health.v1.Health/Watch", Buffer.alloc(0)),
        call("/fenceline.v1.LockService/Inspect", encode("Inspect", { name: "a" })),
        call(
          "/fenceline.v1.LockService/Session",
          encode("Session", { operations: [{ id: 1, inspect: { name: "a" } }] }),
        ),
      ]);
    }
    await until(async () => (await gateway.metric("fenceline_sessions")) === 0, "the sessions to close");
    gateway.process.output = "";
    gateway.process.child.kill("SIGUSR2");
    return Number((await gateway.process.printed(/heap (\d+)\n/))[1]);
  }

  const warm = await heapAfter(700);
  // 6,000 more connections: 25 bytes kept for each would fail this.
  expect((await heapAfter(1_000)) - warm).toBeLessThan(150_000);
});
