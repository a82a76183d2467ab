// Locks as tables and as JSON. Any caller chooses names and owners, so neither is printed as it is.
import stringWidth from "string-width";
import type { Holder, LockInfo } from "../../client/typescript/index.js";
import { formatDuration } from "../durations.js";
import { escapeControls } from "../messages.js";
import { printName } from "./names.js";

type Row = readonly (string | number)[];

/** One long name must not push every other row off the screen. */
const maxPaddedWidth = 60;
const holdersInLine = 5;

export function describeLock({ name, holders, holderCount, waiters, oldestWaitMs, queue }: LockInfo): string {
  const summary = table([
    ["Lock:", printName(name)],
    ["Holders:", holders.length < holderCount ? `${holderCount} (${holders.length} shown)` : holderCount],
    ["Waiters:", waiters ? `${waiters} (the first for ${formatDuration(oldestWaitMs)})` : 0],
  ]);
  const rows = holders.map((holder) => [
    holder.fencingToken,
    mode(holder),
    formatDuration(holder.heldMs),
    formatDuration(holder.remainingMs),
    owner(holder),
  ]);
  const places = queue.map((waiter, i) => [
    i + 1,
    waiter.mode,
    formatDuration(waiter.waitedMs),
    owner(waiter),
  ]);
  const parts = [summary];
  if (rows.length > 0) parts.push(table([["FENCING TOKEN", "MODE", "HELD", "REMAINING", "OWNER"], ...rows]));
  if (places.length > 0) parts.push(table([["PLACE", "MODE", "WAITED", "OWNER"], ...places]));
  return parts.join("\n\n");
}

/** One line, with the time. */
export function describeChange({ holders, holderCount, waiters }: LockInfo): string {
  const named = holders.slice(0, holdersInLine);
  const each = named.map(
    (holder) => `${owner(holder)} (${mode(holder)}, fencing token ${holder.fencingToken})`,
  );
  const more = holderCount > named.length ? ` and ${holderCount - named.length} more` : "";
  const state = named.length > 0 ? `held by ${each.join(", ")}${more}` : "free";
  return table([[new Date().toISOString(), `${state}${waiters > 0 ? `; ${waiters} waiting` : ""}`]]);
}

export const lockHeadings: Row = ["NAME", "MODE", "HOLDERS", "HELD", "WAITERS", "WAITED", "OWNER"];

export function lockRow({ name, holders: [first], holderCount, waiters, oldestWaitMs }: LockInfo): Row {
  return [
    printName(name),
    first ? mode(first) : "-",
    holderCount,
    first ? formatDuration(first.heldMs) : "-",
    waiters,
    waiters ? formatDuration(oldestWaitMs) : "-",
    first ? `${owner(first)}${holderCount > 1 ? ` and ${holderCount - 1} more` : ""}` : "-",
  ];
}

/** JSON.stringify escapes only the first 32 control characters. */
export function json(value: unknown, indent = 2): string {
  return JSON.stringify(value, null, indent).split("\n").map(escapeControls).join("\n");
}

function mode({ mode, maxHolders, ending }: Holder): string {
  return `${mode === "semaphore" ? `semaphore of ${maxHolders}` : mode}${ending ? ", ending" : ""}`;
}

/** Backslashes are doubled, so that a real one can't pass for an escape. */
function owner(who: { owner: string }): string {
  return escapeControls(who.owner.replaceAll("\\", "\\\\")) || "-";
}

/** Lines up the columns. It updates `widths`, so that a later table can line up with this one. */
export function table(rows: readonly Row[], widths: number[] = []): string {
  const cells = rows.map((row) =>
    row.map((value, column) => {
      const text = String(value);
      const width = /^[ -~]*$/.test(text) ? text.length : stringWidth(text); // stringWidth is slow.
      if (width <= maxPaddedWidth) widths[column] = Math.max(widths[column] ?? 0, width);
      return { text, width };
    }),
  );
  const lines = cells.map((row) =>
    row.map(({ text, width }, column) =>
      column === row.length - 1 ? text : text + " ".repeat(Math.max(0, (widths[column] ?? 0) - width)),
    ),
  );
  return lines.map((line) => line.join("  ")).join("\n");
}
