// The programs and the image that .ci/slow/60-deploy.sh prepares.
import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { parseAllDocuments } from "yaml";
import { scratchFolder } from "../../../framework/processes.js";

export function tool(path: string) {
  if (!process.env.DEPLOY_TOOLS) throw new Error("run these tests with .ci/slow/60-deploy.sh");
  return join(process.env.DEPLOY_TOOLS, path);
}

export const run = (command: string, args: string[], options = {}) =>
  execFileSync(command, args, { encoding: "utf8", stdio: "pipe", ...options });

const documents = (yaml: string) => parseAllDocuments(yaml).map((document) => document.toJS());

export const render = (overlay: string) =>
  documents(run(tool("conda/bin/kubectl"), ["kustomize", `deploy/kubernetes/overlays/${overlay}`]));

export const find = (manifests, kind: string, name: string) =>
  manifests.find((each) => each.kind === kind && each.metadata.name === name);

/** Runs the commands under these headings of the deployment page, and gives the Secrets that they make. */
export function documentedSecrets(...headings: string[]) {
  const page = readFileSync("docs/deployment.md", "utf8");
  const blocks = headings.map((heading) => page.split(`# ${heading}\n`)[1].match(/```sh\n(.*?)```/s)[1]);
  const kubectl = `kubectl() {
    case "$*" in *"create secret"*) "${tool("conda/bin/kubectl")}" "$@" --dry-run=client -o yaml; echo ---;; esac
  }`;
  const script = [kubectl, ...blocks].join("\n");
  // Without a network, so that no cluster of the developer's is reached.
  const output = run("unshare", ["--net", "bash", "-ec", script], { cwd: scratchFolder() });
  return documents(output).filter(Boolean);
}

export interface Image {
  /** Each folder of the image, and where it is on this machine. */
  folders: Record<string, string>;
  entrypoint: string[];
  cmd: string[];
  env: Record<string, string>;
  user: string;
  workdir: string;
}

/** What the Dockerfile built. */
export function gatewayImage(): Image {
  const { config } = JSON.parse(readFileSync(tool("image.json"), "utf8")).OCIv1;
  return {
    folders: { "/usr": tool("image/usr"), "/app": tool("image/app") },
    entrypoint: config.Entrypoint,
    cmd: config.Cmd,
    env: Object.fromEntries(config.Env.map((line) => line.split(/=(.*)/, 2))),
    user: config.User,
    workdir: config.WorkingDir,
  };
}

/** This machine's programs and the Redis version that the files name, in the place of the images of Redis and Prometheus. */
export const machineImage = (...entrypoint: string[]): Image => ({
  folders: { "/usr": "/usr", "/opt": tool("conda") },
  entrypoint,
  cmd: [],
  env: { PATH: "/opt/bin:/usr/sbin:/usr/bin" },
  user: "999:999",
  workdir: "/",
});
