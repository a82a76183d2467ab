// What a client might put on one connection: well-formed and broken frames, in any order.
import { gzipSync } from "node:zlib";
import fc from "fast-check";
import { service as health } from "grpc-health-check";
import { LockServiceStub } from "../../proto/contract.js";
import { encode, frame } from "./support.js";

export const token = "the-token-of-the-frames";

const bytes = (maxLength: number) => fc.uint8Array({ maxLength }).map((array) => Buffer.from(array));
const mostly = <T>(usual: fc.Arbitrary<T>, ...rare: fc.Arbitrary<T>[]) =>
  fc.oneof({ arbitrary: usual, weight: 5 * rare.length }, ...rare);
const usually = <T>(usual: T, ...rare: T[]) => mostly(fc.constant(usual), fc.constantFrom(...rare));
const uint32 = (value: number) => Buffer.of(value >>> 24, value >>> 16, value >>> 8, value);

const lock = { name: "frames", leaseToken: "0123456789abcdef" };
const requests = {
  Acquire: { name: lock.name, ttlMs: 1_000, waitMs: 20 },
  Release: lock,
  Inspect: lock,
  Watch: { name: lock.name },
  ListLocks: {},
};
const holds = [
  { acquire: { name: "frames-held", mode: 2, ttlMs: 100 } },
  { acquire: { ...lock, ttlMs: 100, waitMs: 20 }, maxHoldMs: 5 },
];
const operations = [
  { id: 1, acquire: requests.Acquire },
  { id: 2, ping: {} },
  { id: 1, cancel: {} },
];
const pathOf = (rpc: string): string => LockServiceStub.service[rpc].path;
const json = (request: object): Buffer => Buffer.from(JSON.stringify(request));
const asJson = [
  ...Object.entries(requests).map(([rpc, request]) => ({
    path: pathOf(rpc),
    type: "application/json",
    body: json(request),
  })),
  ...holds.map((hold) => ({
    path: pathOf("Hold"),
    type: "application/connect+json",
    body: frame(json(hold)),
  })),
];
const asGrpc = [
  ...holds.map((hold) => [pathOf("Hold"), encode("Hold", hold)]),
  ...Object.entries(requests).map(([rpc, request]) => [pathOf(rpc), encode(rpc, request)]),
  ...[1, 2, 3].map((count) => [
    pathOf("Session"),
    encode("Session", { operations: operations.slice(0, count) }),
  ]),
  [health.Check.path, Buffer.of()],
  // The answer quotes this name in a header, which is then too long to send.
  [health.Check.path, health.Check.requestSerialize({ service: "锁".repeat(10_000) })],
  [health.Watch.path, Buffer.of()],
  ["/grpc.reflection.v1.ServerReflection/ServerReflectionInfo", Buffer.of(7 * 8 + 2, 0)],
  ["/no.Such/Method", Buffer.of()],
  ["/é%", Buffer.of()],
].map(([path, message]) => ({ path, type: "application/grpc", body: frame(message) }));

function call(kinds: typeof asJson) {
  const extras = fc.subarray([
    ["grpc-encoding", "gzip"],
    ["fenceline-heartbeat-ms", "0"],
    ["fenceline-request-id", "é"],
  ]);
  const oddities = usually(
    [],
    ...[
      ["grpc-timeout", "1m"],
      ["grpc-timeout", "soon"],
      ["grpc-encoding", "é"],
      ["connect-timeout-ms", "1"],
      ["content-length", "3"],
      ["content-type", "text/plain"],
      ["fenceline-request-id", "\0\r\n"],
      ["expect", "100-continue"],
      ["connection", "upgrade"],
      ["transfer-encoding", "chunked"],
      ["__proto__", "a"],
    ].map((header) => [header]),
  );
  const credential = usually(
    [["authorization", `Bearer ${token}`]],
    [],
    [["authorization", `Bearer ${token}é`]],
  );
  return fc.constantFrom(...kinds).chain(({ path, type, body }) =>
    fc.record({
      method: usually("POST", "HEAD", "GET", "CONNECT"),
      path: fc.constant(path),
      headers: fc
        .tuple(credential, extras, oddities)
        .map((headers) => [["content-type", type], ...headers.flat()]),
      body: mostly(
        fc.constant(body),
        fc.constantFrom(
          body.subarray(0, -1),
          Buffer.concat([body, body]),
          frame(gzipSync(body.subarray(5))).fill(1, 0, 1),
          Buffer.alloc(20_000, 255),
        ),
        bytes(12),
      ),
    }),
  );
}

const [data, headers, reset, settings, ping, goAway, windowUpdate, continuation] = [0, 1, 3, 4, 6, 7, 8, 9];
const [endStream, endHeaders, maxFrameBytes] = [1, 4, 16_384];

export function http2Frame(type: number, flags: number, stream: number, payload = Buffer.of()): Buffer {
  return Buffer.concat([uint32(payload.length).subarray(1), Buffer.of(type, flags), uint32(stream), payload]);
}

export const preface = Buffer.concat([
  Buffer.from("PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"),
  http2Frame(settings, 0, 0),
]);

/** HPACK, with no table and no Huffman code. */
export function headerBlock(method: string, path: string, fields: string[][]): Buffer {
  const target = method === "CONNECT" ? {} : { ":scheme": "http", ":path": path };
  const all = [...Object.entries({ ":method": method, ":authority": "a", ...target }), ...fields];
  const text = (value) => [value.length, ...Buffer.from(value, "latin1")];
  return Buffer.from(all.flatMap(([name, value]) => [0, ...text(name), ...text(value)]));
}

/** No error, an internal one, a refusal and a cancel. Node ends a stream in another way for each. */
const errorCode = fc.constantFrom(0, 2, 7, 8).map(uint32);

/** A frame that may come at any point of a stream. */
function interruption(stream: number) {
  const windowOf = (size) => http2Frame(settings, 0, 0, Buffer.concat([Buffer.of(0, 4), uint32(size)]));
  return mostly(
    fc.oneof(
      { arbitrary: errorCode.map((code) => http2Frame(reset, 0, stream, code)), weight: 3 },
      errorCode.map((code) => http2Frame(goAway, 0, 0, Buffer.concat([uint32(0), code]))),
      fc.constantFrom(
        http2Frame(data, endStream, stream),
        http2Frame(headers, endStream | endHeaders, stream),
        http2Frame(ping, 0, 0, Buffer.alloc(8)),
        http2Frame(settings, 1, 0),
        http2Frame(windowUpdate, 0, stream, uint32(0)),
        http2Frame(windowUpdate, 0, stream, uint32(2 ** 31 - 1)),
        http2Frame(ping, 0, 0, Buffer.alloc(7)),
        windowOf(0),
        windowOf(65_535),
      ),
    ),
    fc
      .tuple(fc.nat(10), fc.nat(255), fc.constantFrom(0, 2, stream), bytes(9))
      .map((all) => http2Frame(...all)),
    bytes(20),
    // Floods, at which Node or nghttp2 gives up.
    fc
      .constantFrom(
        http2Frame(ping, 0, 0, Buffer.alloc(8)),
        http2Frame(settings, 0, 0),
        http2Frame(data, 0, stream),
        http2Frame(reset, 0, stream, uint32(8)),
        http2Frame(headers, endHeaders, stream),
      )
      .map((one) => Buffer.alloc(one.length * 3_000, one)),
  );
}

/** Each frame has a rank, by which the frames of all streams are then sorted. */
function http2Stream(index: number) {
  const stream = 2 * index + 1;
  const interruptions = fc.array(fc.tuple(fc.nat(12), interruption(stream)), { maxLength: 3 });
  const shape = fc.record({ continues: usually(false, true), ends: usually(true, false), late: fc.nat(6) });
  return fc.tuple(call([...asGrpc, ...asJson]), shape, interruptions).map(([request, shape, others]) => {
    const block = headerBlock(request.method, request.path, request.headers);
    const head = shape.continues
      ? Buffer.concat([http2Frame(headers, 0, stream), http2Frame(continuation, endHeaders, stream, block)])
      : http2Frame(headers, endHeaders, stream, block);
    const body = [request.body.subarray(0, maxFrameBytes), request.body.subarray(maxFrameBytes)];
    return [
      [index, head],
      [index + shape.late, http2Frame(data, 0, stream, body[0])],
      [index + shape.late, http2Frame(data, shape.ends ? endStream : 0, stream, body[1])],
      ...others,
    ];
  });
}

const http2Frames = fc
  .integer({ min: 1, max: 3 })
  .chain((count) => fc.tuple(...Array.from({ length: count }, (_, index) => http2Stream(index))))
  .map((streams) => streams.flat().sort(([a], [b]) => a - b))
  .map((ranked) => [preface, ...ranked.map(([, bytes]) => bytes)]);

const http1Request = call(asJson).map(({ method, path, headers, body }) => {
  const fields = [["host", "a"], ["upgrade", "h2c"], ["content-length", body.length], ...headers];
  const head = [`${method} ${path} HTTP/1.1`, ...fields.map((field) => field.join(": ")), "\r\n"];
  return [Buffer.from(head.join("\r\n"), "latin1"), body];
});
const http1Parts = fc
  .array(mostly(http1Request, fc.tuple(bytes(20))), { minLength: 1, maxLength: 3 })
  .map((requests) => requests.flat());

/** After a part, the client goes on in the same packet, starts another, or first lets the gateway work. */
const split = fc.record({
  pauseMs: fc.oneof({ arbitrary: fc.constant(undefined), weight: 3 }, fc.constantFrom(0, 0, 2, 10)),
  bytesEarly: usually(0, 1, 4, 10),
});

export interface Packet {
  bytes: Buffer;
  pauseMs: number;
}

function packets(parts: fc.Arbitrary<Buffer[]>): fc.Arbitrary<Packet[]> {
  return fc.tuple(parts, fc.array(split, { minLength: 16, maxLength: 16 })).map(([parts, splits]) => {
    const whole = Buffer.concat(parts);
    const result: Packet[] = [];
    let [start, end] = [0, 0];
    for (const [index, part] of parts.entries()) {
      end += part.length;
      const { pauseMs, bytesEarly } = splits[index % splits.length];
      if (pauseMs === undefined || end - bytesEarly <= start) continue;
      result.push({ bytes: whole.subarray(start, end - bytesEarly), pauseMs });
      start = end - bytesEarly;
    }
    return [...result, { bytes: whole.subarray(start), pauseMs: splits[15].pauseMs ?? 5 }];
  });
}

const ending = fc.constantFrom("end", "destroy", "reset");
export const conversation = mostly(
  fc.record({ protocol: usually("h2", "http/1.1"), packets: packets(http2Frames), ending }),
  fc.record({ protocol: usually("http/1.1", "h2"), packets: packets(http1Parts), ending }),
);
