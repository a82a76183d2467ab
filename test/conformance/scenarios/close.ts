import { expect } from "vitest";
import { codeOf, eventually, needing, type Scenario } from "../stage.js";

export const close: Record<string, Scenario> = {
  "it ends the waits, and tells the holders": needing("background", async (stage) => {
    const client = await stage.client();
    const lease = await client.acquire(stage.name);
    const wait = client.acquire(stage.name, { waitMs: 600_000 });
    await stage.untilWaiters(1);
    await client.close();
    expect(await codeOf(wait)).toBe("CLOSED");
    await eventually(() => expect(lease.loss?.code).toBe("CLOSED"));
    // A place that was only abandoned would stay for 3 s, and keep the free lock from a rival.
    await lease.release();
    expect(await codeOf(stage.observer.take(stage.name))).toBe("OK");
  }),

  "it frees no lock, stops renewing and refuses new calls": needing("rivals", async (stage) => {
    const [client, { name }] = [await stage.client(), stage];
    const lease = await client.acquire(name, { ttlMs: 3_000 });
    await client.close();
    await client.close();
    expect([await lease.remainingMs(), (await stage.holders()).length]).toEqual([0, 1]);
    const calls = [client.acquire(name), client.acquireAll([name]), client.inspect(name), lease.renew()];
    expect(await Promise.all(calls.map(codeOf))).toEqual(calls.map(() => "CLOSED"));
    await stage.untilFree();
    expect(await lease.release()).toBe(false);
  }),

  "a release that comes after it connects again, and reports whether the lease was held": needing(
    "network",
    async (stage) => {
      const { client, link } = await stage.linkedClient();
      const [plain, cooling, ended] = await Promise.all(
        ["plain", "cooling", "ended"].map((ending) => client.acquire(stage.name + ending)),
      );
      await client.close();
      link.cut();
      await stage.revoke(ended, { immediate: true });
      expect([await plain.release(), await cooling.release(60_000), await ended.release()]).toEqual([
        true,
        true,
        false,
      ]);
      expect(await stage.holders(`${stage.name}plain`)).toEqual([]);
      expect(await stage.holders(`${stage.name}cooling`)).toMatchObject([{ ending: true }]);
    },
  ),

  "work under withLock keeps its lock until it returns, and is released then": needing(
    "rivals",
    async (stage) => {
      const client = await stage.client();
      const { lease, finish } = await client.withLock(stage.name);
      void client.close();
      await eventually(async () => expect(await lease.remainingMs()).toBe(0));
      expect(await stage.holders()).toHaveLength(1);
      expect(await codeOf(finish())).toBe("CLOSED");
      expect(await stage.holders()).toEqual([]);
    },
  ),
};
