// The tests run in order, on one deployment, while one lease is held.
import { setTimeout as sleep } from "node:timers/promises";
import { afterAll, beforeAll, expect, test } from "vitest";
import { until } from "../../framework/processes.js";
import { newVolume } from "./support/container.js";
import { Network } from "./support/network.js";
import { hold, Pod, setSecretValue, startGatewayPod, tryOnce } from "./support/pod.js";
import { documentedSecrets, find, render } from "./support/tools.js";

const manifests = [...render("sentinel"), ...documentedSecrets("Credentials", "With a Redis included")];
const { spec } = find(manifests, "StatefulSet", "fenceline-redis").spec.template;
const password = `a "b" 'c' \\d $e #库存`;
const all = [0, 1, 2];
const volumes = all.map(newVolume);
const pods: Pod[] = [];
let network: Network, services: string[], gateway: Pod, holder: Awaited<ReturnType<typeof hold>>;

async function startPod(index: number) {
  const host = await network.addHost(`fenceline-redis-${index}`, services[index]);
  pods[index] = new Pod(network, host, manifests, spec, { data: volumes[index] });
}

async function ask(index: number, ...command: string[]) {
  const cli = ["redis-cli", "--no-auth-warning", "--json", "-a", password];
  const { code, output } = await pods[index].containers.redis.exec(...cli, ...command);
  return code === 0 ? JSON.parse(output) : undefined;
}
const askSentinel = (index: number, ...command: string[]) =>
  ask(index, "-p", "26379", "sentinel", ...command, "fenceline");
const primaryNamedBy = async (index: number) =>
  services.indexOf((await askSentinel(index, "get-master-addr-by-name"))?.[0]);

/** Waits until every Sentinel sees one primary and two good replicas, at the Services' addresses alone. */
async function settled() {
  await Promise.all(pods.map((pod) => pod.untilReady()));
  const agreed = async () => {
    const primary = await primaryNamedBy(0);
    const expected = services.filter((_, index) => index !== primary).map((ip) => `${ip} slave`);
    for (const index of all) {
      const replicas = (await askSentinel(index, "replicas")).map(({ ip, flags }) => `${ip} ${flags}`);
      const [role] = await ask(index, "role");
      if (`${replicas.sort()}` !== `${expected}` || (role === "master") !== (index === primary))
        return sleep(200);
    }
    return { primary };
  };
  const { primary } = await until(agreed, "the Sentinels to agree", 40_000);
  for (const index of all) expect(await askSentinel(index, "sentinels")).toHaveLength(2);
  return primary;
}

async function expectService() {
  const { gateway: container } = gateway.containers;
  await until(async () => (await tryOnce(container, "stock:free")) === 0, "a grant", 40_000);
  expect(await tryOnce(container, "stock:held")).toBe(42);
  expect(holder.process.alive, holder.process.output).toBe(true);
  expect(await gateway.passes("livenessProbe")).toBe(true);
}

beforeAll(async () => {
  setSecretValue(manifests, "fenceline-redis", "password", `\uFEFF${password}\r\n`);
  network = await Network.start();
  services = all.map(() => network.newAddress());
});
afterAll(() => holder?.process.kill("SIGTERM"));

test("pods that start before their Services form one group, whatever the password's characters", async () => {
  gateway = await startGatewayPod(network, manifests, "gateway");
  for (const index of all) await startPod(index);
  await pods[2].containers.redis.process.printed(/waiting for the Service/);
  for (const index of all) network.addName(`fenceline-redis-${index}`, services[index]);

  expect(await settled()).toBe(0);
  await gateway.untilReady();
  holder = await hold(gateway.containers.gateway, "stock:held");
  await expectService();
});

test("a deleted primary hands over first, and comes back as a replica, even on a new volume", async () => {
  expect(await pods[0].delete()).toEqual([0, 0]);
  const promoted = await primaryNamedBy(1);
  expect([1, 2]).toContain(promoted);

  volumes[0] = newVolume();
  await startPod(0);
  await pods[0].untilReady();
  expect((await ask(0, "role")).slice(0, 2)).toEqual(["slave", services[promoted]]);
  expect(await settled()).toBe(promoted);
  await expectService();
});

test("when all three pods vanish, the last primary is the primary again", async () => {
  const primary = await primaryNamedBy(0);
  await Promise.all(pods.map((pod) => pod.vanish()));
  await gateway.untilReachesRedis(false);
  await Promise.all(all.map(startPod));
  expect(await settled()).toBe(primary);
  await expectService();
});

test("when the primary's node vanishes, a replica is promoted", async () => {
  const primary = await primaryNamedBy(0);
  await pods[primary].vanish();
  const survivor = (primary + 1) % 3;
  await until(async () => (await primaryNamedBy(survivor)) !== primary || sleep(200), "a failover", 50_000);
  await expectService();
});
