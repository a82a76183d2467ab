// The simulated Redis: one primary and its replicas, and the faults that strike them.
import { clusterPartitionOf, clusterPartitions, partitionKeys, soleTag } from "../../../server/redis/keys.js";
import { noticeMs } from "../oracle/history.js";
import type { Failover, RedisFault, Source } from "../plan.js";
import type { Context } from "./context.js";
import type { Script, Surroundings } from "./engine.js";
import { trialMs, tryOut } from "./trial.js";

/** Three nodes and a snapshot. */
export const databasesOfWorld = 4;

/** Redis's clock at virtual time 0. */
const startMicroseconds = 1_800_000_000_000_000;

/** What a server needs of a connection to it. */
export interface Socket {
  readonly channels: ReadonlySet<string>;
  publish(message: string): void;
  reset(): void;
}

/** A Redis node, a Sentinel, or the primary of a Cluster's shard that holds no lock. */
export class Server {
  /** One that "hangs" answers nothing, not even to refuse a connection. */
  state: "up" | "down" | "hangs" = "up";
  stalledUntil = 0;
  readonly sockets = new Set<Socket>();
  readonly scripts = new Map<string, Script>();
  /** The node that it believes is the primary. */
  names!: Node;

  constructor(readonly address: string) {}

  become(state: Server["state"]): void {
    this.state = state;
    this.stalledUntil = 0;
    if (state !== "hangs") for (const socket of [...this.sockets]) socket.reset();
  }
}

export class Node extends Server {
  role: "master" | "slave" = "slave";
  replicationId = "";
  clockAheadMs = 0;
  /** How many script calls have written to it. */
  offset = 0;
  /** A replica's database is filled only when it falls behind or is promoted. */
  behind: { since: number; offset: number } | undefined;

  constructor(
    address: string,
    readonly database: number,
  ) {
    super(address);
  }
}

export class Deployment {
  readonly nodes: Node[];
  /** Sentinels, or the primaries of a Cluster's other shards. */
  readonly voters: Server[];
  primary: Node;
  /** Every key that a script was given. */
  readonly keys = new Set<string>();
  private readonly staleNames = new Map<number, { node: Node; until: number }>();
  private savedAt: number | undefined;
  /** A restart or a failover is under way until then. */
  private changingUntil = 0;
  private replicationIds = 0;

  constructor(private readonly context: Context) {
    const { plan, firstDatabase, engine } = context;
    this.nodes = Array.from(
      { length: plan.replicas + 1 },
      (_, i) => new Node(`10.0.0.${i + 1}:6379`, firstDatabase + i),
    );
    const voters = { plain: 0, sentinel: 3, cluster: 2, "one-shard-cluster": 0 }[plan.topology];
    this.voters = Array.from({ length: voters }, (_, i) => new Server(`10.0.1.${i + 1}:6379`));
    this.primary = this.nodes[0] as Node;
    for (const server of [...this.nodes, ...this.voters]) server.names = this.primary;
    for (const { database } of this.nodes) engine.copy(undefined, database);
    this.lead(this.primary);
    context.history.loss({ keptUpTo: -Infinity });
  }

  get isCluster(): boolean {
    return this.context.plan.topology.endsWith("cluster");
  }

  get url(): string {
    const list = (servers: Server[]): string => servers.map(({ address }) => address).join(",");
    if (this.isCluster) return `redis+cluster://${list([...this.voters, ...this.nodes])}`;
    return this.voters.length > 0 ? `redis+sentinel://${list(this.voters)}/main` : "redis://redis.test:6379";
  }

  /** Where an address leads for the gateway in this slot. */
  resolve(address: string, slot: number): Server | undefined {
    if (address !== "redis.test:6379")
      return [...this.nodes, ...this.voters].find((server) => server.address === address);
    const stale = this.staleNames.get(slot);
    return stale && this.context.scheduler.now() < stale.until ? stale.node : this.primary;
  }

  /** A gateway that starts has looked no name up yet. */
  forgetNames(slot: number): void {
    this.staleNames.delete(slot);
  }

  attachedTo(node: Node): Node[] {
    return node === this.primary
      ? this.nodes.filter(({ role, state }) => role === "slave" && state === "up")
      : [];
  }

  /** What a script sees on this node. `replication` is the text of its INFO. */
  surroundings(node: Node, replication: string, at: number = this.context.scheduler.now()): Surroundings {
    const microseconds = startMicroseconds + Math.floor((at + node.clockAheadMs) * 1000);
    return { database: node.database, microseconds, replication, scanPage: this.context.plan.scanPage };
  }

  /** Returns false if the fault can't happen now. */
  inject(fault: RedisFault): boolean {
    const { engine, history, scheduler } = this.context;
    const { primary } = this;
    const now = scheduler.now();
    if (primary.state !== "up") return false;
    switch (fault.do) {
      case "save":
        engine.copy(primary.database, this.snapshot);
        this.savedAt = now;
        return true;
      case "flush-scripts":
        primary.scripts.clear();
        history.outage(0, noticeMs.prompt);
        return true;
      case "flush":
        engine.copy(undefined, primary.database);
        history.loss({ keptUpTo: -Infinity });
        return true;
      case "evict":
        return this.evict(fault.lock, fault.key);
      case "stall":
        primary.stalledUntil = Math.max(primary.stalledUntil, now + fault.ms);
        history.stall(fault.ms);
        return true;
      case "step-clock":
        primary.clockAheadMs += fault.ms;
        history.clockStepped(fault.ms);
        return true;
      case "lag":
        return this.lag(fault.replica, fault.ms);
      case "restart":
        return now >= this.changingUntil && this.restart(fault.ms, fault.from);
      case "failover":
        return now >= this.changingUntil && this.failOver(fault);
    }
  }

  private get snapshot(): number {
    return this.context.firstDatabase + databasesOfWorld - 1;
  }

  /** Whether nothing is confirmed while a replica is missing. */
  private get needsReplicas(): boolean {
    const { minReplicas, topology } = this.context.plan;
    return minReplicas > 0 || topology === "one-shard-cluster";
  }

  private replica(index: number): Node | undefined {
    const replicas = this.attachedTo(this.primary);
    return replicas[index % replicas.length];
  }

  private lead(node: Node): void {
    this.primary = node;
    node.role = "master";
    node.behind = undefined;
    node.names = node;
    node.replicationId = `${++this.replicationIds}`.padStart(40, "a");
    // A replica that was behind has none of the new primary's writes.
    for (const { behind } of this.nodes) if (behind) behind.offset = -1;
  }

  private evict(lock: string, index: number): boolean {
    const tag = this.isCluster ? `{${clusterPartitions[clusterPartitionOf(lock)]?.tag}}` : "";
    const keys = [...this.keys].filter((key) => key.includes(tag)).sort();
    const key = keys[index % keys.length];
    if (!key) return false;
    this.context.tell(`Redis evicts ${key}`);
    this.context.engine.delete(this.primary.database, key);
    this.context.history.loss({ keptUpTo: -Infinity });
    return true;
  }

  private lag(index: number, ms: number): boolean {
    const { engine, history, scheduler } = this.context;
    const replica = this.replica(index);
    if (!replica || replica.behind) return false;
    engine.copy(this.primary.database, replica.database);
    const behind = { since: scheduler.now(), offset: this.primary.offset };
    replica.behind = behind;
    scheduler.after(ms, () => {
      if (replica.behind === behind) replica.behind = undefined;
    });
    if (this.needsReplicas) history.outage(ms, noticeMs.prompt);
    else history.unsettle(ms);
    return true;
  }

  private restart(ms: number, from: Source): boolean {
    const { engine, history, scheduler } = this.context;
    const { primary } = this;
    const isForeign = from === "another history" || from === "a copy that was tried out";
    // If its clock were ahead of the gateways' time, the trial's leases would still be held.
    if (isForeign && (this.isCluster || primary.clockAheadMs !== 0 || history.clockSteps.length > 0))
      return false;
    const savedAt =
      from === "the snapshot" || from === "a copy that was tried out" ? this.savedAt : undefined;
    if (ms > 0) {
      primary.become("down");
      primary.scripts.clear();
    }
    if (from !== "its data") engine.copy(savedAt === undefined ? undefined : this.snapshot, primary.database);
    history.outage(ms, noticeMs.prompt);
    history.loss({ keptUpTo: from === "its data" ? Infinity : (savedAt ?? -Infinity), isForeign });
    this.changingUntil = scheduler.now() + ms;
    const startedAt = scheduler.now();
    scheduler.after(ms, () => {
      this.lead(primary);
      if (ms > 0) primary.become("up");
      if (!isForeign) return;
      const around = this.surroundings(
        primary,
        `role:master\r\nmaster_replid:${primary.replicationId}`,
        startedAt,
      );
      primary.clockAheadMs += trialMs;
      // Its snapshot is of another machine's clock.
      this.savedAt = undefined;
      return tryOut(this.context, partitionKeys("fenceline", soleTag), around);
    });
    return true;
  }

  private failOver({ replica, old: fate, afterMs, learnMs, rejoinMs, clockAheadMs = 0 }: Failover): boolean {
    const { engine, history, scheduler, plan } = this.context;
    const [old, heir] = [this.primary, this.replica(replica)];
    if (!heir) return false;
    const learns = (index: number): number => learnMs[index % learnMs.length] as number;
    const plain = plan.topology === "plain";
    const others = [...this.voters, ...this.nodes.filter((node) => node !== old && node !== heir)];
    const everyoneKnowsMs = plain ? 0 : Math.max(0, ...others.map((_, index) => learns(index)));
    const demotedMs = fate === "demoted" ? 0 : Math.max(rejoinMs, everyoneKnowsMs);
    // The second of three voters makes the majority. In a Cluster, the heir itself is the first.
    const votes = [...this.voters.map((_, index) => learns(index)), ...(this.isCluster ? [0] : [])];
    const majorityMs = plain ? 0 : (votes.sort((a, b) => a - b)[1] ?? demotedMs);

    if (fate === "dies" || fate === "hangs") old.become(fate === "dies" ? "down" : "hangs");
    // A replica catches up with no primary that is gone.
    if (heir.behind && old.state !== "up") heir.behind = { ...heir.behind };
    history.outage(afterMs + (this.needsReplicas ? demotedMs : majorityMs), noticeMs.failover);
    history.unsettle(afterMs + Math.max(demotedMs, everyoneKnowsMs));
    this.changingUntil = scheduler.now() + afterMs + Math.max(demotedMs, everyoneKnowsMs) + 1;

    scheduler.after(afterMs, () => {
      const now = scheduler.now();
      this.context.tell(
        `${heir.address} is the primary${heir.behind ? `, with the data of ${Math.round(heir.behind.since)}` : ""}`,
      );
      history.loss({
        keptUpTo: heir.behind?.since ?? (fate === "lingers" ? now : Infinity),
        // With no majority to ask, the old primary can confirm nothing once its replica has left.
        until: plan.topology === "one-shard-cluster" ? now : now + majorityMs,
        elected: !plain,
      });
      if (!heir.behind) engine.copy(old.database, heir.database);
      heir.clockAheadMs = old.clockAheadMs + clockAheadMs;
      this.lead(heir);
      // It was on the old primary's disk.
      this.savedAt = undefined;
      for (const [index, server] of others.entries()) {
        scheduler.after(plain ? 0 : learns(index), () => {
          server.names = heir;
        });
      }
      for (const life of plain ? history.lives.filter(({ endedAt }) => endedAt > now) : []) {
        const node = this.resolve("redis.test:6379", life.slot) as Node;
        const until = Math.max(now + learns(life.slot), this.staleNames.get(life.slot)?.until ?? 0);
        this.staleNames.set(life.slot, { node: node === heir ? old : node, until });
        history.trouble(life, until - now, noticeMs.failover);
      }
      const demote = (): void => {
        // Sentinel closes the connections of a node that it demotes. FAILOVER and Cluster leave them.
        if (old.state !== "up" || plan.topology === "sentinel") old.become("up");
        old.role = "slave";
        old.names = heir;
      };
      if (demotedMs === 0) demote();
      else scheduler.after(demotedMs, demote);
    });
    return true;
  }
}
