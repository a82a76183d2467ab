import { createHash } from "node:crypto";

/** Choices that follow from a seed. */
export class Random {
  private drawn = 0;

  constructor(private readonly seed: string) {}

  /** A whole number from `low` to `high`, both included. */
  between(low: number, high: number): number {
    const bits = createHash("sha256")
      .update(`${this.seed}/${this.drawn++}`)
      .digest()
      .readUInt32BE();
    return low + (bits % (high - low + 1));
  }

  pick<T>(choices: readonly T[]): T {
    return choices[this.between(0, choices.length - 1)] as T;
  }

  shuffled<T>(items: readonly T[]): T[] {
    const left = [...items];
    return items.flatMap(() => left.splice(this.between(0, left.length - 1), 1));
  }
}
