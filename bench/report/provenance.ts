import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { availableParallelism, cpus, totalmem, type } from "node:os";
import { join } from "node:path";
import { projectRoot } from "../../test/framework/gateway.js";
import { redisServerProgram } from "../../test/framework/redis.js";
import { etcdVersion } from "../etcd.js";

/** Where and how a run was made. */
export interface Provenance {
  command: string;
  hardware: string;
  software: string;
}

function packageVersion(name: string): string {
  const path = join(projectRoot, "node_modules", name, "package.json");
  return `${name} ${JSON.parse(readFileSync(path, "utf8")).version.replace(/^v/, "")}`;
}

export function provenance(args: readonly string[]): Provenance {
  const redis = execFileSync(redisServerProgram, ["--version"], { encoding: "utf8" });
  return {
    command: ["npm run bench", ...(args.length > 0 ? ["--", ...args] : [])].join(" "),
    hardware: `${availableParallelism()} cores of ${cpus()[0]?.model.trim()} with ${Math.round(totalmem() / 2 ** 30)} GiB, under ${type()} on ${process.arch}`,
    software: [
      `Node ${process.versions.node}`,
      redis.replace(/^(\w+) .*?v=(\S+).*/s, "$1 $2"),
      ...(etcdVersion ? [`etcd ${etcdVersion}`] : []),
      ...["@grpc/grpc-js", "ioredis", "redlock", "redis-semaphore"].map(packageVersion),
    ].join(", "),
  };
}

export function describeProvenance({ command, hardware, software }: Provenance): string {
  return `Measured by \`${command}\` on ${hardware}, with ${software}.`;
}
