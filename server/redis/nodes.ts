import * as limits from "../limits.js";
import { type Dialer, Link } from "./link.js";

/** Refused exactly when Redis is at maxmemory and can evict nothing, which INFO can't tell. */
const memoryProbe = "#!lua\nreturn 0";

/** The connections to one primary. Ticks have their own, so that they never queue behind calls. */
export class RedisNode {
  readonly calls: Link;
  readonly ticks: Link;
  full = false;
  usedAt = 0;
  private probing = false;

  constructor(
    readonly address: string,
    dialer: Dialer,
  ) {
    this.calls = new Link(address, dialer, limits.workSilenceMs);
    this.ticks = new Link(address, dialer, limits.silenceMs);
  }

  async probeMemory(): Promise<void> {
    if (this.probing || !this.ticks.client) return;
    this.probing = true;
    this.full = await this.ticks.client.call("EVAL", memoryProbe, 0).then(
      () => false,
      (error: Error) => error.message.startsWith("OOM"),
    );
    this.probing = false;
  }

  close(): void {
    this.calls.close();
    this.ticks.close();
  }
}

/** The primaries in use. Each is connected on first use, and closed when no tick comes any more. */
export class Nodes {
  private readonly byAddress = new Map<string, RedisNode>();

  constructor(private readonly dialer: Dialer) {}

  get anyFull(): boolean {
    return [...this.byAddress.values()].some(({ full }) => full);
  }

  at(address: string): RedisNode {
    let node = this.byAddress.get(address);
    if (!node) {
      node = new RedisNode(address, this.dialer);
      this.byAddress.set(address, node);
    }
    node.usedAt = this.dialer.clock.now();
    return node;
  }

  tick(): void {
    for (const node of this.byAddress.values()) {
      if (this.dialer.clock.now() - node.usedAt > limits.idleNodeMs) this.drop(node.address);
      else void node.probeMemory();
    }
  }

  /** Ends whatever is in flight there. */
  drop(address: string): void {
    this.byAddress.get(address)?.close();
    this.byAddress.delete(address);
  }

  close(): void {
    for (const address of this.byAddress.keys()) this.drop(address);
  }
}
