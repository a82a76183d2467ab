import { Alarms } from "../alarms.js";
import { realTime } from "../clock.js";
import { status } from "../errors.js";
import type * as proto from "../messages.js";
import { type Cancel, InMemoryLock, type Reply } from "./lock.js";

const holdersListed = 10;

/** Answers the operations that the client sends, as a gateway that never fails would. */
export class InMemoryGateway {
  readonly #locks = new Map<string, InMemoryLock>();
  readonly #alarms = new Alarms<InMemoryLock>(realTime);

  lock(name: string): InMemoryLock {
    const lock = this.#locks.get(name) ?? new InMemoryLock(name, this.#alarms);
    this.#locks.set(name, lock);
    return lock;
  }

  /** Replies once: now, or when a wait ends. */
  serve(operation: proto.Operation__Output, reply: Reply): Cancel | undefined {
    const { acquire, watch } = operation;
    const field = fieldWithBadText(operation);
    if (field) {
      reply({ code: status.INVALID_ARGUMENT, message: `${field} must be valid UTF-8 without U+FFFD` });
    } else if (acquire) return this.lock(acquire.name).acquire(acquire, reply);
    else if (watch) return this.lock(watch.name).watch(watch, reply);
    else reply(this.#answer(operation));
    return undefined;
  }

  #answer({ renew, release, forceRelease, inspect, listLocks, top }: proto.Operation__Output): proto.Answer {
    if (renew) return this.lock(renew.name).renew(renew);
    if (release) return { release: this.lock(release.name).release(release) };
    if (forceRelease) return { forceRelease: this.lock(forceRelease.name).revoke(forceRelease) };
    if (inspect) return { inspect: { lock: this.lock(inspect.name).inspect() } };
    if (listLocks) return { listLocks: { locks: this.#list(listLocks.prefix) } };
    if (top) return { top: { locks: this.#top(top), gateways: 1 } };
    return {};
  }

  #list(prefix: string): proto.LockInfo[] {
    return this.#under(prefix)
      .map((lock) => ({ ...lock.inspect(holdersListed), queue: [] }))
      .filter(({ holderCount }) => holderCount > 0);
  }

  #top({ prefix, limit }: proto.TopRequest__Output): proto.LockActivity[] {
    const all = this.#under(prefix).map((lock) => lock.activity());
    const leaders = (["waitedMs", "refusals", "heldMs"] as const).flatMap((measure) =>
      all
        .filter((lock) => lock[measure] > 0)
        .sort((a, b) => b[measure] - a[measure])
        .slice(0, limit),
    );
    return [...new Set(leaders)].sort(
      (a, b) =>
        b.waits + b.refusals - (a.waits + a.refusals) || b.waitedMs - a.waitedMs || b.heldMs - a.heldMs,
    );
  }

  /** In the byte order of their names. */
  #under(prefix: string): InMemoryLock[] {
    return [...this.#locks.values()]
      .filter(({ name }) => name.startsWith(prefix))
      .sort((a, b) => Buffer.compare(Buffer.from(a.name), Buffer.from(b.name)));
  }
}

/** The client checks every other limit of the contract itself. */
function fieldWithBadText(operation: proto.Operation__Output): string | undefined {
  const { name, prefix }: { name?: string; prefix?: string } = Object(
    operation.request && operation[operation.request],
  );
  if (name?.includes("\uFFFD")) return "name";
  return prefix?.includes("\uFFFD") ? "prefix" : undefined;
}
