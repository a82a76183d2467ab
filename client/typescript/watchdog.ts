import { Alarms } from "./alarms.js";
import { Heap, type HeapItem } from "./heap.js";
import type { HeldLease } from "./lease.js";
import { maxRenewalsInFlight } from "./timing.js";

interface Turn extends HeapItem {
  lease: HeldLease;
}

/** Times all the leases of a client, and paces their renewals: the one that ends first goes first. */
export class Watchdog {
  /** Every lease that is held has an alarm: for its next renewal, or else for its end. */
  readonly leases = new Alarms<HeldLease>();
  readonly #turns = new Heap<Turn>();
  readonly #queued = new Set<HeldLease>();
  #inFlight = 0;

  renewSoon(lease: HeldLease): void {
    if (this.#queued.has(lease)) return;
    this.#queued.add(lease);
    this.#turns.put({ lease, dueAt: lease.safeUntil, slot: -1 });
    this.#startRenewals();
  }

  #startRenewals(): void {
    while (this.#inFlight < maxRenewalsInFlight) {
      const turn = this.#turns.items[0];
      if (!turn) return;
      this.#turns.remove(turn);
      this.#queued.delete(turn.lease);
      this.#inFlight++;
      void turn.lease.keepUp().then(() => {
        this.#inFlight--;
        this.#startRenewals();
      });
    }
  }
}
