// A name's home is only a preference: one that fails costs nothing, and is used again once it is back.
import dns from "node:dns";
import { expect, onTestFinished, test, vi } from "vitest";
import { clientOf, countsOf, program, proxyTo, untilWaiting } from "../../client/support.js";
import { makeCertificates } from "../../framework/certificates.js";
import { Gateway } from "../../framework/gateway.js";
import { nameAt, ranked } from "../../framework/homes.js";
import { freePort, until } from "../../framework/processes.js";
import { settledRedis } from "../../framework/vitest/settled-redis.js";

async function start(redisUrl: string, listen: string, args: string[] = []) {
  const gateway = await Gateway.start(redisUrl, { listen, args });
  onTestFinished(async () => void (await gateway.process.kill()));
  await gateway.granting();
  return gateway;
}

/** Three gateways with one port, as the pods of a headless Service have. The first reaches Redis by a link. */
async function deployment(args: string[] = []) {
  const [redis, port] = [await settledRedis(), await freePort()];
  const toRedis = await proxyTo(`${redis.port}`);
  const urls = [toRedis.url, redis.url, redis.url];
  const gateways = await Promise.all(urls.map((url, i) => start(url, `127.0.0.${i + 1}:${port}`, args)));
  return { gateways, addresses: gateways.map(({ address }) => address), port, toRedis };
}

/** Returns a function that takes and frees the name once, and tells whether `gateway` granted it. */
const asking = (client, name: string) => async (gateway: Gateway) => {
  const grants = async () => (await countsOf([gateway], "fenceline_acquires_total", { group: "probe" }))[0];
  const before = await grants();
  await client.withLock(name, () => {});
  return (await grants()) > before;
};

const faults = {
  killed: ({ gateways }) => gateways[0].process.kill(),
  drained: ({ gateways }) => gateways[0].stop(),
  frozen: ({ gateways }) => gateways[0].process.freeze(),
  "cut off from Redis": ({ toRedis }) => toRedis.refuse(),
};

test.each(Object.keys(faults))(
  "a home that is %s costs no lease or place, and is used again",
  async (fault) => {
    const all = await deployment();
    const { gateways, addresses, toRedis } = all;
    const [home, observer] = [gateways[0], clientOf(addresses[1])];
    const [name, probe] = ["hot:", "probe:"].map((prefix) => nameAt(home, gateways, prefix));
    const clients = [0, 1, 2].map(() => clientOf(addresses));
    const lease = await clients[0].acquire(name, { ttlMs: 4_000 });
    const [waits, served] = [[], []];
    // Every second waiter is at a gateway that lasts, and would pass one that had lost its place.
    for (const [turn, client] of clients.flatMap((each) => [each, observer]).entries()) {
      waits.push(client.withLock(name, { waitMs: 60_000 }, () => served.push(turn)));
      await untilWaiting(observer, name, turn + 1);
    }
    expect(await countsOf(gateways, "fenceline_waiters")).toEqual([3, 3, 0]);

    await faults[fault](all);
    const isServedBy = asking(clients[1], probe);
    const second = ranked(probe, gateways)[1];
    await until(() => isServedBy(second), "the second choice to serve");
    // Longer than a lease or a place lasts.
    const heldMs = async () => (await observer.inspect(name)).holders[0].heldMs;
    for (const end = (await heldMs()) + 4_500; (await heldMs()) < end; ) {
      expect(await isServedBy(second)).toBe(true);
    }

    toRedis.heal();
    if (home.process.alive) home.process.thaw();
    const back = home.process.alive ? home : await start(toRedis.url, home.address);
    await until(() => isServedBy(back), "the home to serve");
    expect(served).toEqual([]);
    expect(await lease.release()).toBe(true);
    await Promise.all(waits);
    expect(served).toEqual([0, 1, 2, 3, 4, 5]);
  },
);

test("a home without Redis is tried again, but not with a caller's Acquire", async () => {
  const { addresses, toRedis } = await deployment();
  const links = [await proxyTo(addresses[0]), { address: addresses[1] }];
  const [client, name] = [clientOf(links.map(({ address }) => address)), nameAt(links[0], links, "hot:")];
  await client.withLock(name, () => {});
  toRedis.refuse();
  await client.withLock(name, () => {});
  let [connections, isAsked] = [0, false];
  const countNext = () => links[0].onRequest(/^PRI \* HTTP/, () => connections++).then(countNext);
  void countNext();
  void links[0].onRequest(/a caller/, () => (isAsked = true));
  await until(() => client.withLock(name, { owner: "a caller" }, () => connections >= 3), "three trials");
  expect(isAsked).toBe(false);
});

test("the addresses of one DNS name are homes, under TLS, and as they come and go", async () => {
  const { caFile, issue } = makeCertificates();
  const { certFile, keyFile } = issue("gateway", "DNS:headless.invalid");
  const { gateways, port } = await deployment(["--tls-cert", certFile, "--tls-key", keyFile]);
  let listed = gateways.slice(0, 2);
  const lookup = vi.spyOn(dns, "lookup").mockImplementation((_, __, answer) => {
    const found = listed.map(({ address }) => ({ address: address.split(":")[0], family: 4 }));
    setImmediate(answer, null, found);
  });
  onTestFinished(() => lookup.mockRestore());
  const clients = Array.from({ length: 6 }, () => clientOf(`headless.invalid:${port}`, { tls: { caFile } }));
  const name = nameAt(gateways[0], gateways, "hot:");
  const lease = await clients[0].acquire(name);
  const [waits, served] = [[], []];
  for (const [turn, client] of clients.entries()) {
    waits.push(client.withLock(name, { waitMs: 60_000 }, () => served.push(turn)));
    await untilWaiting(client, name, turn + 1);
  }
  expect(await countsOf(gateways, "fenceline_waiters")).toEqual([6, 0, 0]);

  listed = gateways.slice(1);
  const isServedBy = asking(clients[0], nameAt(gateways[2], gateways, "probe:"));
  await until(() => isServedBy(gateways[2]), "the new gateway to serve");
  expect(await asking(clients[0], nameAt(gateways[0], gateways, "probe:"))(gateways[0])).toBe(false);
  await lease.release();
  await Promise.all(waits);
  expect(served).toEqual([0, 1, 2, 3, 4, 5]);
});

test("a program ends by itself, with one home that works and one that is frozen", async () => {
  const { gateways, addresses } = await deployment();
  gateways[0].process.freeze();
  const names = gateways.map((home) => nameAt(home, gateways, "once:"));
  const child = program(
    `for (const name of ${JSON.stringify(names)}) await locks.withLock(name, () => console.log("held"));`,
    { FENCELINE_ADDRESS: addresses.join() },
  );
  expect([await child.exited, child.output]).toEqual([0, "held\n".repeat(3)]);
});
