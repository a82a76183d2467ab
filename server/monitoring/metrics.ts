import { Gauge, Registry } from "prom-client";
import { type Count, Counts, type Description, type Distribution, Distributions } from "./families.js";
import { Groups, leaderGroup, longLivedGroup } from "./metric-groups.js";

/** The series of one group of locks. */
export interface GroupMetrics {
  acquires: Record<"granted" | "busy" | "cancelled" | "error", Count>;
  renewals: Record<"renewed" | "lost" | "error", Count>;
  releases: Record<"released" | "not_held" | "error", Count>;
  contended: Count;
  expired: Count;
  forceReleases: Count;
  waiters: Count;
  oldestHold: Count;
  oldestWait: Count;
  waitSeconds: Distribution;
  holdSeconds: Distribution;
}

/** What tells one group's long-lived leases from another's. */
interface LongLivedMetrics {
  leases: Count;
  oldest: Count;
  forever: Count;
}

const leaderPrefix = `${leaderGroup}:`;
const fastBuckets = [0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1];
const lockBuckets = [...fastBuckets, 2.5, 5, 10, 30, 60, 300, 1800, 3600];

function byOutcome<Outcome extends string>(
  counter: Counts,
  outcomes: readonly Outcome[],
  labels: Record<string, string> = {},
): Record<Outcome, Count> {
  const entries = outcomes.map((outcome) => [outcome, counter.add({ ...labels, outcome })]);
  return Object.fromEntries(entries) as Record<Outcome, Count>;
}

export class Metrics {
  readonly registry: Registry = new Registry();
  readonly recoveries: Count = this.counter(
    "recoveries",
    "Losses of data and changes of primary seen in Redis",
    [],
  ).add();
  readonly replayed: Record<"kept" | "dropped", Count> = byOutcome(
    this.counter("leases_replayed", "Leases replayed from this gateway's mirror", ["outcome"]),
    ["kept", "dropped"],
  );
  readonly confirmations: Record<"replicas" | "majority" | "failed", Count> = byOutcome(
    this.counter("confirmations", "Batches of writes, by who confirmed them", ["outcome"]),
    ["replicas", "majority", "failed"],
  );
  readonly redisSeconds: Distribution = this.histogram(
    "redis",
    "Round trip of a script call",
    [],
    fastBuckets,
  ).add();

  private readonly limitReaders = new Map<Count, () => number>();
  private readonly limitUsed = this.gauge("limit_used_ratio", "Share of a limit in use", ["limit"]);
  private readonly families = {
    acquires: this.counter("acquires", "Acquires answered", ["group", "outcome"]),
    contended: this.counter("acquires_contended", "Acquires that found the lock taken"),
    renewals: this.counter("renewals", "Renewals answered", ["group", "outcome"]),
    releases: this.counter("releases", "Releases answered", ["group", "outcome"]),
    expired: this.counter("leases_expired", "Leases that reached their deadline unreleased"),
    forceReleases: this.counter("force_releases", "Leases revoked"),
    wait: this.histogram("wait", "Time from an Acquire's arrival to its grant"),
    hold: this.histogram("hold", "Time from a grant to its release or expiry"),
    waiters: this.gauge("waiters", "Acquires waiting in a queue through this gateway"),
    oldestHold: this.gauge("oldest_hold_seconds", "Age of the oldest lease, on any gateway"),
    oldestWait: this.gauge("oldest_wait_seconds", "Age of the oldest wait through this gateway"),
  };
  private readonly longLivedGauges: Record<keyof LongLivedMetrics, Counts> = {
    leases: this.gauge("long_lived_leases", "Long-lived leases that are held, on any gateway"),
    oldest: this.gauge("long_lived_oldest_seconds", "Age of the oldest long-lived lease"),
    forever: this.gauge("long_lived_forever_seconds", "The same, of those that don't run out"),
  };
  private readonly groups = new Groups(Object.values(this.families), (labels) => this.makeGroup(labels));
  private readonly allLongLived = this.makeGroup({ group: longLivedGroup });
  private readonly longLivedGroups = new Groups(Object.values(this.longLivedGauges), (labels) => ({
    leases: this.longLivedGauges.leases.add(labels),
    oldest: this.longLivedGauges.oldest.add(labels),
    forever: this.longLivedGauges.forever.add(labels),
  }));
  /** Raises each group's `oldestHold`, `oldestWait` and `LongLivedMetrics` from zero, at each scrape. */
  measureOldest = (): void => {};

  /** Every metric, in Prometheus's text format. */
  scrape(): Promise<string> {
    for (const [series, read] of this.limitReaders) series.value = read();
    const { oldestHold, oldestWait } = this.families;
    for (const gauge of [oldestHold, oldestWait, ...Object.values(this.longLivedGauges)]) gauge.zero();
    this.measureOldest();
    return this.registry.metrics();
  }

  /** A whole name is never a label: there are too many names, and one may identify a customer. */
  group(name: string, longLived = false): GroupMetrics {
    return longLived ? this.allLongLived : this.groups.of(name, name.indexOf(":"));
  }

  /** Undefined for an ordinary lease. A leader counts as long-lived, and its label also has its service. */
  longLived(name: string, longLived: boolean): LongLivedMetrics | undefined {
    if (name.startsWith(leaderPrefix)) {
      return this.longLivedGroups.of(name, `${name}:`.indexOf(":", leaderPrefix.length));
    }
    return longLived ? this.longLivedGroups.of(name, name.indexOf(":")) : undefined;
  }

  tick(now: number): void {
    this.groups.tick(now);
    this.longLivedGroups.tick(now);
  }

  /** A gauge that is read at each scrape. */
  watch(name: string, help: string, read: () => number | boolean): void {
    new Gauge({
      ...this.describe(name, help, []),
      collect(): void {
        this.set(Number(read()));
      },
    });
  }

  watchLimit(limit: string, readUsedShare: () => number): void {
    this.limitReaders.set(this.limitUsed.add({ limit }), readUsedShare);
  }

  private makeGroup(labels: { group: string }): GroupMetrics {
    const { families } = this;
    return {
      acquires: byOutcome(families.acquires, ["granted", "busy", "cancelled", "error"], labels),
      renewals: byOutcome(families.renewals, ["renewed", "lost", "error"], labels),
      releases: byOutcome(families.releases, ["released", "not_held", "error"], labels),
      contended: families.contended.add(labels),
      expired: families.expired.add(labels),
      forceReleases: families.forceReleases.add(labels),
      waiters: families.waiters.add(labels),
      oldestHold: families.oldestHold.add(labels),
      oldestWait: families.oldestWait.add(labels),
      waitSeconds: families.wait.add(labels),
      holdSeconds: families.hold.add(labels),
    };
  }

  private counter(name: string, help: string, labels = ["group"]): Counts {
    return new Counts("counter", this.describe(`${name}_total`, help, labels));
  }

  private gauge(name: string, help: string, labels = ["group"]): Counts {
    return new Counts("gauge", this.describe(name, help, labels));
  }

  private histogram(name: string, help: string, labels = ["group"], buckets = lockBuckets): Distributions {
    return new Distributions(this.describe(`${name}_seconds`, help, labels), buckets);
  }

  private describe(name: string, help: string, labelNames: string[]): Description {
    return { name: `fenceline_${name}`, help, labelNames, registers: [this.registry] };
  }
}
