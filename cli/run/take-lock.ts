import { type Lease, type LockClient, LockError } from "../../client/typescript/index.js";
import { maxWaitMs } from "../../server/limits.js";
import { explain, say } from "../messages.js";
import { lockDigest, now } from "./guard-protocol.js";
import { lineage, listProcesses } from "./processes.js";
import type { RunFlags } from "./usage.js";

/** A lease of our own, or that of an enclosing `run`, whose guard is then the `lender`. */
export type Held = Pick<Lease, "name" | "fencingToken" | "remainingMs" | "release"> &
  Partial<{ signal: AbortSignal; lender: number }>;
type LockRequest = RunFlags & { giveUp: AbortController };

export async function takeLock(client: LockClient, name: string, flags: LockRequest): Promise<Held> {
  const { ttl: ttlMs, shared, maxHolders, owner, longLived, wait = Infinity, giveUp } = flags;
  const { signal } = giveUp;
  const options = { ttlMs, mode: shared && "shared", maxHolders, owner, longLived, signal } as const;
  const giveUpAt = now() + (flags.nonblock ? 0 : wait);
  // The client can wait for up to an hour, or for ever. A wait between those needs our own timer.
  if (wait > maxWaitMs && wait < Infinity) setTimeout(() => giveUp.abort(), wait);
  const guards = lineage(process.pid).filter(({ title }) => title[1] === lockDigest(name));
  const guardOf = (token: number): number =>
    guards.findLast(({ title }) => title[2] === `${token}`)?.pid ?? 0;
  const why = `an enclosing run holds ${JSON.stringify(name)}, so this one would wait for ever`;

  for (let outages = 0; ; outages++) {
    try {
      // The same name at another gateway may be another lock, so ask who holds this one.
      const { holders = [], queue = [] } = guards.length > 0 ? await client.inspect(name) : {};
      const enclosing = holders.filter(({ fencingToken }) => guardOf(fencingToken));
      const { mode, fencingToken = 0 } = enclosing[0] ?? {};
      const lender = guardOf(fencingToken);
      if (lender && shared && mode !== "exclusive") {
        // A writer in the queue waits for the enclosing run, and so for us. The lender kills us in time.
        const remainingMs = (): number => (listProcesses(lender).length > 0 ? ttlMs : 0);
        const borrowed: Held = { name, fencingToken, lender, remainingMs, release: async () => true };
        return (await client.tryAcquire(name, options)) ?? borrowed;
      }
      const isFull = [options, ...enclosing].some(
        (each) => enclosing.length >= (each.maxHolders || Infinity),
      );
      const hasWriter = !maxHolders || [...enclosing, ...queue].some((each) => each.mode === "exclusive");
      if (lender && (isFull || hasWriter) && giveUpAt === Infinity)
        throw new LockError("INVALID_ARGUMENT", why);
      const leftMs = Math.max(0, Math.ceil(giveUpAt - now()));
      return await client.acquire(name, { ...options, waitMs: leftMs > maxWaitMs ? Infinity : leftMs });
    } catch (error) {
      const hasTime = giveUpAt < Infinity && now() < giveUpAt && !signal.aborted;
      if (!hasTime || (error as LockError).code !== "UNAVAILABLE") throw error;
      if (outages === 0) say(`${explain(error)}; trying until -w has passed`);
    }
  }
}
