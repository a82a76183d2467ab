import { Turns } from "../runtime/turns.js";

/** Runs a few tasks at a time. The rest wait, and their sources take turns. */
export class ConcurrencyLimit {
  private readonly waiting = new Turns<() => void>();

  constructor(private free: number) {}

  /** If there is room, the task starts before this returns. */
  async run<T>(source: object, task: () => Promise<T>): Promise<T> {
    if (this.free > 0) this.free--;
    else await new Promise<void>((resolve) => this.waiting.add(source, resolve));
    try {
      return await task();
    } finally {
      const next = this.waiting.take();
      if (next) next();
      else this.free++;
    }
  }
}
