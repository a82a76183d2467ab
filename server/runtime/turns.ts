import Denque from "denque";

/** A queue for each source. The sources take turns, so a long queue doesn't delay the others. */
export class Turns<Item> {
  private readonly queues = new Map<unknown, Denque<Item>>();
  private readonly sources = new Denque<unknown>();

  /** The first item of the source whose turn it is. */
  get next(): Item | undefined {
    return this.queues.get(this.sources.peekFront())?.peekFront();
  }

  add(source: unknown, item: Item): void {
    const queue = this.queues.get(source);
    if (queue) queue.push(item);
    else {
      this.queues.set(source, new Denque([item]));
      this.sources.push(source);
    }
  }

  /** Removes the next item, and ends its source's turn. */
  take(): Item | undefined {
    const source = this.sources.peekFront();
    const queue = this.queues.get(source);
    if (!queue) return undefined;
    const item = queue.shift();
    if (queue.isEmpty()) this.queues.delete(this.sources.shift());
    else this.pass();
    return item;
  }

  /** Ends the turn of the next item's source, and leaves the item. */
  pass(): void {
    this.sources.push(this.sources.shift());
  }
}
