// Runs a rendered pod template with its own command, environment, user, volumes, probes and hooks.
import { chmodSync, chownSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { until } from "../../../framework/processes.js";
import { Container, newVolume } from "./container.js";
import type { Host, Network } from "./network.js";
import { find, gatewayImage, machineImage } from "./tools.js";

export const secretValue = (manifests, name: string, key: string) => {
  const encoded = find(manifests, "Secret", name)?.data[key];
  return encoded && Buffer.from(encoded, "base64").toString();
};

export function setSecretValue(manifests, name: string, key: string, value: string) {
  find(manifests, "Secret", name).data[key] = Buffer.from(value).toString("base64");
}

function environment(manifests, container) {
  const env = {};
  for (const { name, value, valueFrom } of container.env) {
    const reference = valueFrom?.secretKeyRef;
    const found = reference
      ? secretValue(manifests, reference.name, reference.key)
      : value.replace(/\$\((\w+)\)/g, (text, other) => env[other] ?? text);
    if (found !== undefined) env[name] = found;
    else if (!reference.optional) throw new Error(`no Secret has ${reference.name}/${reference.key}`);
  }
  return env;
}

function project(manifests, { secret, configMap }, group: number) {
  const folder = newVolume();
  const { data } = secret
    ? find(manifests, "Secret", secret.secretName)
    : find(manifests, "ConfigMap", configMap.name);
  for (const [name, content] of Object.entries<string>(data)) {
    writeFileSync(join(folder, name), content, secret ? "base64" : "utf8");
    chmodSync(join(folder, name), (secret ?? configMap).defaultMode ?? 0o644);
    chownSync(join(folder, name), 0, group);
  }
  return folder;
}

export class Pod {
  readonly containers: Record<string, Container> = {};

  /** `claims` has a folder for each of a StatefulSet's volume claims. */
  constructor(
    private readonly network: Network,
    readonly host: Host,
    manifests,
    private readonly spec,
    claims: Record<string, string> = {},
  ) {
    const { runAsUser, runAsGroup, fsGroup = 0 } = spec.securityContext;
    const volumes = { ...claims };
    for (const volume of spec.volumes) volumes[volume.name] = project(manifests, volume, fsGroup);
    for (const container of spec.containers) {
      const mounts = { readOnly: {}, writable: {} };
      for (const { name, mountPath, readOnly } of container.volumeMounts) {
        mounts[readOnly ? "readOnly" : "writable"][mountPath] = volumes[name];
      }
      const image = container.image.startsWith("redis:") ? machineImage() : gatewayImage();
      this.containers[container.name] = new Container(host, image, {
        command: container.command,
        args: container.args,
        env: environment(manifests, container),
        user: `${runAsUser}:${runAsGroup}`,
        ...mounts,
      });
    }
  }

  /** Whether every container passes this probe, where it has one. Throws once a container has ended. */
  async passes(probe: "startupProbe" | "livenessProbe" | "readinessProbe") {
    for (const container of this.spec.containers) {
      const running = this.containers[container.name];
      if (!running.process.alive) throw new Error(`${container.name} ended:\n${running.process.output}`);
      const { httpGet, tcpSocket, exec } = container[probe] ?? {};
      const port = container.ports.find(({ name }) => name === (httpGet ?? tcpSocket)?.port)?.containerPort;
      const { address } = this.host;
      if (httpGet && (await this.network.get(`http://${address}:${port}${httpGet.path}`)).status !== 200) {
        return false;
      }
      const command = tcpSocket ? ["bash", "-c", `: </dev/tcp/${address}/${port}`] : exec?.command;
      if (command && (await running.exec(...command)).code !== 0) return false;
    }
    return true;
  }

  async untilReady(ready = true) {
    const matches = async () => (await this.passes("readinessProbe")) === ready || sleep(100);
    await until(matches, `${this.host.name} to be ${ready ? "ready" : "unready"}`, 40_000);
  }

  async untilReachesRedis(reaches = true) {
    const url = `http://${this.host.address}:9464/readyz`;
    const matches = async () => (await this.network.get(url)).status === (reaches ? 200 : 503) || sleep(100);
    await until(matches, `${this.host.name} to ${reaches ? "reach" : "lose"} Redis`, 40_000);
  }

  /** Runs each preStop hook and sends SIGTERM. Gives the exit codes: null where the grace period ran out. */
  async delete() {
    const deadline = setTimeout(() => this.killAll(), this.spec.terminationGracePeriodSeconds * 1_000);
    const codes = await Promise.all(
      this.spec.containers.map(async ({ name, lifecycle }) => {
        const hook = await this.containers[name].exec(...lifecycle.preStop.exec.command);
        if (hook.code !== 0) throw new Error(`the preStop hook of ${name} failed:\n${hook.output}`);
        return this.containers[name].process.kill("SIGTERM");
      }),
    );
    clearTimeout(deadline);
    this.host.unplug();
    return codes;
  }

  /** As when its node loses power: no connection is closed. */
  async vanish() {
    this.host.unplug();
    await this.killAll();
  }

  private killAll() {
    return Promise.all(Object.values(this.containers).map(({ process }) => process.kill()));
  }
}

export async function startGatewayPod(network: Network, manifests, name: string) {
  const { spec } = find(manifests, "Deployment", "fenceline").spec.template;
  return new Pod(network, await network.addHost(name), manifests, spec);
}

/** Takes a lock from inside a gateway's container, and renews it until the process is stopped. */
export async function hold(container: Container, name: string) {
  const command = ["sh", "-c", 'echo "holds $FENCELINE_FENCING_TOKEN"; exec sleep 300'];
  const process = await container.spawn(["fenceline", "run", name, "--ttl", "2m", "--", ...command]);
  return { process, fencingToken: Number((await process.printed(/holds (\d+)/))[1]) };
}

/** What flock's `-n` gives: 0 where the lock was free, and here 42 where it was taken. */
export const tryOnce = async (container: Container, name: string) =>
  (await container.exec("fenceline", "run", "-n", "-E", "42", name, "--", "sleep", "0")).code;
