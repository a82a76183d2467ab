import type { Clock } from "../clock.js";
import * as limits from "../limits.js";
import type { Notes } from "./notes.js";
import type { AttemptKey, Partition } from "./store.js";

/** Takes back places and grants that nobody heard of, and keeps trying until Redis has done it. */
export class Undo {
  private failed: { key: AttemptKey; pointlessAt: number }[] = [];
  private running = 0;

  constructor(
    private readonly partition: Partition,
    private readonly notes: Notes,
    private readonly clock: Clock,
  ) {}

  get idle(): boolean {
    return this.running === 0 && this.failed.length === 0;
  }

  /** Call it only after the attempt's own operations have ended, or this could overtake them. */
  add(key: AttemptKey, ttlMs: number): void {
    void this.run(key, this.clock.now() + limits.placeMs + ttlMs);
  }

  retry(): void {
    const now = this.clock.now();
    for (const { key, pointlessAt } of this.failed.splice(0)) {
      if (now < pointlessAt) void this.run(key, pointlessAt);
    }
  }

  private async run(key: AttemptKey, pointlessAt: number): Promise<void> {
    this.running++;
    const result = await this.partition.run("undo", key).catch(() => undefined);
    this.running--;
    if (!result || result.status === "later") this.failed.push({ key, pointlessAt });
    else if (result.status === "undone") this.notes.drop(result.fencingToken);
  }
}
