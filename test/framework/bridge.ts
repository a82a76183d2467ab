// Lends this framework to the other languages' tests: a JSON line for each question, and one for its answer.
// Everything that it started ends when its input closes.
import { createInterface } from "node:readline";
import { makeCertificates } from "./certificates.js";
import { cleanEnvironment, Gateway, type GatewayOptions, projectRoot } from "./gateway.js";
import { Process, scratchFolder } from "./processes.js";
import { TcpProxy } from "./proxy.js";
import { RedisServer } from "./redis.js";
import { reverseProxies } from "./reverse-proxies.js";

interface Question {
  /** Repeated in the answer, since answers come as they are ready. */
  tag?: number;
  /** The object that is asked. The root is 0. */
  id: number;
  member: string;
  /** Without these, the member is read and not called. `{ "regExp": "…" }` stands for a pattern. */
  args?: unknown[];
}

const root = {
  redis: () => RedisServer.start(),
  gateway: (redisUrl: string, options?: GatewayOptions) => Gateway.start(redisUrl, options),
  proxy: (address: string) => TcpProxy.start(address),
  nginx: async (addresses: string[]) =>
    Object.assign(
      new (class Nginx {})(),
      await reverseProxies.nginx(addresses.map((address) => ({ address, metricsAddress: address }))),
    ),
  process: ([program, ...args]: [string, ...string[]], env: NodeJS.ProcessEnv) =>
    new Process(program, args, { cwd: projectRoot, env: { ...cleanEnvironment(), ...env } }),
  certificates: makeCertificates,
  scratchFolder,
};

/** An instance of a class stays here, and the asker gets its index. Plain data is sent. */
const objects: object[] = [root];

const isInstance = (value: unknown): value is object =>
  value instanceof Object && value.constructor !== Object && !Array.isArray(value);

async function answer({ id, member, args }: Question): Promise<object> {
  const target = objects[id] as object;
  const found = Reflect.get(target, member);
  if (args && typeof found !== "function") throw new Error(`the test bed has no method ${member}`);
  const value: unknown = await (args ? found.apply(target, args) : found);
  return isInstance(value) ? { id: objects.push(value) - 1 } : { value: value ?? null };
}

async function serve(line: string): Promise<void> {
  const question: Question = JSON.parse(line, (_, value) => (value?.regExp ? RegExp(value.regExp) : value));
  const reply = await answer(question).catch((error: Error) => ({ error: error.message }));
  console.log(JSON.stringify({ tag: question.tag, ...reply }));
}

process.on("SIGINT", () => process.exit(1)).on("SIGTERM", () => process.exit(1));
createInterface({ input: process.stdin })
  .on("line", serve)
  .on("close", () => process.exit());
