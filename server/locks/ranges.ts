import type { Ranges } from "./store.js";

export function covers(ranges: Ranges, fencingToken: number): boolean {
  for (let i = ranges.length - 2; i >= 0; i -= 2) {
    if (fencingToken > (ranges[i] as number)) return fencingToken <= (ranges[i + 1] as number);
  }
  return false;
}

export function union(a: Ranges, b: Ranges): Ranges {
  const all = [...a, ...b];
  const starts = all.flatMap((from, i) => (i % 2 === 0 ? { from, to: all[i + 1] as number } : []));
  const joined: number[] = [];
  for (const { from, to } of starts.sort((x, y) => x.from - y.from)) {
    const end = joined.at(-1);
    if (end === undefined || from > end) joined.push(from, to);
    else if (to > end) joined[joined.length - 1] = to;
  }
  return joined;
}
