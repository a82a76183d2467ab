import { AsyncResource } from "node:async_hooks";
import { types } from "node:util";
import { cancelledError } from "./acquire.js";
import { type Alarm, Alarms } from "./alarms.js";
import { realTime } from "./clock.js";
import { invalid, LockError } from "./errors.js";
import { abortSignal, count, defaultWaitMs, knownOptions, lockName, requestFrom } from "./options.js";
import { onAbort } from "./signals.js";
import type { AcquireOptions, Batcher, BatcherOptions, BatchWork, Lease } from "./types.js";

const defaultMaxItems = 100;

type WithLock = <T>(name: string, options: AcquireOptions, work: (lease: Lease) => Promise<T>) => Promise<T>;

interface Caller<Item, Result> {
  readonly item: Item;
  readonly waitsUntil: number;
  readonly resolve: (result: Result) => void;
  readonly reject: (error: unknown) => void;
  stopListening?: () => void;
}

/** What the lines of one batcher share. */
interface Shared<Item, Result> {
  readonly withLock: WithLock;
  readonly work: BatchWork<Item, Result>;
  readonly options: AcquireOptions & { waitMs: number };
  readonly maxItems: number;
  readonly lines: Map<string, Line<Item, Result>>;
  readonly alarms: Alarms<Line<Item, Result>>;
  /** The work serves many callers, so it must not see one caller's AsyncLocalStorage, such as its transaction. */
  readonly scope: AsyncResource;
}

export function batcher<Item, Result>(
  withLock: WithLock,
  work: BatchWork<Item, Result>,
  given: BatcherOptions | undefined,
): Batcher<Item, Result> {
  if (typeof work !== "function") throw invalid("batcher needs a function as its first argument");
  const { maxItems, ...options } = knownOptions(given, [
    "maxItems",
    "ttlMs",
    "waitMs",
    "maxWaiters",
    "owner",
  ]);
  const shared: Shared<Item, Result> = {
    withLock,
    work,
    // This checks the other options too, so that a bad one fails now and not at the first call.
    options: { ...options, waitMs: requestFrom("any", options, defaultWaitMs).waitMs },
    maxItems: count("maxItems", maxItems ?? defaultMaxItems, 1_000_000),
    lines: new Map(),
    alarms: new Alarms(realTime),
    scope: new AsyncResource("FencelineBatcher"),
  };
  return (name, item, callOptions) =>
    new Promise((resolve, reject) => {
      const signal = abortSignal(knownOptions(callOptions, ["signal"]).signal);
      const line = shared.lines.get(name) ?? new Line(lockName(name), shared);
      if (signal?.aborted) throw cancelledError({ name, signal });
      line.add({ item, waitsUntil: realTime.now() + shared.options.waitMs, resolve, reject }, signal);
    });
}

/**
 * The callers of one name whose batch hasn't started, oldest first. They share one place in the lock's queue.
 * A line ends when it is empty. So a caller that comes while a batch works starts a new one, and queues at once.
 */
class Line<Item, Result> implements Alarm {
  dueAt = 0;
  slot = -1;
  readonly #callers = new Set<Caller<Item, Result>>();
  /** Gives up the place. Undefined while the line has none. */
  #place: AbortController | undefined;

  constructor(
    private readonly name: string,
    private readonly shared: Shared<Item, Result>,
  ) {}

  add(caller: Caller<Item, Result>, signal: AbortSignal | undefined): void {
    const { name, shared } = this;
    if (signal)
      caller.stopListening = onAbort(signal, () => this.#refuse(caller, cancelledError({ name, signal })));
    if (this.#callers.add(caller).size > 1) return;
    shared.lines.set(name, this);
    // The gateway times this first wait. A timer here could call a free lock busy while the client connects.
    void shared.scope.runInAsyncScope(() => this.#takeTurn());
  }

  /** Ends the waits that are over. */
  ring(): void {
    const now = realTime.now();
    for (const caller of this.#callers) {
      if (caller.waitsUntil > now) {
        this.shared.alarms.set(this, caller.waitsUntil);
        return;
      }
      const message = `${JSON.stringify(this.name)} was still taken after ${this.shared.options.waitMs} ms`;
      this.#refuse(caller, new LockError("BUSY", message));
    }
  }

  async #takeTurn(): Promise<void> {
    const { withLock, work, options } = this.shared;
    const place = new AbortController();
    this.#place = place;
    const waitsUntil = realTime.now() + options.waitMs;
    let batch: Caller<Item, Result>[] | undefined;
    try {
      const outcomes = await withLock(this.name, { ...options, signal: place.signal }, async (lease) => {
        batch = this.#nextBatch();
        return batch.length > 0 ? outcomesOf(work, lease, batch) : [];
      });
      batch?.forEach(({ resolve, reject }, index) => {
        const outcome = outcomes[index] as PromiseSettledResult<Result | Error>;
        if (outcome.status === "rejected") reject(outcome.reason);
        else if (isError(outcome.value)) reject(outcome.value);
        else resolve(outcome.value);
      });
    } catch (error) {
      if (batch) for (const { reject } of batch) reject(error);
      else this.#turnFailed(error as LockError, waitsUntil);
    }
  }

  #nextBatch(): Caller<Item, Result>[] {
    this.#place = undefined;
    // After a pause of this process, the grant may be read before the alarm rings.
    if (this.slot >= 0) this.ring();
    const batch: Caller<Item, Result>[] = [];
    for (const caller of this.#callers) {
      this.#remove(caller);
      if (batch.push(caller) === this.shared.maxItems) break;
    }
    this.#queueAgain();
    return batch;
  }

  #turnFailed(error: LockError, waitedUntil: number): void {
    this.#place = undefined;
    for (const caller of this.#callers) {
      // A caller that came after the Acquire was sent has some of its wait left.
      if (error.code === "BUSY" && caller.waitsUntil > waitedUntil) break;
      this.#refuse(caller, error);
    }
    this.#queueAgain();
  }

  /** Each batch takes a new place at the end of the queue, so other processes get their turns. */
  #queueAgain(): void {
    this.ring();
    if (this.#callers.size > 0) void this.#takeTurn();
  }

  #refuse(caller: Caller<Item, Result>, error: LockError): void {
    this.#remove(caller);
    caller.reject(error);
  }

  #remove(caller: Caller<Item, Result>): void {
    caller.stopListening?.();
    this.#callers.delete(caller);
    if (this.#callers.size > 0) return;
    this.shared.lines.delete(this.name);
    this.shared.alarms.clear(this);
    this.#place?.abort();
  }
}

async function outcomesOf<Item, Result>(
  work: BatchWork<Item, Result>,
  lease: Lease,
  batch: readonly Caller<Item, Result>[],
): Promise<PromiseSettledResult<Result | Error>[]> {
  // Frozen, because work that sorted it would give callers each other's results.
  const results = await work(lease, Object.freeze(batch.map(({ item }) => item)));
  // A promise among the results is work that still runs, so it too must end under the lease.
  const outcomes = Array.isArray(results) ? await Promise.allSettled(results) : undefined;
  if (outcomes?.length === batch.length) return outcomes;
  const got = outcomes ? `an array of ${outcomes.length}` : "no array";
  throw invalid(
    `the batcher's work has run, but returned ${got}: it must return ${batch.length}, one for each item`,
  );
}

/** Under Jest, Node's own errors are no instances of the test's Error. */
function isError(value: unknown): value is Error {
  return value instanceof Error || types.isNativeError(value);
}
