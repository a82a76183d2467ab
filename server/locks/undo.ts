import type { AttemptKey, Partition } from "./store.js";

/** Takes back places and grants that nobody heard of, and keeps trying until that is confirmed. */
export class Undo {
  private readonly failed: AttemptKey[] = [];
  private running = 0;

  constructor(private readonly partition: Partition) {}

  get idle(): boolean {
    return this.running === 0 && this.failed.length === 0;
  }

  /** Call it only after the attempt's own operations have ended. */
  async run(key: AttemptKey): Promise<void> {
    this.running++;
    const result = await this.partition.run("undo", key).catch(() => undefined);
    this.running--;
    if (!result || result.status === "later") this.failed.push(key);
  }

  retry(): void {
    for (const key of this.failed.splice(0)) void this.run(key);
  }
}
