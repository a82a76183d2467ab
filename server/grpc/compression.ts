// Compressed requests. The gateway never compresses an answer.
import { gunzipSync, inflateSync } from "node:zlib";
import { status } from "@grpc/grpc-js";
import { smallRequestBytes } from "../api/limits.js";
import type { Status } from "../api/status.js";

const inflaters = new Map([
  ["deflate", inflateSync],
  ["gzip", gunzipSync],
]);

/** The same list that grpc-js puts on each unary answer. */
export const acceptedEncodings: string = ["identity", ...inflaters.keys()].join(",");

const unknownEncoding: Status = {
  code: status.UNIMPLEMENTED,
  details: "the gateway doesn't know this compression; use gzip or deflate, or turn compression off",
};

/** Returns the message, or why not. It stops at `maxBytes`, since a message can swell a thousandfold. */
export function inflate(message: Buffer, encoding: string, maxBytes: number): Buffer | Status {
  const inflater = inflaters.get(encoding);
  if (!inflater) return unknownEncoding;
  try {
    // With the default size of a chunk, each small message would keep 16 KiB.
    return inflater(message, { maxOutputLength: maxBytes, chunkSize: smallRequestBytes });
  } catch (error) {
    return error instanceof RangeError
      ? { code: status.RESOURCE_EXHAUSTED, details: `this message must inflate to at most ${maxBytes} bytes` }
      : { code: status.INTERNAL, details: `the message is not well-formed ${encoding}` };
  }
}
