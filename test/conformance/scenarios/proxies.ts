import { setTimeout as sleep } from "node:timers/promises";
import { expect } from "vitest";
import { type Backend, idleTimeoutMs, reverseProxies } from "../../framework/reverse-proxies.js";
import { codeOf, needing, type Scenario, type Stage } from "../stage.js";

function behind(proxyName: keyof typeof reverseProxies): Record<string, Scenario> {
  async function start(
    stage: Stage,
    backends: Backend[] = [stage.deployment.gateway, stage.deployment.observer.gateway],
  ) {
    const proxy = await reverseProxies[proxyName](backends);
    stage.afterwards(proxy.stop);
    return { proxy, address: [stage.language.session ? proxy.grpcAddress : proxy.jsonAddress] };
  }

  /** A waiter, a holder and one more caller, all behind one proxy. They are one client if it allows. */
  async function setUp(stage: Stage, backends?: Backend[]) {
    const { proxy, address } = await start(stage, backends);
    const open = () => stage.client({ address });
    const waiter = await open();
    const [holder, caller] = stage.language.background ? [waiter, waiter] : [await open(), await open()];
    return { proxy, holder, caller, expectPlaceKept: await stage.queueAheadOfRival(waiter) };
  }

  return {
    async "a frozen gateway is left in time to keep the place and the lease"(stage) {
      const gateway = await stage.gateway();
      // The other gateway is silent at first, so that the waiter ends up at this one.
      const spare = await stage.link(stage.spareAddress);
      spare.hold();
      const other = {
        address: spare.address,
        metricsAddress: stage.deployment.observer.gateway.metricsAddress,
      };
      const { holder, expectPlaceKept } = await setUp(stage, [gateway, other]);
      spare.letGo();
      const lease = await stage.hold(holder, { ttlMs: 5_000 });
      expect(await gateway.metric("fenceline_waiters")).toBe(1);
      gateway.process.freeze();
      await Promise.all([expectPlaceKept(), stage.expectToLast(lease, 5_200)]);
    },

    async "a quiet wait and a quiet lease outlast the idle time-out"(stage) {
      const { holder, expectPlaceKept } = await setUp(stage);
      const lease = await stage.hold(holder, { ttlMs: 600_000 });
      await stage.expectToLast(lease, idleTimeoutMs + 3_500);
      await expectPlaceKept();
    },

    async "a reload costs no call, lease or place"(stage) {
      const { proxy, holder, caller, expectPlaceKept } = await setUp(stage);
      const lease = await stage.hold(holder, { ttlMs: 4_000 });
      await Promise.all([stage.keepCalling(caller, 2_000), sleep(200).then(proxy.reload)]);
      await stage.expectToLast(lease, 2_200);
      await expectPlaceKept();
    },

    "a Session that carries more than 1 MB loses no call, lease or place": needing(
      "session",
      async (stage) => {
        const { holder, caller, expectPlaceKept } = await setUp(stage);
        const lease = await stage.hold(holder, { ttlMs: 5_000 });
        await stage.crowd(caller);
        await stage.expectToLast(lease, 3_500);
        await expectPlaceKept();
      },
    ),

    async "a wait that ends is BUSY, and a waiter that dies leaves the queue"(stage) {
      const { address } = await start(stage);
      const client = await stage.client({ address, ownProcess: true });
      await stage.observer.take(stage.name);
      expect(await codeOf(client.acquire(stage.name, { waitMs: 1_500 }))).toBe("BUSY");
      void client.acquire(stage.name, { waitMs: 600_000 });
      await stage.untilWaiters(1);
      await sleep(1_500);
      await client.driver.process.kill();
      await stage.untilWaiters(0);
    },
  };
}

export const nginx = behind("nginx");
export const haproxy = behind("haproxy");
