import type { Clock } from "../clock.js";
import * as limits from "../limits.js";
import type { Metrics } from "../metrics.js";
import type { Connection } from "./connection.js";
import type { Electorate } from "./topology.js";

/** Decides whether one partition's writes are safe to report, should its primary be replaced. */
export class Confirmer {
  private hadReplica = false;
  private restUntil = 0;

  constructor(
    private readonly partition: number,
    private readonly electorate: Electorate | undefined,
    private readonly minReplicas: number,
    private readonly clock: Clock,
    private readonly metrics: Metrics,
  ) {}

  /** `client` is the connection that made the writes, and `attached` the replicas that it had then. */
  async confirm(client: Connection, address: string, attached: readonly string[]): Promise<boolean> {
    const { electorate } = this;
    if (!electorate) {
      return (
        this.minReplicas === 0 || this.count((await acknowledged(client, this.minReplicas)) && "replicas")
      );
    }

    if (!this.replaceable(address, attached)) return true;
    const listed = electorate.replicasOf(address);

    // Every replica, since any may be promoted. WAIT only counts, so the names must match first.
    const allAttached = listed?.size === attached.length && attached.every((replica) => listed.has(replica));
    if (allAttached && attached.length > 0 && this.clock.now() >= this.restUntil) {
      if (await acknowledged(client, attached.length)) return this.count("replicas");
      this.restUntil = this.clock.now() + limits.replicaRestMs;
    }
    // Then this gateway is on the side that will see a failover, and can replay.
    return this.count((await electorate.stillNames(this.partition, address)) && "majority");
  }

  /** For an answer that wrote nothing, and so can't be confirmed by WAIT. */
  async stillPrimary(address: string, attached: readonly string[]): Promise<boolean> {
    return (
      !this.electorate ||
      !this.replaceable(address, attached) ||
      this.electorate.stillNames(this.partition, address)
    );
  }

  private replaceable(address: string, attached: readonly string[]): boolean {
    this.hadReplica ||= attached.length > 0 || (this.electorate?.replicasOf(address)?.size ?? 0) > 0;
    return this.hadReplica;
  }

  private count(by: "replicas" | "majority" | false): boolean {
    this.metrics.confirmations[by || "failed"].inc();
    return by !== false;
  }
}

async function acknowledged(client: Connection, replicas: number): Promise<boolean> {
  return ((await client.call("WAIT", replicas, limits.replicaWaitMs).catch(() => 0)) as number) >= replicas;
}
