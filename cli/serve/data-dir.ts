// Claims a data folder for one gateway. Two Redis servers on one append-only file would corrupt it.
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { mkdirSync, readdirSync, rmSync, symlinkSync } from "node:fs";
import { connect, createServer } from "node:net";
import { join, resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { describeFileError, isSurelyPath } from "../../common/file-errors.js";
import { StartupError } from "../../server/config.js";

export const redisSocketName = "redis.sock";

/** A socket's path may have 103 bytes on macOS, and our file names need 22. */
const maxFolderBytes = 80;
/** Enough for two gateways that start together, and for the Redis of a killed gateway to exit. */
const claimAttempts = 6;

/** Holds the folder until this process ends. Returns a path to it that is short enough for a socket. */
export async function claimDataDir(dataDir: string): Promise<string> {
  try {
    mkdirSync(dataDir, { recursive: true, mode: 0o700 });
    const folder = shortPathTo(resolve(dataDir));
    for (let attempt = 0; attempt < claimAttempts; attempt++) {
      if (await tryClaim(folder)) return folder;
      await sleep(20 + Math.random() * 130);
    }
  } catch (error) {
    const folder = isSurelyPath(dataDir) ? `the data folder ${dataDir}` : "the data folder";
    throw new StartupError(
      `cannot use ${folder} (${describeFileError(error)}): choose another with --data-dir`,
    );
  }
  throw new StartupError(
    `the data folder ${dataDir} is in use by another gateway: stop that one, or choose another with --data-dir`,
  );
}

function shortPathTo(folder: string): string {
  if (Buffer.byteLength(folder) <= maxFolderBytes) return folder;
  const link = `/tmp/fenceline-${randomBytes(8).toString("hex")}`; // TMPDIR can be too long itself.
  symlinkSync(folder, link);
  process.once("exit", () => rmSync(link, { force: true }));
  return link;
}

/**
 * A claim is a listening socket, which unlike a PID file ends with its process and holds across
 * containers. Each gateway listens before it looks for others, so of any two at least one sees the other.
 */
async function tryClaim(folder: string): Promise<boolean> {
  const ours = `gateway-${randomBytes(4).toString("hex")}.sock`;
  const claim = createServer((socket) => socket.destroy()).listen(join(folder, ours));
  await once(claim, "listening");

  const claims = readdirSync(folder).filter((name) => /^gateway-[0-9a-f]{8}\.sock$/.test(name));
  const others = claims.filter((name) => name !== ours).map((name) => join(folder, name));
  const answers = await Promise.all([...others, join(folder, redisSocketName)].map(isListening));
  if (answers.includes(true)) {
    await once(claim.close(), "close");
    return false;
  }
  for (const stale of others) rmSync(stale, { force: true });
  process.prependOnceListener("exit", () => rmSync(join(folder, ours), { force: true }));
  return true;
}

async function isListening(path: string): Promise<boolean> {
  const socket = connect(path);
  try {
    await once(socket, "connect");
    return true;
  } catch (error) {
    return !["ECONNREFUSED", "ENOENT"].includes((error as NodeJS.ErrnoException).code ?? "");
  } finally {
    socket.destroy();
  }
}
