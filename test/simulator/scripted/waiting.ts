// Waiters and watchers that must hear of a change.
import type { Plan, Step } from "../plan.js";
import { call, hold, plan, release } from "./steps.js";

/** B waits long enough for its place to be parked. */
function parkedThrough(faults: Step[], releaseAt: number): Plan {
  return plan([
    call(3_000, "A", 0, hold),
    call(3_100, "B", 1, { ...hold, waitMs: 30_000 }, { expect: "OK" }),
    ...faults,
    call(releaseAt, "A", 0, release),
    call(releaseAt + 6_000, "B", 1, release),
  ]);
}

export const waiting: Record<string, Plan> = {
  "watcher-sees-a-brief-lease": plan(
    [
      // This gateway ticks just after the other, so a watcher can see one brief lease at both.
      { at: 1_015, do: "start", slot: 1 },
      // The mirror never gets a brief lease. The looks that follow a lasting one find it, if the timing fits.
      ...Array.from({ length: 30 }, (_, i) => [
        call(4_000 + i * 1_500, `lasting${i}`, 0, { ...hold, limit: Infinity }),
        call(4_020 + i * 1_500 + ((i * 37) % 100), `brief${i}`, 0, { ...hold, limit: Infinity }),
        call(0, `brief${i}`, 0, release, { afterMs: 40 }),
      ]).flat(),
    ],
    { watched: "a", gateways: 1 },
  ),
  "watcher-sees-a-revocation": plan(
    [
      call(3_000, "A", 0, hold),
      call(4_000, "B", 0, { do: "revoke", whose: "A" }),
      call(6_000, "A", 0, release),
    ],
    { watched: "a" },
  ),
  "parked-head-misses-its-hint": parkedThrough([{ at: 6_000, do: "break", slot: 1, connection: 2 }], 6_010),
  "parked-place-lapses-in-a-pause": parkedThrough([{ at: 6_050, do: "pause", slot: 1, ms: 4_000 }], 12_000),
  "parked-head-sleeps-through-a-stall": parkedThrough(
    [
      { at: 6_050, do: "pause", slot: 0, ms: 1_600 },
      { at: 6_050, do: "pause", slot: 1, ms: 2_800 },
    ],
    7_800,
  ),
};
