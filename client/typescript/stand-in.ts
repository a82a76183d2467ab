import type { HeldLease } from "./lease.js";
import type { Endpoint } from "./stream.js";

/** How `FakeLockClient` replaces the gateways. The key is a private symbol, so no setting can supply it. */
export const standIn: unique symbol = Symbol("stand-in");

export interface StandInOptions {
  /** `leases` always has those that the client holds. */
  [standIn]?: (leases: readonly HeldLease[]) => Endpoint[];
}
