// The source of fenceline.json. After a change, run `npm run generate:deploy`.
import {
  type Dashboard,
  DashboardBuilder,
  DashboardCursorSync,
  DatasourceVariableBuilder,
  QueryVariableBuilder,
  RowBuilder,
  VariableRefresh,
  VariableSort,
} from "@grafana/grafana-foundation-sdk/dashboard";
import { datasource, figure, graph, ranking } from "./panels.js";

const inNamespace = 'namespace=~"$namespace"';
const selector = (metric: string, filters: string[]): string => `${metric}{${filters.join(", ")}}`;
const ofGateways = (metric: string, ...filters: string[]): string =>
  selector(`fenceline_${metric}`, [inNamespace, ...filters]);
const ofGroups = (metric: string, ...filters: string[]): string =>
  ofGateways(metric, 'group=~"$group"', ...filters);
/** A leader's hold of weeks would flatten every other line. */
const ofAlertedGroups = (metric: string, ...filters: string[]): string =>
  ofGroups(metric, 'group!="leader"', 'group!="(long-lived)"', ...filters);
/** Other programs export the process metrics too. */
const ofProcess = (query: string): string => `${query} and on (job, instance) ${ofGateways("redis_up")}`;

const sum = (query: string, by: string): string => (by ? `sum by (${by}) (${query})` : `sum(${query})`);
const rate = (series: string, by = ""): string => sum(`rate(${series}[$__rate_interval])`, by);
/** increase() misses what a series had counted by its first scrape, such as a group's first expiry. */
const total = (series: string, by = ""): string => {
  const increase = `increase(${series}[$__range])`;
  const firstValue = `min_over_time(${series}[$__range]) unless last_over_time(${series}[1h] offset $__range)`;
  return sum(`${increase} + (${firstValue}) or ${increase}`, by);
};
const quantile = (share: number, buckets: string, by = "le"): string =>
  `histogram_quantile(${share}, ${rate(buckets, by)})`;
const spread = (histogram: string, of: typeof ofGateways): Record<string, string> => ({
  p50: quantile(0.5, of(`${histogram}_bucket`)),
  p99: quantile(0.99, of(`${histogram}_bucket`)),
  mean: `${rate(of(`${histogram}_sum`))} / ${rate(of(`${histogram}_count`))}`,
});

const acquires = ofGroups("acquires_total");
const contended = ofGroups("acquires_contended_total");
const grants = ofGroups("acquires_total", 'outcome="granted"');
const expired = ofGroups("leases_expired_total");
const redisUp = ofGateways("redis_up");

const health = [
  figure({
    title: "Gateways serving",
    description: "Gateways that answer a scrape and reach Redis. Keep at least two.",
    unit: "none",
    query: `sum(${redisUp}) or vector(0)`,
    colours: ["red", [1, "orange"], [2, "green"]],
  }),
  figure({
    title: "Without Redis",
    description: "Gateways that can't reach Redis. They answer UNAVAILABLE.",
    unit: "none",
    query: `sum(1 - ${redisUp})`,
    colours: ["green", [1, "red"]],
  }),
  figure({
    title: "Redis full",
    description: "At maxmemory, new leases and places are refused.",
    unit: "bool_yes_no",
    query: `max(${ofGateways("redis_full")})`,
    colours: ["green", [1, "red"]],
  }),
  figure({
    title: "Recovering",
    description:
      "After Redis loses data or fails over, grants pause for 2 s, or longer with many leases or a missing gateway.",
    unit: "bool_yes_no",
    query: `max(${ofGateways("recovering")})`,
    colours: ["green", [1, "orange"]],
  }),
  figure({
    title: "Grants",
    description: "Leases granted each second.",
    unit: "ops",
    query: rate(grants),
    colours: ["blue"],
  }),
  figure({
    title: "Failed acquires",
    description: "The share of acquires that ended in an error. Finding a lock taken is no error.",
    unit: "percentunit",
    query: `(${rate(ofGroups("acquires_total", 'outcome="error"'))} or vector(0)) / (${rate(acquires)} > 0)`,
    colours: ["green", [0.01, "orange"], [0.05, "red"]],
  }),
  figure({
    title: "Waiting now",
    description: "Waiters in all queues.",
    unit: "short",
    query: `sum(${ofGroups("waiters")})`,
    colours: ["blue"],
  }),
  figure({
    title: "Expired",
    description:
      "Leases that ran out without a release, in the time range, apart from leaders' and long-lived ones.",
    unit: "short",
    query: `round(${total(ofAlertedGroups("leases_expired_total"))})`,
    colours: ["green", [1, "orange"]],
  }),
];

const contention = [
  graph({
    title: "Acquires by outcome",
    description: "busy: the lock was still taken when the wait ended. cancelled: the caller left.",
    unit: "ops",
    queries: { "{{outcome}}": rate(acquires, "outcome") },
  }),
  graph({
    title: "Contended share",
    description: "The share of acquires that found the lock taken.",
    unit: "percentunit",
    queries: {
      // The numerator counts a waiter when it joins the queue, and the denominator when it is answered.
      "{{group}}": `clamp_max(${rate(contended, "group")} / (${rate(acquires, "group")} > 0), 1)`,
    },
  }),
  graph({
    title: "Waiters",
    description: "`fenceline top GROUP:` shows which locks they wait for.",
    unit: "short",
    queries: { "{{group}}": sum(ofGroups("waiters"), "group") },
  }),
];

const keptOut = [
  graph({
    title: "Oldest hold",
    description: "A line that keeps rising is a lock that isn't released. `fenceline top GROUP:` names it.",
    unit: "s",
    queries: { "{{group}}": `max by (group) (${ofAlertedGroups("oldest_hold_seconds")})` },
  }),
  graph({
    title: "Oldest wait",
    description:
      "The longest that a caller who still waits has waited. `fenceline top GROUP:` names the lock.",
    unit: "s",
    queries: { "{{group}}": `max by (group) (${ofAlertedGroups("oldest_wait_seconds")})` },
  }),
  graph({
    title: "Refused share",
    description: "The share of acquires that ended because the lock was taken.",
    unit: "percentunit",
    queries: {
      "{{group}}": `${rate(ofAlertedGroups("acquires_total", 'outcome="busy"'), "group")} / (${rate(acquires, "group")} > 0)`,
    },
  }),
];

const times = [
  graph({
    title: "Wait time",
    description: "From asking to being granted. Acquires that gave up aren't in it.",
    unit: "s",
    queries: spread("wait_seconds", ofGroups),
  }),
  graph({
    title: "Hold time",
    description: "From grant to release or expiry. A lease that is still held isn't in it.",
    unit: "s",
    queries: spread("hold_seconds", ofGroups),
  }),
  graph({
    title: "Wait time by group, p99",
    description: "Which group's callers wait longest.",
    unit: "s",
    queries: { "{{group}}": quantile(0.99, ofGroups("wait_seconds_bucket"), "group, le") },
  }),
];

const endings = [
  graph({
    title: "Expired leases",
    description: "Their holders died, stalled or outlasted a lease that they didn't renew.",
    unit: "ops",
    queries: { "{{group}}": rate(expired, "group") },
  }),
  graph({
    title: "Renewals",
    description: "lost: the lease had ended or was revoked, and its holder was still working.",
    unit: "ops",
    queries: { "{{outcome}}": rate(ofGroups("renewals_total"), "outcome") },
  }),
  graph({
    title: "Releases",
    description: "not_held: the lease had already ended. forced: somebody revoked it.",
    unit: "ops",
    queries: {
      "{{outcome}}": rate(ofGroups("releases_total"), "outcome"),
      forced: rate(ofGroups("force_releases_total")),
    },
  }),
];

const busiest = [
  ranking({
    title: "Most acquires",
    description: "In the time range. A group is the text before a name's first colon.",
    unit: "short",
    query: `round(${total(acquires, "group")})`,
  }),
  ranking({
    title: "Most time waited",
    description: "The waits of all granted acquires in the time range, added up.",
    unit: "s",
    query: total(ofGroups("wait_seconds_sum"), "group"),
  }),
  ranking({
    title: "Most time held",
    description: "The holds of all ended leases in the time range, added up.",
    unit: "s",
    query: total(ofGroups("hold_seconds_sum"), "group"),
  }),
];

const redis = [
  graph({
    title: "Recoveries",
    description: "Redis lost data or failed over, and the gateways replayed the leases in their mirrors.",
    unit: "short",
    queries: {
      // Every gateway counts the same recovery.
      recoveries: `max(increase(${ofGateways("recoveries_total")}[$__rate_interval]))`,
      "leases {{outcome}}": sum(
        `increase(${ofGateways("leases_replayed_total")}[$__rate_interval])`,
        "outcome",
      ),
    },
  }),
  graph({
    title: "Redis latency",
    description: "One script call, which carries a batch of operations.",
    unit: "s",
    queries: spread("redis_seconds", ofGateways),
  }),
  graph({
    title: "Confirmations",
    description: "replicas: all had the write. majority: one lagged. failed: the calls got UNAVAILABLE.",
    unit: "ops",
    queries: { "{{outcome}}": rate(ofGateways("confirmations_total"), "outcome") },
  }),
];

const gateways = [
  graph({
    title: "CPU",
    description: "A gateway does its work on one core: add gateways before they near 100%.",
    unit: "percentunit",
    queries: { "{{instance}}": ofProcess("rate(process_cpu_seconds_total[$__rate_interval])") },
  }),
  graph({
    title: "Memory",
    description: "Resident memory.",
    unit: "bytes",
    queries: { "{{instance}}": ofProcess("process_resident_memory_bytes") },
  }),
  graph({
    title: "Leases mirrored",
    description:
      "Each gateway mirrors the leases of all, so the lines should agree. The log says whose they are from 80% of --max-leases.",
    unit: "short",
    queries: { "{{instance}}": ofGateways("leases_noted") },
  }),
  graph({
    title: "Limits in use",
    description: "The share of --max-leases and --max-waiters. The heaviest callers are refused first.",
    unit: "percentunit",
    queries: { "{{limit}}": `max by (limit) (${ofGateways("limit_used_ratio")})` },
  }),
  graph({
    title: "Long-lived leases",
    description: "Held now. A leader's line that falls to zero is a service with no leader.",
    unit: "short",
    queries: { "{{group}}": `max by (group) (${ofGateways("long_lived_leases")})` },
  }),
  graph({
    title: "Mirror lag",
    description: "Time since a mirror was last up to date: about 0.1 s. It also rises while Redis is away.",
    unit: "s",
    queries: { "{{instance}}": ofGateways("mirror_lag_seconds") },
  }),
  graph({
    title: "Sessions",
    description: "Open Session streams. They spread to new gateways within minutes.",
    unit: "short",
    queries: { "{{instance}}": ofGateways("sessions") },
  }),
  graph({
    title: "Watchers",
    description: "Watch calls that wait for a change. With the waiters, they count towards --max-waiters.",
    unit: "short",
    queries: { "{{instance}}": ofGateways("watchers") },
  }),
  graph({
    title: "Calls by error code",
    description: "Calls answered with another status than OK. ABORTED only means that the lock was taken.",
    unit: "ops",
    queries: { "{{code}}": rate(ofGateways("refusals_total"), "code") },
  }),
];

function labelVariable(label: string, series: string): QueryVariableBuilder {
  return new QueryVariableBuilder(label)
    .datasource(datasource)
    .query(`label_values(${series}, ${label})`)
    .refresh(VariableRefresh.OnTimeRangeChanged)
    .sort(VariableSort.AlphabeticalAsc)
    .multi(true)
    .includeAll(true)
    .allValue(".*") // Also matches if there is no such label, as outside Kubernetes.
    .current({ text: "All", value: "$__all" });
}

export function dashboard(): Dashboard {
  const builder = new DashboardBuilder("Fenceline")
    .uid("fenceline")
    .tags(["fenceline"])
    .time({ from: "now-1h", to: "now" })
    .refresh("30s")
    .tooltip(DashboardCursorSync.Crosshair)
    .withVariable(new DatasourceVariableBuilder("datasource").label("data source").type("prometheus"))
    .withVariable(labelVariable("namespace", "fenceline_redis_up"))
    .withVariable(labelVariable("group", ofGateways("acquires_total")));
  const rows = {
    Health: health,
    "Stuck and hot locks, without leaders and long-lived ones": keptOut,
    Contention: contention,
    "Wait and hold times": times,
    "Expired leases": endings,
    "Busiest groups": busiest,
    "Recoveries and Redis": redis,
    Gateways: gateways,
  };
  let id = 0;
  for (const [title, panels] of Object.entries(rows)) {
    builder.withRow(new RowBuilder(title).id(++id));
    for (const panel of panels) builder.withPanel(panel.id(++id));
  }
  return builder.build();
}
