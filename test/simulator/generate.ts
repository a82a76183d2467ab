// Makes a schedule from a seed. Each seed uses only some kinds of work and of fault, so that the
// rare combinations of those few come up often.

import * as limits from "../../server/limits.js";
import { Random } from "../framework/random.js";
import {
  type CallStep,
  type GatewayFault,
  isCall,
  type Limit,
  type Plan,
  type RedisFault,
  type Request,
  type Source,
  type Topology,
  trialEndsMs,
} from "./plan.js";

const longMs = 600_000;
/** The first window has closed by then. */
const warmMs = limits.recoveryWindowMs + 300;

const habits = [
  "waits",
  "leaves",
  "retries",
  "renews",
  "swaps",
  "cooldowns",
  "revocations",
  "probes",
  "strangers",
  "inspects",
] as const;
type Habit = (typeof habits)[number];

/** Faults, each at a time after the first. */
type Faults = [afterMs: number, fault: GatewayFault | RedisFault][];

type Kind = (slot: number) => Faults;

class Generator extends Random {
  readonly plan: Plan;
  private readonly habits: Habit[];
  private readonly locks: string[];
  private readonly limits: Limit[];
  private readonly ttls: number[];
  private clients = 0;

  constructor(seed: string) {
    super(seed);
    const topology: Topology = this.chance(2)
      ? this.pick(["cluster", "one-shard-cluster"])
      : this.chance(30)
        ? "sentinel"
        : "plain";
    const replicas = this.pick(topology === "plain" ? [0, 1, 1, 2] : [1, 1, 2]);
    const small = topology.endsWith("cluster");
    this.plan = {
      seed,
      topology,
      replicas,
      minReplicas: topology === "plain" && replicas > 0 && this.chance(15) ? 1 : 0,
      writableReplicas: topology === "plain" && this.chance(20),
      gateways: small ? 2 : this.pick([1, 2, 2, 2, 3, 3]),
      maxRecoveryWaitMs: !small && this.chance(2) ? 30_000 : 6_000,
      latencyMs: this.pick([0.5, 2, 2, 8]),
      scanPage: this.pick([3, 8, 1_000]),
      endsAt: warmMs + this.between(3_000, small ? 5_000 : 11_000),
      steps: [],
    };
    this.habits = habits.filter(() => this.chance(55));
    this.locks = ["a", "b", "c"].slice(0, this.pick([1, 1, 2, 2, 3]));
    this.limits = this.pick([[1], [1], [2], [2, 3], [1, Infinity], [1, 2, 3, Infinity]]);
    this.ttls = this.pick([[longMs], [300, 1_000, 2_500], [1_500, 5_000, longMs], [100, 700, 4_000, longMs]]);

    let at = warmMs;
    for (let left = this.between(3, 16); left > 0; left--) {
      // Clients come in bursts.
      at = this.chance(45)
        ? at + this.upTo(400)
        : this.between(this.chance(5) ? 0 : warmMs, this.plan.endsAt);
      this.client(at, this.pick(this.locks));
    }
    const queued = this.does("waits", 60) ? this.addQueue() : undefined;
    if (this.chance(93)) this.addFaults(queued);
    if (this.chance(35)) this.plan.watched = this.pick(this.locks);
  }

  private chance(percent: number): boolean {
    return this.between(1, 100) <= percent;
  }

  /** Each order of magnitude is as likely as the next. */
  private upTo(most: number, least = 1): number {
    return Math.round(least * (most / least) ** (this.between(0, 1_000) / 1_000));
  }

  private does(habit: Habit, percent: number): boolean {
    return this.habits.includes(habit) && this.chance(percent);
  }

  private slot(): number {
    return this.between(0, this.plan.gateways - 1);
  }

  private client(at: number, lock: string): CallStep[] {
    const client = `c${++this.clients}`;
    const steps: CallStep[] = [];
    const add = (request: Request, afterMs: number, name = client, from = at): void => {
      const tries = this.does("retries", 75) ? this.between(2, 4) : 1;
      const via = Array.from({ length: tries }, () => this.slot());
      const step: CallStep = { ...request, client: name, lock, at: from, afterMs, via };
      if (tries > 1) step.retryMs = this.upTo(3_000, 5);
      if (this.does("leaves", 25))
        step.leaves = {
          afterMs: this.upTo(2_000),
          how: this.pick(["cancel", "disconnect", "deadline", "silently"]),
        };
      else if (this.does("retries", 8)) step.losesAnswer = true;
      steps.push(step);
    };
    const ttlMs = this.pick(this.ttls);
    const pause = (): number => this.upTo(Math.min(ttlMs * 1.2, 5_000), 10);
    const acquire: Request = { do: "acquire", ttlMs, limit: this.pick(this.limits) };
    if (this.does("waits", 70)) acquire.waitMs = this.pick([200, 2_000, 6_000, 15_000]);
    if (this.does("waits", 5)) acquire.maxWaiters = 2;

    add(acquire, 0);
    if (this.does("retries", 15)) add(acquire, pause());
    for (let left = this.between(0, 4); left > 0; left--) {
      if (this.does("swaps", 25))
        add({ do: "swap", ttlMs: this.pick(this.ttls), limit: this.pick(this.limits) }, pause());
      else if (this.does("renews", 80))
        add(this.chance(70) ? { do: "renew" } : { do: "renew", ttlMs: this.pick(this.ttls) }, pause());
    }
    if (this.chance(75)) {
      add(
        this.does("cooldowns", 35)
          ? { do: "release", cooldownMs: this.pick([300, 3_000, longMs]) }
          : { do: "release" },
        pause(),
      );
      if (this.does("probes", 50)) add({ do: "renew" }, this.upTo(6_000, 100));
    }
    const later = (): number => at + this.upTo(5_000, 20);
    if (this.does("revocations", 30))
      add({ do: "revoke", whose: client, immediate: this.chance(30) }, 0, `revoker-of-${client}`, later());
    if (this.does("strangers", 15))
      add({ do: this.pick(["renew", "release"] as const) }, 0, `stranger-${client}`, later());
    if (this.does("inspects", 40)) add({ do: "inspect" }, 0, `inspector-${client}`, later());
    this.plan.steps.push(...steps);
    return steps;
  }

  /** A holder, waiters who each hold for a moment, and tries that come as the lock changes hands. Returns when all wait. */
  private addQueue(): number {
    const { steps, latencyMs } = this.plan;
    const add = (client: string, at: number, request: Request, afterMs = 0): void => {
      steps.push({ ...request, client, lock: "queue", at, afterMs, via: [this.slot(), this.slot()] });
    };
    let at = warmMs + this.between(600, 1_500);
    add("holder", at, { do: "acquire", ttlMs: longMs });
    for (let left = this.between(2, 5); left > 0; left--) {
      at += this.between(10, 300);
      const waiter = `c${++this.clients}`;
      add(waiter, at, {
        do: "acquire",
        ttlMs: this.pick(this.ttls),
        limit: this.pick(this.limits),
        waitMs: 30_000,
      });
      add(waiter, 0, { do: "release" }, this.upTo(200));
    }
    const freedAt = at + this.between(200, 5_000);
    this.plan.endsAt = Math.max(this.plan.endsAt, freedAt + 3_000);
    add("holder", freedAt, { do: "release" });
    for (let left = this.between(0, 3); left > 0; left--) {
      const rival = `c${++this.clients}`;
      add(rival, freedAt + this.between(0, 30 * latencyMs) / 10, {
        do: "acquire",
        ttlMs: 300,
        limit: this.pick(this.limits),
      });
    }
    return at;
  }

  private addFaults(queuedAt: number | undefined): void {
    const all = [...this.gatewayFaults(), ...this.redisFaults()];
    const kinds = this.shuffled(all).slice(0, this.pick([1, 2, 3, 4, 6, all.length]));
    if (this.chance(70)) kinds.push(this.pick(this.losses()));
    const { steps, endsAt } = this.plan;
    if (queuedAt) this.addBurst(kinds, queuedAt + this.upTo(1_000));
    for (let bursts = this.between(queuedAt ? 0 : 1, queuedAt ? 2 : 4); bursts > 0; bursts--) {
      const at = this.between(warmMs, endsAt - 1_000);
      if (this.chance(20)) this.addBurst(kinds, at - this.pick([0, warmMs / 2]));
      else if (this.chance(40)) this.addBurst(kinds, this.pick(steps.filter(isCall)));
      else {
        // A client that finds its lock free, so that its calls write, and a crowd that comes during the faults.
        const lock = `lock${bursts}`;
        const calls = this.client(at, lock);
        for (let left = this.between(0, 4); left > 0; left--)
          this.client(at + this.between(-200, 2_500), lock);
        const call = this.chance(40) ? (calls[0] as CallStep) : this.pick(calls);
        if (this.chance(55)) this.addLostWrite(kinds, call);
        else this.addBurst(kinds, call);
      }
    }
  }

  /** Returns a function that adds faults, counted from a moment of the call. */
  private follow(call: CallStep, moment: "sent" | "answered"): (at: number, faults: Faults) => void {
    call.label ??= `call ${this.plan.steps.indexOf(call)}`;
    // Its client may come back much later, when the faults have changed what it left behind.
    if (this.does("retries", 70)) {
      call.via = [call.via[0] as number, this.slot(), this.slot()];
      call.retryMs = this.between(50, 4_000);
    }
    return (at, faults) => this.add(at, faults, `${call.label} ${moment}`);
  }

  private add(at: number, faults: Faults, follows?: string): void {
    for (const [afterMs, fault] of faults) this.plan.steps.push({ ...fault, at: at + afterMs, follows });
  }

  /** A burst strikes at a time, or round one call and mostly at that call's gateway. */
  private addBurst(kinds: readonly Kind[], round: CallStep | number): void {
    const call = typeof round === "number" ? undefined : round;
    const add = call ? this.follow(call, this.pick(["sent", "answered"] as const)) : this.add.bind(this);
    let at =
      typeof round === "number"
        ? round
        : this.chance(40)
          ? 0
          : this.between(0, 30 * this.plan.latencyMs) / 10;
    for (let left = this.between(1, 3); left > 0; left--) {
      add(at, this.pick(kinds)(call && this.chance(70) ? (call.via[0] as number) : this.slot()));
      at += this.chance(25) ? 0 : this.upTo(3_000);
    }
  }

  /** Separates Redis from the call's gateway while only one of them knows of the write. */
  private addLostWrite(kinds: readonly Kind[], call: CallStep): void {
    const [add, slot] = [this.follow(call, "sent"), call.via[0] as number];
    const writtenMs = 4 * this.plan.latencyMs;
    const fromCopy = (ageMs: number): Faults =>
      this.plan.replicas > 0 && this.chance(60) ? this.failOver(ageMs) : this.goBack(ageMs);
    let lostMs: number;
    if (this.does("retries", 45)) {
      lostMs = this.age();
      add(0, this.loseReplies(slot));
      add(writtenMs, fromCopy(lostMs));
    } else {
      const partsMs = writtenMs + this.upTo(800);
      lostMs = partsMs + this.upTo(800);
      add(partsMs, this.pick(this.gatewayFaults())(slot));
      if (this.chance(60)) add(0, fromCopy(lostMs));
      else add(lostMs, this.pick(this.losses())(slot));
    }
    if (this.chance(50)) add(lostMs + this.upTo(4_000), this.pick(kinds)(this.slot()));
  }

  private duration(): number {
    return this.chance(12) ? this.between(5_000, 13_000) : this.upTo(5_000, 30);
  }

  private loseReplies(slot: number): Faults {
    return [
      [0, { do: "cut", slot, ms: this.upTo(2_500, 30), only: "replies" }],
      [this.upTo(1_000, 10), { do: "break", slot }],
    ];
  }

  private gatewayFaults(): Kind[] {
    const connection = (): { connection?: number } =>
      this.chance(40) ? { connection: this.between(0, 5) } : {};
    const replace = (slot: number, how: "drain" | "kill", at: number): Faults => {
      const surges = how === "drain" && this.chance(60);
      const gap = this.upTo(1_500, 20);
      return [
        [at + (surges ? gap : 0), { do: how, slot }],
        [at + (surges ? 0 : gap), { do: "start", slot }],
      ];
    };
    return [
      (slot) => [[0, { do: "pause", slot, ms: this.duration() }]],
      (slot) => [[0, { do: "break", slot, ...connection() }]],
      (slot) => [[0, { do: "repeat", slot, ms: this.upTo(2_000, 30), afterMs: this.upTo(1_500) }]],
      (slot) => [[0, { do: "cut", slot, ms: this.duration(), node: this.between(0, this.plan.replicas) }]],
      (slot) => [[0, { do: "cut", slot, ms: this.upTo(600, 30), only: "replies", connection: 1 }]],
      (slot) => [[0, { do: "slow", slot, ms: this.duration(), latencyMs: this.upTo(600, 20) }]],
      (slot) => [[0, { do: "cut", slot, ms: this.duration(), ...connection() }]],
      (slot) => [
        [0, { do: "cut", slot, ms: this.duration(), only: "requests", late: true, ...connection() }],
      ],
      (slot) => this.loseReplies(slot),
      (slot) => (this.chance(70) ? replace(slot, "kill", 0) : [[0, { do: "kill", slot }]]),
      (slot) => (this.chance(70) ? replace(slot, "drain", 0) : [[0, { do: "drain", slot }]]),
      () => [[0, { do: "start", slot: this.plan.gateways }]],
      () => {
        const [stepMs, how] = [this.upTo(2_000, 200), this.pick(["drain", "drain", "kill"] as const)];
        return Array.from({ length: this.plan.gateways }, (_, slot) =>
          replace(slot, how, slot * stepMs),
        ).flat();
      },
    ];
  }

  private redisFaults(): Kind[] {
    return [
      ...this.losses(),
      () => [[0, { do: "stall", ms: this.upTo(4_000, 100) }]],
      () => [[0, { do: "flush-scripts" }]],
      () => [[0, { do: "step-clock", ms: this.pick([1, 1, -1]) * this.upTo(2 * limits.sealMs, 2_000) }]],
      () => [[0, { do: "lag", replica: this.between(0, 1), ms: this.duration() }]],
    ];
  }

  private losses(): Kind[] {
    return [
      () => [[0, { do: "flush" }]],
      () => [[0, { do: "evict", key: this.between(0, 839), lock: this.pick(this.locks) }]],
      () => [
        [0, { do: "restart", from: this.pick(["its data", "nothing"] as const), ms: this.upTo(2_500, 20) }],
      ],
      () => this.goBack(),
      () =>
        this.chance(50)
          ? this.goBack(this.age(), this.pick(["another history", "a copy that was tried out"] as const))
          : this.goBack(),
      ...Array<Kind>(this.plan.replicas > 0 ? 3 : 0).fill(() => this.failOver()),
    ];
  }

  /** The age of the copy that Redis continues from. */
  private age(): number {
    return this.chance(50) ? this.upTo(500) : this.between(500, 4_000);
  }

  private goBack(ageMs = this.age(), from: Source = "the snapshot"): Faults {
    const ms = from !== "the snapshot" ? trialEndsMs : this.chance(15) ? 0 : this.upTo(2_500, 20);
    return [
      [0, { do: "save" }],
      [ageMs, { do: "restart", from, ms }],
    ];
  }

  private failOver(lagMs = this.age()): Faults {
    const plain = this.plan.topology === "plain";
    const replica = this.between(0, 1);
    const learnMs = [0, 1, 2, 3].map(() =>
      !plain ? this.upTo(1_500) : this.chance(60) ? 0 : this.duration(),
    );
    const old = this.pick(["dies", "hangs", "demoted", plain ? "demoted" : "lingers"] as const);
    const failover = {
      do: "failover",
      replica,
      old,
      afterMs: this.upTo(1_500),
      learnMs,
      rejoinMs: this.upTo(4_000, 100),
    } as const;
    if (this.chance(25)) return [[0, failover]];

    return [
      [0, { do: "lag", replica, ms: lagMs + failover.afterMs + 1 }],
      [lagMs, failover],
    ];
  }
}

export const generate = (seed: number): Plan => new Generator(`${seed}`).plan;
