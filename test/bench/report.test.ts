import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { fullReport, reportForUsers } from "../../bench/report/benchmark.js";
import { writeDocs } from "../../bench/report/docs.js";
import { estimate } from "../../bench/report/estimate.js";
import { ratio } from "../../bench/results.js";
import { trend } from "../../bench/soak.js";
import { scratchFolder } from "../framework/processes.js";

const rates = (...values) => ({ label: "", rounds: values.map((rate) => ({ rate })) });

test("a ratio pairs the rounds, and is empty without its peer", () => {
  expect(ratio("rate", rates(10, 4, 9), rates(5, 1, 9))).toEqual([2, 4, 1]);
  expect(ratio("rate", rates(10), undefined)).toEqual([]);
});

test("the docs get the range of the runs, and only the full report has the baseline", () => {
  const run = (...ours) => ({
    columns: ["rate"],
    rows: [
      { ...rates(...ours), label: "Fenceline" },
      { ...rates(10, 10, 10), label: "redlock" },
      { ...rates(7, 7, 7), label: "commit abc" },
    ],
  });
  const runs = [run(1, 5, 6), run(20, 20, 90), run(9, 8, 7)];
  const benchmark = { scenarios: [{ name: "own-names", title: "Own names", runs }] };

  const forUsers = reportForUsers(benchmark, "commit abc");
  expect(forUsers.markdown).toMatch(/\| Own names +\| +0\.8× \(0\.5–2\) \|/);
  expect(forUsers.markdown).toMatch(/\| Fenceline: 8 \(5–20\) cycles\/s \|/);
  expect(JSON.stringify(forUsers)).not.toContain("commit abc");
  expect(fullReport(benchmark, "commit abc").markdown).toMatch(/\| `own-names` +\| cycles\/s +\| +1\.14× /);
});

test("the soak tells a slow leak from warm-up and garbage", () => {
  const healthy = Array.from({ length: 120 }, (_, i) => Math.min(30, i) + (i % 7) * 5);
  expect(trend(healthy).flat).toBe(true);
  expect(trend(healthy.map((value, i) => value + i * 0.2)).flat).toBe(false);
});

test("the estimate is bound by the shard with the most partitions", () => {
  const rows = [{ label: "Fenceline", rounds: [{ serverUs: 20, redisUs: 10 }] }];
  const { gatewaysPerRedis, clusters } = estimate([{ name: "own-names", runs: [{ rows }] }]);
  expect(gatewaysPerRedis).toBe(2);
  expect(clusters.find(({ shards }) => shards === 3).rate).toBeCloseTo((100_000 * 16) / 6);
  expect(clusters.at(-1)).toMatchObject({ shards: 16, rate: 1_600_000, gateways: 32 });
});

test("a run replaces its own part of the docs, and nothing else", () => {
  const folder = scratchFolder();
  const read = (name) => readFileSync(join(folder, name), "utf8");
  const part = (name, text) => `<!-- ${name}:start -->\n\n${text}\n\n<!-- ${name}:end -->`;
  writeFileSync(join(folder, "performance.md"), `A\n${part("benchmark", "")}\nB\n${part("soak", "")}\nC\n`);

  writeDocs(folder, { part: "benchmark", data: { rate: 1 }, markdown: "old" });
  writeDocs(folder, { part: "soak", data: { seconds: 600 }, markdown: "flat" });
  writeDocs(folder, { part: "benchmark", data: { rate: 2 }, markdown: "new $&" });

  expect(read("performance.md")).toBe(`A\n${part("benchmark", "new $&")}\nB\n${part("soak", "flat")}\nC\n`);
  expect(JSON.parse(read("performance.json"))).toEqual({ benchmark: { rate: 2 }, soak: { seconds: 600 } });
});
