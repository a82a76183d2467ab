import { describe, expect, test } from "vitest";
import * as limits from "../../server/limits.js";
import { Metrics } from "../../server/monitoring/metrics.js";
import { codeOf } from "../framework/vitest/calls.js";
import { word } from "../framework/vitest/names.js";
import { simulated } from "../simulator/simulation.js";

test(
  "every outcome is counted under the name's group",
  simulated(async (_, gateway) => {
    const metric = (name, outcome?) => gateway.metric(name, { group: "sale", ...(outcome && { outcome }) });
    const first = await gateway.acquire("sale:1");
    await codeOf(gateway.acquire("sale:1"));
    const [quitter, stayer] = [await gateway.join("sale:1"), await gateway.join("sale:1")];
    expect(await metric("waiters")).toBe(2);
    quitter.grant.cancel();
    await gateway.waitersAre("sale:1", 1);
    await gateway.renew("sale:1", first);
    await gateway.release("sale:1", first);
    await gateway.release("sale:1", first);
    await codeOf(gateway.renew("sale:1", first));
    const { fencingToken, waitedMs } = await stayer.grant;
    await gateway.calls.forceRelease({ name: "sale:1", fencingToken });

    const expected = [
      ["acquires_total", "granted", 2],
      ["acquires_total", "busy", 1],
      ["acquires_total", "cancelled", 1],
      ["acquires_total", "error", 0],
      ["acquires_contended_total", undefined, 3],
      ["waiters", undefined, 0],
      ["renewals_total", "renewed", 1],
      ["renewals_total", "lost", 1],
      ["releases_total", "released", 1],
      ["releases_total", "not_held", 1],
      ["force_releases_total", undefined, 1],
      ["wait_seconds_count", undefined, 2],
      ["hold_seconds_count", undefined, 1],
    ];
    const seen = await Promise.all(
      expected.map(async ([name, outcome]) => [name, outcome, await metric(name, outcome)]),
    );
    expect(seen).toEqual(expected);
    const within = (le) => gateway.metric("wait_seconds_bucket", { group: "sale", le });
    expect(await within("0.0005")).toBeLessThan(2);
    expect([await within("60"), await within("+Inf")]).toEqual([2, 2]);
    expect(await metric("wait_seconds_sum")).toBeGreaterThanOrEqual(waitedMs / 1000);
  }),
);

test(
  "a whole name is never a label, a group stays text, and groups are capped",
  simulated(async (_, gateway) => {
    await gateway.acquire("customer-4711");
    await gateway.acquire("customer-4712", { longLived: true });
    await gateway.acquire('quo"te\n:1');
    for (let i = 0; i < 2 * limits.maxMetricGroups; i++) await gateway.acquire(`${word(i)}:1`);
    const text = await gateway.scrape();
    expect(text).not.toContain("customer-471");
    expect(text).toContain('fenceline_waiters{group="quo\\"te\\n"} 0');
    expect(text.match(/^fenceline_waiters\{/gm)).toHaveLength(limits.maxMetricGroups + 3);
    expect(await gateway.metric("acquires_total", { group: "(none)" })).toBe(1);
    expect(await gateway.metric("acquires_total", { group: "(other)" })).toBe(limits.maxMetricGroups + 1);
  }),
);

describe("a service with a group for each name", () => {
  test.for([
    ["a number", (i) => `job-${i}:import`],
    ["a bare id", (i) => `${(0xabc000 + 977 * i).toString(16)}:${i}`],
    ["a word after its own", (i) => `job-${word(i)}:${i}`],
    ["a word alone", (i) => `${word(i)}:import`],
  ])("leaves places for later groups if it has %s there", async ([, nameOf]) => {
    const metrics = new Metrics();
    for (let i = 0; i < 1_000; i++) {
      metrics.group(nameOf(i));
      metrics.longLived(nameOf(i), true);
    }
    for (const group of ["stock", "job", "s3"]) {
      metrics.group(`${group}:1`).waiters.inc();
      metrics.longLived(`${group}:1`, true);
      const text = await metrics.scrape();
      expect(text).toContain(`fenceline_waiters{group="${group}"} 1`);
      expect(text).toContain(`fenceline_long_lived_leases{group="${group}"}`);
    }
  });

  test("that takes every place leaves one for leaders, and loses those that it stops using", async () => {
    const metrics = new Metrics();
    const groups = async () => (await metrics.scrape()).match(/(?<=^fenceline_waiters\{group=")\w+/gm);
    for (let i = 0; i < 1_000; i++) metrics.group(`${word(i)}:1`);
    metrics.group("leader:web");
    metrics.tick(limits.metricGroupIdleMs - 1);
    expect(await groups()).toHaveLength(limits.maxMetricGroups + 1);
    metrics.group("leader:web");
    metrics.tick(limits.metricGroupIdleMs);
    metrics.group("stock:1");
    expect(await groups()).toEqual(["leader", "stock"]);
  });
});

test(
  "every gateway tells which service has no leader, and which group has a lock that never runs out",
  simulated(async (world, a, b) => {
    const gauge = async (name, group) => Math.round(await b.metric(`long_lived_${name}`, { group }));
    await a.acquire("leader:billing", { longLived: true, ttlMs: 3_000 });
    await a.acquire("leader:search:eu");
    await a.acquire("report:daily", { longLived: true });
    const { fencingToken } = await a.acquire("unique:7", { longLived: true, ttlMs: limits.maxLongTtlMs });
    await world.sleep(1_000);
    expect(await gauge("leases", "leader:billing")).toBe(1);
    await a.calls.forceRelease({ name: "unique:7", fencingToken });
    await world.sleep(3_000);
    const groups = ["leader:billing", "leader:search", "report", "unique"];
    const all = (name) => Promise.all(groups.map((group) => gauge(name, group)));
    expect(await all("leases")).toEqual([0, 1, 1, 0]);
    expect(await all("oldest_seconds")).toEqual([0, 4, 4, 4]);
    expect(await all("forever_seconds")).toEqual([0, 0, 0, 4]);
  }),
);
