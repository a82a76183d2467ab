import { deflateSync, gzipSync } from "node:zlib";
import { compressionAlgorithms } from "@grpc/grpc-js";
import { describe, expect, test } from "vitest";
import { until } from "../framework/processes.js";
import { codeOf, connect } from "../framework/vitest/calls.js";
import { closing, encode, frame, long, newName, openHttp2, openSession, sharedGateway } from "./support.js";

const shared = sharedGateway();
const compressedFrame = (bytes) => frame(bytes).fill(1, 0, 1);

describe.each([
  ["gzip", gzipSync],
  ["deflate", deflateSync],
])("%s", (encoding, compress) => {
  const channelOptions = { "grpc.default_compression_algorithm": compressionAlgorithms[encoding] };
  const send = async (rpc, bytes) =>
    (await openHttp2(shared.gateway.address)).exchange(rpc, bytes, { "grpc-encoding": encoding });

  test("works for a stub's unary call with the longest fields", async () => {
    const calls = closing(connect(shared.gateway.address, "unary", { channelOptions }));
    const request = { name: newName().padEnd(512, "n"), owner: "o".repeat(256), leaseToken: "t".repeat(128) };
    expect(await codeOf(calls.acquire({ ...request, ttlMs: long }))).toBe("OK");
  });

  test("works for a stub's session with a large message", async () => {
    const session = openSession(shared.gateway.address, { channelOptions });
    const acquire = () => ({ name: newName().padEnd(500, "n"), ttlMs: long });
    session.send(...Array.from({ length: 300 }, (_, id) => ({ id, acquire: acquire() })));
    await until(() => session.answers().length === 300, "every answer");
    expect(session.answers().filter((answer) => answer.acquire)).toHaveLength(300);
  });

  test("loses no message of a session that is read over many turns, and then half-closed", async () => {
    const ids = Array.from({ length: 200 }, (_, id) => id);
    const padding = Buffer.from([15 * 8 + 2, 0xa0, 0x8d, 0x06, ...Buffer.alloc(100_000)]); // An unknown field.
    const frames = ids.map((id) => {
      const ping = encode("Session", { operations: [{ id, ping: {} }] });
      return id % 5 === 0 ? frame(ping) : compressedFrame(compress(Buffer.concat([ping, padding])));
    });
    const { code, messages } = await send("Session", Buffer.concat(frames));
    expect(code).toBe("OK");
    expect(messages.flatMap(({ answers }) => answers.map(({ id }) => id))).toEqual(ids);
  });

  test.each([
    ["Inspect", 2_048],
    ["Session", 1_048_576],
  ])("is refused on %s if it swells past %i bytes, or is damaged", async (rpc, limit) => {
    const swelling = compress(Buffer.alloc(limit + 1));
    expect(await send(rpc, compressedFrame(swelling))).toMatchObject({
      code: "RESOURCE_EXHAUSTED",
      details: `this message must inflate to at most ${limit} bytes`,
    });
    expect((await send(rpc, compressedFrame(swelling.subarray(0, 12)))).code).toBe("INTERNAL");
  });
});

test.each(["Inspect", "Session"])("%s advertises what it takes, and refuses the rest", async (rpc) => {
  const { request, exchange } = await openHttp2(shared.gateway.address);
  const stream = request(rpc).end(frame(encode(rpc, { name: "n" })));
  const headers = await new Promise((resolve) => stream.on("response", resolve));
  expect(headers["grpc-accept-encoding"]).toBe("identity,deflate,gzip");
  expect(await exchange(rpc, compressedFrame(Buffer.of(1)), { "grpc-encoding": "zstd" })).toMatchObject({
    code: "UNIMPLEMENTED",
    details: expect.stringContaining("use gzip or deflate"),
  });
});
