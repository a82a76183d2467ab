// One name, one gateway. Homes that fail are in test/extended/client/homes.test.ts.
import { crc32 } from "node:zlib";
import { beforeAll, expect, test } from "vitest";
import { score, seedOf } from "../../client/typescript/homes.js";
import { maxHomes } from "../../client/typescript/timing.js";
import { Gateway } from "../framework/gateway.js";
import { nameAt, ranked } from "../framework/homes.js";
import { until } from "../framework/processes.js";
import { settledRedis } from "../framework/vitest/settled-redis.js";
import { clientOf, countsOf, proxyTo, untilWaiting } from "./support.js";

let gateways: Gateway[];
const addressesOf = (all) => all.map(({ address }) => address);

beforeAll(async () => {
  const { url } = await settledRedis();
  gateways = await Promise.all([Gateway.start(url), Gateway.start(url)]);
  await Promise.all(gateways.map((gateway) => gateway.granting()));
});

test("the homes are those that the other languages' clients choose", () => {
  const three = [50051, 50052, 50053].map((port) => ({ address: `127.0.0.1:${port}`, port }));
  const homes = [1, 2, 3, 4, 5, 6].map((i) => ranked(`stock:${i}`, three)[0].port);
  expect(homes).toEqual([50052, 50051, 50051, 50052, 50053, 50051]);
});

test.each([
  ["10.0.0.7", 117884829],
  ["::1", 3718170293],
  ["FD00:10::a:7", 2166693659],
  ["fd00:10::0.10.0.7%eth0", 2166693659],
  ["fd00::", 1507951465],
  ["1:2:3:4:5:6:7:8", 3917368179],
])("the score of %s comes from its bytes, and from the name's UTF-8", (ip, expected) => {
  expect(score(crc32("库存:1"), seedOf(ip, 50051))).toBe(expected);
});

test("new clients wait for a name at its home, and release there", async () => {
  const name = nameAt(gateways[0], gateways, "hot:");
  const lease = await clientOf(addressesOf(gateways)).acquire(name);
  const waits = Array.from({ length: 12 }, () => clientOf(addressesOf(gateways)).withLock(name, () => {}));
  await untilWaiting(clientOf(gateways[0].address), name, 12);
  await Promise.all([lease.release(), ...waits]);
  for (const metric of ["fenceline_acquires_total", "fenceline_releases_total"])
    expect(await countsOf(gateways, metric, { group: "hot" })).toEqual([13, 0]);
});

test("one client's names spread over their homes, and the calls for each keep their order", async () => {
  const [client, served] = [clientOf(addressesOf(gateways)), [[], []]];
  const names = gateways.map((home) => nameAt(home, gateways, "spread:"));
  // More than a gateway may leave unread, so that calls also wait in the client.
  const turns = [...Array(200).keys()];
  const options = { owner: "o".repeat(256) };
  await Promise.all(
    turns.flatMap((turn) =>
      names.map((name, i) => client.withLock(name, options, () => served[i].push(turn))),
    ),
  );
  expect(served).toEqual([turns, turns]);
  expect(await countsOf(gateways, "fenceline_acquires_total", { group: "spread" })).toEqual([200, 200]);
});

test("a call doesn't pass the earlier ones of its name that wait behind another home's", async () => {
  const links = await Promise.all(addressesOf(gateways).map(proxyTo));
  const [client, served] = [clientOf(addressesOf(links)), []];
  const [blocked, free] = links.map((home) => nameAt(home, links, "order:"));
  const take = (name, work = () => {}) => client.withLock(name, { owner: "o".repeat(256) }, work);
  await Promise.all([take(blocked), take(free)]);
  links[0].hold("requests");
  const turns = [...Array(200).keys()];
  const calls = turns.flatMap((turn) => [take(blocked), take(free, () => served.push(turn))]);
  await until(() => served.length > 0, "the free home to have room again");
  calls.push(take(free, () => served.push(200)));
  links[0].letGo();
  await Promise.all(calls);
  expect(served).toEqual([...turns, 200]);
});

test.each([
  [1, 1],
  [3, 4],
  [maxHomes + 1, 1],
])("a client of %i gateways keeps %i connections, and close ends them", async (count, expected) => {
  const proxies = await Promise.all(Array.from({ length: count }, () => proxyTo(gateways[0].address)));
  const client = clientOf(addressesOf(proxies));
  const untilOpen = (open) =>
    until(
      () => proxies.reduce((sum, { connections }) => sum + connections, 0) === open,
      `${open} connections`,
    );
  for (const home of proxies) await client.withLock(nameAt(home, proxies, "few:"), () => client.inspect("a"));
  await untilOpen(expected);
  await client.close();
  await untilOpen(0);
});
