import type { Metrics } from "../monitoring/metrics.js";
import type { Clock } from "../runtime/clock.js";
import type { RecentActivity } from "./activity.js";
import { Cap } from "./cap.js";
import type { Trail } from "./trail.js";

/** What the tables of one gateway share. */
export interface CoreContext {
  readonly clock: Clock;
  readonly metrics: Metrics;
  readonly quota: Quota;
  readonly activity: RecentActivity;
  readonly trail: Trail;
  readonly gatewayId: number;
  readonly maxRecoveryWaitMs: number;
}

/** Limits what one gateway keeps in memory, across all partitions. */
export class Quota {
  /** The mirrors count them, so those of every gateway are included. */
  readonly leases: Cap;
  /** Watchers count as waiters. */
  readonly waiters: Cap;
  watchers = 0;

  constructor({ maxLeases, maxWaiters }: { maxLeases: number; maxWaiters: number }) {
    this.leases = new Cap(maxLeases, "leases on all gateways", "--max-leases");
    this.waiters = new Cap(maxWaiters, "waiters and watchers on this gateway", "--max-waiters");
  }
}
