import * as limits from "../limits.js";
import { CountsByName } from "./activity.js";
import type { CoreContext } from "./context.js";
import { cutOffRefusal } from "./refusals.js";
import type { Message, Peer } from "./store.js";
import type { LockTable } from "./table.js";
import type { Activity, TopLocks, TopRequest } from "./types.js";

function mostContendedFirst(a: Activity, b: Activity): number {
  const turnedAway = b.waits + b.refusals - (a.waits + a.refusals);
  return turnedAway || b.waitedMs - a.waitedMs || b.heldMs - a.heldMs || (a.name < b.name ? -1 : 1);
}

/** Adds up the gateways' activity. It asks them through the log, so Redis pays only while somebody looks. */
export class Top {
  private lastQuestion = 0;
  /** For each open question, what to do with a gateway's answer. */
  private readonly listeners = new Map<string, (gateway: number, counts: Activity[]) => void>();

  constructor(
    private readonly tables: readonly LockTable[],
    private readonly context: CoreContext,
  ) {}

  async ask(request: TopRequest): Promise<TopLocks> {
    const { answers, peers } = await this.askPeers(request);
    const sum = this.own(request);
    for (const counts of answers) for (const activity of counts) sum.add(activity);
    // Current holds come from this gateway's mirror, which has those of every gateway.
    for (const { mirror, partition } of this.tables) {
      for (const { name, grantedAt } of mirror.holds()) {
        if (!isAbout(request, name)) continue;
        sum.of(name).heldMs += Math.min(Math.max(partition.redisNow - grantedAt, 0), limits.activityMs);
      }
    }
    const locks = sum.leaders(request.limit).sort(mostContendedFirst);
    return { locks, gateways: answers.length + 1, missingGateways: Math.max(peers - answers.length, 0) };
  }

  hear(table: LockTable, message: Message): void {
    const { gatewayId } = this.context;
    if (message.is === "answer") this.listeners.get(message.id)?.(message.gateway, message.counts);
    else if (message.gateway !== gatewayId) {
      // Sends more names than the limit, since a name may lead in the sum without leading here.
      const counts = leadersThatFit(this.own(message.request), 2 * message.request.limit);
      void table.sync.say({ is: "answer", id: message.id, gateway: gatewayId, counts });
    }
  }

  private askPeers(request: TopRequest): Promise<{ answers: Activity[][]; peers: number }> {
    const { clock, gatewayId } = this.context;
    const table = this.tables.find(({ hearsChanges }) => hearsChanges);
    if (!table) throw cutOffRefusal();
    const id = `${gatewayId} ${++this.lastQuestion}`;
    const answers = new Map<string, Activity[]>();
    let peers: readonly Peer[] | undefined;
    return new Promise((resolve, reject) => {
      const finish = (): void => {
        timer.cancel();
        this.listeners.delete(id);
        if (peers) resolve({ answers: [...answers.values()], peers: peers.length });
        else reject(cutOffRefusal());
      };
      const finishIfAllAnswered = (): void => {
        if (peers?.every((peer) => !peer.present || answers.has(peer.id))) finish();
      };
      const timer = clock.after(limits.topPatienceMs, finish);
      this.listeners.set(id, (gateway, counts) => {
        answers.set(`${gateway}`, counts);
        finishIfAllAnswered();
      });
      void table.sync.say({ is: "question", id, gateway: gatewayId, request }).then((listed) => {
        peers = listed;
        finishIfAllAnswered();
      });
    });
  }

  /** This gateway's recent activity, and its current waiters. */
  private own(request: TopRequest): CountsByName {
    const { activity, clock } = this.context;
    const sum = new CountsByName();
    const now = clock.now();
    for (const each of activity.all()) if (isAbout(request, each.name)) sum.add(each);
    for (const table of this.tables) {
      for (const { request: asked, waitedMs: wholeMs } of table.waiters(now)) {
        if (!isAbout(request, asked.name)) continue;
        const waitedMs = Math.min(Math.ceil(wholeMs), limits.activityMs);
        sum.add({ name: asked.name, waiters: 1, waits: 1, waitedMs, refusals: 0, heldMs: 0 });
      }
    }
    return sum;
  }
}

/** Returns the leading names, or fewer of them if the answer would be too large. */
function leadersThatFit(busiest: CountsByName, most: number): Activity[] {
  const leaders = busiest.leaders(most);
  const fits = most <= 1 || Buffer.byteLength(JSON.stringify(leaders)) <= limits.topAnswerBytes;
  return fits ? leaders : leadersThatFit(busiest, Math.floor(most * 0.7));
}

function isAbout({ prefixes }: TopRequest, name: string): boolean {
  return prefixes.some((prefix) => name.startsWith(prefix));
}
