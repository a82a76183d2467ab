import { setTimeout as sleep } from "node:timers/promises";
import { expect } from "vitest";
import { NameServer } from "../../framework/vitest/name-server.js";
import { codeOf, eventually, type Scenario, type Stage } from "../stage.js";

/** A client that knows the gateway by a name, and whose process asks only the scenario's name server. */
async function setUp(stage: Stage) {
  const [dns, link] = [await NameServer.start(), await stage.link(stage.address)];
  const { wrapper } = dns;
  const client = await stage.client({ address: [`gateway.test:${link.port}`], ownProcess: { wrapper } });
  return { dns, link, client };
}

const reconnecting =
  (fault: (dns: NameServer) => unknown): Scenario =>
  async (stage) => {
    const { dns, link, client } = await setUp(stage);
    const lease = await stage.hold(client, { ttlMs: 3_000 });
    fault(dns);
    link.cut();
    await stage.expectToLast(lease, 3_200);
  };

export const dns: Record<string, Scenario> = {
  async "a first look-up may take longer than a connection may, and is not repeated meanwhile"(stage) {
    const { dns, client } = await setUp(stage);
    let questions = 0;
    const slowly = eventually(() => expect(questions).toBeGreaterThan(0)).then(() => sleep(5_500));
    dns.answer = (label) => {
      if (label !== "gateway") return [];
      questions++;
      return slowly.then(() => ["127.0.0.1"]);
    };
    const granted = client.acquire(stage.name);
    await slowly;
    expect(questions).toBeLessThanOrEqual(2); // One for IPv4, and one for IPv6.
    expect(await codeOf(granted)).toBe("OK");
  },

  "the last good answer serves while DNS fails": reconnecting((dns) => {
    dns.answer = () => [];
  }),
  "the last good answer serves while DNS hangs": reconnecting((dns) => dns.hang()),

  async "a new answer is followed"(stage) {
    const { dns, link, client } = await setUp(stage);
    await stage.gateway(["--listen", `127.0.0.2:${link.port}`]);
    const lease = await client.acquire(stage.name);
    dns.answer = () => ["127.0.0.2"];
    link.refuse();
    await lease.renew();
    expect(await lease.release()).toBe(true);
  },
};
