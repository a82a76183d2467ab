import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { onTestFinished } from "vitest";
import { type ClientOptions, LockClient, type LockError } from "../../client/typescript/index.js";
import { cleanEnvironment, type Gateway, projectRoot } from "../framework/gateway.js";
import { Process, until } from "../framework/processes.js";
import { TcpProxy } from "../framework/proxy.js";

let names = 0;
export const newName = () => `lock:${++names}`;

/** A client that is closed when the test ends. */
export function clientOf(address: ClientOptions["address"], options: ClientOptions = {}) {
  const client = new LockClient({ address, token: "", ...options });
  onTestFinished(() => void client.close());
  return client;
}

export async function proxyTo(address: string) {
  const proxy = await TcpProxy.start(address);
  onTestFinished(() => proxy.stop());
  return proxy;
}

/** A client of two gateways, each behind a proxy, that is connected through the first. */
export async function clientOfTwo(firstAddress: string, secondAddress: string, options: ClientOptions = {}) {
  const [first, second] = [await proxyTo(firstAddress), await proxyTo(secondAddress)];
  const client = clientOf([first.address, second.address], options);
  second.refuse();
  await client.inspect("connect");
  second.heal();
  return { client, first, second };
}

export const failureOf = (promise: Promise<unknown>) =>
  promise.then(
    () => Promise.reject(new Error("expected a rejection")),
    (error: LockError) => error,
  );

export const untilWaiting = (client: LockClient, name: string, waiters: number) =>
  until(async () => (await client.inspect(name)).waiters === waiters, `${waiters} waiters`);

export const untilFree = (client: LockClient, name: string) =>
  until(async () => (await client.inspect(name)).holderCount === 0, "the lock to be free", 10_000);

/** A metric at each gateway. One that has counted nothing has no series yet. */
export const countsOf = (gateways: Gateway[], metric: string, labels: Record<string, string> = {}) =>
  Promise.all(gateways.map((gateway) => gateway.metric(metric, labels).catch(() => 0)));

/** Stops this process's event loop, as a long garbage collection or a SIGSTOP would. */
export function block(ms: number) {
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms);
}

/** Runs a program in which `locks` is a client made from the environment and `options`. */
export function program(body: string, env: NodeJS.ProcessEnv, options: ClientOptions = {}) {
  const entry = pathToFileURL(join(projectRoot, "dist/client/typescript/index.js"));
  const source = `import { LockClient } from "${entry}"; const locks = new LockClient(${JSON.stringify(options)}); ${body}`;
  return new Process(process.execPath, ["--input-type=module", "-e", source], {
    env: { ...cleanEnvironment(), ...env },
  });
}
