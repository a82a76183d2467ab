import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { fullReport, reportForUsers } from "../../bench/report/benchmark.js";
import { writeDocs } from "../../bench/report/docs.js";
import { estimate } from "../../bench/report/estimate.js";
import { combine, ratio, verdict } from "../../bench/results.js";
import { trend } from "../../bench/soak.js";
import { scratchFolder } from "../framework/processes.js";

const rates = (...values) => ({ label: "", rounds: values.map((rate) => ({ rate })) });

test("a ratio pairs the rounds, and is not measured without its peer", () => {
  expect(ratio("rate", rates(10, 4, 9), rates(5, 1, 9)).values).toEqual([2, 4, 1]);
  expect(verdict({ ...ratio("rate", rates(10), undefined), bound: "at least", reach: 1 })).toBe(
    "not measured",
  );
});

test.each([
  [{ bound: "at least", judged: "median", reach: 3 }, "missed"],
  [{ bound: "at least", judged: "median", reach: 2, aim: 3 }, "reached"],
  [{ bound: "at least", judged: "median", aim: 3 }, "short of the aim"],
  [{ bound: "at most", judged: "median", reach: 3, aim: 2 }, "aim reached"],
  [{ bound: "at most", judged: "max", reach: 3 }, "missed"],
])("rounds of 10, 1 and 2 against %o: %s", (target, expected) => {
  expect(verdict({ values: [10, 1, 2], ...target })).toBe(expected);
});

test("several runs are judged by their median run, or by their worst if every run must pass", () => {
  const judge = (more, ...runs) => {
    const target = (values) => ({ values, judged: "median", bound: "at least", reach: 1, ...more });
    return verdict(combine(runs.map((values) => ({ rows: [], targets: [target(values)] }))).targets[0]);
  };
  const [good, bad] = [
    [0.5, 2, 2],
    [0.9, 0.9, 3],
  ];
  expect(judge({}, good, good, bad)).toBe("reached");
  expect(judge({ everyRun: true }, good, good, bad)).toBe("missed");
  expect(judge({ everyRun: true }, good, good)).toBe("reached");
});

test("the docs get the range of the runs, but neither the targets nor the baseline", () => {
  const run = (...ours) => ({
    columns: ["rate"],
    rows: [
      { ...rates(...ours), label: "Fenceline" },
      { ...rates(10, 10, 10), label: "redlock" },
      { ...rates(7, 7, 7), label: "commit abc" },
    ],
    targets: [{ what: "our hope", values: [1], unit: "", judged: "median", bound: "at least", reach: 2 }],
  });
  const runs = [run(1, 5, 6), run(20, 20, 90), run(9, 8, 7)];
  const benchmark = { scenarios: [{ name: "own-names", title: "Own names", runs }] };

  const forUsers = reportForUsers(benchmark, "commit abc");
  expect(forUsers.markdown).toMatch(/\| Own names +\| +0\.8× \(0\.5–2\) \|/);
  expect(forUsers.markdown).toMatch(/\| Fenceline +\| +8 \(5–20\) \|/);
  for (const text of ["our hope", "commit abc"]) {
    expect(fullReport(benchmark).markdown).toContain(text);
    expect(JSON.stringify(forUsers)).not.toContain(text);
  }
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
