// A real etcd, API server, controller manager and scheduler, on loopback. There is no kubelet.
import { generateKeyPairSync, randomUUID } from "node:crypto";
import { once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import { request } from "node:https";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { freePort, Process, scratchFolder, until } from "../../../framework/processes.js";
import { run, tool } from "./tools.js";

function start(program: string, flags: Record<string, string | number | boolean>) {
  const args = Object.entries(flags).map(([name, value]) => `--${name}=${value}`);
  return new Process(tool(`conda/bin/${program}`), args, { env: {} });
}

export class ControlPlane {
  private readonly folder = scratchFolder();
  private readonly token = randomUUID();
  private readonly kubeconfig = join(this.folder, "kubeconfig");
  private readonly caFile = join(this.folder, "apiserver.crt");

  private constructor(private readonly port: number) {}

  static async start() {
    const cluster = new ControlPlane(await freePort());
    await cluster.startApiServer();
    const flags = { kubeconfig: cluster.kubeconfig, "leader-elect": false, "secure-port": 0 };
    start("kube-scheduler", flags);
    // The nodes send no heartbeats.
    start("kube-controller-manager", {
      ...flags,
      controllers: "*,-node-lifecycle-controller",
      "kube-api-qps": 500,
    });
    return cluster;
  }

  private async startApiServer() {
    const { folder, token, caFile } = this;
    const etcd = `http://127.0.0.1:${await freePort()}`;
    start("etcd", {
      "data-dir": join(folder, "etcd"),
      "listen-client-urls": etcd,
      "advertise-client-urls": etcd,
      "listen-peer-urls": `http://127.0.0.1:${await freePort()}`,
      "unsafe-no-fsync": true,
    });

    const [key, tokens] = [join(folder, "accounts.key"), join(folder, "tokens")];
    const { privateKey } = generateKeyPairSync("rsa", { modulusLength: 2048 });
    writeFileSync(key, privateKey.export({ type: "pkcs1", format: "pem" }));
    writeFileSync(tokens, `${token},test,test,system:masters\n`);
    const server = `https://127.0.0.1:${this.port}`;
    const config = {
      clusters: [{ name: "test", cluster: { server, "certificate-authority": caFile } }],
      users: [{ name: "test", user: { token } }],
      contexts: [{ name: "test", context: { cluster: "test", user: "test" } }],
      "current-context": "test",
    };
    writeFileSync(this.kubeconfig, JSON.stringify(config));
    const apiServer = start("kube-apiserver", {
      "etcd-servers": etcd,
      "bind-address": "127.0.0.1",
      "advertise-address": "127.0.0.1",
      "secure-port": this.port,
      "cert-dir": folder,
      "endpoint-reconciler-type": "none",
      "service-cluster-ip-range": "192.0.2.0/24",
      "token-auth-file": tokens,
      "service-account-key-file": key,
      "service-account-signing-key-file": key,
      "service-account-issuer": server,
    });
    const ready = async () => {
      if (!apiServer.alive) throw new Error(`the API server ended:\n${apiServer.output}`);
      return (await this.call("GET", "/readyz").catch(() => undefined))?.status === 200;
    };
    await until(ready, "the API server", 90_000);
  }

  async call(method: string, path: string, body?: object) {
    const headers = {
      authorization: `Bearer ${this.token}`,
      "content-type": method === "PATCH" ? "application/merge-patch+json" : "application/json",
    };
    const options = {
      host: "127.0.0.1",
      port: this.port,
      ca: readFileSync(this.caFile),
      method,
      path,
      headers,
    };
    const [response] = await once(request(options).end(JSON.stringify(body)), "response");
    const answer = await text(response);
    return { status: response.statusCode, body: answer.startsWith("{") ? JSON.parse(answer) : answer };
  }

  /** As `call`, but a refusal is an error. */
  async must(method: string, path: string, body?: object) {
    const answer = await this.call(method, path, body);
    if (answer.status >= 300) throw new Error(`${method} ${path}: ${JSON.stringify(answer.body)}`);
    return answer.body;
  }

  apply(manifests: object[]) {
    const flags = [`--kubeconfig=${this.kubeconfig}`, `--cache-dir=${this.folder}`, "--warnings-as-errors"];
    const input = JSON.stringify({ apiVersion: "v1", kind: "List", items: manifests });
    run(tool("conda/bin/kubectl"), [...flags, "apply", "-f", "-"], { input, env: {} });
  }

  async addNode(name: string) {
    const capacity = { cpu: "8", memory: "16Gi", pods: "110" };
    await this.must("POST", "/api/v1/nodes", {
      metadata: { name, labels: { "kubernetes.io/hostname": name, "topology.kubernetes.io/zone": "a" } },
      status: { capacity, allocatable: capacity, conditions: [{ type: "Ready", status: "True" }] },
    });
    await this.must("PATCH", `/api/v1/nodes/${name}`, { spec: { taints: null } });
  }
}
