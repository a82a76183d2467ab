// What a run measures, and the arithmetic on it.

export interface Spread {
  median: number;
  min: number;
  max: number;
}

/** Every figure that a table can show, and which value of its rounds is shown. */
export const figures = {
  cycles: { heading: "cycles", shown: "median" },
  rate: { heading: "cycles/s", shown: "median" },
  // These three time a whole cycle. A wait is the acquire alone.
  p50Ms: { heading: "p50 ms", shown: "median" },
  p99Ms: { heading: "p99 ms", shown: "median" },
  worstMs: { heading: "worst ms", shown: "max" },
  worstWaitMs: { heading: "worst wait ms", shown: "max" },
  // The cycles of the least and the most served caller in a round.
  fewestTurns: { heading: "fewest turns", shown: "median" },
  mostTurns: { heading: "most turns", shown: "median" },
  violations: { heading: "violations", shown: "max" },
  // User and system CPU time for one cycle. The server is the gateways, etcd (on Linux only), or the handlers
  // that do nothing. Redis is the primary.
  clientUs: { heading: "client µs", shown: "median" },
  serverUs: { heading: "server µs", shown: "median" },
  redisUs: { heading: "Redis µs", shown: "median" },
  totalUs: { heading: "all µs", shown: "median" },
  addedMs: { heading: "ms added by a link", shown: "median" },
  retryMs: { heading: "retry ms", shown: "median" },
  handOverUs: { heading: "µs a hand-over", shown: "median" },
  renewalRate: { heading: "renewals/s", shown: "median" },
  // The gateway's resident size after a round.
  rssMb: { heading: "gateway MB", shown: "max" },
  redisMb: { heading: "Redis MB", shown: "max" },
  recoveryMs: { heading: "ms to the next grant", shown: "median" },
  readyMs: { heading: "ms until ready", shown: "median" },
  lost: { heading: "leases lost", shown: "max" },
  redisPercent: { heading: "% of a Redis core", shown: "median" },
  firstLineMs: { heading: "ms to the first line", shown: "median" },
  lastLineMs: { heading: "ms to the last", shown: "median" },
  commandMb: { heading: "command MB", shown: "max" },
} as const satisfies Record<string, { heading: string; shown: keyof Spread }>;

export type Figure = keyof typeof figures;
/** What one round measured. */
export type Sample = Partial<Record<Figure, number>>;

export interface Row {
  label: string;
  rounds: Sample[];
}

/** What one run of a scenario measured. */
export interface Outcome {
  /** The first column also shows its lowest and highest value. */
  columns: Figure[];
  rows: Row[];
}

export interface ScenarioResult {
  name: string;
  title: string;
  runs: Outcome[];
}

export function spread(values: readonly number[]): Spread | undefined {
  if (values.length === 0) return undefined;
  const sorted = values.toSorted((a, b) => a - b);
  const at = (index: number): number => sorted[index] as number;
  const middle = (sorted.length - 1) / 2;
  return {
    median: (at(Math.floor(middle)) + at(Math.ceil(middle))) / 2,
    min: at(0),
    max: at(sorted.length - 1),
  };
}

export function median(values: readonly number[]): number {
  return spread(values)?.median ?? Number.NaN;
}

export function valuesOf(row: Row | undefined, figure: Figure): number[] {
  return row?.rounds.flatMap((round) => round[figure] ?? []) ?? [];
}

/** Divides round by round, so that a slow period of the machine affects both rows. */
export function ratio(figure: Figure, row: Row | undefined, peer: Row | undefined): number[] {
  const theirs = valuesOf(peer, figure);
  return valuesOf(row, figure).flatMap((ours, round) => (theirs[round] ? ours / theirs[round] : []));
}

/** Makes one outcome of several runs. Each run then counts as one round, so a spread is that of the runs. */
export function combine(runs: readonly Outcome[]): Outcome {
  const first = runs[0] as Outcome;
  if (runs.length === 1) return first;
  const summary = (row: Row | undefined): Sample =>
    Object.fromEntries(
      (Object.keys(row?.rounds[0] ?? {}) as Figure[]).map((figure) => [
        figure,
        spread(valuesOf(row, figure))?.[figures[figure].shown],
      ]),
    );
  return {
    columns: first.columns,
    rows: first.rows.map(({ label }, index) => ({
      label,
      rounds: runs.map(({ rows }) => summary(rows[index])),
    })),
  };
}
