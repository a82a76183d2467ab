import type { Link, LinkFailure } from "./link.js";

/** Where each partition's primary is. Addresses are "host:port". */
export interface Topology {
  /** Undefined until it is known. */
  primaryOf(partition: number): string | undefined;
  /** Why a primary isn't known, if there is a known reason. */
  readonly failure: LinkFailure | undefined;
  /** The Sentinels, or the Cluster's primaries. Undefined behind a plain address. */
  readonly voters: Voters | undefined;
  /** A Cluster node has said that the partition's slot is elsewhere. */
  moved(partition: number, address: string): void;
  close(): void;
}

/** Every replica that could be promoted in one primary's place, whether or not it is up. */
export interface Replicas {
  addresses: ReadonlySet<string>;
  /** How many more there are, whose addresses the voters don't tell. Undefined if they don't tell that. */
  unnamed: number | undefined;
}

export function countOf(replicas: Replicas | undefined): number {
  return replicas ? replicas.addresses.size + (replicas.unnamed ?? 0) : 0;
}

export interface Voters {
  /** True in a Cluster of one shard. */
  readonly onlyVoterIsPrimary: boolean;
  /** Whether a majority of the voters is within reach. */
  readonly hasMajority: boolean;
  replicasOf(address: string): Replicas | undefined;
  /** A connection to a replica, kept while that replica is listed. */
  linkTo(replica: string): Link;
  /** Asks now whether a majority still names this node the partition's primary. */
  stillNames(partition: number, address: string): Promise<boolean>;
}

export function plainAddress(address: string): Topology {
  return { primaryOf: () => address, failure: undefined, voters: undefined, moved() {}, close() {} };
}
