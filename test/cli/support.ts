import { existsSync, readFileSync } from "node:fs";
import { listProcesses } from "../../cli/run/processes.js";
import { LockClient } from "../../client/typescript/index.js";
import { cleanEnvironment, cliPath, Gateway } from "../framework/gateway.js";
import { Process, until } from "../framework/processes.js";
import { settledRedis } from "../framework/vitest/settled-redis.js";

export function startCli(args, env = {}, options = {}) {
  return new Process(process.execPath, [cliPath, ...args], {
    env: { ...cleanEnvironment(), ...env },
    ...options,
  });
}

export async function finished(child) {
  let [stdout, stderr] = ["", ""];
  child.child.stdout.on("data", (text) => (stdout += text));
  child.child.stderr.on("data", (text) => (stderr += text));
  return { code: await child.exited, stdout, stderr };
}

export const cli = (args, env = {}, options = {}) => finished(startCli(args, env, options));

export { freePorts } from "../framework/gateway.js";

/** The fields of the first log line that has this message. */
export async function logged(child, message) {
  const [line] = await child.printed(new RegExp(`^\\{.*"msg":"${message}".*\\}$`, "m"), 60_000);
  return JSON.parse(line);
}

/** A gateway on a fresh Redis that is ready to grant, and a client of it. */
export async function startStack(options = {}, clientOptions = {}) {
  const redis = await settledRedis();
  const gateway = await Gateway.start(redis.url, options);
  await gateway.granting();
  return { redis, gateway, client: new LockClient({ address: gateway.address, ...clientOptions }) };
}

export function untilWaiting(client, name, waiters = 1) {
  return until(
    async () => (await client.inspect(name)).waiters === waiters,
    `${waiters} waiting for ${name}`,
  );
}

/** A zombie is dead: in a container, nothing may ever reap it. */
export function isAlive(pid) {
  try {
    process.kill(pid, 0);
    return !(existsSync("/proc") && /\) [ZX] /.test(readFileSync(`/proc/${pid}/stat`, "latin1")));
  } catch {
    return false;
  }
}

/** Ignores SIGTERM, as do its child and a grandchild that has lost its parent. Prints their pids. */
export const stubbornScript = `
  trap '' TERM HUP INT
  sleep 60 & child=$!
  orphan=$(sleep 60 >/dev/null & echo $!)
  echo "pids $$ $child $orphan shell $PPID."
  wait`;

export async function stubbornPids(child) {
  const [, pids, shell] = await child.printed(/pids ([\d ]+) shell (\d+)\./);
  const guard = listProcesses(Number(shell))[0]?.parent;
  return { pids: pids.split(" ").map(Number), shell: Number(shell), guard };
}
