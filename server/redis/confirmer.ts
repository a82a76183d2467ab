import * as limits from "../limits.js";
import { type Clock, sleep } from "../runtime/clock.js";
import type { RedisConnection } from "./connection.js";
import type { Link } from "./link.js";
import { type Follower, field, followersIn, hasNeverSynced, parseFollower } from "./replication.js";
import { countOf, type Voters } from "./topology.js";

/**
 * INFO's line for each follower that the primary had when it wrote. Undefined if it hides them, and its own
 * identity.
 */
type Attached = readonly string[] | undefined;

/** How many replicas WAIT asks for, and whether the primary's INFO follows it. */
interface Question {
  replicas: number;
  withInfo: boolean;
}

/** A WAIT that has been sent. It covers what its connection wrote before. */
export interface Wait extends Question {
  answer: Promise<[counted: boolean, primaryInfo: string]>;
}

type WaitFor = (replicas: number, withInfo: boolean) => Wait["answer"];

/** Decides whether one partition's writes stay safe if its primary is replaced. */
export class Confirmer {
  private hadReplica = false;
  private skipReplicasUntil = 0;
  /** What the last confirmation asked, if that succeeded. The next will most likely ask the same. */
  private usual: Question | undefined;
  private waitsInFlight = 0;

  constructor(
    private readonly partition: number,
    private readonly voters: Voters | undefined,
    private readonly minReplicas: number,
    private readonly clock: Clock,
  ) {}

  /**
   * Whether a release that found its lease may be reported without confirmation. That holds behind a plain
   * address, if Redis shows its identity. The gateway then notices a failover, and ends the lease again.
   */
  trustsReleases(attached: Attached): boolean {
    return !this.voters && attached !== undefined;
  }

  /**
   * Call it right after sending a script. It sends the usual WAIT without waiting for the script's reply, which
   * saves a round trip. It sends none beside another WAIT, since each stops its connection until it returns.
   */
  waitBehindScript(client: RedisConnection): Wait | undefined {
    return this.usual && this.waitsInFlight === 0 ? this.wait(client, this.usual) : undefined;
  }

  /**
   * `client` is the connection that made the writes, and `early` a WAIT that followed them there. Returns who
   * confirmed the writes, or false.
   */
  async confirm(
    client: RedisConnection,
    address: string,
    attached: Attached,
    early?: Wait,
  ): Promise<"replicas" | "majority" | "needless" | false> {
    const { voters } = this;
    if (!voters && this.minReplicas === 0) return "needless";
    this.usual = undefined;
    const waitFor: WaitFor = (replicas, withInfo) => {
      const question = { replicas, withInfo };
      // If Redis hides its identity, a proxy may stand before it, and may not keep commands in order.
      if (attached) this.usual = question;
      const isAsked = early?.replicas === replicas && early.withInfo === withInfo;
      return (isAsked ? early : this.wait(client, question)).answer;
    };
    const acknowledged = async (replicas: number): Promise<"replicas" | false> =>
      (await waitFor(replicas, false))[0] && "replicas";
    if (!voters) return acknowledged(this.minReplicas);

    const listed = voters.replicasOf(address);
    if (!attached) return acknowledged(Math.max(this.minReplicas, countOf(listed)));
    const followers = attached.map(parseFollower);
    const mayHaveUnnamed = listed !== undefined && listed.unnamed !== 0;
    this.hadReplica ||= followers.some(({ isReplica }) => isReplica) || countOf(listed) > 0 || mayHaveUnnamed;
    if (!this.hadReplica) return "needless";

    // Every replica must have the write, since any of them may be promoted. That takes a list of them all.
    const all = mayHaveUnnamed ? undefined : listed?.addresses;
    const synced = acknowledging(followers);
    const haveIt = (replicas: ReadonlySet<string>, excusesNew: boolean): Promise<boolean> =>
      everyReplicaHasWrites(waitFor, synced, replicas, (replica, primary) =>
        catchesUp(voters.linkTo(replica), primary, excusesNew, this.clock),
      );
    // A vote is useless here: the only voter is the primary itself. So nothing promotes a replica by itself,
    // and one that is still empty is no candidate.
    if (voters.onlyVoterIsPrimary) {
      return all !== undefined && (await haveIt(all, synced.length < all.size)) && "replicas";
    }

    const skipsReplicas = this.clock.now() < this.skipReplicasUntil && voters.hasMajority;
    if (synced.length > 0 && !skipsReplicas) {
      // With no list the wait proves nothing, but the write then outlasts this primary and this gateway.
      const copied = await (all?.size ? haveIt(all, false) : acknowledged(synced.length));
      if (copied && all?.size) return "replicas";
      if (!copied) this.skipReplicasUntil = this.clock.now() + limits.replicaRestMs;
    }
    // If a majority still names this primary, this gateway will see a failover, and can replay.
    return (await voters.stillNames(this.partition, address)) && "majority";
  }

  private wait(client: RedisConnection, question: Question): Wait {
    this.waitsInFlight++;
    const counted = hasCopies(client, question.replicas).then((hasThem) => {
      this.waitsInFlight--;
      if (!hasThem) this.usual = undefined;
      return hasThem;
    });
    return {
      ...question,
      answer: Promise.all([counted, question.withInfo ? infoOf(client, "replication") : ""]),
    };
  }
}

function acknowledging(followers: readonly Follower[]): string[] {
  return followers.filter(({ acknowledges }) => acknowledges).map(({ address }) => address);
}

async function hasCopies(client: RedisConnection, replicas: number): Promise<boolean> {
  const count = (await client.call("WAIT", replicas, limits.replicaWaitMs).catch((error: Error) => {
    // If a demoted primary takes writes and hides its role, this error is the only sign of it.
    if (error.message.includes("cannot be used with replica")) client.close();
    return -1;
  })) as number;
  return count >= replicas;
}

/**
 * Whether every listed replica has what a connection wrote. WAIT alone can't tell, since it only counts. It
 * may count an unlisted replica while a listed one lacks the write. `attached` are the followers that
 * WAIT could count when the primary wrote, as its INFO names them.
 */
async function everyReplicaHasWrites(
  waitFor: WaitFor,
  attached: readonly string[],
  listed: ReadonlySet<string>,
  ask: (replica: string, primaryInfo: string) => Promise<boolean>,
): Promise<boolean> {
  const [counted, primary] = await waitFor(attached.length, true);
  if (!counted || field(primary, "role") !== "master") return false;

  // WAIT counted the listed replicas if exactly those were attached, both before and after it.
  const after = acknowledging(followersIn(primary));
  const areListed = (names: readonly string[]): boolean =>
    names.length === listed.size && [...listed].every((name) => names.includes(name));
  if (areListed(attached) && areListed(after)) return true;

  // With host names, NAT or a sync, the names don't match. Then each listed replica answers for itself.
  const answers = await Promise.all([...listed].map((replica) => ask(replica, primary)));
  return !answers.includes(false);
}

/**
 * Whether the replica soon has all that the primary had when it returned this INFO. With `excusesNew`, it may
 * instead answer that it has never synced. Only the replica can tell: the primary shows a first sync and a
 * later one alike, and a silent replica may have taken over.
 */
function catchesUp(link: Link, primary: string, excusesNew: boolean, clock: Clock): Promise<boolean> {
  return new Promise((resolve) => {
    const giveUpAt = clock.now() + limits.replicaWaitMs;
    // Uses `soon` so that, after a pause of this process, an answer that has arrived is read first.
    const timer = clock.after(limits.replicaWaitMs, () => clock.soon(() => resolve(false)));
    const ask = async (): Promise<boolean> => {
      for (; !link.failure && clock.now() <= giveUpAt; await sleep(clock, 1)) {
        if (!link.client) continue;
        const replica = await (excusesNew ? infoOf(link.client) : infoOf(link.client, "replication"));
        if (excusesNew && hasNeverSynced(replica)) return true;
        const follows = field(replica, "master_replid") === field(primary, "master_replid");
        if (!follows || field(replica, "master_link_status") !== "up") return false;
        const [has, needs] = [field(replica, "slave_repl_offset"), field(primary, "master_repl_offset")];
        if (Number(has) >= Number(needs)) return true;
      }
      return false;
    };
    void ask().then((answer) => {
      timer.cancel();
      resolve(answer);
    });
  });
}

function infoOf(client: RedisConnection, ...section: string[]): Promise<string> {
  return client.call("INFO", ...section).then(String, () => "");
}
