// Every query of the committed dashboard, on a Prometheus that scraped two gateways under a known load.
import { readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { credentials } from "@grpc/grpc-js";
import { afterAll, beforeAll, expect, test } from "vitest";
import { parse } from "yaml";
import { makeCertificates } from "../../framework/certificates.js";
import { Gateway } from "../../framework/gateway.js";
import { until } from "../../framework/processes.js";
import { RedisServer } from "../../framework/redis.js";
import { type Calls, codeOf, connect } from "../../framework/vitest/calls.js";
import { Prometheus } from "./support/prometheus.js";

const dashboard = JSON.parse(readFileSync("deploy/grafana/fenceline.json", "utf8"));
const panels = dashboard.panels.filter(({ type }) => type !== "row");
const ttlMs = 120_000;
const holdMs = 40;
let prometheus: Prometheus, gateways: Gateway[], clients: Calls[], start: number, end: number;
/** What the callers of stock:mi11 saw, in seconds. */
const stock = { waited: 0, heldAtMost: 0 };
/** When report:daily was granted and its queue began, in seconds. */
const report = { grantedAt: 0, queuedAt: 0 };

const times = (count, work) => Promise.all(Array.from({ length: count }, (_, index) => work(index)));

async function cycle(calls, name) {
  const { leaseToken } = await calls.acquire({ name, ttlMs, waitMs: 30_000 });
  await calls.release({ name, leaseToken });
}

async function sellStock(calls) {
  const name = "stock:mi11";
  const asked = performance.now();
  const { leaseToken, waitedMs } = await calls.acquire({ name, ttlMs, waitMs: 60_000 });
  await sleep(holdMs);
  await calls.renew({ name, leaseToken });
  await calls.release({ name, leaseToken });
  stock.waited += waitedMs / 1_000;
  stock.heldAtMost += (performance.now() - asked - waitedMs) / 1_000;
}

async function load(redis) {
  await times(40, (index) => sellStock(clients[index % 2]));
  await times(300, (index) => cycle(clients[index % 2], `order:${index}`));
  await times(10, (index) => cycle(clients[index % 2], `plain-${index}`));
  await times(3, (index) => clients[0].acquire({ name: `job:${index}`, ttlMs: 100 }));
  await clients[0].acquire({ name: "job:once", ttlMs: 100, longLived: true });
  await clients[0].acquire({ name: "leader:web", ttlMs, longLived: true });
  const expired = () => times(2, (index) => gateways[index].metric("fenceline_leases_expired_total"));
  await until(async () => (await expired()).reduce((a, b) => a + b) === 4, "the expiries");

  const name = "report:daily";
  const { fencingToken } = await clients[0].acquire({ name, ttlMs });
  report.grantedAt = Date.now() / 1_000;
  await redis.call("FLUSHALL");
  for (const gateway of gateways) {
    await until(() => gateway.metric("fenceline_recoveries_total"), "the recovery");
    await gateway.granting();
  }
  await times(20, (index) => codeOf(clients[index % 2].acquire({ name, ttlMs })));
  await clients[0].forceRelease({ name, fencingToken });
  report.queuedAt = Date.now() / 1_000;
  for (let index = 0; index < 6; index++) clients[index % 2].acquire({ name, ttlMs, waitMs: ttlMs });
  await until(async () => (await clients[0].inspect({ name })).lock.waiters === 6, "the waiters");
}

beforeAll(async () => {
  const redis = await RedisServer.start(["--repl-diskless-sync-delay", "0"]);
  const replica = await RedisServer.start(["--replicaof", "127.0.0.1", `${redis.port}`]);
  await replica.process.printed(/sync: Finished with success/);
  const { caFile, server } = makeCertificates();
  const args = ["--min-replicas", "1", "--tls-cert", server.certFile, "--tls-key", server.keyFile];
  gateways = await times(2, () => Gateway.start(redis.url, { args }));
  prometheus = await Prometheus.start(gateways.map(({ metricsAddress }) => metricsAddress));
  const channelCredentials = credentials.createSsl(readFileSync(caFile));
  const channelOptions = { "grpc.ssl_target_name_override": "localhost" };
  clients = gateways.map(({ address }) =>
    connect(address, "session", { channelCredentials, channelOptions }),
  );
  // A rate needs a sample from before the load. The group "job" gets none, as a first expiry has none.
  for (const calls of clients)
    for (const group of ["stock", "order", "report"]) await cycle(calls, `${group}:`);
  start = await prometheus.scraped();
  await prometheus.scraped();
  await load(redis);
  end = await prometheus.scraped();
}, 180_000);

afterAll(() => {
  for (const calls of clients ?? []) calls.close();
});

/** As Grafana fills in variables. Both ranges cover the whole load. */
function filledIn(query: string, { group = ".*", namespace = ".*" } = {}) {
  const range = `${Math.round((end - start) * 1_000)}ms`;
  const values = { group, namespace, __range: range, __rate_interval: range };
  return query.replace(/\$(\w+)/g, (_, name) => values[name]);
}

/** What a panel shows at the end of the load, by legend. */
async function shown(title: string, variables = {}) {
  const values = {};
  for (const { expr, legendFormat = "value" } of panels.find((panel) => panel.title === title).targets) {
    const { result } = await prometheus.api("query", { query: filledIn(expr, variables), time: end });
    for (const { metric, value } of result) {
      values[legendFormat.replace(/{{(\w+)}}/g, (_, label) => metric[label])] = Number(value[1]);
    }
  }
  return values;
}

/** Prometheus extrapolates to the ends of a range, so its sums are near the truth, not at it. */
const near = (expected) => ({
  asymmetricMatch: (actual) => Math.abs(actual - expected) <= expected * 0.15,
  toAsymmetricMatcher: () => `near ${expected}`,
});
const perSecond = (count) => near(count / (end - start));

test.each(panels.map((panel) => [panel.title, panel]))("%s: each query returns data", async (_, panel) => {
  expect(panel.datasource.uid).toBe("$datasource");
  for (const { expr, legendFormat = "" } of panel.targets) {
    const { result } = await prometheus.api("query", { query: filledIn(expr), time: end });
    expect(
      result.some(({ value }) => Number.isFinite(Number(value[1]))),
      expr,
    ).toBe(true);
    for (const [, label] of legendFormat.matchAll(/{{(\w+)}}/g))
      expect(result[0].metric).toHaveProperty(label);
  }
});

test("health matches the load", async () => {
  const health = {};
  for (const { title } of panels.filter(({ gridPos }) => gridPos.y === 1))
    health[title] = (await shown(title)).value;
  expect(health).toEqual({
    "Gateways serving": 2,
    "Without Redis": 0,
    "Redis full": 0,
    Recovering: 0,
    Grants: expect.any(Number),
    "Failed acquires": 0,
    "Waiting now": 6,
    Expired: 3,
  });
  expect(await shown("Grants", { group: "(stock|order)" })).toEqual({ value: perSecond(340) });
});

test("contention matches the load", async () => {
  expect(await shown("Acquires by outcome", { group: "report" })).toMatchObject({ busy: perSecond(20) });
  expect(await shown("Contended share")).toMatchObject({ stock: near(39 / 40), order: 0, report: 1 });
  expect(await shown("Waiters")).toMatchObject({ report: 6, stock: 0 });
  expect(await shown("Renewals", { group: "stock" })).toMatchObject({ renewed: perSecond(40) });
  expect(await shown("Releases", { group: "order" })).toMatchObject({ released: perSecond(300) });
});

test("the stuck lock shows in its group, and no long-lived one does", async () => {
  const [hold, wait] = [await shown("Oldest hold"), await shown("Oldest wait")];
  expect(hold.report).toBeGreaterThan((report.queuedAt - report.grantedAt) * 0.9);
  expect(wait.report).toBeGreaterThan(0);
  expect(wait.report).toBeLessThan(end - report.queuedAt);
  expect([hold.stock, wait.stock, hold["(long-lived)"]]).toEqual([0, 0, undefined]);
  expect(await shown("Long-lived leases")).toMatchObject({ "leader:web": 1 });
  expect(await shown("Refused share")).toMatchObject({ report: near(20 / 21), stock: 0 });
});

test("wait and hold times match what the callers saw", async () => {
  const wait = await shown("Wait time", { group: "stock" });
  expect(wait.mean).toEqual(near(stock.waited / 40));
  expect(wait.p99).toBeGreaterThan(wait.mean);
  expect(wait.p50).toBeGreaterThan(wait.mean / 3);
  expect(await shown("Wait time by group, p99")).toMatchObject({ stock: near(wait.p99) });
  const hold = await shown("Hold time", { group: "stock" });
  expect(hold.mean).toBeGreaterThan((holdMs / 1_000) * 0.95);
  expect(hold.mean).toBeLessThan((stock.heldAtMost / 40) * 1.15);
});

test("the busiest groups are ranked as they were loaded", async () => {
  const acquires = await shown("Most acquires");
  expect(Object.keys(acquires)).toEqual(["order", "stock", "report", "(none)", "job", "(long-lived)"]);
  expect(acquires).toMatchObject({ order: near(300), stock: near(40), job: 3 });
  expect(await shown("Most time waited")).toMatchObject({ stock: near(stock.waited) });
});

test("one flush shows as one recovery, and fires its alert", async () => {
  expect(await shown("Recoveries")).toMatchObject({ recoveries: near(1), "leases dropped": 0 });
  const firing = async () =>
    (await prometheus.api("alerts")).alerts.filter(({ state }) => state === "firing");
  await expect
    .poll(async () => (await firing()).map(({ labels }) => labels.alertname), { timeout: 20_000 })
    .toEqual(["FencelineRecovered"]);
});

test("the process panels show the gateways and no other program", async () => {
  const instances = gateways.map(({ metricsAddress }) => metricsAddress).sort();
  expect(Object.keys(await shown("Memory")).sort()).toEqual(instances);
  expect(Object.values(await shown("Sessions"))).toEqual([1, 1]);
});

test("the variables list the groups and namespaces, and narrow every panel", async () => {
  const options = {};
  for (const { name, query } of dashboard.templating.list.filter(({ type }) => type === "query")) {
    const [, series, label] = /^label_values\((.*), (\w+)\)$/.exec(query);
    options[name] = await prometheus.api(`label/${label}/values`, { "match[]": filledIn(series) });
  }
  expect(options).toEqual({
    namespace: ["shop"],
    group: expect.arrayContaining(["(none)", "job", "order", "report", "stock"]),
  });
  // Grafana escapes the value of a multi-value variable so.
  expect(Object.keys(await shown("Most acquires", { group: "\\\\(none\\\\)" }))).toEqual(["(none)"]);
  for (const { title } of panels) {
    const nothing = title === "Gateways serving" ? { value: 0 } : {};
    expect(await shown(title, { namespace: "elsewhere" }), title).toEqual(nothing);
  }
});

test("every series that an alert selects exists on a real gateway", async () => {
  const { groups } = parse(readFileSync("deploy/prometheus/alerts.yaml", "utf8"));
  const expressions = groups.flatMap(({ rules }) => rules.map(({ expr }) => expr)).join("\n");
  for (const query of new Set(expressions.match(/\b(fenceline_\w+|up)({.*?})?/g))) {
    expect((await prometheus.api("query", { query, time: end })).result, query).not.toEqual([]);
  }
});
