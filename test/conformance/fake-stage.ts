// A stage whose clients are `FakeLockClient`s. One more of them does what the observer does at a gateway.
import { until } from "../framework/processes.js";
import type { Calls } from "../framework/vitest/calls.js";
import { Caller } from "../framework/vitest/gateway-client.js";
import type { Driver } from "./drivers/driver.js";
import type { RemoteClient, RemoteHold } from "./drivers/remote-client.js";
import { Stage } from "./stage.js";

export class FakeStage extends Stage {
  /** Fakes share locks only within one process. */
  private readonly onlyDriver = super.driver(false);
  override observer = new Caller(callsThrough(this.client()), until);

  override client(): Promise<RemoteClient> {
    return super.client({ fakeGroup: this.name });
  }

  protected override driver(): Driver {
    return this.onlyDriver;
  }

  override link = needsNetwork;
  override gateway = needsNetwork;
}

function needsNetwork(): never {
  throw new Error('a fake can\'t play this scenario: mark it as needing "network"');
}

function callsThrough(client: Promise<RemoteClient>): Partial<Calls> {
  const leases = new Map<string, RemoteHold>();
  return {
    async acquire({ name, ttlMs, waitMs = 0, leaseToken }) {
      const lease = await (await client).acquire(name, { ttlMs, waitMs, autoRenew: false });
      leases.set(leaseToken, lease);
      return { leaseToken, fencingToken: lease.fencingToken };
    },
    release: async ({ leaseToken }) => ({ released: await leases.get(leaseToken).release() }),
    inspect: async ({ name }) => ({ lock: await (await client).inspect(name) }),
    forceRelease: async ({ name, fencingToken, immediate }) => ({
      released: await (await client).forceRelease(name, fencingToken, immediate),
    }),
  };
}
