// A streaming call of the Connect protocol puts each message in an envelope: flags, a length, and the JSON.
import { framePrefixBytes } from "../../proto/wire.js";
import { Refusal } from "../locks/types.js";

export const endOfStream = 2;

const malformed = new Refusal(
  "INVALID_ARGUMENT",
  "the body must be one envelope: a zero byte, the JSON's length in four bytes (big-endian), and the JSON",
);

export function envelope(json: string, flags = 0): Buffer {
  const length = Buffer.byteLength(json);
  const bytes = Buffer.allocUnsafe(framePrefixBytes + length);
  bytes[0] = flags;
  bytes.writeUInt32BE(length, 1);
  bytes.write(json, framePrefixBytes);
  return bytes;
}

export function openEnvelope(body: Buffer): Buffer {
  const length = body.length - framePrefixBytes;
  if (length < 0 || body[0] !== 0 || body.readUInt32BE(1) !== length) throw malformed;
  return body.subarray(framePrefixBytes);
}
