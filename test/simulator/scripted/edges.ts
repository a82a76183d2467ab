// Redis's clock and its past, slow merges, and what the shortcuts and the replay must keep.
import type { Plan, Step } from "../plan.js";
import { call, failover, hold, lag, plan, release, renew, tenMinutes } from "./steps.js";

const refused = (at: number, slot: number, lock = "a"): Step =>
  call(at, `rival-at-${lock}`, slot, hold, { lock, expect: "ABORTED" });
const granted = (at: number, slot: number): Step => call(at, "next", slot, hold, { expect: "OK" });
const brief = { do: "acquire", ttlMs: 2_000 } as const;
const hour = 3_600_000;
const manyLocks = Array.from({ length: 200 }, (_, i) => `lock${i}`);

export const edges: Record<string, Plan> = {
  "clock-steps-forward": plan([
    call(3_000, "A", 0, { do: "acquire", ttlMs: 8_000 }),
    { at: 4_000, do: "step-clock", ms: 60_000 },
    refused(4_001, 1),
    call(7_000, "A", 0, renew, { expect: "OK" }),
  ]),
  "clock-steps-as-a-gateway-starts": plan(
    [
      call(3_000, "A", 0, { do: "acquire", ttlMs: 8_000 }),
      { at: 3_900, do: "cut", slot: 0, ms: 1_300 },
      { at: 4_000, do: "step-clock", ms: 60_000 },
      { at: 4_000, do: "start", slot: 1 },
      refused(7_000, 1),
    ],
    { gateways: 1 },
  ),
  "clock-steps-back": plan([
    call(3_000, "A", 0, brief),
    { at: 3_500, do: "step-clock", ms: -hour },
    granted(6_500, 1),
  ]),
  "stall-is-no-step": plan([
    call(3_000, "A", 0, brief),
    { at: 3_100, do: "stall", ms: 4_000 },
    granted(8_500, 1),
  ]),
  "flush-after-a-step-back": plan([
    call(3_000, "A", 0, hold),
    call(3_100, "A", 0, release),
    { at: 3_500, do: "step-clock", ms: -hour },
    { at: 4_000, do: "flush" },
    granted(7_000, 1),
  ]),
  "redis-with-another-history": plan([
    call(3_000, "A", 0, hold),
    { at: 4_000, do: "restart", from: "another history", ms: 3_000 },
    refused(7_500, 1),
    call(11_000, "A", 0, renew, { expect: "OK" }),
  ]),
  "copy-that-went-its-own-way": plan([
    call(3_000, "A", 0, { do: "acquire", ttlMs: 2_000 }),
    { at: 3_500, do: "save" },
    call(3_600, "A", 0, { do: "renew", ttlMs: tenMinutes }),
    { at: 4_000, do: "restart", from: "a copy that was tried out", ms: 3_000 },
    refused(10_000, 1),
  ]),
  "merge-outlasts-every-wait": plan(
    [
      ...manyLocks.map((lock, i) => call(3_000 + i, `holder-of-${lock}`, 0, hold, { lock })),
      { at: 4_000, do: "slow", slot: 0, ms: 40_000, latencyMs: 320 },
      { at: 4_000, do: "flush" },
      { at: 4_000, do: "start", slot: 1 },
      ...manyLocks.map((lock) => refused(34_500, 1, lock)),
    ],
    { gateways: 1, scanPage: 1_000 },
  ),
  "renewal-outlives-its-gateway": plan([
    call(3_000, "A", 0, brief),
    call(3_500, "A", 0, { do: "renew", ttlMs: tenMinutes }),
    { at: 4_500, do: "drain", slot: 0 },
    { at: 5_000, do: "flush" },
    refused(9_000, 1),
  ]),
  "failover-behind-a-proxy": plan([
    { at: 3_020, do: "save" },
    call(3_025, "A", 0, hold),
    { at: 3_030, do: "restart", from: "the snapshot", ms: 0 },
    refused(3_031, 1),
  ]),
  "late-gateway-has-an-old-deadline": plan([
    call(3_000, "A", 0, { do: "acquire", ttlMs: 4_000 }),
    { at: 3_500, do: "cut", slot: 1, ms: 2_000 },
    call(3_600, "A", 0, { do: "renew", ttlMs: tenMinutes }),
    { at: 4_000, do: "evict", key: 0, lock: "a" },
    { at: 4_500, do: "evict", key: 0, lock: "a" },
    refused(10_000, 1),
  ]),
  "late-gateway-has-an-older-holder": plan(
    [
      call(3_000, "A", 0, hold, { label: "last" }),
      { at: 0, follows: "last answered", do: "cut", slot: 0, ms: 5_000 },
      { at: 1, follows: "last answered", do: "flush" },
      granted(6_500, 1),
      call(10_000, "next", 1, renew, { expect: "OK" }),
    ],
    { maxRecoveryWaitMs: 3_000 },
  ),
  "one-of-two-replicas-is-behind": plan([lag(2_900), call(3_000, "A", 0, hold, { expect: "UNAVAILABLE" })], {
    topology: "one-shard-cluster",
    replicas: 2,
    gateways: 1,
  }),
  // The WAIT that follows the first sending of the script sees only the earlier writes.
  "script-is-sent-again-behind-its-wait": plan(
    [
      call(3_000, "A", 0, hold, { lock: "b" }),
      lag(3_500),
      { at: 3_500, do: "flush-scripts" },
      call(3_500, "B", 0, hold, { expect: "UNAVAILABLE" }),
    ],
    { minReplicas: 1, gateways: 1 },
  ),
  "unconfirmed-swap-is-released": plan(
    [
      call(3_000, "A", 0, hold),
      lag(3_500),
      call(3_600, "A", 0, { do: "swap", ttlMs: tenMinutes, limit: 1 }, { expect: "UNAVAILABLE" }),
      call(4_000, "A", 0, release),
      failover(4_500),
    ],
    { minReplicas: 1 },
  ),
  "gateway-restarts-and-redis-forgets": plan([
    call(3_000, "A", 0, { do: "acquire", ttlMs: 8_000 }, { label: "last" }),
    { at: 0, follows: "last answered", do: "kill", slot: 0 },
    { at: 1, follows: "last answered", do: "flush" },
    { at: 3_100, do: "start", slot: 0 },
    call(6_000, "rival", 1, hold, { expect: "UNAVAILABLE", leaves: { afterMs: 4_000, how: "deadline" } }),
  ]),
  "gateway-and-redis-reboot": plan(
    [
      call(3_000, "A", 0, hold, { lock: "b" }),
      { at: 4_000, do: "restart", from: "its data", ms: 12_000 },
      { at: 4_100, do: "kill", slot: 0 },
      { at: 16_000, do: "start", slot: 0 },
      call(18_000, "next", 0, hold, { expect: "OK", leaves: { afterMs: 2_000, how: "deadline" } }),
      refused(21_000, 0, "b"),
    ],
    { gateways: 1 },
  ),
};
