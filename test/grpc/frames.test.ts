// Nothing that arrives on a connection may end the gateway.
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { connect as connectTcp } from "node:net";
import { setImmediate as nextTurn, setTimeout as sleep } from "node:timers/promises";
import { connect as connectTls } from "node:tls";
import { pathToFileURL } from "node:url";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import type { Intervals } from "../../server/api/limits.js";
import { makeCertificates } from "../framework/certificates.js";
import { Gateway } from "../framework/gateway.js";
import { until } from "../framework/processes.js";
import { codeOf, connect } from "../framework/vitest/calls.js";
import { conversation, headerBlock, http2Frame, preface, token } from "./frames.js";
import { long, newName, sharedGateway } from "./support.js";

const seed = Number(process.env.FENCELINE_TEST_SEED ?? 20_250_301);
const numRuns = Number(process.env.FENCELINE_TEST_RUNS ?? 12);
const connectionsAtOnce = 16;

const shared = sharedGateway();
const { caFile, server } = makeCertificates();
const ca = readFileSync(caFile);

async function converse({ address }: Gateway, secure: boolean, { protocol, packets, ending }) {
  const tcp = connectTcp({ host: "127.0.0.1", port: Number(address.split(":")[1]), noDelay: true });
  const socket = secure ? connectTls({ socket: tcp, ca, ALPNProtocols: [protocol] }) : tcp;
  for (const each of [tcp, socket]) each.on("error", () => {});
  const closed = new Promise((resolve) => socket.resume().on("close", resolve));
  await Promise.race([closed, once(socket, secure ? "secureConnect" : "connect").catch(() => {})]);
  for (const { bytes, pauseMs } of packets) {
    socket.write(bytes);
    await (pauseMs === 0 ? nextTurn() : sleep(pauseMs));
  }
  if (ending === "end") await Promise.race([closed, sleep(20, socket.end())]);
  else if (ending === "reset" && !socket.destroyed && tcp.writable) tcp.resetAndDestroy();
  socket.destroy();
}

/** It may take several calls, since a gateway with short intervals drops a connection that is slow under load. */
async function expectGrant(gateway: Gateway, options = {}) {
  await until(async () => {
    const calls = connect(gateway.address, "json", options);
    const code = await codeOf(calls.acquire({ name: newName(), ttlMs: long }));
    calls.close();
    expect(gateway.process.alive, gateway.process.output).toBe(true);
    return code === "OK";
  }, "a grant");
}

/** Flags for Node that shorten the gateway's intervals. */
function withIntervals(intervals: Partial<Intervals>): string[] {
  const limits = JSON.stringify(pathToFileURL("dist/server/api/limits.js"));
  const script = `Object.assign((await import(${limits})).defaultIntervals, ${JSON.stringify({ drainMs: 100, ...intervals })})`;
  return ["--import", `data:text/javascript,${encodeURIComponent(script)}`];
}

// After some broken frames Node stops reading, and only a probe finds that the client has gone.
test.each([
  ["in clear text", false, { keepaliveMs: 100 }],
  ["with TLS and a token", true, { keepaliveMs: 100 }],
  ["that retires connections at once", false, { keepaliveMs: 25, connectionAgeMs: 15, heartbeatMs: 2 }],
])(
  "a gateway %s grants after any frames in any packets",
  { timeout: 60_000 + 1_000 * numRuns },
  async (_, secure, intervals) => {
    const options = secure ? { token, tls: { ca } } : {};
    const gateway = await Gateway.start(shared.redis.url, {
      nodeArgs: withIntervals(intervals),
      args: secure ? ["--tls-cert", server.certFile, "--tls-key", server.keyFile] : [],
      env: secure ? { FENCELINE_AUTH_TOKEN: token } : {},
    });
    // Only Linux has this metric.
    const openFiles = async () => (process.platform === "linux" ? gateway.metric("process_open_fds") : 0);
    await expectGrant(gateway, options);
    const openAtFirst = await openFiles();
    const conversations = fc.array(conversation, {
      minLength: connectionsAtOnce,
      maxLength: connectionsAtOnce,
    });
    await fc.assert(
      fc.asyncProperty(conversations, async (all) => {
        await Promise.all(all.map((each) => converse(gateway, secure, each)));
        await expectGrant(gateway, options);
      }),
      // A dead gateway fails every smaller case too, so shrinking would mislead.
      { seed, numRuns, endOnFailure: true },
    );
    await until(async () => (await gateway.metric("fenceline_sessions")) === 0, "every session to end");
    await until(async () => (await gateway.metric("fenceline_holds")) === 0, "every Hold to end");
    // The scrapes may keep one more connection.
    await until(async () => (await openFiles()) <= openAtFirst + 1, "every socket to close");
    // The frames got as far as the locks, and none of them met a bug.
    expect(await gateway.metric("fenceline_acquires_total", { group: "(none)" })).toBeGreaterThan(0);
    expect(gateway.process.output).not.toContain("unexpected error");
    expect(gateway.process.output).not.toContain(token);
    expect(await gateway.stop()).toBe(0);
  },
);

describe("a stream that has failed before the gateway sees it", () => {
  const endings = [0, 2, 8].flatMap((code) => [
    http2Frame(3, 0, 1, Buffer.of(0, 0, 0, code)),
    http2Frame(7, 0, 0, Buffer.of(0, 0, 0, 0, 0, 0, 0, code)),
  ]);

  test.each([
    ["Session", "application/grpc"],
    ["Acquire", "application/grpc"],
    ["NoSuchMethod", "application/grpc"],
    ["Acquire", "application/json"],
    ["Hold", "application/grpc"],
    ["Hold", "application/connect+json"],
  ])("leaves the gateway running: %s as %s", async (rpc, type) => {
    const block = headerBlock("POST", `/fenceline.v1.LockService/${rpc}`, [["content-type", type]]);
    for (const ending of endings) {
      // In one packet, so that Node has read the ending when it hands the stream over.
      const packets = [{ bytes: Buffer.concat([preface, http2Frame(1, 4, 1, block), ending]), pauseMs: 0 }];
      await converse(shared.gateway, false, { protocol: "h2", packets, ending: "end" });
    }
    await expectGrant(shared.gateway);
  });
});

test("a broken frame after the one that ends a closing connection leaves the gateway running", async () => {
  const opening = (stream) => http2Frame(1, 4, stream, headerBlock("POST", "/no.Such/Method", []));
  const [goAway, reset] = [http2Frame(7, 0, 0, Buffer.alloc(8)), http2Frame(3, 0, 1, Buffer.of(0, 0, 0, 8))];
  const shortPing = http2Frame(6, 0, 0, Buffer.alloc(7));
  const packets = [
    { bytes: Buffer.concat([preface, opening(1)]), pauseMs: 100 },
    { bytes: Buffer.concat([goAway, reset, opening(3), shortPing]), pauseMs: 100 },
  ];
  await converse(shared.gateway, false, { protocol: "h2", packets, ending: "end" });
  await expectGrant(shared.gateway);
});
