import type { Logger } from "pino";
import * as limits from "../limits.js";
import type { Clock } from "../runtime/clock.js";
import { patternOf, stemOf, tally } from "./name-groups.js";
import type { Lease } from "./store.js";
import type { AcquireRequest } from "./types.js";

interface TrailConfig {
  longHoldMs: number;
  longWaitMs: number;
}

type Topic = "lease expired" | "long hold" | "long wait";

interface Budget {
  left: number;
  skipped: number;
  /** The lines of this second, by the pattern and by the stem of their names. */
  readonly byPattern: Map<string, number>;
  readonly byStem: Map<string, number>;
}

/** Picks the fields to log. The whole lease or request would reveal the lease token. */
function about({ name, owner, mode }: Lease | AcquireRequest, fencingToken: number | undefined): object {
  return { name, owner, mode, fencingToken };
}

/** The log lines that say who held a lock, and who waited. Above `debug`, each kind has a bounded rate. */
export class Trail {
  /** A release after a hold of this length is logged, so Redis must return the lease with it. */
  readonly describesFromMs: number;
  private readonly verbose: boolean;
  private readonly budgets = new Map<Topic, Budget>();
  private refilledAt: number;

  constructor(
    private readonly config: TrailConfig,
    private readonly clock: Clock,
    private readonly log: Logger,
  ) {
    this.verbose = log.isLevelEnabled("debug");
    this.describesFromMs = this.verbose ? 0 : config.longHoldMs;
    this.refilledAt = clock.now();
  }

  granted(request: AcquireRequest, fencingToken: number, waitedMs: number): void {
    if (this.verbose) this.log.debug({ ...about(request, fencingToken), waitedMs }, "granted");
  }

  /** `fencingToken` is undefined unless the wait ended with a grant. */
  waited(request: AcquireRequest, waitedMs: number, outcome: string, fencingToken?: number): void {
    if (waitedMs < this.config.longWaitMs || !this.allows("long wait", request.name)) return;
    this.log.info({ ...about(request, fencingToken), waitedMs, outcome }, "long wait");
  }

  released(lease: Lease, heldMs: number): void {
    if (this.verbose) this.log.debug({ ...about(lease, lease.fencingToken), heldMs }, "released");
    if (heldMs < this.config.longHoldMs || !this.allows("long hold", lease.name)) return;
    this.log.info({ ...about(lease, lease.fencingToken), heldMs }, "long hold");
  }

  expired(lease: Lease, heldMs: number): void {
    if (!this.allows("lease expired", lease.name)) return;
    const entry = { ...about(lease, lease.fencingToken), heldMs, revoked: lease.state === "revoked" };
    this.log[lease.longLived ? "info" : "warn"](entry, "lease expired");
  }

  tick(): void {
    if (this.clock.now() - this.refilledAt < 1_000) return;
    this.refilledAt = this.clock.now();
    for (const [kind, budget] of this.budgets) {
      if (budget.skipped > 0) this.log.warn({ kind, lines: budget.skipped }, "lines left out of the log");
      budget.skipped = 0;
      budget.byPattern.clear();
      budget.byStem.clear();
      budget.left = Math.min(budget.left + limits.trailLinesPerSecond, limits.trailBurst);
    }
  }

  /** Names that are alike never use up the budget, so one service's flood hides no other's line. */
  private allows(kind: Topic, name: string): boolean {
    if (this.verbose) return true;
    const budget = this.budgets.get(kind) ?? {
      left: limits.trailBurst,
      skipped: 0,
      byPattern: new Map(),
      byStem: new Map(),
    };
    this.budgets.set(kind, budget);
    const { left, byPattern, byStem } = budget;
    const pattern = patternOf(name);
    const stem = stemOf(pattern);
    if ((byPattern.get(pattern) ?? 0) >= left || (byStem.get(stem) ?? 0) >= 2 * left) {
      budget.skipped++;
      return false;
    }
    budget.left--;
    tally(byPattern, pattern, 1);
    tally(byStem, stem, 1);
    return true;
  }
}
