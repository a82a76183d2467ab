// In each of these, one safeguard alone keeps a promise. `expect` checks it if the oracle would accept an
// excuse.
import type { Plan, Step } from "../plan.js";
import { call, failover, hold, lag, permit, plan, release, renew, tenMinutes } from "./steps.js";

const refused = (at: number, slot: number): Step => call(at, "rival", slot, hold, { expect: "ABORTED" });
const granted = (at: number, slot: number): Step => call(at, "next", slot, hold, { expect: "OK" });
const flush = { do: "flush" } as const;
const goBack = { do: "restart", from: "the snapshot", ms: 100 } as const;
const last = { label: "last" };

/** Right after the call labelled `last`, Redis forgets, and the gateway in slot 0 is cut off. */
function lostWithLateGateway(loss: typeof flush | typeof goBack, lateMs: number): Step[] {
  return [
    { at: 0, follows: "last answered", do: "cut", slot: 0, ms: lateMs },
    { at: 1, follows: "last answered", ...loss },
  ];
}

/** A's grant is written at 3.5 s, and its gateway never reads the reply. */
function unheardGrant(request: typeof hold, slot: number): Step[] {
  return [
    { at: 3_499, do: "cut", slot, only: "replies", ms: 60 },
    call(3_500, "A", slot, request),
    { at: 3_550, do: "break", slot },
  ];
}

export const safeguards: Record<string, Plan> = {
  "head-at-another-gateway": plan([
    call(4_500, "A", 0, hold),
    call(4_600, "B", 1, { ...hold, waitMs: 5_000 }, { expect: "OK" }),
    call(4_650, "A", 0, release),
    call(6_000, "B", 1, renew),
  ]),
  "renewal-known-to-a-late-gateway": plan([
    call(3_000, "A", 0, { do: "acquire", ttlMs: 2_000 }),
    call(3_500, "A", 0, { do: "renew", ttlMs: tenMinutes }, last),
    ...lostWithLateGateway(flush, 4_000),
    refused(9_000, 1),
  ]),
  "snapshot-of-a-brief-lease": plan(
    [
      call(3_000, "A", 0, hold),
      { at: 3_005, do: "save" },
      call(3_010, "A", 0, release, last),
      { at: 0, follows: "last answered", ...goBack },
      granted(6_000, 0),
    ],
    { gateways: 1 },
  ),
  "release-overtakes-a-tick": plan(
    [
      call(3_000, "A", 0, hold),
      { at: 3_052, do: "cut", slot: 0, only: "replies", connection: 1, ms: 200 },
      call(3_200, "A", 0, release),
      { at: 3_250, ...flush },
      granted(7_000, 0),
    ],
    { gateways: 1 },
  ),
  "only-redis-knows-of-a-release": plan(
    [
      call(3_030, "A", 0, hold),
      call(3_035, "A", 1, release),
      { at: 3_040, do: "kill", slot: 1 },
      { at: 3_040, do: "save" },
      // A write that Redis loses, so that the first gateway has to merge.
      call(3_045, "B", 0, hold, { lock: "b" }),
      { at: 3_050, ...goBack },
      call(7_000, "A", 0, renew, { expect: "NOT_FOUND" }),
    ],
    { maxRecoveryWaitMs: 0 },
  ),
  "brief-lease-of-a-late-gateway-is-released": plan([
    call(3_050, "A", 0, hold),
    call(3_055, "A", 1, release, last),
    ...lostWithLateGateway(flush, 3_000),
    granted(8_000, 1),
  ]),
  "release-finds-nothing-yet": plan([
    call(3_000, "A", 0, hold, last),
    ...lostWithLateGateway(flush, 6_000),
    call(6_000, "A", 1, release, { via: [1, 1], expect: "OK" }),
    granted(11_000, 1),
  ]),
  "release-finds-an-old-deadline": plan([
    call(3_000, "A", 0, { do: "acquire", ttlMs: 2_000 }),
    call(3_500, "A", 0, { do: "renew", ttlMs: tenMinutes }, last),
    ...lostWithLateGateway(flush, 6_000),
    call(7_000, "A", 1, release, { via: [1, 1], expect: "OK" }),
    granted(11_000, 1),
  ]),
  "release-finds-an-old-place": plan([
    call(3_000, "B", 1, hold),
    call(3_100, "A", 0, { ...hold, waitMs: 5_000 }, last),
    { at: 3_400, do: "save" },
    call(3_520, "B", 0, release),
    ...lostWithLateGateway(goBack, 5_000),
    call(5_000, "A", 1, release, { via: [1, 1], expect: "OK" }),
    granted(11_000, 1),
  ]),
  "cooldown-finds-the-lease-before-a-swap": plan([
    call(3_000, "A", 0, { ...hold, limit: Infinity }),
    call(3_500, "A", 0, { do: "swap", ttlMs: 5_000, limit: 1 }, last),
    ...lostWithLateGateway(flush, 3_000),
    call(5_000, "A", 1, { do: "release", cooldownMs: tenMinutes }, { expect: "OK" }),
    refused(10_000, 1),
  ]),
  "short-cooldown-finds-the-lease-before-a-swap": plan([
    call(3_000, "A", 0, { ...hold, limit: Infinity }),
    call(3_500, "A", 0, { do: "swap", ttlMs: tenMinutes, limit: 1 }, last),
    ...lostWithLateGateway(flush, 5_000),
    call(5_000, "A", 1, { do: "release", cooldownMs: 1_000 }, { expect: "OK" }),
    granted(12_000, 1),
  ]),
  "drain-between-two-flushes": plan(
    [
      { at: 2_990, do: "pause", slot: 1, ms: 600 },
      call(3_000, "A", 0, hold),
      { at: 3_010, ...flush },
      { at: 3_020, do: "drain", slot: 0 },
      { at: 3_500, ...flush },
      refused(7_000, 1),
    ],
    { maxRecoveryWaitMs: 0 },
  ),
  "cooldown-ends-between-two-losses": plan([
    call(3_030, "A", 0, hold),
    { at: 3_035, do: "save" },
    { at: 3_040, ...flush },
    call(3_500, "A", 1, { do: "release", cooldownMs: 300 }, { expect: "OK" }),
    { at: 6_000, ...goBack },
    granted(9_000, 1),
  ]),
  "revoker-is-late": plan([
    call(3_000, "A", 0, hold),
    call(3_500, "admin", 0, { do: "revoke", whose: "A" }, last),
    ...lostWithLateGateway(flush, 4_000),
    call(5_000, "A", 1, renew, { expect: "NOT_FOUND" }),
  ]),
  "renewal-right-after-a-lost-release": plan([
    call(3_000, "A", 0, hold),
    call(3_500, "A", 0, release, last),
    { at: 0, follows: "last answered", do: "pause", slot: 0, ms: 250 },
    { at: 1, follows: "last answered", ...flush },
    call(3_520, "A", 1, renew, { expect: "NOT_FOUND" }),
  ]),
  "renewal-during-a-slow-merge": plan(
    [
      call(3_000, "A", 0, hold),
      { at: 3_500, do: "save" },
      call(4_000, "A", 0, release),
      { at: 5_000, do: "slow", slot: 0, ms: 4_000, latencyMs: 200 },
      { at: 5_000, ...goBack },
      call(5_200, "A", 0, renew, { via: Array(40).fill(0), retryMs: 50, expect: "NOT_FOUND" }),
      granted(10_000, 0),
    ],
    { gateways: 1 },
  ),
  "nothing-is-confirmed-for-long": plan(
    [
      call(3_000, "A", 0, { do: "acquire", ttlMs: 10_000 }),
      { at: 3_400, do: "save" },
      call(3_500, "A", 0, { do: "renew", ttlMs: tenMinutes }),
      { at: 4_990, do: "lag", replica: 0, ms: 33_000 },
      { at: 5_000, ...goBack },
      refused(41_000, 0),
    ],
    { minReplicas: 1, gateways: 1 },
  ),
  "slow-merge-after-a-promotion": plan(
    [
      lag(2_900),
      call(3_000, "A", 0, hold),
      { at: 4_000, do: "kill", slot: 1 },
      failover(4_000),
      { at: 4_000, do: "slow", slot: 0, ms: 8_000, latencyMs: 250 },
      { at: 4_000, do: "start", slot: 1 },
      refused(6_000, 1),
    ],
    { topology: "sentinel", scanPage: 2 },
  ),
  "gateway-joins-and-is-cut-off": plan(
    [
      { at: 3_000, do: "start", slot: 1 },
      { at: 3_050, do: "pause", slot: 0, ms: 500 },
      call(3_300, "A", 1, hold, last),
      { at: 0, follows: "last answered", do: "cut", slot: 1, ms: 4_000 },
      { at: 1, follows: "last answered", ...flush },
      refused(6_500, 0),
    ],
    { gateways: 1 },
  ),
  "flush-during-a-drain": plan([
    { at: 2_990, do: "pause", slot: 1, ms: 500 },
    call(3_000, "A", 0, hold),
    { at: 3_010, do: "drain", slot: 0 },
    { at: 3_300, ...flush },
    refused(7_000, 1),
  ]),
  "stall-before-the-old-gateway-comes": plan(
    [
      call(3_000, "A", 0, hold),
      { at: 4_000, do: "cut", slot: 0, ms: 4_000 },
      { at: 4_000, ...flush },
      { at: 4_000, do: "start", slot: 1 },
      { at: 4_600, do: "stall", ms: 3_000 },
      call(7_700, "rival", 1, hold, { via: [1, 1, 1], retryMs: 200, expect: "ABORTED" }),
    ],
    { gateways: 1 },
  ),
  "flushes-outpace-the-wait": plan(
    [
      { at: 3_000, do: "kill", slot: 1 },
      ...[3_100, 7_100, 11_100].map((at): Step => ({ at, ...flush })),
      call(7_200, "A", 0, hold, { leaves: { afterMs: 3_800, how: "deadline" }, expect: "OK" }),
    ],
    { maxRecoveryWaitMs: 6_000 },
  ),
  "deposed-primary-expires-a-renewed-lease": plan(
    [
      call(3_000, "A", 0, { do: "acquire", ttlMs: 3_000 }),
      failover(3_500, { old: "lingers", rejoinMs: 5_000 }),
      { at: 3_700, do: "start", slot: 2 },
      { at: 3_700, do: "cut", slot: 2, node: 0, ms: 5_000 },
      call(5_200, "A", 2, { do: "renew", ttlMs: tenMinutes }, { expect: "OK" }),
      refused(13_000, 0),
    ],
    { topology: "one-shard-cluster", gateways: 1 },
  ),
  "release-at-a-deposed-primary-then-death": plan(
    [
      call(3_000, "A", 0, hold),
      failover(4_000, { old: "lingers", learnMs: [50], rejoinMs: 3_000 }),
      call(4_160, "A", 0, release, { ...last, via: [0, 1, 1], retryMs: 500 }),
      { at: 0, follows: "last answered", do: "kill", slot: 0 },
      granted(9_000, 1),
    ],
    { topology: "sentinel" },
  ),
  "acquire-arrives-after-its-undo": plan(
    [
      { at: 2_999, do: "cut", slot: 0, only: "requests", connection: 0, late: true, ms: 2_500 },
      call(3_000, "A", 0, hold),
      granted(7_000, 0),
    ],
    { gateways: 1 },
  ),
  "grant-is-read-after-the-window": plan(
    [
      { at: 2_999, do: "cut", slot: 0, only: "replies", ms: 20 },
      call(3_000, "A", 0, hold, { expect: "ABORTED" }),
      { at: 3_005, do: "pause", slot: 0, ms: 4_000 },
      { at: 3_010, ...flush },
      granted(6_000, 1),
    ],
    { maxRecoveryWaitMs: 0 },
  ),
  "grant-is-read-after-the-merge": plan(
    [
      { at: 2_999, do: "cut", slot: 0, only: "replies", connection: 0, ms: 800 },
      call(3_000, "A", 0, hold, { expect: "OK" }),
      { at: 3_010, ...flush },
      refused(7_000, 0),
    ],
    { gateways: 1 },
  ),
  "swap-whose-gateway-dies": plan(
    [
      call(3_000, "A", 0, hold),
      { at: 3_490, do: "pause", slot: 1, ms: 120 },
      call(3_600, "A", 0, { do: "swap", ttlMs: tenMinutes, limit: 2 }, last),
      { at: 0, follows: "last answered", do: "kill", slot: 0 },
      { at: 25, follows: "last answered", ...flush },
      refused(7_000, 1),
    ],
    { maxRecoveryWaitMs: 0 },
  ),
  "unreported-grant-is-restored-then-undone": plan([
    ...unheardGrant(hold, 0),
    { at: 3_551, do: "cut", slot: 0, ms: 2_000 },
    { at: 4_500, ...flush },
    granted(9_000, 1),
  ]),
  "place-of-an-ended-wait-comes-back": plan(
    [
      call(3_000, "A", 0, hold),
      call(3_100, "B", 0, { ...hold, waitMs: 200 }),
      { at: 3_200, do: "save" },
      { at: 3_400, ...goBack },
      call(5_900, "A", 0, release),
      granted(9_000, 0),
    ],
    { gateways: 1 },
  ),
  "undone-grant-outlives-every-gateway": plan(
    [
      ...unheardGrant(hold, 0),
      { at: 3_540, do: "save" },
      call(4_500, "B", 0, hold, { expect: "OK" }),
      call(4_600, "B", 0, release),
      { at: 5_000, do: "kill", slot: 0 },
      { at: 5_000, ...goBack },
      { at: 5_200, do: "start", slot: 0 },
      call(9_000, "A", 0, hold, { expect: "OK" }),
    ],
    { gateways: 1, maxRecoveryWaitMs: 0 },
  ),
  "unreported-permit-comes-back-late": plan(
    [
      call(3_000, "B", 1, permit),
      { at: 3_400, do: "cut", slot: 1, ms: 1_000 },
      ...unheardGrant(permit, 2),
      { at: 3_540, do: "kill", slot: 2 },
      { at: 4_000, do: "cut", slot: 0, ms: 5_000 },
      { at: 4_010, ...flush },
      call(8_000, "C", 1, permit, { expect: "OK" }),
      call(10_000, "A", 1, permit, { expect: "UNAVAILABLE" }),
      call(10_100, "A", 1, release),
    ],
    { gateways: 3, maxRecoveryWaitMs: 0 },
  ),
  "new-primary-whose-clock-is-ahead": plan([
    call(3_000, "A", 0, { do: "acquire", ttlMs: 8_000 }),
    failover(4_000, { clockAheadMs: 20_000 }),
    refused(8_000, 1),
  ]),
  "empty-redis-whose-clock-is-ahead": plan([
    call(3_000, "A", 0, { do: "acquire", ttlMs: 8_000 }),
    { at: 4_000, do: "step-clock", ms: 20_000 },
    { at: 4_000, ...flush },
    refused(8_000, 1),
  ]),
};
