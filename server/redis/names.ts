// Looks host names up, so that slow or failing DNS delays a connection as little as it can.

import * as limits from "../limits.js";
import type { Clock, Timer } from "../runtime/clock.js";

/** How the error starts while a name's first look-up is under way. */
export const stillLookingUp = "DNS is still looking up";

export interface Resolution {
  ips: readonly string[];
  /** DNS has yet to answer, or has failed. So the name may lead elsewhere by now. */
  inDoubt: boolean;
}

interface Name {
  host: string;
  /** The last good answer. */
  ips: readonly string[] | undefined;
  /** Set if the last look-up failed. */
  error: Error | undefined;
  /** Set during a look-up. It resolves at the look-up's end, or once that has taken `lookUpPatienceMs`. */
  patience: Promise<void> | undefined;
  endedAt: number;
  freshUntil: number;
}

/**
 * Node runs only two look-ups at a time, and can't cancel one. So each name has at most one in flight, and
 * those that can wait share one turn, which leaves the other for a name that a connection needs. Nothing here
 * runs by itself: callers ask again and again, so the look-ups stop when they do.
 */
export class Names {
  private readonly names = new Map<string, Name>();
  private readonly queue = new Set<Name>();
  private turnIsTaken = false;

  constructor(
    private readonly clock: Clock,
    private readonly lookUp: (host: string) => Promise<string[]>,
  ) {}

  /** Takes `lookUpPatienceMs` at most. `standIn` is the IP address to use if DNS has only ever failed. */
  async resolve(host: string, standIn?: string): Promise<Resolution> {
    const name = this.named(host);
    if (this.clock.now() >= name.freshUntil) {
      if (name.error) this.enqueue(name);
      else if (!name.patience) void this.ask(name);
      await name.patience;
    }
    const ips = name.ips ?? (name.error && standIn ? [standIn] : undefined);
    if (!ips) throw name.error ?? new Error(`${stillLookingUp} ${host}`);
    return { ips, inDoubt: name.error !== undefined || name.patience !== undefined };
  }

  /** For an answer in doubt. Asks until DNS answers, and runs `onMoved` if that answer lacks one of `ips`. */
  verify(host: string, { ips }: Resolution, onMoved: () => void): Timer {
    const name = this.named(host);
    const since = this.clock.now();
    const timer = this.clock.every(limits.tickMs, () => {
      if (name.error || name.endedAt < since) return this.refresh(host, limits.lookUpRetryMs);
      timer.cancel();
      if (!ips.every((ip) => name.ips?.includes(ip))) onMoved();
    });
    return timer;
  }

  /** Looks the name up in its turn, unless a look-up has ended within `ageMs`. */
  refresh(host: string, ageMs: number): void {
    const name = this.named(host);
    if (this.clock.now() - name.endedAt >= ageMs) this.enqueue(name);
  }

  private named(host: string): Name {
    const name = this.names.get(host) ?? {
      host,
      ips: undefined,
      error: undefined,
      patience: undefined,
      endedAt: -Infinity,
      freshUntil: -Infinity,
    };
    this.names.set(host, name);
    return name;
  }

  private enqueue(name: Name): void {
    if (!name.patience) this.queue.add(name);
    const [next] = this.queue;
    if (!next || this.turnIsTaken) return;
    this.turnIsTaken = true;
    void this.ask(next).then(() => {
      this.turnIsTaken = false;
    });
  }

  private async ask(name: Name): Promise<void> {
    const { clock } = this;
    const askedAt = clock.now();
    let giveUp!: () => void;
    name.patience = new Promise((resolve) => {
      giveUp = resolve;
    });
    this.queue.delete(name);
    // Uses `soon` so that, after a pause of this process, an answer that has arrived is read first.
    const timer = clock.after(limits.lookUpPatienceMs, () => clock.soon(giveUp));
    try {
      name.ips = await this.lookUp(name.host);
      name.error = undefined;
      // Otherwise the connections that waited for a slow answer would start another look-up, and doubt this one.
      if (clock.now() - askedAt > limits.lookUpPatienceMs)
        name.freshUntil = clock.now() + limits.slowAnswerMs;
    } catch (error) {
      name.error = error as Error;
    }
    name.endedAt = clock.now();
    name.patience = undefined;
    timer.cancel();
    giveUp();
  }
}
