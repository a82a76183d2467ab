// Finds the callers whose host has vanished. A blocked caller answers nothing, but its kernel acknowledges
// what it is sent. Once that stops, Linux retransmits for a quarter of an hour, and sends no keepalive
// meanwhile. Node can't set TCP_USER_TIMEOUT, so this reads the kernel's table of connections.
import { readFile } from "node:fs/promises";
import { SocketAddress } from "node:net";
import { endianness } from "node:os";
import { performance } from "node:perf_hooks";
import { holdRenewalMs, silentRetransmits } from "./limits.js";

/** Captures the remote address and port, and the count, of a connection that is retransmitting. */
const retransmitting = / (\w+):(\w{4}) 01 \w+:\w+ 01:\w+ (\w+) /g;

export class SilentPeers {
  private peers = new Set<string>();
  private askedAt = -Infinity;

  constructor(everyMs: number, stopping: AbortSignal) {
    const timer: NodeJS.Timeout = setTimeout(async () => {
      // A table of many connections is costly, so it is read only while leases are being renewed.
      this.peers = new Set(
        performance.now() - this.askedAt < 2 * holdRenewalMs ? await readSilentPeers() : [],
      );
      if (!stopping.aborted) timer.refresh();
    }, everyMs).unref();
  }

  has(peer: string): boolean {
    this.askedAt = performance.now();
    return this.peers.has(peer);
  }
}

/** In the form of `peerOf`. Other systems have no such table, and a Linux without IPv6 has only one. */
async function readSilentPeers(): Promise<string[]> {
  const tables = await Promise.all(
    ["tcp", "tcp6"].map((table) => readFile(`/proc/net/${table}`, "latin1").catch(() => "")),
  );
  return [...tables.join("").matchAll(retransmitting)]
    .filter(([, , , count]) => Number(`0x${count}`) >= silentRetransmits)
    .map(([, address = "", port]) => `${addressOf(address)}:${Number(`0x${port}`)}`);
}

/** The table writes an address as 32-bit words, in the machine's byte order. */
function addressOf(words: string): string {
  const bytes = Buffer.from(words, "hex");
  if (endianness() === "LE") bytes.swap32();
  if (bytes.length === 4) return bytes.join(".");
  const address = bytes.toString("hex").replace(/.{4}(?!$)/g, "$&:");
  return new SocketAddress({ address, family: "ipv6" }).address;
}
