import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { parse } from "yaml";
import { scratchFolder, until } from "../../framework/processes.js";
import { Container, newVolume } from "./support/container.js";
import { Network } from "./support/network.js";
import { gatewayImage, machineImage, run, tool } from "./support/tools.js";

const token = "0123456789abcdef0123456789abcdef";

function resolveComposeFile(env) {
  const args = ["--file", "deploy/compose.yaml", "config", "--format", "json"];
  const noEngine = { DOCKER_HOST: `unix://${scratchFolder()}/none`, HOME: scratchFolder() };
  return JSON.parse(run(tool("conda/bin/docker-compose"), args, { env: { ...noEngine, ...env } }));
}
const { services } = resolveComposeFile({ FENCELINE_TOKEN: token });

test("Compose refuses the file without a token, and names the variable", () => {
  expect(() => resolveComposeFile({})).toThrow(/FENCELINE_TOKEN/);
});

test("ports are published on loopback alone", () => {
  const ports = Object.values(services).flatMap((service) => service.ports ?? []);
  expect(new Set(ports.map((port) => port.host_ip))).toEqual(new Set(["127.0.0.1"]));
});

test("Grafana is provisioned with the dashboard and this Prometheus", () => {
  const { volumes, environment } = services.grafana;
  const sourceOf = (path) => volumes.find(({ target }) => target === path).source;
  const provisioned = (path) =>
    parse(readFileSync(join(sourceOf("/etc/grafana/provisioning"), path), "utf8"));
  const [datasource] = provisioned("datasources/prometheus.yaml").datasources;
  expect(datasource.url).toBe(`http://prometheus:${services.prometheus.ports[0].target}`);
  const dashboard = join(
    provisioned("dashboards/fenceline.yaml").providers[0].options.path,
    "fenceline.json",
  );
  expect(JSON.parse(readFileSync(sourceOf(dashboard), "utf8")).uid).toBe("fenceline");
  expect(environment.GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH).toBe(dashboard);
});

test("the image holds the built product and its dependencies, and no more", () => {
  expect(readdirSync(tool("image/app")).sort()).toEqual(["LICENSE", "dist", "node_modules", "package.json"]);
  const leftOut = ["dist/testbed", "dist/bench", "node_modules/typescript"];
  expect(leftOut.filter((path) => existsSync(tool(`image/app/${path}`)))).toEqual([]);
});

test("the services but Grafana run from their commands: healthy, locking, scraped and with alerts", async () => {
  const network = await Network.start();
  const start = async (name, image) => {
    const { command, environment, volumes = [] } = services[name];
    const mounts = { readOnly: {}, writable: {} };
    for (const { type, source, target } of volumes) {
      if (type === "bind") mounts.readOnly[target] = source;
      else mounts.writable[target] = newVolume();
    }
    const host = await network.addHost(name);
    network.addName(name, host.address);
    return { host, container: new Container(host, image, { args: command, env: environment, ...mounts }) };
  };
  await start("redis", machineImage());
  const gateways = [await start("gateway-1", gatewayImage()), await start("gateway-2", gatewayImage())];
  const prometheus = await start("prometheus", machineImage("prometheus"));

  for (const { host, container } of gateways) {
    const [, ...check] = services[host.name].healthcheck.test;
    await until(async () => (await container.exec(...check)).code === 0 || sleep(500), "health", 40_000);
  }
  const lock = ["env", `FENCELINE_TOKEN=${token}`, "fenceline", "run", "stock:mi11", "--", "sleep", "0"];
  expect(await gateways[0].container.exec(...lock)).toEqual({ code: 0, output: "" });

  const api = async (path) => {
    const { status, body } = await network.get(`http://${prometheus.host.address}:9090/api/v1/${path}`);
    return status === 200 ? JSON.parse(body).data : undefined;
  };
  const serving = async () => (await api("query?query=sum(fenceline_redis_up)"))?.result[0]?.value[1];
  await until(async () => (await serving()) === "2" || sleep(250), "both gateways to be scraped", 40_000);
  expect((await api("rules")).groups.flatMap(({ rules }) => rules.map(({ name }) => name))).toContain(
    "FencelineDown",
  );
  const runbook = await network.get(`http://${prometheus.host.address}:9090/user/runbook.md`);
  expect(runbook.body).toContain("### FencelineDown");
});
