// The benchmark's report. The docs get its main figures, without the baseline.
import {
  combine,
  type Figure,
  figures,
  median,
  type Row,
  ratio,
  type ScenarioResult,
  spread,
  valuesOf,
} from "../results.js";
import { peers as allPeers, ourSubjects, type Subject, subjects } from "../subjects.js";
import { drawChart } from "./chart.js";
import type { Part, Report } from "./docs.js";
import { describeEstimate, estimate } from "./estimate.js";
import { formatNumber, formatSpread, table } from "./format.js";
import { describeProvenance, type Provenance } from "./provenance.js";

export interface Benchmark extends Provenance {
  part: Part;
  runs: number;
  rounds: number;
  seconds: number;
  scenarios: ScenarioResult[];
}

/** Fenceline's figure divided by the peer's: one ratio for each run in which both took part. */
function ratiosOfRuns({ runs }: ScenarioResult, figure: Figure, ours: Subject, peer: Subject): number[] {
  return runs.flatMap(({ rows }) => {
    const rowOf = (subject: Subject) => rows.find(({ label }) => label === subjects[subject].label);
    const values = ratio(figure, rowOf(ours), rowOf(peer));
    return values.length > 0 ? median(values) : [];
  });
}

function describeComparisons(scenarios: readonly ScenarioResult[]): string[] {
  const twoDigits = (value: number): number => Number(value.toPrecision(value < 1 ? 2 : 3));
  const peers = allPeers.filter((peer) =>
    scenarios.some((each) => ratiosOfRuns(each, "rate", "fenceline", peer).length > 0),
  );
  function compare(figure: Figure, explanation: string): string[] {
    const rows = scenarios.flatMap((scenario) =>
      ourSubjects.flatMap((ours) => {
        const ratios = peers.map((peer) => spread(ratiosOfRuns(scenario, figure, ours, peer).map(twoDigits)));
        const cells = ratios.map((values) =>
          formatSpread(values && { ...values, median: twoDigits(values.median) }, "median", "×"),
        );
        const title =
          ours === "fenceline" ? scenario.title : subjects[ours].label.replace("Fenceline", "The same");
        return ratios.some(Boolean) ? [[title, ...cells]] : [];
      }),
    );
    return rows.length > 0
      ? [explanation, table(["", ...peers.map((peer) => subjects[peer].label)], rows)]
      : [];
  }
  const parts = [
    ...compare("rate", "Fenceline's rate, divided by the other lock's. Above 1×, Fenceline is faster."),
    ...compare(
      "worstWaitMs",
      "Fenceline's worst wait, divided by the other lock's. Below 1×, Fenceline's is shorter.",
    ),
  ];
  return parts.length > 0 ? ["### Beside other locks", ...parts] : [];
}

function cell(row: Row, figure: Figure, withRange: boolean): string {
  const values = spread(valuesOf(row, figure));
  const { shown } = figures[figure];
  return withRange ? formatSpread(values, shown) : formatNumber(values?.[shown]);
}

function describeScenario({ name, title, runs }: ScenarioResult): string {
  const { columns, rows } = combine(runs);
  const cells = rows.map((row) => [
    row.label,
    ...columns.map((figure, index) => cell(row, figure, index === 0)),
  ]);
  const added = spread(rows.flatMap((row) => valuesOf(row, "addedMs")));
  return [
    `### ${title} (\`${name}\`)`,
    ...(added ? [`A link added ${formatSpread(added, "median", " ms")} to a \`PING\`.`] : []),
    table(["", ...columns.map((figure) => figures[figure].heading)], cells),
  ].join("\n\n");
}

/** Reads like "p50 0.3 ms" or "2,000 cycles/s". */
function inWords(figure: Figure, value: string): string {
  const { heading } = figures[figure];
  return / (ms|MB)$/.test(heading) ? heading.replace(/\w+$/, `${value} $&`) : `${value} ${heading}`;
}

/** Each scenario's first column, and those that say what it cost. The peers are in the comparisons. */
function summarize(scenarios: readonly ScenarioResult[]): string {
  const costs: readonly Figure[] = ["rate", "worstWaitMs", "lost", "rssMb", "lastLineMs"];
  const isPeer = ({ label }: Row): boolean => allPeers.some((peer) => subjects[peer].label === label);
  const lines = scenarios.map(({ name, title, runs }) => {
    const { columns, rows } = combine(runs);
    const shown = columns.filter((figure, index) => index === 0 || costs.includes(figure));
    const describe = (row: Row): string =>
      `${row.label}: ${shown.map((figure, index) => inWords(figure, cell(row, figure, index === 0))).join(", ")}`;
    const cases = rows.filter((row) => !isPeer(row)).map(describe);
    return [`${title} (\`${name}\`)`, cases.join("<br>")];
  });
  return `### Fenceline's own figures\n\n${table(["scenario", "result"], lines, 2)}`;
}

/** Fenceline's row is the first of each scenario. */
function describeBaseline(scenarios: readonly ScenarioResult[], label: string): string {
  const rows = scenarios.flatMap(({ name, runs }) => {
    const figure = runs[0]?.columns[0] as Figure;
    const ratios = runs.flatMap(({ rows }) => ratio(figure, rows[0], rows.find(isBaseline(label))));
    const cells = [`\`${name}\``, figures[figure].heading, formatSpread(spread(ratios), "median", "×")];
    return ratios.length > 0 ? [cells] : [];
  });
  return `### Beside ${label}\n\n${table(["scenario", "figure", `Fenceline ÷ ${label}`], rows, 2)}`;
}

const isBaseline = (baselineLabel: string | undefined) => (row: Row) =>
  baselineLabel !== undefined && row.label.startsWith(baselineLabel);

function describeSubjects(scenarios: readonly ScenarioResult[]): string[] {
  const labels = new Set(scenarios.flatMap(({ runs }) => combine(runs).rows.map(({ label }) => label)));
  const lines = Object.values(subjects)
    .filter(({ label }) => labels.has(label))
    .map(({ label, setUp }) => `- **${label}**: ${setUp}.`);
  return lines.length > 0 ? [`### How each is set up\n\n${lines.join("\n")}`] : [];
}

function report(benchmark: Benchmark, details: string[]): Report {
  const { runs, rounds, seconds, scenarios } = benchmark;
  const capacity = estimate(scenarios);
  const markdown = [
    `${describeProvenance(benchmark)} Runs of each scenario with other locks: ${runs}. Rounds in a run: ${rounds}, of ${seconds} s each.`,
    ...describeComparisons(scenarios),
    ...describeSubjects(scenarios),
    ...details,
    ...(capacity ? [describeEstimate(capacity)] : []),
  ].join("\n\n");
  return {
    part: benchmark.part,
    data: { ...benchmark, estimate: capacity },
    markdown,
    chart: drawChart(scenarios),
  };
}

export function fullReport(benchmark: Benchmark, baselineLabel: string | undefined): Report {
  const { scenarios } = benchmark;
  const baseline = baselineLabel ? [describeBaseline(scenarios, baselineLabel)] : [];
  return report(benchmark, [...baseline, ...scenarios.map(describeScenario)]);
}

/** Leaves out the baseline, which only a maintainer needs. */
export function reportForUsers(benchmark: Benchmark, baselineLabel: string | undefined): Report {
  const scenarios = benchmark.scenarios.map((scenario) => ({
    ...scenario,
    runs: scenario.runs.map(({ columns, rows }) => ({
      columns,
      rows: rows.filter((row) => !isBaseline(baselineLabel)(row)),
    })),
  }));
  return report({ ...benchmark, scenarios }, [summarize(scenarios)]);
}
