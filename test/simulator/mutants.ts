// Fenceline with one safeguard taken out. The simulator must notice each.
import { locks, lua, type Mutation, noUndo, queueJump, redis, reversedQueue } from "../framework/mutants.js";

interface Mutant extends Mutation {
  /** A scripted schedule that it fails. */
  caughtIn: string;
}

export const mutants: Record<string, Mutant> = {
  // The queue.
  "try-once-jumps-the-queue": { ...queueJump, caughtIn: "queue-through-a-flush" },
  "recovery-reverses-queues": { ...reversedQueue, caughtIn: "queue-through-a-flush" },
  "head-is-never-woken": {
    file: lua("rules"),
    from: "then return rules.wake(lock, head) end",
    to: "then return end",
    caughtIn: "head-at-another-gateway",
  },
  "unparking-is-not-logged": {
    file: locks("sync"),
    from: "of tick.unparked)",
    to: "of [])",
    caughtIn: "parked-head-misses-its-hint",
  },
  "new-parking-id-goes-unnoticed": {
    file: locks("sync"),
    from: "tick.parkingId !== this.parkingId ||",
    to: "",
    caughtIn: "parked-place-lapses-in-a-pause",
  },
  "nobody-is-woken-while-grants-are-shut": {
    file: lua("rules"),
    from: "and not lock.sole do",
    to: "and not lock.sole and not call.recovering do",
    caughtIn: "parked-head-sleeps-through-a-stall",
  },
  "watcher-trusts-the-mirror": {
    file: locks("watches"),
    from: "mirrored === lock.holderCount",
    to: "true",
    caughtIn: "watcher-sees-a-brief-lease",
  },
  "ending-is-no-change": {
    file: locks("mirror"),
    from: "lease.state !== state",
    to: "false",
    caughtIn: "watcher-sees-a-revocation",
  },

  // Reporting and undoing.
  "renewal-reports-too-much": {
    file: redis("codec"),
    from: "lease.deadline - timing.redisNow",
    to: "lease.deadline - timing.redisNow + 60_000",
    caughtIn: "release-elsewhere-then-restart",
  },
  "late-replies-are-reported": {
    file: redis("partition"),
    from: "> limits.freshReplyMs;",
    to: "> Infinity;",
    caughtIn: "grant-is-read-after-the-window",
  },
  "past-replies-are-reported": {
    file: redis("partition"),
    from: "const past = reply.epoch !== this.epoch",
    to: "const past = false",
    caughtIn: "grant-is-read-after-the-merge",
  },
  "no-undo": { ...noUndo, caughtIn: "unreported-grant-is-mirrored-then-undone" },
  "no-batch-numbers": {
    file: lua("epoch"),
    from: "tonumber(call.number) <= last_batch",
    to: "false",
    caughtIn: "acquire-arrives-after-its-undo",
  },
  "replay-forgets-doubt": {
    file: lua("merging"),
    from: "  local stored = storage.entry(lock, copy.token)",
    to: "copy.attempt = 0 local stored = storage.entry(lock, copy.token)",
    caughtIn: "unreported-grant-is-restored-then-undone",
  },
  "old-place-is-granted": {
    file: lua("rules"),
    from: "and records.kept_in(head) == epoch.first()",
    to: "",
    caughtIn: "place-of-an-ended-wait-comes-back",
  },
  "no-new-fencing-token": {
    file: lua("acquiring"),
    from: "if lease.attempt == 0 or",
    to: "if true or",
    caughtIn: "undone-grant-outlives-every-gateway",
  },
  "doubt-skips-admission": {
    file: lua("acquiring"),
    from: "local refusal = not",
    to: "local refusal = swapped_from > 0 and not",
    caughtIn: "unreported-permit-comes-back-late",
  },

  // Mirrors.
  "no-log": {
    file: lua("leases"),
    from: "log.put(row)",
    to: "if records.is_reserved(lock.name) then log.put(row) end",
    caughtIn: "majority-confirms-then-gateway-dies",
  },
  "no-scan": {
    file: locks("merge"),
    from: 'cursor: "0"',
    to: 'cursor: ""',
    caughtIn: "flush-after-a-deploy",
  },
  "no-note-of-a-grant": {
    file: locks("attempt"),
    from: "mirror.note({",
    to: "void ({",
    caughtIn: "late-gateway",
  },
  "no-note-of-a-renewal": {
    file: locks("table"),
    from: "this.mirror.note(result.lease)",
    to: "true",
    caughtIn: "renewal-known-to-a-late-gateway",
  },
  "no-note-of-an-end": {
    file: locks("mirror"),
    from: "this.ends.push(lease)",
    to: "void 0",
    caughtIn: "snapshot-of-a-brief-lease",
  },
  "ends-are-dropped-early": {
    file: locks("mirror"),
    from: "i >= endsBefore ||",
    to: "",
    caughtIn: "release-overtakes-a-tick",
  },
  "swap-is-published-late": {
    file: lua("acquiring"),
    from: "leases.add_published(lock, lease)",
    to: "lease.since = now storage.add(lock, lease)",
    caughtIn: "swap-whose-gateway-dies",
  },
  "any-copy-counts-as-intact": {
    file: redis("partition"),
    from: "parent[1] >= this.reliedOn",
    to: "true",
    caughtIn: "majority-confirms-then-gateway-dies",
  },
  "no-shift-of-clocks": {
    file: locks("mirror"),
    from: "shift(ms) {",
    to: "shift(ms) { return;",
    caughtIn: "empty-redis-whose-clock-is-ahead",
  },
  "shortcut-renews-in-secret": {
    file: lua("shortcuts"),
    from: "log.put(row)",
    to: "",
    caughtIn: "renewal-outlives-its-gateway",
  },
  "replay-shortens-a-lease": {
    file: lua("merging"),
    from: "math.max(stored.deadline, copy.deadline)",
    to: "copy.deadline",
    caughtIn: "late-gateway-has-an-old-deadline",
  },
  "replay-evicts-a-newer-holder": {
    file: lua("merging"),
    from: "if newer and",
    to: "if false and",
    caughtIn: "late-gateway-has-an-older-holder",
  },

  // Epochs and histories.
  "shortcuts-ignore-the-primary": {
    file: lua("shortcuts"),
    from: "call.anonymous or replid",
    to: "true or replid",
    caughtIn: "failover-behind-a-proxy",
  },
  "epoch-starts-from-the-clock": {
    file: lua("epoch"),
    from: "math.max(call.clock_us, highest + limits.epochGap)",
    to: "call.clock_us + 0 * highest",
    caughtIn: "flush-after-a-step-back",
  },
  "every-history-is-ours": {
    file: lua("history"),
    from: 'return own ~= "" and',
    to: "return false and",
    caughtIn: "redis-with-another-history",
  },
  "join-keeps-what-was-covered": {
    file: lua("history"),
    from: 'require("covered").clear()',
    to: "{}",
    caughtIn: "redis-with-another-history",
  },
  "leftovers-displace-leases": {
    file: lua("merging"),
    from: "not is_left_over(newer, copy)",
    to: "true",
    caughtIn: "redis-with-another-history",
  },
  "copy-does-not-branch": {
    file: lua("history"),
    from: "if not state.witnessed then",
    to: "if not state.history then",
    caughtIn: "copy-that-went-its-own-way",
  },

  // The clock.
  "step-forward-counts": {
    file: lua("clock"),
    from: "elseif gap >",
    to: "elseif false and gap >",
    caughtIn: "clock-steps-forward",
  },
  "step-back-counts": {
    file: lua("clock"),
    from: "if gap <",
    to: "if false and gap <",
    caughtIn: "clock-steps-back",
  },
  "every-gap-is-a-step": {
    file: lua("clock"),
    from: "= call.tick and call.tick.after_step",
    to: "= 0",
    caughtIn: "stall-is-no-step",
  },
  "new-gateway-believes-the-clock": {
    file: redis("redis-clock"),
    from: ">= limits.slowestNoticeMs",
    to: ">= 0",
    caughtIn: "clock-steps-as-a-gateway-starts",
  },

  // What has ended.
  "no-erasing": {
    file: locks("merge"),
    from: "this.toErase.push(lease)",
    to: "void 0",
    caughtIn: "release-then-snapshot",
  },
  "no-covering": {
    file: locks("merge"),
    from: "covered: mirror.covered",
    to: "covered: []",
    caughtIn: "paused-gateway-replays-a-released-lease",
  },
  "surviving-copy-covers-nothing": {
    file: lua("epoch"),
    from: "old.first, old.counter",
    to: "",
    caughtIn: "only-redis-knows-of-a-release",
  },
  "no-tombstone-for-an-end": {
    file: lua("tombstones"),
    from: "if not covered.has(fence) then",
    to: "if false then",
    caughtIn: "brief-lease-of-a-late-gateway-is-released",
  },
  "no-tombstone-for-a-release": {
    file: lua("tombstones"),
    from: "return not needless and",
    to: "return false and",
    caughtIn: "release-finds-nothing-yet",
  },
  "release-leaves-an-old-copy": {
    file: lua("holding"),
    from: "if removes then",
    to: "if live then",
    caughtIn: "release-finds-an-old-deadline",
  },
  "swap-drops-a-cooldown": {
    file: lua("merging"),
    from: "tombstones.missed_cooldown(lock.name, copy)",
    to: "false",
    caughtIn: "cooldown-finds-the-lease-before-a-swap",
  },
  "cooldown-just-expires": {
    file: lua("rules"),
    from: "if entry.state == COOLDOWN then",
    to: "if false then",
    caughtIn: "cooldown-ends-between-two-losses",
  },
  "revocation-is-not-spread": {
    file: locks("roster"),
    from: "spread(written) {",
    to: "spread(written) { return;",
    caughtIn: "revoker-is-late",
  },
  "renewals-wait-for-nobody": {
    file: lua("window"),
    from: "trusted and ",
    to: "",
    caughtIn: "renewal-right-after-a-lost-release",
  },
  "ended-lease-is-renewed": {
    file: locks("table"),
    from: 'result.status !== "held"',
    to: "true",
    caughtIn: "renewal-during-a-slow-merge",
  },

  // The roster and the window.
  "no-wait-for-stragglers": {
    file: lua("window"),
    from: "or call.tick.wait",
    to: "or 0",
    caughtIn: "late-gateway",
  },
  "no-wait-for-a-merge": {
    file: lua("window"),
    from: "if not gateway.advanced_at then",
    to: "if true then",
    caughtIn: "slow-merge-after-a-promotion",
  },
  "merge-runs-out-of-time": {
    file: lua("window"),
    from: "gateway.advanced_at + ",
    to: "",
    caughtIn: "merge-outlasts-every-wait",
  },
  "predecessor-is-awaited": {
    file: locks("predecessors"),
    from: "sameSeat &&",
    to: "false &&",
    caughtIn: "gateway-and-redis-reboot",
  },
  "predecessor-is-never-awaited": {
    file: lua("roster"),
    from: "state.parent or not state.open_for",
    to: "true",
    caughtIn: "gateway-restarts-and-redis-forgets",
  },
  "promotion-waits": {
    file: lua("window"),
    from: "state.promoted and 0 or ",
    to: "",
    caughtIn: "gateway-dies-with-the-primary",
  },
  "waits-do-not-add-up": {
    file: locks("roster"),
    from: "&& spent;",
    to: "&& false;",
    caughtIn: "flushes-outpace-the-wait",
  },
  "unmerged-gateway-closes": {
    file: lua("window"),
    from: "if call.stage >= MERGED and",
    to: "if",
    caughtIn: "nothing-is-confirmed-for-long",
  },
  "stall-restarts-a-window": {
    file: lua("window"),
    from: "state.resumed_at = call.now",
    to: "state.open_for = 0",
    caughtIn: "stalls-in-a-window",
  },
  "stall-counts-as-window": {
    file: lua("window"),
    from: "stalled and limits.tickMs or gap",
    to: "gap",
    caughtIn: "stall-before-the-old-gateway-comes",
  },
  "no-wait-on-joining": {
    file: locks("roster"),
    from: "haveRead(peers, enrolment)",
    to: "true",
    caughtIn: "gateway-joins-and-is-cut-off",
  },
  "no-hand-over": {
    file: locks("roster"),
    from: "haveRead(peers, standing.written)",
    to: "true",
    caughtIn: "flush-during-a-drain",
  },
  "new-epoch-has-no-peers": {
    file: lua("roster"),
    from: "state.open_for <= limits.presentMs",
    to: "false",
    caughtIn: "drain-between-two-flushes",
  },
  "no-sign-off": {
    file: lua("roster"),
    from: "if lease then rules.finish(lock, lease) end",
    to: "",
    caughtIn: "flush-after-a-deploy",
  },

  // Confirming.
  "no-check-of-the-role": {
    file: lua("node"),
    from: '"role:master"',
    to: '"role:"',
    caughtIn: "writable-replica",
  },
  "one-shard-is-a-majority": {
    file: redis("confirmer"),
    from: "voters.onlyVoterIsPrimary",
    to: "false",
    caughtIn: "one-shard-takeover",
  },
  "one-replica-confirms": {
    file: redis("confirmer"),
    from: "waitFor(attached.length, true)",
    to: "waitFor(1, true)",
    caughtIn: "one-of-two-replicas-is-behind",
  },
  "first-wait-confirms": {
    file: redis("partition"),
    from: "early = batch.some",
    to: "early ??= batch.some",
    caughtIn: "script-is-sent-again-behind-its-wait",
  },
  "unmirrored-release-stands": {
    file: redis("partition"),
    from: "this.listener.mirrors(result.fencingToken)",
    to: "true",
    caughtIn: "unconfirmed-swap-is-released",
  },
  "calls-are-not-confirmed": {
    file: redis("partition"),
    from: "const by = binds",
    to: "const by = false",
    caughtIn: "release-at-a-deposed-primary-then-death",
  },
  "ticks-are-not-confirmed": {
    file: redis("partition"),
    from: "if (isNews &&",
    to: "if (false &&",
    caughtIn: "deposed-primary-expires-a-renewed-lease",
  },
  "releases-are-not-confirmed": {
    file: redis("confirmer"),
    from: "return !this.voters &&",
    to: "return",
    caughtIn: "release-at-a-deposed-primary-then-death",
  },
};
