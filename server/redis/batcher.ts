import * as limits from "../limits.js";
import type { Clock, Timer } from "../runtime/clock.js";
import { Backlog, type Operation } from "./backlog.js";

/**
 * Gathers the operations of one turn of the event loop into a batch, and keeps several batches in flight.
 * `send` never rejects. It resolves with a function that hands out the batch's results. Those functions run
 * in the order of sending, so a release is never seen before an earlier renewal.
 */
export class Batcher<Item extends Operation> {
  /** The batch that is being filled. It has items only if it may be sent now, and the backlog is empty. */
  private batch: Item[] = [];
  private weight = 0;
  private readonly backlog = new Backlog<Item>();
  private inFlight = 0;
  private scheduled = false;
  /** Whether the batch has an item that may not linger. */
  private isUrgent = false;
  private lingering: Timer | undefined;
  private delivered: Promise<void> = Promise.resolve();

  constructor(
    private readonly clock: Clock,
    private readonly send: (batch: Item[]) => Promise<() => void>,
  ) {}

  /** A batch waits briefly for more if all its items can linger. That halves a busy lock's script calls. */
  add(item: Item, canLinger: boolean): void {
    this.isUrgent ||= !canLinger;
    if (this.backlog.size > 0 || this.inFlight === limits.batchesInFlight) this.backlog.add(item);
    // A full batch leaves at once, so that Redis works while the next is read.
    else if (this.fill(item) >= limits.callBatchSize) this.sendBatch();
    else this.schedule();
  }

  /** Returns the batch's weight. */
  private fill(item: Item): number {
    this.batch.push(item);
    this.weight += item.weight;
    return this.weight;
  }

  private schedule(): void {
    if (this.scheduled) return;
    this.scheduled = true;
    this.clock.soon(() => {
      this.scheduled = false;
      if (this.isUrgent || this.batch.length === 0) this.flush();
      else this.lingering ??= this.clock.after(limits.lingerMs, () => this.flush());
    });
  }

  private flush(): void {
    const { backlog } = this;
    if (this.batch.length > 0) this.sendBatch();
    while (backlog.size > 0 && this.inFlight < limits.batchesInFlight) {
      const most = Math.max(limits.callBatchSize, Math.min(backlog.size / 2, limits.backlogBatchSize));
      while (backlog.size > 0 && this.weight < most) this.fill(backlog.take());
      this.sendBatch();
    }
  }

  private sendBatch(): void {
    const { batch } = this;
    this.batch = [];
    this.weight = 0;
    this.isUrgent = false;
    this.lingering?.cancel();
    this.lingering = undefined;
    this.inFlight++;
    this.delivered = this.deliver(this.delivered, this.send(batch));
  }

  private async deliver(earlier: Promise<void>, sent: Promise<() => void>): Promise<void> {
    await earlier;
    (await sent)();
    this.inFlight--;
    if (this.backlog.size > 0) this.schedule();
  }
}
