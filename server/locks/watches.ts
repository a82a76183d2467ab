import { createHash } from "node:crypto";
import * as limits from "../limits.js";
import { sleep } from "../runtime/clock.js";
import type { Call } from "./call.js";
import type { CoreContext } from "./context.js";
import type { Mirror } from "./mirror.js";
import { asRefusal, cutOffRefusal, endedRefusal } from "./refusals.js";
import type { Partition } from "./store.js";
import type { LockInfo, Watched, WatchRequest } from "./types.js";

/** A hash of the lock's holders, and of which leases are ending. Every gateway computes the same one. */
export function versionOf({ holders, holderCount }: LockInfo): string {
  const listed = holders.map(({ fencingToken, ending }) => `${fencingToken}${ending ? "-" : "+"}`).join("");
  const unlisted = Math.max(holderCount - limits.holdersInInspect, 0);
  return createHash("sha1").update(`${listed}${unlisted}`).digest("hex").slice(0, 16);
}

interface Watcher {
  readonly version: string;
  finish(outcome: { changed?: Watched } | { error: unknown }): void;
}

interface Look {
  /** It isn't sent yet, so it will show what any caller so far must see. */
  isOpen: boolean;
  /** Undefined if Redis can't answer yet. */
  readonly seen: Promise<Watched | undefined>;
  /** Resolves when the lock's next look may be sent. */
  readonly rested: Promise<void>;
}

/**
 * The calls that wait for a lock's holders to change, in one partition. The mirror reports a change, and a
 * "look" then inspects the lock in Redis. A lock gets at most one look in a tick, for all its watchers.
 */
export class Watches {
  private readonly byName = new Map<string, Set<Watcher>>();
  /** The locks to look at, and from when. */
  private readonly due = new Map<string, number>();
  private readonly looking = new Set<string>();
  private readonly latest = new Map<string, Look>();
  private lastSerial = 0;

  constructor(
    private readonly partition: Partition,
    private readonly mirror: Mirror,
    private readonly context: CoreContext,
  ) {}

  /** Resolves with the lock once its version differs, or with nothing when the wait ends. */
  wait(request: WatchRequest, call: Call): Promise<Watched | undefined> {
    const { name, version, waitMs } = request;
    const { clock, quota } = this.context;
    if (call.ended) throw endedRefusal(call);
    quota.waiters.check(request);
    const serial = ++this.lastSerial;
    return new Promise((resolve, reject) => {
      const watchers = this.byName.get(name) ?? new Set();
      const finish: Watcher["finish"] = (outcome) => {
        if (!watchers.delete(watcher)) return;
        if (watchers.size === 0) this.byName.delete(name);
        timer.cancel();
        quota.watchers--;
        quota.waiters.count(request, serial, -1);
        if ("error" in outcome) reject(outcome.error);
        else resolve(outcome.changed);
      };
      const watcher = { version, finish };
      const leftMs = call.endOfWait(waitMs) - clock.now();
      const timer = clock.after(Math.max(Math.ceil(leftMs), 0), () => finish({}));
      call.onEnd(() => finish({ error: endedRefusal(call) }));
      quota.watchers++;
      quota.waiters.count(request, serial, 1);
      this.byName.set(name, watchers.add(watcher));
      this.changed(name);
    });
  }

  /** The lock as it is now. Callers that come during one look share the next. */
  current(name: string): Promise<Watched | undefined> {
    const before = this.latest.get(name);
    if (before?.isOpen) return before.seen;
    const seen = Promise.resolve(before?.rested).then(async () => {
      look.isOpen = false;
      const lock = await this.inspect(name, limits.holdersInList);
      return lock && { lock, version: versionOf(lock) };
    });
    const rest = async (): Promise<void> => {
      const { holderCount = 0 } = (await seen.catch(() => undefined))?.lock ?? {};
      if (holderCount > limits.holdersInQuickLook) await sleep(this.context.clock, limits.lookRestMs);
      if (this.latest.get(name) === look) this.latest.delete(name);
    };
    const look: Look = { isOpen: true, seen, rested: rest() };
    this.latest.set(name, look);
    return seen;
  }

  changed(name: string): void {
    if (this.byName.size > 0 && this.byName.has(name)) this.due.set(name, 0);
  }

  /** Call it after each successful tick, unless a recovery is going on. */
  lookAtDue(now: number): void {
    for (const [name, dueAt] of this.due) {
      if (dueAt > now || this.looking.has(name)) continue;
      this.due.delete(name);
      const watchers = this.byName.get(name);
      // Copies the set: a watcher that arrives during the look may know a later state than the look shows.
      if (watchers) void this.look(name, [...watchers]);
    }
  }

  /** This gateway hears of no change, so its watchers should go to another. */
  cutOff(): void {
    const error = cutOffRefusal();
    for (const watchers of this.byName.values()) for (const { finish } of watchers) finish({ error });
  }

  private async look(name: string, watchers: readonly Watcher[]): Promise<void> {
    this.looking.add(name);
    try {
      const changed = await this.current(name);
      if (!changed) return this.changed(name);
      const { lock, version } = changed;
      for (const watcher of watchers) if (watcher.version !== version) watcher.finish({ changed });
      // The mirror can't report the end of a lease that it doesn't have. If there is one, look again.
      const mirrored = lock.holders.filter(({ fencingToken }) => this.mirror.has(fencingToken)).length;
      if (mirrored === lock.holderCount || this.due.has(name)) return;
      const crowded = lock.holderCount > limits.holdersInInspect;
      this.due.set(name, crowded ? this.context.clock.now() + limits.crowdedLookMs : 0);
    } catch (error) {
      for (const { finish } of watchers) finish({ error: asRefusal(error) });
    } finally {
      this.looking.delete(name);
    }
  }

  /** Asks for a few holders first, so that many looks fit in one batch. It asks again if there are more. */
  private async inspect(name: string, maxHolders: number): Promise<LockInfo | undefined> {
    const input = { name, leaseToken: "", maxHolders, maxWaiters: limits.waitersInInspect };
    const result = await this.partition.run("inspect", input);
    if (result.status === "later") return undefined;
    const whole = result.lock.holderCount <= maxHolders || maxHolders === limits.holdersInInspect;
    return whole ? result.lock : this.inspect(name, limits.holdersInInspect);
  }
}
