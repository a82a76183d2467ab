// The clients in other languages, through the drivers of the conformance suite.
import { Driver } from "../../conformance/drivers/driver.js";
import type { Language } from "../../conformance/drivers/languages.js";
import { RemoteClient, type RemoteHold } from "../../conformance/drivers/remote-client.js";
import { now } from "../history.js";
import type { Held, Locker } from "./locker.js";

export function drivenLocker(language: Language, address: string[]): Locker {
  /** A client with no background needs a process for each lock in use, as in a pool of workers. */
  const free: Promise<RemoteClient>[] = [];
  const open = (): Promise<RemoteClient> => RemoteClient.open(new Driver(language), { address });
  const shared = language.background ? open() : undefined;
  const borrow = (): Promise<RemoteClient> => shared ?? free.pop() ?? open();
  const giveBack = (client: Promise<RemoteClient>): unknown => shared ?? free.push(client);

  return {
    async acquire({ name, maxHolders, ttlMs, waitMs }, { id: owner }) {
      const mode = maxHolders === undefined ? { shared: true } : maxHolders > 1 && { maxHolders };
      const client = borrow();
      try {
        const lease = await (await client).acquire(name, { ttlMs, waitMs, owner, ...mode });
        return await follow(lease.keepRenewed(), ttlMs, () => giveBack(client));
      } catch (error) {
        giveBack(client);
        throw error;
      }
    },
    async waiters() {
      throw new Error("only the TypeScript clients count waiters");
    },
    close: async () => (await shared)?.close(),
  };
}

/**
 * The hold lasts for as long as the client claims that its lease does. A report of the loss alone could
 * come late through the pipe, and show an overlap that no caller of that client would have seen.
 */
async function follow(lease: RemoteHold, ttlMs: number, afterRelease: () => void): Promise<Held> {
  const loss = new AbortController();
  let deadline = 0;
  let expiry: NodeJS.Timeout | undefined;
  const ask = async (): Promise<void> => {
    const askedAt = now();
    deadline = Math.max(deadline, askedAt + (await lease.remainingMs()));
    clearTimeout(expiry);
    expiry = setTimeout(() => loss.abort(), deadline - now());
  };
  await ask();
  if (deadline <= now()) loss.abort();
  const asking = setInterval(ask, ttlMs / 8);
  void lease.lost.then(() => loss.abort());
  return {
    fencingToken: lease.fencingToken,
    signal: loss.signal,
    remainingMs: () => deadline - now(),
    release() {
      clearInterval(asking);
      return lease.release().finally(afterRelease);
    },
  };
}
