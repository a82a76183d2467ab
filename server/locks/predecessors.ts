import type { Logger } from "pino";
import { type EndedLease, type Peer, rosterName } from "./store.js";

/**
 * Finds the gateway that ran in this one's seat before, and couldn't sign off. It is dead, so no window needs
 * to wait for it. Cloned machines can share a seat, so a gateway that has ticked since this one began is alive.
 */
export class Predecessors {
  /** A gateway that shows up later may have ticked while this one didn't look. */
  looking = true;
  private startedAt: number | undefined;
  private readonly alive = new Set<string>();
  private dead: readonly Peer[] = [];

  constructor(private readonly log: Logger) {}

  /** `settled` says that this gateway has joined, and no window is open. */
  see(peers: readonly Peer[], redisNow: number, settled: boolean): void {
    if (!this.looking) return;
    this.startedAt ??= redisNow;
    for (const { id, tickedAt } of peers) if (tickedAt > this.startedAt) this.alive.add(id);
    const suspects = peers.filter(({ id, sameSeat }) => sameSeat && !this.alive.has(id));
    this.dead = suspects.filter(({ present }) => !present);
    this.looking = suspects.length > 0 || !settled;
  }

  /** Their leases on the roster, for the next tick to erase. */
  takeDead(): EndedLease[] {
    const { dead } = this;
    this.dead = [];
    for (const { host } of dead) this.log.info({ gateway: host }, "retiring this gateway's predecessor");
    return dead.map(({ enrolment }) => ({ name: rosterName, fencingToken: enrolment }));
  }
}
