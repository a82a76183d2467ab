import type { Logger } from "pino";
import * as limits from "../limits.js";
import type { Clock } from "../runtime/clock.js";
import type { Peer, Tick } from "./store.js";

/** `written` is the number of the write that the peers must read. */
type Standing =
  | { is: "unlisted" | "handed over" }
  | { is: "joining"; written: number; since: number }
  | { is: "known" | "signed off"; written: number };

function haveRead(peers: readonly Peer[] | undefined, written: number): boolean {
  return peers?.every(({ present, mark }) => !present || mark >= written) ?? false;
}

/** This gateway's standing with its peers in one partition, and whom a recovery window waits for. */
export class Roster {
  private standing: Standing = { is: "unlisted" };
  /** For how long windows have waited for each peer that still hasn't merged, by its id. */
  private waited = new Map<string, number>();
  /** Whether `waited` has been updated in this epoch. */
  private counted = false;
  private countedAt = 0;
  /** For each running `spread`: its callback, and the number of the write that the peers must read. */
  private readonly unread = new Map<() => void, number>();
  private readonly logged = new Set<string>();

  constructor(
    private readonly maxWaitMs: number,
    private readonly clock: Clock,
    private readonly log: Logger,
  ) {}

  /**
   * Whether this gateway has finished joining. After a loss, a window then waits for it until it signs off.
   */
  get known(): boolean {
    return this.standing.is !== "unlisted" && this.standing.is !== "joining";
  }

  get handedOver(): boolean {
    return this.standing.is === "handed over";
  }

  get needsPeers(): boolean {
    return this.standing.is !== "known" || this.unread.size > 0;
  }

  /**
   * Whether windows have waited long enough for each absent peer. The waits of several windows in a row add
   * up. Otherwise a Redis that loses data often would wait for a dead gateway for ever.
   */
  get hasWaited(): boolean {
    const spent = [...this.waited.values()].every((ms) => ms >= this.maxWaitMs);
    return this.counted && this.waited.size > 0 && spent;
  }

  /** Resolves once every present peer has read the write with this number, or after `peerPatienceMs`. */
  spread(written: number): Promise<void> {
    return new Promise((resolve) => {
      const finish = (): void => {
        timer.cancel();
        this.unread.delete(finish);
        resolve();
      };
      const timer = this.clock.after(limits.peerPatienceMs, finish);
      this.unread.set(finish, written);
    });
  }

  epochChanged(): void {
    this.counted = false;
    if (this.standing.is === "signed off" || this.handedOver) this.standing = { is: "unlisted" };
  }

  update(tick: Tick, recovering: boolean): void {
    this.standing = this.nextStanding(tick);
    for (const [finish, written] of this.unread) if (haveRead(tick.peers, written)) finish();
    if (tick.peers) this.countWaits(tick.peers, recovering);
  }

  private nextStanding({ enrolment, counter, peers }: Tick): Standing {
    let { standing } = this;
    const now = this.clock.now();
    if (enrolment === 0) {
      if (standing.is === "handed over") return standing;
      if (standing.is !== "signed off") standing = { is: "signed off", written: counter };
      return haveRead(peers, standing.written) ? { is: "handed over" } : standing;
    }
    if (standing.is === "known" && standing.written === enrolment) return standing;
    if (standing.is !== "joining" || standing.written !== enrolment) {
      standing = { is: "joining", written: enrolment, since: now };
    }
    const known = haveRead(peers, enrolment) || now - standing.since > limits.peerPatienceMs;
    return known ? { is: "known", written: enrolment } : standing;
  }

  private countWaits(peers: readonly Peer[], recovering: boolean): void {
    const now = this.clock.now();
    const passedMs = this.counted ? Math.min(now - this.countedAt, limits.windowGapMs) : 0;
    const late = peers.filter(({ merged }) => !merged);
    if (!recovering) {
      const gateways = late.filter(({ id }) => this.logged.has(id)).map(({ host }) => host);
      if (gateways.length > 0)
        this.log.warn({ gateways }, "the recovery window closed without these gateways");
      this.waited.clear();
      this.logged.clear();
      return;
    }
    this.waited = new Map(late.map(({ id }) => [id, (this.waited.get(id) ?? 0) + passedMs]));
    this.counted = true;
    this.countedAt = now;
    for (const { id, host, present } of late) {
      if ((this.waited.get(id) as number) < limits.presentMs || this.logged.has(id)) continue;
      this.logged.add(id);
      this.log.warn({ gateway: host, present }, "the recovery window waits for a gateway");
    }
  }
}
