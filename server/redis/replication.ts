// Reads what INFO says about replication.

/** A client that a primary sends its data to. */
export interface Follower {
  address: string;
  /** False for a backup such as `redis-cli --rdb`, which has no port and so can't be promoted. */
  isReplica: boolean;
  /** False during a sync, and for a backup. WAIT doesn't count it yet. */
  acknowledges: boolean;
}

export function field(info: string, name: string): string | undefined {
  return new RegExp(`^${name}:([\\w-]+)`, "m").exec(info)?.[1];
}

/** Takes what follows "slaveN:" in a primary's INFO. */
export function parseFollower(line: string): Follower {
  const [, ip, port] = /^ip=([^,]+),port=(\d+)/.exec(line) ?? [];
  // A replica is "online" as soon as its snapshot is sent, but its offset stays 0 until it has loaded that.
  const isSyncing = /,state=(?!online)|,offset=0\b/.test(line);
  return { address: `${ip}:${port}`, isReplica: port !== "0", acknowledges: !isSyncing };
}

export function followersIn(primaryInfo: string): Follower[] {
  return (primaryInfo.match(/(?<=^slave\d+:)ip=\S+/gm) ?? []).map(parseFollower);
}

/** Whether a replica has yet to get its first copy of the data. It takes INFO's default sections. */
export function hasNeverSynced(info: string): boolean {
  // For "never", Redis 6.0 counts from 1970, and later versions say -1.
  const downSeconds = Number(field(info, "master_link_down_since_seconds"));
  const neverLinked = field(info, "role") === "slave" && (downSeconds < 0 || downSeconds > 1e9);
  // A replica that has restarted, or was the primary, has never linked either. But it has a copy.
  const isEmpty = /^# Keyspace/m.test(info) && !/^db\d+:/m.test(info);
  const loadsFirstCopy = field(info, "loading") === "1" && field(info, "master_sync_in_progress") === "1";
  return neverLinked && (isEmpty || loadsFirstCopy);
}
