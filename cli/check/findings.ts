// What the facts about a Redis mean for locks, and what to do about each.

import { Unfit } from "../../server/redis/preflight.js";
import type { Survey } from "../../server/redis/store.js";
import { withPasswordSlips } from "../serve/environment.js";

export interface Finding {
  topic: string;
  /** "failure" if a gateway wouldn't start. */
  level: "ok" | "warning" | "failure";
  message: string;
  remedy?: string;
}

/** What is known of one primary. */
export interface Facts {
  address: string;
  /** Empty if INFO is denied. */
  info: Record<string, string | undefined>;
  /** In ascending order. */
  roundTripsMs: number[];
  /** Only if it passed the preflight. */
  passed?: {
    full: boolean;
    showsIdentity: boolean;
    /** Replicas: those that it has now, those that a grant waits for, and those that answered WAIT. */
    attached: number;
    needed: number;
    confirming: number;
  };
}

type Verdict = Omit<Finding, "topic">;

const ok = (message: string): Verdict => ({ level: "ok", message });
const warning = (message: string, remedy: string): Verdict => ({ level: "warning", message, remedy });

/** Within one region, a round trip takes less. */
const slowRoundTripMs = 10;

/** Remedies for failures that only quote an error of Redis or the network. The first match is used. */
const remedies: [RegExp, string][] = [
  [
    /WRONGPASS|NOAUTH|AUTH /,
    "correct the user and password, in the URL or FENCELINE_REDIS_PASSWORD; Sentinels have their own variables",
  ],
  [/NOPERM/, "give the user the least ACL of docs/redis.md"],
  [/DB index|SELECT/, "correct the database number in the URL"],
  [/READONLY|MASTERDOWN/, "use the primary's address, not a replica's"],
  [/NOREPLICAS/, "bring the replicas back, or lower Redis's min-replicas-to-write"],
  [/MISCONF/, "let Redis write to its disk again"],
  [/WRONGTYPE/, "choose a --key-prefix that no other program uses"],
  [/upgrade this gateway/, "use a later version of Fenceline"],
  [/LOADING|BUSY|slot is on its way|is restoring/, "try again when that has finished"],
  [
    /cannot use|refused:/,
    "check the URL, and that this machine can reach Redis, and a majority of any Sentinels or Cluster nodes",
  ],
];

export function findingOfFailure(failure: Error): Finding {
  if (failure instanceof Unfit) {
    return { topic: failure.topic, level: "failure", message: failure.problem, remedy: failure.remedy };
  }
  const message = withPasswordSlips(failure.message);
  const remedy = remedies.find(([pattern]) => pattern.test(message))?.[1] ?? "correct that setting";
  return { topic: "connection", level: "failure", message, remedy };
}

function version({ info }: Facts): Verdict {
  if (info.valkey_version) return ok(`Valkey ${info.valkey_version}`);
  if (info.redis_version) return ok(`Redis ${info.redis_version}`);
  return warning("INFO doesn't show it", "make sure that it is Redis 6.0 or later, or Valkey");
}

function identity({ passed }: Facts): Verdict | undefined {
  if (!passed) return undefined;
  if (passed.showsIdentity) return ok("scripts see master_replid, so a gateway notices every failover");
  return warning(
    "it is hidden from scripts, so grants pause for a recovery window whenever any gateway connects",
    "allow this user INFO if you can; until then, keep --min-replicas at the number of replicas",
  );
}

function eviction({ info, passed }: Facts): Verdict {
  const { maxmemory, maxmemory_policy: policy } = info;
  if (passed?.full)
    return warning("it is at maxmemory, so new leases are refused", "free memory, or raise maxmemory");
  if (maxmemory === "0") return ok("no maxmemory is set, so nothing is evicted");
  const remedy = "set maxmemory-policy to noeviction or volatile-lru";
  if (!policy) return warning("INFO doesn't show the policy", remedy);
  if (!policy.startsWith("allkeys")) return ok(`${policy} evicts none of Fenceline's keys`);
  return warning(
    `${policy} may evict Fenceline's keys, and each time grants pause for a recovery window`,
    remedy,
  );
}

function replicas(
  { address, passed }: Facts,
  { url, voters }: Survey,
  minReplicas: number,
): Verdict | undefined {
  if (!passed) return undefined;
  const { attached, needed, confirming } = passed;
  const listed = voters?.replicasOf(address);
  if (url.kind === "sentinel" && passed.showsIdentity && listed && listed.unnamed !== 0) {
    const result = "so every grant needs a majority of the Sentinels";
    return listed.unnamed
      ? warning(`${listed.unnamed} not announced, ${result}`, "set replica-announced yes on every replica")
      : warning(`this user can't count them, ${result}`, "give the Sentinels' user +sentinel|master");
  }
  if (confirming < needed) {
    const few = `${confirming} of ${needed} confirm a write`;
    if (minReplicas > 0)
      return warning(`${few}, so nothing is granted`, "bring the replicas back, or correct --min-replicas");
    return warning(
      voters?.onlyVoterIsPrimary
        ? `${few}, so nothing is granted, unless the others are making their first sync`
        : `${few}, so grants ask the majority instead`,
      "bring the replicas back, or drop a dead one with SENTINEL RESET or CLUSTER FORGET",
    );
  }
  if (!voters && attached > minReplicas) {
    return warning(
      `${attached} attached, and a grant waits for ${minReplicas}`,
      `set --min-replicas ${attached}, or use Sentinel or Cluster; or else make sure that an old primary stops taking writes`,
    );
  }
  return ok(needed === 0 ? "none" : `${confirming} of ${needed} confirm a write`);
}

function roundTrip(facts: readonly Facts[]): Verdict {
  const median = Math.max(...facts.map(({ roundTripsMs: times }) => times[times.length >> 1] as number));
  const worst = Math.max(...facts.flatMap(({ roundTripsMs }) => roundTripsMs));
  const message = `${median.toFixed(2)} ms, and ${worst.toFixed(2)} ms at worst`;
  if (median <= slowRoundTripMs) return ok(message);
  return warning(`${message}; every call takes that long at least`, "run the gateways nearer to Redis");
}

function topology({ url, primaries }: Survey, description: string): Verdict {
  const addresses = primaries.map(({ address }) => address).join(", ");
  return ok(
    url.kind === "standalone"
      ? `${description}, a plain address`
      : `${description}, with locks on ${addresses}`,
  );
}

export function findingsOf(
  survey: Survey,
  description: string,
  facts: readonly Facts[],
  minReplicas: number,
): Finding[] {
  /** One verdict if the primaries agree, or else one for each. */
  const ofEach = (judge: (facts: Facts) => Verdict | undefined): Verdict[] => {
    const verdicts = facts.flatMap((each) => judge(each) ?? []);
    if (new Set(verdicts.map(({ message }) => message)).size <= 1) return verdicts.slice(0, 1);
    return verdicts.map((verdict, i) => ({
      ...verdict,
      message: `${facts[i]?.address}: ${verdict.message}`,
    }));
  };
  const failure = survey.failure && findingOfFailure(survey.failure);
  const verdicts: Record<string, Verdict[]> = {
    version: ofEach(version),
    topology: facts.length > 0 ? [topology(survey, description)] : [],
    permissions: failure ? [] : [ok("this user may run every command that a gateway needs")],
    identity: ofEach(identity),
    eviction: ofEach(eviction),
    replicas: ofEach((each) => replicas(each, survey, minReplicas)),
    "round trip": facts.length > 0 ? [roundTrip(facts)] : [],
    ...(failure && { [failure.topic]: [failure] }),
  };
  return Object.entries(verdicts).flatMap(([topic, list]) => list.map((verdict) => ({ topic, ...verdict })));
}

export interface PromiseStatus {
  promise: string;
  holds: boolean;
  /** If it holds, what it still depends on. Otherwise, what would make it hold. */
  condition?: string;
}

/** Tells which promises of docs/guarantees.md hold on a Redis that is fit. */
export function promisesOf(
  { voters }: Survey,
  facts: readonly Facts[],
  minReplicas: number,
): PromiseStatus[] {
  const hidden = facts.some(({ passed }) => !passed?.showsIdentity);
  const attached = Math.max(0, ...facts.map(({ passed }) => passed?.attached ?? 0));
  const confirmed = voters !== undefined || minReplicas >= attached;
  const logged = facts.every(({ info }) => info.aof_enabled === "1");
  return [
    { promise: "One holder, no deadlock, only the owner, fair turns, and a holder is told", holds: true },
    { promise: "Fencing tokens only rise", holds: true },
    {
      promise: "Leases and releases outlast a flush, an eviction, a restart or a failover",
      holds: true,
      condition: `one gateway survives${hidden ? ", and --min-replicas counts every replica" : ""}`,
    },
    {
      promise: "A replaced primary grants nothing",
      holds: confirmed,
      ...(!voters && { condition: "--min-replicas counts every replica" }),
    },
    {
      promise: "Leases outlast Redis and every gateway stopping together",
      holds: logged,
      condition: logged ? "appendfsync is always" : "Redis runs with appendonly yes and appendfsync always",
    },
  ];
}
