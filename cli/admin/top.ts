import { setTimeout as sleep } from "node:timers/promises";
import type { LockClient, TopLocks, TopOptions } from "../../client/typescript/index.js";
import { formatDuration } from "../durations.js";
import { explain, say } from "../messages.js";
import { printName } from "./names.js";
import { json, table } from "./output.js";

const refreshMs = 2_000;
/** The first clears the screen and turns line wrapping off. The second turns wrapping on again. */
const [startScreen, endScreen] = ["\x1b[H\x1b[2J\x1b[?7l", "\x1b[?7h"];

/** Refreshes at a terminal, and prints once elsewhere. */
export async function* top(client: LockClient, options: TopOptions, asJson: boolean): AsyncGenerator<string> {
  const first = await client.top(options);
  if (asJson || !process.stdout.isTTY) {
    if (first.missingGateways > 0) say(gatewaysLine(first));
    yield `${asJson ? json(first.locks) : describeLocks(first)}\n`;
    return;
  }
  for (let text = screen(first); ; text = await client.top(options).then(screen, explain)) {
    const lines = text.split("\n").slice(0, Math.max((process.stdout.rows || Infinity) - 1, 1));
    yield `${startScreen}${lines.join("\n")}${endScreen}\n`;
    await sleep(refreshMs);
  }
}

function screen(answer: TopLocks): string {
  return `The last minute, ${gatewaysLine(answer)}. Ctrl-C ends.\n\n${describeLocks(answer)}`;
}

function gatewaysLine({ gateways, missingGateways }: TopLocks): string {
  const counted = `counted on ${gateways} ${gateways === 1 ? "gateway" : "gateways"}`;
  return missingGateways > 0 ? `${counted}; ${missingGateways} more didn't answer` : counted;
}

function describeLocks({ locks }: TopLocks): string {
  if (locks.length === 0) return "No lock was held or asked for.";
  const time = (ms: number): string => (ms > 0 ? formatDuration(ms) : "-");
  const rows = locks.map(({ name, waiters, waits, waitedMs, refusals, heldMs }) => [
    printName(name),
    waiters,
    waits,
    time(waitedMs),
    refusals,
    time(heldMs),
  ]);
  return table([["NAME", "WAITERS", "WAITS", "WAITED", "REFUSALS", "HELD"], ...rows]);
}
