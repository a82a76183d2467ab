import { chmodSync, mkdirSync, statSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { Process, scratchFolder, until } from "../../../framework/processes.js";
import { enter, type Host } from "./network.js";
import type { Image } from "./tools.js";

export interface ContainerOptions {
  command?: string[];
  args?: string[];
  env?: Record<string, string>;
  /** "UID:GID". */
  user?: string;
  /** Each path in the container, and where it is on this machine. */
  readOnly?: Record<string, string>;
  writable?: Record<string, string>;
}

/** An empty folder that any user may write to. */
export function newVolume() {
  const folder = scratchFolder();
  chmodSync(folder, 0o777);
  return folder;
}

function newRoot(mounts: Record<string, string>) {
  const root = scratchFolder();
  chmodSync(root, 0o755);
  for (const name of ["bin", "lib", "lib64"]) symlinkSync(`usr/${name}`, join(root, name));
  for (const [path, source] of Object.entries(mounts)) {
    const isFolder = statSync(source).isDirectory();
    mkdirSync(join(root, isFolder ? path : dirname(path)), { recursive: true });
    if (!isFolder) writeFileSync(join(root, path), "");
  }
  writeFileSync(join(root, "etc/nsswitch.conf"), "hosts: files\n");
  writeFileSync(join(root, "etc/host.conf"), "multi on\n");
  return root;
}

/** A process on a host, with a read-only root that holds only its image and volumes, and no other variables. */
export class Container {
  readonly process: Process;
  readonly env: Record<string, string>;
  private readonly asUser: string[];

  constructor(host: Host, image: Image, options: ContainerOptions = {}) {
    const readOnly = { ...image.folders, "/etc/hosts": host.hostsFile, ...options.readOnly };
    const writable = { "/dev/null": "/dev/null", "/dev/urandom": "/dev/urandom", ...options.writable };
    const root = newRoot({ ...readOnly, ...writable });
    mkdirSync(join(root, "proc"));
    const bind = (mounts, mode) =>
      Object.entries(mounts).map(([path, source]) => `mount -o bind,${mode} '${source}' '${root}${path}'`);
    const [uid, gid] = (options.user ?? image.user).split(":");
    this.asUser = [`--setuid=${uid}`, `--setgid=${gid}`];
    this.env = { ...image.env, ...options.env };

    const script = [
      ...bind({ "": root, ...readOnly }, "ro"),
      ...bind(writable, "rw"),
      `mount -t proc proc '${root}/proc'`,
      `exec unshare --root='${root}' --wd='${image.workdir}' ${this.asUser.join(" ")} -- "$@"`,
    ].join(" && ");
    const command = [
      ...(options.command ?? image.entrypoint),
      ...(options.args ?? (options.command ? [] : image.cmd)),
    ];
    this.process = new Process(
      "nsenter",
      [...enter(host.keeper), "unshare", "--mount", "sh", "-c", script, "sh", ...command],
      { env: this.env },
    );
  }

  /** As `kubectl exec` does. */
  async spawn(command: string[]) {
    await until(() => {
      if (!this.process.alive) throw new Error(`the container has ended:\n${this.process.output}`);
      return statSync(`/proc/${this.process.child.pid}`).uid !== 0;
    }, "the container to start");
    const inside = [...enter(this.process), "--mount", "--root", "--wd", ...this.asUser];
    return new Process("nsenter", [...inside, "--", ...command], { env: this.env });
  }

  async exec(...command: string[]) {
    const child = await this.spawn(command);
    return { code: await child.exited, output: child.output };
  }
}
