import type { Clock } from "../clock.js";
import type { Metrics } from "../metrics.js";
import type { Quota } from "./quota.js";

/** What the tables of one gateway share. */
export interface Context {
  readonly clock: Clock;
  readonly metrics: Metrics;
  readonly quota: Quota;
  readonly gatewayId: number;
  readonly maxRecoveryWaitMs: number;
}
