import {
  combine,
  type Figure,
  figures,
  type ScenarioResult,
  type Spread,
  spread,
  valuesOf,
} from "../results.js";
import { subjects } from "../subjects.js";
import { formatNumber } from "./format.js";

interface Panel {
  title: string;
  unit: string;
  bars: { label: string; value: number; range: Spread }[];
}

const more = "cycles a second; more is better";
const less = "milliseconds; less is better";
const wanted: { scenario: string; figure: Figure; title: string; unit: string }[] = [
  { scenario: "own-names", figure: "rate", title: "64 callers, own names", unit: more },
  { scenario: "one-caller", figure: "p50Ms", title: "One caller: time for a cycle", unit: less },
  { scenario: "one-name", figure: "rate", title: "64 callers, one name", unit: more },
  { scenario: "one-name", figure: "worstWaitMs", title: "64 callers, one name: worst wait", unit: less },
];

const panelWidth = 450;
const labelWidth = 175;
const barWidth = 205;
const headHeight = 58;
const rowHeight = 26;

function drawPanel({ title, unit, bars }: Panel, left: number, top: number): string {
  const longest = Math.max(...bars.map(({ range }) => range.max));
  const x = (value: number): number => Math.round(labelWidth + (barWidth * value) / (longest || 1));
  const rows = bars.map(({ label, value, range }, index) => {
    const y = headHeight + (index + 0.5) * rowHeight;
    const ours = label === subjects.fenceline.label;
    return [
      `<g font-weight="${ours ? "bold" : "normal"}">`,
      `<text x="${labelWidth - 8}" y="${y + 4}" text-anchor="end">${label}</text>`,
      `<rect x="${labelWidth}" y="${y - 9}" width="${Math.max(1, x(value) - labelWidth)}" height="18" fill="${ours ? "#2f7de1" : "#b9c0c9"}"/>`,
      `<path d="M${x(range.min)} ${y - 3}v6m0 -3H${x(range.max)}m0 -3v6" stroke="#1f2328" fill="none"/>`,
      `<text x="${x(range.max) + 6}" y="${y + 4}">${formatNumber(value)}</text>`,
      "</g>",
    ].join("");
  });
  return [
    `<g transform="translate(${left} ${top})">`,
    `<text x="16" y="28" font-size="15" font-weight="bold">${title}</text>`,
    `<text x="16" y="46" fill="#59636e">${unit}</text>`,
    ...rows,
    "</g>",
  ].join("\n");
}

/** Returns undefined if none of the charted scenarios ran. */
export function drawChart(results: readonly ScenarioResult[]): string | undefined {
  const panels = wanted
    .map(({ scenario, figure, title, unit }) => {
      const runs = results.find(({ name }) => name === scenario)?.runs;
      const bars = (runs ? combine(runs).rows : []).flatMap((row) => {
        const range = spread(valuesOf(row, figure));
        return range ? [{ label: row.label, value: range[figures[figure].shown], range }] : [];
      });
      return { title, unit, bars };
    })
    .filter(({ bars }) => bars.length > 0);
  if (panels.length === 0) return undefined;

  const panelHeight = headHeight + rowHeight * Math.max(...panels.map(({ bars }) => bars.length));
  const width = panelWidth * Math.min(2, panels.length);
  const height = panelHeight * Math.ceil(panels.length / 2) + 30;
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" width="${width}" height="${height}" viewBox="0 0 ${width} ${height}" font-family="Helvetica, Arial, sans-serif" font-size="12" fill="#1f2328" role="img">`,
    "<title>Fenceline beside other locks</title>",
    '<rect width="100%" height="100%" fill="#fff"/>',
    ...panels.map((panel, index) =>
      drawPanel(panel, (index % 2) * panelWidth, Math.floor(index / 2) * panelHeight),
    ),
    `<text x="16" y="${height - 12}" fill="#59636e">A cycle is an acquire and a release. Lines span the ${results.some(({ runs }) => runs.length > 1) ? "runs" : "rounds"}.</text>`,
    "</svg>\n",
  ].join("\n");
}
