// Lends the repository's test bed to PHP: a JSON line for each call, and one for its result.
// Everything that it started ends when its input closes.
import { createInterface } from "node:readline";
import { reverseProxies } from "../../../../dist/test/framework/reverse-proxies.js";
import { makeCertificates } from "../../../../dist/test/framework/certificates.js";
import { Gateway } from "../../../../dist/test/framework/gateway.js";
import { scratchFolder } from "../../../../dist/test/framework/processes.js";
import { TcpProxy } from "../../../../dist/test/framework/proxy.js";
import { RedisServer } from "../../../../dist/test/framework/redis.js";

const objects = [
  {
    redis: () => RedisServer.start(),
    gateway: (redisUrl, options) => Gateway.start(redisUrl, options),
    proxy: (address) => TcpProxy.start(address),
    nginx: async (addresses) =>
      Object.assign(
        new (class Nginx {})(),
        await reverseProxies.nginx(addresses.map((address) => ({ address, metricsAddress: address }))),
      ),
    certificates: makeCertificates,
    scratchFolder,
  },
];

const isInstance = (value) => value instanceof Object && ![Object, Array].includes(value.constructor);

process.on("SIGINT", () => process.exit(1)).on("SIGTERM", () => process.exit(1));
for await (const line of createInterface({ input: process.stdin })) {
  const { id, member, args } = JSON.parse(line);
  try {
    const value = await (args ? objects[id][member](...args) : objects[id][member]);
    console.log(JSON.stringify(isInstance(value) ? { id: objects.push(value) - 1 } : { value: value ?? null }));
  } catch (error) {
    console.log(JSON.stringify({ error: error.message }));
  }
}
process.exit();
