import type { Clock } from "../clock.js";
import * as limits from "../limits.js";

/**
 * Sends everything that is ready in one turn of the event loop together, with no timer, and several
 * batches at a time. `send` never rejects; it gives the step that hands out a batch's results, and
 * those steps run in the order of sending, so that a release is never seen before its renewal.
 */
export class Batcher<Item extends { weight: number }> {
  private readonly queue: Item[] = [];
  private inFlight = 0;
  private scheduled = false;
  private delivered: Promise<void> = Promise.resolve();

  constructor(
    private readonly clock: Clock,
    private readonly batchWeight: number,
    private readonly send: (batch: Item[]) => Promise<() => void>,
  ) {}

  add(item: Item): void {
    // A full batch leaves at once, so that Redis works while the next is read.
    if (this.queue.push(item) === this.batchWeight) this.flush();
    else this.schedule();
  }

  private schedule(): void {
    if (this.scheduled) return;
    this.scheduled = true;
    this.clock.soon(() => {
      this.scheduled = false;
      this.flush();
    });
  }

  private flush(): void {
    while (this.queue.length > 0 && this.inFlight < limits.batchesInFlight) {
      const most = Math.max(this.batchWeight, Math.min(this.queue.length / 2, limits.backlogBatchSize));
      let count = 0;
      for (let weight = 0; weight < most && count < this.queue.length; count++) {
        weight += (this.queue[count] as Item).weight;
      }
      this.inFlight++;
      this.delivered = this.deliver(this.delivered, this.send(this.queue.splice(0, count)));
    }
  }

  private async deliver(earlier: Promise<void>, sent: Promise<() => void>): Promise<void> {
    await earlier;
    (await sent)();
    this.inFlight--;
    if (this.queue.length > 0) this.schedule();
  }
}
