/** Runs a few tasks at a time, and the rest in their order of arrival. */
export class ConcurrencyLimit {
  private readonly queue: (() => void)[] = [];

  constructor(private free: number) {}

  /** If there is room, the task starts before this returns. */
  async run<T>(task: () => Promise<T>): Promise<T> {
    if (this.free > 0) this.free--;
    else await new Promise<void>((resolve) => this.queue.push(resolve));
    try {
      return await task();
    } finally {
      const next = this.queue.shift();
      if (next) next();
      else this.free++;
    }
  }
}
