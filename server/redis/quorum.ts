import * as limits from "../limits.js";
import type { Timer } from "../runtime/clock.js";
import type { RedisConnection } from "./connection.js";
import { awaitsDns, type Dialer, describeFailure, Link, type LinkFailure } from "./link.js";
import type { Replicas, Topology, Voters } from "./topology.js";

/** What one Sentinel, or one node of a Cluster, believes. */
export interface View {
  /** The voter's id, so that two addresses of one voter count once. Undefined if it has no vote. */
  voter: string | undefined;
  /** How many voters it knows of, itself included. */
  voters: number;
  /** The addresses of the other voters. */
  peers: string[];
  /** By partition. */
  primaries: (string | undefined)[];
  /** With the address of their primary. An address may come twice: a new node can take over an old one's. */
  replicas: (readonly [primary: string, Replicas])[];
  /** The second host that a node announces, with the node's address. */
  aliases: (readonly [address: string, alias: string | undefined])[];
}

/** How to question a Sentinel or a Cluster node. */
export interface Dialect {
  /** Whether the voters are the primaries themselves. */
  readonly primariesVote: boolean;
  view(client: RedisConnection, address: string): Promise<View>;
  /** The same as the view's entry for this partition, and may be cheaper. */
  primary(client: RedisConnection, address: string, partition: number): Promise<string | undefined>;
}

interface Member {
  link: Link;
  asking: boolean;
  failure: LinkFailure | undefined;
  /** The view counts only while its connection lasts, since the next connection may reach another server. */
  seen: { view: View; client: RedisConnection } | undefined;
}

function union(a: Replicas, b: Replicas): Replicas {
  return {
    addresses: new Set([...a.addresses, ...b.addresses]),
    unnamed: a.unnamed === undefined || b.unnamed === undefined ? undefined : Math.max(a.unnamed, b.unnamed),
  };
}

/** Follows the primaries that a majority of the Sentinels, or of a Cluster's primaries, names. */
export class Quorum implements Topology, Voters {
  readonly voters: Voters = this;
  hasMajority = false;
  private readonly members = new Map<string, Member>();
  private readonly primaries: (string | undefined)[] = [];
  private readonly redirects: ({ address: string; until: number } | undefined)[] = [];
  private replicas = new Map<string, Replicas>();
  private readonly replicaLinks = new Map<string, Link>();
  private voterCount: number;
  private readonly poller: Timer;
  private closed = false;

  constructor(
    private readonly seeds: readonly string[],
    private readonly fewestVoters: number,
    private readonly dialer: Dialer,
    private readonly replicaDialer: Dialer,
    private readonly dialect: Dialect,
    private readonly onChange: (partition: number, from: string | undefined, to: string) => void,
  ) {
    this.voterCount = fewestVoters;
    this.poller = dialer.clock.every(limits.topologyPollMs, () => this.poll());
    for (const address of seeds) this.add(address);
  }

  get failure(): LinkFailure | undefined {
    const failures = [...this.members.values()].flatMap(({ link, failure }) => link.failure ?? failure ?? []);
    const cause = failures.find(({ refused }) => refused) ?? failures.find(awaitsDns) ?? failures[0];
    if (cause && this.views().length === 0) return cause;
    const message = `no majority of its ${this.voterCount} voters names a primary`;
    return { message: cause ? `${message} (${cause.message})` : message, refused: false };
  }

  get onlyVoterIsPrimary(): boolean {
    return this.dialect.primariesVote && this.voterCount === 1;
  }

  primaryOf(partition: number): string | undefined {
    const redirect = this.redirects[partition];
    return redirect && this.dialer.clock.now() < redirect.until
      ? redirect.address
      : this.primaries[partition];
  }

  moved(partition: number, address: string): void {
    this.redirects[partition] = { address, until: this.dialer.clock.now() + limits.redirectMs };
  }

  replicasOf(address: string): Replicas | undefined {
    return this.replicas.get(address);
  }

  linkTo(replica: string): Link {
    // A replica that is loading its data refuses PING.
    const link =
      this.replicaLinks.get(replica) ??
      new Link(replica, this.replicaDialer, limits.silenceMs, (client) => client.call("INFO", "replication"));
    this.replicaLinks.set(replica, link);
    if (this.closed) link.close();
    return link;
  }

  stillNames(partition: number, address: string): Promise<boolean> {
    const needed = this.majority;
    const ayes = new Set<string>();
    return new Promise((resolve) => {
      const answers = [...this.members.values()].map(async ({ link, seen }) => {
        if (!seen?.view.voter || seen.client !== link.client) return;
        if ((await this.dialect.primary(seen.client, link.address, partition)) !== address) return;
        if (ayes.add(seen.view.voter).size >= needed) resolve(true);
      });
      void Promise.allSettled(answers).then(() => resolve(false));
    });
  }

  close(): void {
    this.closed = true;
    this.poller.cancel();
    for (const { link } of this.members.values()) link.close();
    for (const link of this.replicaLinks.values()) link.close();
  }

  private get majority(): number {
    return Math.floor(this.voterCount / 2) + 1;
  }

  private add(address: string): void {
    if (this.members.has(address)) return;
    const link = new Link(address, this.dialer, limits.silenceMs);
    this.members.set(address, { link, asking: false, failure: undefined, seen: undefined });
  }

  private poll(): void {
    for (const member of this.members.values()) void this.ask(member);
    // A gateway must reach a promoted replica within the recovery window, however slow DNS is then.
    for (const { addresses } of this.replicas.values()) {
      for (const address of addresses) this.replicaDialer.dial.expect?.(address);
    }
  }

  private async ask(member: Member): Promise<void> {
    const { client, address } = member.link;
    if (!client || member.asking) return;
    member.asking = true;
    try {
      member.seen = { view: await this.dialect.view(client, address), client };
      member.failure = undefined;
    } catch (error) {
      member.seen = undefined;
      member.failure = describeFailure(error);
    }
    member.asking = false;
    if (!this.closed) this.count();
  }

  private views(): View[] {
    return [...this.members.values()].flatMap(({ link, seen }) =>
      seen && seen.client === link.client ? seen.view : [],
    );
  }

  /**
   * Whether to follow fewer Sentinels than a majority. Sentinels never forget a dead peer, so the live ones
   * may not be a majority of their own list. That looks the same as the small side of a network partition.
   * Following them is still safe, because `stillNames` needs a true majority. So only the listed replicas can
   * confirm a write, and a replica that was promoted on the other side never does.
   */
  private mayFollowFewer(ballots: readonly View[]): boolean {
    if (this.dialect.primariesVote) return false;
    const heardOrFailed = ({ link, seen, failure }: Member): unknown =>
      (seen && seen.client === link.client) || link.failure || failure;
    if (![...this.members.values()].every(heardOrFailed)) return false;
    // Sentinels that were reset have forgotten their peers, and perhaps a replica that was promoted.
    if (!ballots.some(({ voters }) => voters >= this.voterCount)) return false;
    // If these are half of the voters, the others can't vote for a failover without one of them.
    if (ballots.length * 2 >= this.voterCount) return true;
    // Fewer than half may not have discovered the replicas yet, so each must list one.
    const listsReplica = ({ replicas }: View): boolean =>
      replicas.some(([, { addresses }]) => addresses.size > 0);
    return ballots.length >= 2 && ballots.every(listsReplica);
  }

  private count(): void {
    const views = this.views();
    for (const [address, alias] of views.flatMap((view) => view.aliases))
      this.dialer.aliases.set(address, alias);
    const peers = new Set([...this.seeds, ...views.flatMap((view) => view.peers)]);
    for (const address of peers) this.add(address);

    const ballots = [
      ...new Map(views.filter(({ voter }) => voter).map((view) => [view.voter, view])).values(),
    ];
    const claimed = Math.max(this.fewestVoters, ...views.map((view) => view.voters));
    this.voterCount = Math.max(this.voterCount, claimed);
    this.hasMajority = ballots.length >= this.majority;
    if (!this.hasMajority && !this.mayFollowFewer(ballots)) return;

    // Only half of the voters or more may shrink these lists. A minority could otherwise become a majority.
    if (ballots.length * 2 >= this.voterCount) {
      this.voterCount = claimed;
      this.replicas = new Map();
      for (const [address, { link }] of this.members) {
        if (peers.has(address)) continue;
        link.close();
        this.members.delete(address);
      }
    }
    for (const [primary, replicas] of views.flatMap((view) => view.replicas)) {
      this.replicas.set(primary, union(replicas, this.replicas.get(primary) ?? replicas));
    }
    for (const [address, link] of this.replicaLinks) {
      if ([...this.replicas.values()].some(({ addresses }) => addresses.has(address))) continue;
      link.close();
      this.replicaLinks.delete(address);
    }

    const needed = Math.min(this.majority, ballots.length);
    for (const partition of (ballots[0] as View).primaries.keys()) {
      const named = ballots.map((view) => view.primaries[partition]);
      const winner = named.find((one) => one && named.filter((other) => other === one).length >= needed);
      const from = this.primaries[partition];
      if (!winner || winner === from) continue;
      this.primaries[partition] = winner;
      this.redirects[partition] = undefined;
      this.onChange(partition, from, winner);
    }
  }
}
