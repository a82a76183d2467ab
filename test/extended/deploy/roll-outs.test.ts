// What Kubernetes's own controllers do to the gateways. The tests run in order, on one cluster.
import { randomUUID } from "node:crypto";
import { beforeAll, expect, test } from "vitest";
import { until } from "../../framework/processes.js";
import { Container } from "./support/container.js";
import { ControlPlane } from "./support/control-plane.js";
import { Network } from "./support/network.js";
import { secretValue, setSecretValue, startGatewayPod } from "./support/pod.js";
import { documentedSecrets, find, machineImage, render } from "./support/tools.js";

const manifests = render("own-redis").filter(({ apiVersion }) => !apiVersion.startsWith("monitoring."));
const deploymentPath = "/apis/apps/v1/namespaces/fenceline/deployments/fenceline";
const podsPath = "/api/v1/namespaces/fenceline/pods";
const nodes = ["a", "b", "c"];

let cluster: ControlPlane;
let readyInOutage: { withMirror: boolean; without: boolean };
let redisIsUp = true;
/** The names of the pods that have reached Redis. */
const mirrored = new Set<string>();

/** Runs the template's readiness probe on real gateways, while Redis is down. */
async function probeInOutage() {
  const all = [...manifests, ...documentedSecrets("Credentials", "With your own Redis")];
  const network = await Network.start();
  const host = await network.addHost("redis");
  setSecretValue(all, "fenceline-redis", "url", `redis://${host.address}:6379`);
  const args = ["--save", "", "--requirepass", secretValue(all, "fenceline-redis", "password")];
  const redis = new Container(host, machineImage("redis-server"), { args });
  const old = await startGatewayPod(network, all, "old");
  network.addName("fenceline-headless", old.host.address);
  await old.untilReady();
  await redis.process.kill();
  const young = await startGatewayPod(network, all, "young");
  await young.containers.gateway.process.printed(/"msg":"listening"/);
  await old.untilReachesRedis(false);
  const [withMirror, without] = await Promise.all([old, young].map((pod) => pod.passes("readinessProbe")));
  await Promise.all([old.vanish(), young.vanish()]);
  return { withMirror, without };
}

const isReady = (pod) =>
  pod.status.conditions?.some(({ type, status }) => type === "Ready" && status === "True");

/** One round of the kubelets' work. Gives the pods, if it had nothing to do. */
async function runKubelets() {
  const { items } = await cluster.must("GET", podsPath);
  let idle = true;
  for (const pod of items) {
    const { name, annotations, deletionTimestamp } = pod.metadata;
    const reachesRedis = redisIsUp && annotations?.redis !== "wrong";
    if (reachesRedis) mirrored.add(name);
    const ready = reachesRedis || readyInOutage[mirrored.has(name) ? "withMirror" : "without"];
    if (!deletionTimestamp && pod.status.phase === "Running" && isReady(pod) === ready) continue;
    idle = false;
    if (deletionTimestamp) await cluster.call("DELETE", `${podsPath}/${name}?gracePeriodSeconds=0`);
    else if (pod.spec.nodeName) {
      // Long ago, so that the test doesn't wait for minReadySeconds.
      const condition = {
        type: "Ready",
        status: ready ? "True" : "False",
        lastTransitionTime: new Date(1e12),
      };
      const status = { phase: "Running", conditions: [condition] };
      await cluster.call("PATCH", `${podsPath}/${name}/status`, { status });
    }
  }
  return idle && items;
}

/** Waits until the controllers have gone as far as they can, and gives the pods. */
function settled(stalled: boolean) {
  const done = async () => {
    const { metadata, spec, status } = await cluster.must("GET", deploymentPath);
    const pods = await runKubelets();
    if (!pods || status.observedGeneration !== metadata.generation) return false;
    const current = pods.filter(
      (pod) => pod.metadata.annotations?.id === spec.template.metadata.annotations?.id,
    );
    const counted =
      status.replicas === pods.length && (status.readyReplicas ?? 0) === pods.filter(isReady).length;
    const wanted = stalled ? current.length > 0 : current.length === spec.replicas;
    return counted && wanted && spec.replicas >= 3 && pods.length === spec.replicas + Number(stalled) && pods;
  };
  return until(done, `the roll-out to ${stalled ? "stall" : "end"}`, 60_000);
}

async function rollOut(redis: "right" | "wrong" = "right") {
  const template = { metadata: { annotations: { id: randomUUID(), redis } } };
  await cluster.must("PATCH", deploymentPath, { spec: { template } });
  return settled(!redisIsUp || redis === "wrong");
}

/** As the autoscaler does. */
const scale = (replicas: number) => cluster.must("PATCH", `${deploymentPath}/scale`, { spec: { replicas } });

const mirrors = (pods) => pods.map(({ metadata }) => metadata.name).filter((name) => mirrored.has(name));

/** Ends any earlier outage, and starts one. Gives the pods that have a mirror. */
async function startOutage(replicas = 3) {
  redisIsUp = true;
  await scale(replicas);
  await rollOut();
  redisIsUp = false;
  return mirrors(await settled(false));
}

beforeAll(async () => {
  [cluster, readyInOutage] = await Promise.all([ControlPlane.start(), probeInOutage()]);
  for (const name of nodes) await cluster.addNode(name);
  const labels = { "pod-security.kubernetes.io/enforce": "restricted" };
  await cluster.must("POST", "/api/v1/namespaces", { metadata: { name: "fenceline", labels } });
  cluster.apply(manifests);
  await settled(false);
}, 180_000);

test("each of eight roll-outs leaves one gateway on each node", async () => {
  for (let round = 0; round < 8; round++) {
    expect((await rollOut()).map(({ spec }) => spec.nodeName).sort()).toEqual(nodes);
  }
});

test("templates that can't reach Redis replace no gateway, and a right one then replaces them all", async () => {
  const before = mirrors(await settled(false));
  for (let round = 0; round < 3; round++) expect(mirrors(await rollOut("wrong"))).toEqual(before);
  expect(mirrors(await rollOut()).filter((name) => !before.includes(name))).toHaveLength(3);
});

test("roll-outs during an outage keep every mirror, and the last one ends when Redis is back", async () => {
  const before = await startOutage();
  expect(before).toHaveLength(3);
  for (let round = 0; round < 4; round++) expect(mirrors(await rollOut())).toEqual(before);
  redisIsUp = true;
  expect(mirrors(await settled(false)).filter((name) => !before.includes(name))).toHaveLength(3);
});

/** Tries to evict every pod, as `kubectl drain` of each node would. */
async function drain() {
  for (const { metadata } of await settled(true)) {
    const { name } = metadata;
    await until(async () => {
      const pods = await settled(true);
      const budget = await cluster.must(
        "GET",
        "/apis/policy/v1/namespaces/fenceline/poddisruptionbudgets/fenceline",
      );
      return budget.status.currentHealthy === pods.filter(isReady).length;
    }, "the disruption budget to be counted");
    const eviction = { apiVersion: "policy/v1", kind: "Eviction", metadata: { name } };
    const { status } = await cluster.call("POST", `${podsPath}/${name}/eviction`, eviction);
    expect([201, 429], name).toContain(status);
  }
}

test("drains, roll-outs and every scale-down during an outage leave two mirrors", async () => {
  const { minReplicas, maxReplicas } = find(manifests, "HorizontalPodAutoscaler", "fenceline").spec;
  await startOutage(maxReplicas);
  for (let replicas = maxReplicas; replicas >= minReplicas; replicas--) {
    await scale(replicas);
    await rollOut();
    await drain();
  }
  expect(mirrors(await rollOut()).length).toBeGreaterThanOrEqual(2);
});
