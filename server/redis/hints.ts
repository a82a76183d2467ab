import * as limits from "../limits.js";
import type { Timer } from "../runtime/clock.js";
import { type Dialer, enterDatabase, Link } from "./link.js";

/** The one subscription of a gateway. A hint only saves time, so a lost one does no harm. */
export class Hints {
  private link: Link | undefined;
  private readonly pinger: Timer;

  constructor(
    private readonly channel: string,
    private readonly dialer: Dialer,
    private readonly onHint: (attempts: number[]) => void,
  ) {
    // An idle subscriber never notices a dead connection.
    this.pinger = dialer.clock.every(limits.hintPingMs, () =>
      this.link?.client?.call("PING").catch(() => {}),
    );
  }

  /** Any node of a Cluster will do: it relays what is published on the others. */
  listenAt(address: string): Link {
    if (this.link?.address === address) return this.link;
    this.link?.close();
    this.link = new Link(address, this.dialer, limits.workSilenceMs, async (client, credentials) => {
      await enterDatabase(client, credentials);
      await client.subscribe(this.channel, (message) =>
        this.onHint(message.trimEnd().split(" ").map(Number)),
      );
    });
    return this.link;
  }

  close(): void {
    this.pinger.cancel();
    this.link?.close();
  }
}
