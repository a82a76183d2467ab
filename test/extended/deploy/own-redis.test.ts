// The tests run in order, on one deployment.
import { beforeAll, expect, test } from "vitest";
import { Container, newVolume } from "./support/container.js";
import { type Host, Network } from "./support/network.js";
import { hold, type Pod, secretValue, setSecretValue, startGatewayPod, tryOnce } from "./support/pod.js";
import { documentedSecrets, machineImage, render } from "./support/tools.js";

const manifests = [...render("own-redis"), ...documentedSecrets("Credentials", "With your own Redis")];
let network: Network, redisHost: Host, redis: Container, first: Pod, second: Pod;

function startEmptyRedis() {
  const password = secretValue(manifests, "fenceline-redis", "password");
  redis = new Container(redisHost, machineImage("redis-server"), {
    args: ["--dir", "/data", "--save", "", "--requirepass", password],
    writable: { "/data": newVolume() },
  });
}

/** /healthz answers before Redis has been tried, so it alone doesn't show that the pod will stay up. */
async function started(pod: Pod) {
  await pod.containers.gateway.process.printed(/"msg":"listening"/);
  expect(await pod.passes("startupProbe")).toBe(true);
}

beforeAll(async () => {
  network = await Network.start();
  redisHost = await network.addHost("redis");
  setSecretValue(manifests, "fenceline-redis", "url", "redis://redis:6379");
  first = await startGatewayPod(network, manifests, "first");
});

test("a pod that starts before Redis has even a name is alive and unready, then ready", async () => {
  await started(first);
  expect(await first.passes("livenessProbe")).toBe(true);
  expect(await first.passes("readinessProbe")).toBe(false);

  network.addName("redis", redisHost.address);
  startEmptyRedis();
  await first.untilReady();
  expect(await tryOnce(first.containers.gateway, "stock:free")).toBe(0);
});

test("it runs as no root user, on a read-only file system", async () => {
  const script =
    "try { fs.writeFileSync('x', '') } catch (error) { console.log(process.getuid(), error.code) }";
  expect((await first.containers.gateway.exec("node", "-e", script)).output).toBe("1000 EROFS\n");
});

test("in a Redis outage only the pod with a mirror is ready, and the lease outlives it", async () => {
  const holder = await hold(first.containers.gateway, "stock:outage");
  await redis.process.kill();
  await first.untilReachesRedis(false);
  second = await startGatewayPod(network, manifests, "second");
  await started(second);
  for (const pod of [first, second]) network.addName("fenceline-headless", pod.host.address);
  const passed = (probe) => Promise.all([first, second].map((pod) => pod.passes(probe)));
  expect(await passed("livenessProbe")).toEqual([true, true]);
  expect(await passed("readinessProbe")).toEqual([true, false]);

  startEmptyRedis();
  await first.untilReachesRedis();
  await second.untilReady();
  expect(await tryOnce(second.containers.gateway, "stock:outage")).toBe(42);
  await holder.process.kill("SIGTERM");
  expect(await tryOnce(second.containers.gateway, "stock:outage")).toBe(0);
});

test("a pod that alone is cut off from Redis is unready", async () => {
  first.host.blockRoute("add", redisHost.address);
  await first.untilReady(false);
  expect(await second.passes("readinessProbe")).toBe(true);
  first.host.blockRoute("delete", redisHost.address);
  await first.untilReachesRedis();
  expect(await first.passes("readinessProbe")).toBe(true);
});

test("the runbook's commands find a holder from inside a pod, and free its lock", async () => {
  const { gateway } = second.containers;
  const holder = await hold(first.containers.gateway, "stock:mi11");
  holder.process.freeze();
  const token = `${holder.fencingToken}`;
  expect((await gateway.exec("fenceline", "list", "stock:")).output).toContain("stock:mi11");
  expect((await gateway.exec("fenceline", "inspect", "stock:mi11")).output).toContain(token);

  const forceRelease = (...flags) =>
    gateway.exec("fenceline", "force-release", "stock:mi11", "--fencing-token", token, ...flags);
  expect((await forceRelease("--reason", "worker hung")).code).toBe(0);
  await gateway.process.printed(/worker hung/);
  expect(await tryOnce(gateway, "stock:mi11")).toBe(42);
  expect((await forceRelease("--now")).code).toBe(0);
  expect(await tryOnce(gateway, "stock:mi11")).toBe(0);
  holder.process.thaw();
  await holder.process.kill("SIGTERM");
});

test("a deleted pod drains and exits within its grace period", async () => {
  expect(await first.delete()).toEqual([0]);
});
