// Each of these broke Fenceline, or a draft of its design.
import type { Plan, Step } from "../plan.js";
import {
  call,
  deploy,
  failover,
  hold,
  lag,
  permit,
  plan,
  release,
  renew,
  rivals,
  tenMinutes,
} from "./steps.js";

export const failures: Record<string, Plan> = {
  "flush-after-a-deploy": plan([
    call(3_000, "A", 0, hold),
    ...deploy(4_000),
    { at: 8_000, do: "flush" },
    ...rivals(9_000, 12_000, 1),
  ]),
  "cooldown-through-a-deploy": plan([
    call(3_000, "A", 0, hold),
    call(3_100, "A", 0, { do: "release", cooldownMs: tenMinutes }),
    ...deploy(4_000),
    { at: 8_000, do: "restart", from: "nothing", ms: 300 },
    ...rivals(9_000, 12_000, 1),
  ]),
  "gateway-dies-with-redis": plan([
    call(3_000, "A", 0, hold),
    // Too late for any peer to hear of it: only the wait protects this lease.
    call(4_000, "B", 0, { do: "acquire", ttlMs: 10_000 }, { lock: "b" }),
    { at: 4_010, do: "kill", slot: 0 },
    { at: 4_010, do: "restart", from: "nothing", ms: 300 },
    call(7_000, "C", 1, hold, { lock: "b" }),
    ...rivals(7_000, 8_000, 1),
  ]),
  "late-gateway": plan([
    lag(2_900),
    call(3_000, "A", 0, hold),
    failover(3_010, { learnMs: [8_000, 0] }),
    ...rivals(4_000, 13_000, 1),
  ]),
  "third-permit": plan([
    call(3_000, "B", 0, permit),
    { at: 3_499, do: "cut", slot: 0, only: "replies", ms: 100 },
    call(3_500, "A", 0, permit),
    { at: 3_550, do: "save" },
    { at: 3_560, do: "break", slot: 0 },
    call(4_500, "C", 1, permit, { expect: "OK" }),
    call(4_600, "A", 1, { ...permit, waitMs: 5_000 }, { via: [1, 1] }),
    { at: 5_500, do: "restart", from: "the snapshot", ms: 100 },
    ...["A", "B", "C"].map((client) => call(11_000, client, 0, renew)),
  ]),
  "writable-replica": plan(
    [
      call(3_000, "A", 0, hold, { lock: "b" }),
      failover(4_000, { old: "demoted", learnMs: [20_000, 0] }),
      { at: 4_200, do: "break", slot: 1 },
      call(12_000, "B", 1, hold),
      ...rivals(12_100, 13_100, 0),
    ],
    { writableReplicas: true, maxRecoveryWaitMs: 6_000 },
  ),
  "one-shard-takeover": plan(
    [
      failover(3_000, { old: "lingers", rejoinMs: 6_000 }),
      { at: 3_200, do: "cut", slot: 1, node: 0, ms: 5_500 },
      { at: 3_300, do: "start", slot: 2 },
      ...[0, 1, 2].map((slot) => call(7_500 + slot * 10, `A${slot}`, slot, hold)),
      call(12_000, "B", 0, hold),
    ],
    { topology: "one-shard-cluster" },
  ),
  "release-elsewhere-then-restart": plan([
    call(3_000, "A", 0, hold),
    call(3_500, "A", 1, renew),
    call(3_510, "A", 1, release),
    { at: 3_520, do: "restart", from: "its data", ms: 100 },
    call(8_000, "A", 0, renew, { expect: "NOT_FOUND" }),
  ]),
  "release-then-snapshot": plan([
    call(3_000, "A", 0, hold),
    { at: 3_500, do: "save" },
    call(4_000, "A", 0, release),
    { at: 5_000, do: "restart", from: "the snapshot", ms: 100 },
    call(9_000, "A", 0, renew, { expect: "NOT_FOUND" }),
  ]),
  "release-at-a-deposed-primary": plan(
    [
      call(3_000, "A", 0, hold),
      failover(4_000, { old: "lingers", learnMs: [500], rejoinMs: 3_000 }),
      call(4_300, "A", 0, release, { via: [0, 0, 0], retryMs: 1_000 }),
      call(10_000, "B", 1, hold, { expect: "OK" }),
    ],
    { topology: "sentinel" },
  ),
  "stalls-in-a-window": plan([
    { at: 3_000, do: "flush" },
    ...[0, 1, 2, 3, 4, 5].map((i): Step => ({ at: 3_500 + i * 2_000, do: "stall", ms: 600 })),
    call(8_500, "A", 0, hold, { leaves: { afterMs: 900, how: "deadline" }, expect: "OK" }),
  ]),
  "pauses-in-a-window": plan(
    [
      { at: 3_000, do: "flush" },
      ...[0, 1, 2, 3, 4, 5].map((i): Step => ({ at: 3_500 + i * 2_000, do: "pause", slot: 0, ms: 600 })),
      call(8_500, "A", 0, hold, { leaves: { afterMs: 900, how: "deadline" }, expect: "OK" }),
    ],
    { gateways: 1 },
  ),
  "revoked-then-renewed-in-a-window": plan([
    call(3_000, "A", 0, hold),
    { at: 3_500, do: "save" },
    call(4_000, "admin", 1, { do: "revoke", whose: "A" }),
    { at: 4_010, do: "pause", slot: 1, ms: 1_000 },
    { at: 4_020, do: "restart", from: "the snapshot", ms: 100 },
    call(4_600, "A", 0, renew),
  ]),
  "renewal-unanswered-then-drain": plan(
    [
      call(3_000, "A", 0, hold),
      { at: 3_999, do: "cut", slot: 1, only: "replies", ms: 100 },
      call(4_000, "A", 1, renew),
      { at: 4_050, do: "break", slot: 1 },
      { at: 4_500, do: "drain", slot: 0 },
      failover(6_000, { old: "demoted" }),
      ...rivals(7_000, 10_000, 1),
    ],
    { topology: "sentinel" },
  ),
  "paused-gateway-replays-a-released-lease": plan([
    call(3_000, "A", 0, hold),
    { at: 3_500, do: "pause", slot: 0, ms: 2_500 },
    call(4_000, "A", 1, release),
    { at: 5_000, do: "flush" },
    call(9_000, "B", 1, hold, { expect: "OK" }),
  ]),
  "snapshot-release-deploy-restart": plan([
    call(3_000, "A", 0, hold),
    { at: 3_500, do: "save" },
    call(4_000, "A", 0, release),
    ...deploy(4_500),
    { at: 8_500, do: "restart", from: "the snapshot", ms: 100 },
    call(12_000, "B", 1, hold, { expect: "OK" }),
  ]),
  "emptied-twice-with-a-late-gateway": plan([
    call(3_000, "A", 0, hold),
    { at: 3_010, do: "cut", slot: 0, ms: 9_000 },
    { at: 3_020, do: "flush" },
    { at: 6_000, do: "flush" },
    ...rivals(4_000, 14_000, 1),
  ]),
  "new-gateway-before-the-old-ones": plan([
    lag(2_900),
    call(3_000, "A", 0, hold),
    failover(4_000, { learnMs: [8_000] }),
    { at: 4_200, do: "start", slot: 2 },
    ...rivals(5_000, 14_000, 2),
  ]),
  "majority-confirms-then-gateway-dies": plan(
    [
      lag(2_900),
      call(3_000, "A", 0, hold),
      { at: 4_100, do: "kill", slot: 0 },
      failover(4_100),
      ...rivals(5_000, 8_000, 1),
    ],
    { topology: "sentinel" },
  ),
  "gateway-dies-before-publishing": plan([
    call(3_000, "A", 0, { do: "acquire", ttlMs: 3_000 }, { label: "grant" }),
    { at: 0, follows: "grant answered", do: "kill", slot: 0 },
    call(3_010, "B", 1, { ...hold, waitMs: 4_000 }, { expect: "OK" }),
    call(3_200, "C", 1, { ...hold, waitMs: 5_000 }, { expect: "ABORTED" }),
    call(8_500, "B", 1, renew),
  ]),
  "unreported-grant-is-mirrored-then-undone": plan([
    { at: 2_999, do: "cut", slot: 0, only: "replies", ms: 20 },
    call(3_000, "A", 0, hold, { leaves: { afterMs: 500, how: "cancel" } }),
    { at: 3_010, do: "pause", slot: 0, ms: 1_500 },
    { at: 7_000, do: "flush" },
    call(10_500, "B", 1, hold, { expect: "OK" }),
  ]),
  "queue-through-a-flush": plan([
    call(3_000, "A", 0, hold),
    ...[0, 1, 2, 3].flatMap((i) => [
      call(3_200 + i * 200, `waiter${i}`, (i + 1) % 2, { ...hold, waitMs: 20_000 }, { expect: "OK" }),
      call(0, `waiter${i}`, 0, release, { afterMs: 50 }),
    ]),
    { at: 4_200, do: "flush" },
    { at: 8_000, do: "pause", slot: 1, ms: 20 },
    call(8_000, "A", 0, release),
    // It comes while the first waiter's gateway is being told.
    call(8_010, "B", 0, hold, { expect: "ABORTED" }),
  ]),
  "gateway-dies-with-the-primary": plan(
    [
      call(3_000, "A", 0, hold),
      { at: 4_000, do: "kill", slot: 0 },
      failover(4_000),
      // Within 3 s of the promotion.
      call(5_000, "B", 1, hold, { lock: "b", leaves: { afterMs: 2_100, how: "deadline" }, expect: "OK" }),
      ...rivals(7_000, 7_000, 1),
    ],
    { topology: "sentinel" },
  ),
};
