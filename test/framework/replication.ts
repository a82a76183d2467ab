// What the Sentinel and Cluster testbeds share.
import { setTimeout as sleep } from "node:timers/promises";
import { until } from "./processes.js";
import type { RedisServer } from "./redis.js";

/** Wraps the start of each process, one at a time. The fault harness uses it to give each its own host. */
export type Launcher = <T extends object>(start: () => Promise<T>) => Promise<T>;
export const launchPlainly: Launcher = (start) => start();

export const quickSyncArgs: readonly string[] = [
  ...["--repl-diskless-sync-delay", "0"],
  // A replica that has synced from a stream gets no writes until its first ACK, up to a second later.
  ...["--repl-diskless-sync", "no"],
];

/** The fields of an INFO or CLUSTER INFO reply. */
export function infoFields(reply: unknown): Record<string, string | undefined> {
  return Object.fromEntries([...`${reply}`.matchAll(/^(\w+):(.*?)\r?$/gm)].map(([, k, v]) => [k, v]));
}

/** Waits until each replica follows the primary and has loaded its data. */
export async function replicating(
  primary: { port: number },
  replicas: readonly RedisServer[],
): Promise<void> {
  for (const replica of replicas) {
    await until(async () => {
      const info = infoFields(await replica.call("INFO", "replication"));
      return info.master_port === `${primary.port}` && info.master_link_status === "up";
    }, `replica ${replica.port} to follow ${primary.port}`);
  }
}

/** Cuts a replica off from its primary, until its `masterauth` is empty again. */
export async function detach(replica: RedisServer): Promise<void> {
  await replica.configure({ masterauth: "wrong" });
  await replica.call("CLIENT", "KILL", "TYPE", "master");
}

/** Polls gently, for a condition that costs many connections and fails while a node is loading. */
export async function settle(condition: () => Promise<boolean>, what: string): Promise<void> {
  await until(async () => (await condition().catch(() => false)) || sleep(200), what, 40_000);
}
