import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";

/** Each can run by itself, and rewrites one part of the docs. */
export type Part = "hot-lock" | "benchmark" | "soak";

export interface Report {
  part: Part;
  data: object;
  markdown: string;
  chart?: string | undefined;
}

/** Rewrites one part of performance.md and performance.json, and leaves the rest as it is. */
export function writeDocs(folder: string, { part, data, markdown, chart }: Report): void {
  const pagePath = join(folder, "performance.md");
  const page = readFileSync(pagePath, "utf8");
  const [opening, closing] = [`<!-- ${part}:start -->`, `<!-- ${part}:end -->`];
  const [start, end] = [page.indexOf(opening), page.indexOf(closing)];
  if (start < 0 || end < start) throw new Error(`${pagePath} needs ${opening} and then ${closing}`);

  const image = chart ? "![Fenceline beside other locks](performance.svg)\n\n" : "";
  writeFileSync(pagePath, `${page.slice(0, start)}${opening}\n\n${image}${markdown}\n\n${page.slice(end)}`);
  if (chart) writeFileSync(join(folder, "performance.svg"), chart);

  const dataPath = join(folder, "performance.json");
  const others: object = existsSync(dataPath) ? JSON.parse(readFileSync(dataPath, "utf8")) : {};
  writeFileSync(dataPath, toJson({ ...others, [part]: data }));
}

/** Fractions keep five digits, and an object that holds only numbers takes one line. */
export function toJson(data: object): string {
  const rounded = (_: string, value: unknown): unknown =>
    typeof value === "number" && !Number.isInteger(value) ? Number(value.toPrecision(5)) : value;
  const text = JSON.stringify(data, rounded, 2);
  return `${text.replace(/\{\n(\s*"\w+": [-+.\de]+,?\n)+\s*\}/g, (flat) => flat.replace(/\n\s*/g, " "))}\n`;
}
