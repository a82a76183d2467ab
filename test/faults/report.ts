// Turns histories into what is printed.
import { check, countOperations, type LeaseLoss, leaseLosses } from "./check/checker.js";
import { faultAt, groupBy, type Violation } from "./check/holds.js";
import type { Attempt, Fault, History } from "./history.js";

/** One injected fault, and what happened from its start until the next. */
export interface Outcome {
  kind: string;
  checksFailed: Violation["check"][];
  leasesLost: LeaseLoss["kind"][];
  resumeMs?: number;
  gatewayMissing?: boolean;
}

export interface Verdict {
  operations: number;
  outcomes: Outcome[];
  violations: Violation[];
  /** The first violation of each check, with the operations that show it. */
  evidence: string[];
}

export function judge(history: History): Verdict {
  const violations = check(history);
  const byFault = groupBy(violations, ({ at }) => faultAt(history, at));
  const losses = groupBy(leaseLosses(history), ({ at }) => faultAt(history, at));
  const outcomes = history.faults.map((fault) => ({
    kind: fault.kind,
    checksFailed: (byFault.get(fault) ?? []).map((violation) => violation.check),
    leasesLost: (losses.get(fault) ?? []).map((loss) => loss.kind),
    resumeMs: fault.resumeMs,
    gatewayMissing: fault.gatewayMissing,
  }));
  const evidence = [...groupBy(violations, (violation) => violation.check).values()].map((found) =>
    describe(history, found[0] as Violation, found.length),
  );
  return { operations: countOperations(history), outcomes, violations, evidence };
}

const seconds = (ms: number, digits: number): string => `${(ms / 1_000).toFixed(digits)} s`;

function describe(history: History, { check, summary, at, attempts }: Violation, count: number): string {
  const fault: Fault | undefined = faultAt(history, at);
  const time = (moment: number): string => seconds(moment - (fault?.startedAt ?? at), 3);
  const story = ({
    client,
    askedAt,
    interruptedAt,
    grantedAt,
    fencingToken,
    ending,
    endedAt,
  }: Attempt): string =>
    [
      `    client ${client}: asked at ${time(askedAt)}`,
      interruptedAt !== undefined && `asked again at ${time(interruptedAt)}`,
      grantedAt !== undefined && `granted at ${time(grantedAt)}`,
      fencingToken !== undefined && `fencing token ${fencingToken}`,
      endedAt !== undefined && `${ending} at ${time(endedAt)}`,
    ]
      .filter(Boolean)
      .join(", ");
  const when = fault
    ? `    fault ${history.faults.indexOf(fault) + 1}, ${fault.kind}: started at 0 s, healed at ${time(fault.healedAt)}`
    : "    before the first fault";
  return [`  ${check} (first of ${count}): ${summary}`, when, ...attempts.map(story)].join("\n");
}

export const columns: Record<Violation["check"], string> = {
  overlap: "two holders",
  counter: "lost update",
  fencing: "token fell",
  order: "out of turn",
  resume: "stalled",
  kept: "lease taken",
  freed: "held by nobody",
};
// Measurements, which never fail a run. A short lease may not outlast an outage of Redis.
const lossColumns: Record<LeaseLoss["kind"], string> = {
  long: "long leases lost",
  short: "short leases lost",
  stranded: "lost out of reach",
};

/** A Markdown table with a row for each kind of fault. A check's column counts the faults that failed it. */
export function table(outcomes: readonly Outcome[], kinds: readonly string[]): string {
  const row = (label: string, group: readonly Outcome[]): string[] => {
    const resumes = (gatewayMissing: boolean): number[] =>
      group
        .filter((outcome) => (outcome.gatewayMissing ?? false) === gatewayMissing)
        .flatMap(({ resumeMs }) => resumeMs ?? [])
        .sort((a, b) => a - b);
    // "resumed in" and "at worst" are the median and the longest `resumeMs` of the faults with no gateway
    // missing. The last column is the longest of the others.
    const prompt = resumes(false);
    const times = [prompt[prompt.length >> 1], prompt.at(-1), resumes(true).at(-1)];
    const losses = group.flatMap(({ leasesLost }) => leasesLost);
    const failed = (check: string) =>
      group.filter(({ checksFailed }) => checksFailed.some((c) => c === check));
    return [
      label,
      `${group.length}`,
      ...Object.keys(columns).map((check) => `${failed(check).length}`),
      ...Object.keys(lossColumns).map((kind) => `${losses.filter((loss) => loss === kind).length}`),
      ...times.map((ms) => (ms === undefined ? "" : seconds(ms, 1))),
    ];
  };
  const byKind = groupBy(outcomes, ({ kind }) => kind);
  const header = [
    ...["fault", "injected", ...Object.values(columns), ...Object.values(lossColumns)],
    ...["resumed in", "at worst", "with a gateway missing"],
  ];
  const body = kinds.flatMap((kind) => (byKind.has(kind) ? [row(kind, byKind.get(kind) ?? [])] : []));
  const rows = [header, header.map(() => "---"), ...body, row("all", outcomes)];
  const widths = header.map((_, column) => Math.max(...rows.map((cells) => cells[column]?.length ?? 0)));
  return rows
    .map((cells) => `| ${cells.map((cell, i) => cell.padEnd(widths[i] ?? 0)).join(" | ")} |`)
    .join("\n");
}
