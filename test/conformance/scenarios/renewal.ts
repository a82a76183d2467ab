import { setTimeout as sleep } from "node:timers/promises";
import { expect } from "vitest";
import { codeOf, eventually, needing, type Scenario } from "../stage.js";

export const renewal: Record<string, Scenario> = {
  async "failed renewals are tried again until one gets through"(stage) {
    const { client, link } = await stage.linkedClient();
    const lease = await stage.hold(client, { ttlMs: 6_000 });
    link.refuse();
    await sleep(3_200);
    link.heal();
    await stage.expectToLast(lease, 3_000);
  },

  async "if every renewal hangs, the holder is told before the next grant"(stage) {
    const { client, link } = await stage.linkedClient();
    const lease = await stage.hold(client, { ttlMs: 5_000 });
    link.blackHole();
    await stage.observer.take(stage.name, { waitMs: 20_000 });
    expect(lease.loss?.code).toBe("LOST");
  },

  async "a renewal gets round a silent connection to the only address"(stage) {
    const { client, link } = await stage.linkedClient();
    const lease = await stage.hold(client, { ttlMs: 4_000 });
    link.silence();
    await stage.expectToLast(lease, 4_200);
  },

  async "one slow renewal loses no lease, though no new connection can be made"(stage) {
    const { client, link } = await stage.linkedClient();
    const lease = await stage.hold(client, { ttlMs: 7_500 });
    link.refuseNew();
    await link.onRequest(new RegExp(stage.name), () => link.hold("replies"));
    await sleep(3_000);
    link.letGo();
    await stage.expectToLast(lease, 2_500);
  },

  async "an answer that comes after the loss does not bring the lease back"(stage) {
    const { client, link } = await stage.linkedClient();
    const lease = await stage.hold(client, { ttlMs: 2_000 });
    link.hold("replies");
    await eventually(() => expect(lease.loss?.code).toBe("LOST"));
    link.letGo();
    await client.inspect(stage.name);
    expect([await lease.remainingMs(), await codeOf(lease.renew())]).toEqual([0, "LOST"]);
    expect(await lease.release()).toBe(false);
  },

  "a release ends the renewals, and one that races it is no loss": needing("background", async (stage) => {
    const { client, link } = await stage.linkedClient();
    const lease = await client.acquire(stage.name, { ttlMs: 3_000 });
    await link.onRequest(new RegExp(stage.name), () => link.hold("replies"));
    const released = lease.release();
    await eventually(() => expect(link.held("replies")).not.toBe(""));
    link.letGo();
    expect(await released).toBe(true);
    const more = link.onRequest(new RegExp(stage.name)).then(() => "another request");
    expect([await Promise.race([more, sleep(1_500, "silence")]), lease.loss]).toEqual(["silence", undefined]);
  }),

  "a renewal does not queue behind a crowd of the client's own acquires": needing(
    "background",
    async (stage) => {
      // In a shared driver, the other scenarios' requests would wait while it starts 1,500 threads.
      const { client, link } = await stage.linkedClient({ ownProcess: !stage.language.session });
      const lease = await client.acquire(stage.name, { ttlMs: 4_000 });
      link.throttle(200_000, "requests"); // The crowd needs 6 s to pass.
      await stage.crowd(client);
      await stage.expectToLast(lease, 0);
    },
  ),

  async "a client that is over a gateway's limit gets RESOURCE_EXHAUSTED, and still renews"(stage) {
    const gateway = await stage.gateway(["--max-waiters", "1"]);
    const [client, other] = await Promise.all([0, 1].map(() => stage.client({ address: [gateway.address] })));
    const lease = await stage.hold(client, { ttlMs: 3_000 });
    void other.acquire(stage.name);
    await stage.untilWaiters(1);
    expect(await codeOf(client.acquire(stage.name))).toBe("RESOURCE_EXHAUSTED");
    await stage.expectToLast(lease, 3_200);
  },
};
