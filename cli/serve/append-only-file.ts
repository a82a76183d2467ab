// Repairs the private Redis's append-only file after a crash or a power cut. Redis answers a write only once
// all of it is on disk. So nobody has heard of a write that stops short, or that ends in zeros.
import { existsSync, readFileSync, truncateSync } from "node:fs";
import { join } from "node:path";
import { describeFileError } from "../../common/file-errors.js";
import { StartupError } from "../../server/config.js";

/** Redis writes this first, after a snapshot. */
const select = Buffer.from("*2\r\n$6\r\nSELECT\r\n");
/** A snapshot ends with this byte and a checksum of eight. */
const snapshotEnd = { mark: 0xff, bytes: 9 };
const longestHeader = 16;

/** Removes an unfinished last write, and returns its size. Any other damage is an error, and changes nothing. */
export function cutTornWrite(dataDir: string): number {
  try {
    const file = lastFile(dataDir);
    if (!file || !existsSync(file)) return 0;
    const data = readFileSync(file);
    const { wholeBytes, damaged } = scan(data);
    if (damaged) {
      throw new StartupError(
        `the private Redis's file ${file} is damaged after byte ${wholeBytes}, and held leases may be in that ` +
          `part: stop their holders or let the leases end, and then move ${dataDir} away`,
      );
    }
    if (wholeBytes < data.length) truncateSync(file, wholeBytes);
    return data.length - wholeBytes;
  } catch (error) {
    if (error instanceof StartupError) throw error;
    throw new StartupError(
      `cannot check the private Redis's files in ${dataDir} (${describeFileError(error)})`,
    );
  }
}

/** Redis 6 has one file. Later versions list several in a manifest, and append to the last. */
function lastFile(dataDir: string): string | undefined {
  const manifest = join(dataDir, "appendonlydir/appendonly.aof.manifest");
  if (!existsSync(manifest)) return join(dataDir, "appendonly.aof");
  const name = [...readFileSync(manifest, "utf8").matchAll(/^file (\S+) .*\btype i\b/gm)].at(-1)?.[1];
  return name && join(dataDir, "appendonlydir", name);
}

/** Finds the end of the last whole command or transaction. What follows must be the start of just one. */
function scan(file: Buffer): { wholeBytes: number; damaged: boolean } {
  const data = file.subarray(0, file.findLastIndex((byte) => byte !== 0) + 1);
  let at = data.toString("latin1", 0, 5) === "REDIS" ? afterSnapshot(file, data) : 0;
  let wholeBytes = at;
  let inTransaction = false;
  const rest = (): string => data.toString("latin1", at);
  const header = (mark: "*" | "$"): number | undefined => {
    const match = /^(.)(\d+)\r\n/.exec(data.toString("latin1", at, at + longestHeader));
    if (match?.[1] !== mark) return undefined;
    at += match[0].length;
    return Number(match[2]);
  };
  const atBadHeader = (): boolean => data.length - at > longestHeader || !/^([*$]\d*\r?)?$/.test(rest());

  while (at < data.length) {
    const count = header("*");
    if (!count) return { wholeBytes, damaged: atBadHeader() };
    for (let index = 0; index < count; index++) {
      const length = header("$");
      if (length === undefined) return { wholeBytes, damaged: atBadHeader() };
      const end = at + length;
      // If the missing value has a command in it, its length is wrong.
      if (end + 2 > data.length) return { wholeBytes, damaged: /\r\n\*\d+\r\n\$/.test(rest()) };
      if (data.readUInt16BE(end) !== 0x0d0a) return { wholeBytes, damaged: true };
      if (index === 0) {
        const name = data.toString("latin1", at, end).toUpperCase();
        if (!/^[A-Z]+$/.test(name)) return { wholeBytes, damaged: true };
        inTransaction = name === "MULTI" || (inTransaction && name !== "EXEC");
      }
      at = end + 2;
    }
    if (!inTransaction) wholeBytes = at;
  }
  return { wholeBytes, damaged: false };
}

/** In Redis 6, a rewritten file begins with a snapshot. Redis checks that part itself. */
function afterSnapshot(file: Buffer, data: Buffer): number {
  let found = file.length;
  for (
    let mark = data.indexOf(snapshotEnd.mark);
    mark >= 0;
    mark = data.indexOf(snapshotEnd.mark, mark + 1)
  ) {
    const end = mark + snapshotEnd.bytes;
    const next = data.subarray(end, end + select.length);
    if (end > file.length || !next.equals(select.subarray(0, next.length))) continue;
    if (next.length === select.length) return end;
    // No whole command follows. Take the last place that could be the end, so that no checksum is cut.
    found = end;
  }
  return found;
}
