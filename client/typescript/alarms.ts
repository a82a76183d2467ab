import { type Clock, clearTimeout, setImmediate, setTimeout } from "./clock.js";

export interface Alarm extends HeapItem {
  ring(): void;
}

/** Timers stop while the machine is suspended, so a long one would ring late after it wakes. */
const maxSleepMs = 250;

/** Any number of deadlines on one timer, which doesn't keep the process alive. */
export class Alarms<T extends Alarm> {
  readonly #heap = new Heap<T>();
  #timer: NodeJS.Timeout | undefined;
  #wakesAt = Infinity;

  constructor(private readonly clock: Clock) {}

  get all(): readonly T[] {
    return this.#heap.items;
  }

  set(alarm: T, dueAt: number): void {
    alarm.dueAt = dueAt;
    this.#heap.put(alarm);
    if (dueAt < this.#wakesAt) this.#sleepUntil(dueAt);
  }

  /** Leaves the timer running. A needless wake-up now and then costs less than resetting it each time. */
  clear(alarm: T): void {
    this.#heap.remove(alarm);
  }

  #sleepUntil(time: number): void {
    clearTimeout(this.#timer);
    this.#wakesAt = time;
    const delayMs = Math.min(Math.max(Math.ceil(time - this.clock.now()), 1), maxSleepMs);
    // After a pause of this process, answers that have arrived are read before anything is overdue.
    this.#timer = setTimeout(() => setImmediate(() => this.#ringDue()), delayMs).unref();
  }

  #ringDue(): void {
    const now = this.clock.now();
    for (let next = this.all[0]; next && next.dueAt <= now; next = this.all[0]) {
      this.#heap.remove(next);
      next.ring();
    }
    this.#wakesAt = Infinity;
    if (this.all[0]) this.#sleepUntil(this.all[0].dueAt);
  }
}

export interface HeapItem {
  dueAt: number;
  /** Its index in the heap, or -1 outside it. */
  slot: number;
}

/** A binary heap, earliest first, from which any item can be taken out. */
export class Heap<T extends HeapItem> {
  readonly items: T[] = [];

  /** Adds the item, or moves it after a change to its `dueAt`. */
  put(item: T): void {
    if (item.slot < 0) item.slot = this.items.push(item) - 1;
    this.#settle(item, item.slot);
  }

  remove(item: T): void {
    if (item.slot < 0) return;
    const last = this.items.pop() as T;
    if (last !== item) this.#settle(last, item.slot);
    item.slot = -1;
  }

  #settle(item: T, from: number): void {
    let slot = from;
    while (slot > 0) {
      const parent = this.items[(slot - 1) >> 1] as T;
      if (parent.dueAt <= item.dueAt) break;
      slot = this.#move(parent, slot);
    }
    while (2 * slot + 1 < this.items.length) {
      const left = this.items[2 * slot + 1] as T;
      const right = this.items[2 * slot + 2];
      const child = right && right.dueAt < left.dueAt ? right : left;
      if (child.dueAt >= item.dueAt) break;
      slot = this.#move(child, slot);
    }
    this.#move(item, slot);
  }

  /** Returns the slot that the item left. */
  #move(item: T, slot: number): number {
    const vacated = item.slot;
    this.items[slot] = item;
    item.slot = slot;
    return vacated;
  }
}
