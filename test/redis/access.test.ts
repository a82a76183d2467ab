import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, describe, expect, test } from "vitest";
import { makeCertificates } from "../framework/certificates.js";
import { Gateway } from "../framework/gateway.js";
import { freePort, until } from "../framework/processes.js";
import { RedisServer, redisVersion } from "../framework/redis.js";
import { codeOf } from "../framework/vitest/calls.js";
import { documentedAcl } from "../framework/vitest/documented-acl.js";
import { GatewayClient } from "../framework/vitest/gateway-client.js";

let redis: RedisServer;
let tlsPort: number;
let certificates: Awaited<ReturnType<typeof makeCertificates>>;
beforeAll(async () => {
  [certificates, tlsPort] = await Promise.all([makeCertificates(), freePort()]);
  const { caFile, server } = certificates;
  redis = await RedisServer.start([
    ...["--tls-port", `${tlsPort}`, "--tls-ca-cert-file", caFile],
    ...["--tls-cert-file", server.certFile, "--tls-key-file", server.keyFile],
  ]);
});

async function userUrl(user, ...changes) {
  await redis.call("ACL", "SETUSER", user, ...documentedAcl("fenceline"), ">p@ss/word", ...changes);
  return `redis://${user}:p%40ss%2Fword@127.0.0.1:${redis.port}`;
}

/** The one line that a gateway gives for not starting. */
async function complaint(url, options?) {
  const { message } = await Gateway.start(url, options).then(
    () => new Error("it started"),
    (error) => error,
  );
  const [, ...lines] = message.trim().split("\n");
  expect(lines).toHaveLength(1);
  expect(lines[0]).not.toMatch(/p@ss|p%40ss|wrong-one/);
  return lines[0];
}

describe.concurrent("a gateway", () => {
  test("works, recovery included, with the documented ACL, mutual TLS and a database number", async () => {
    const url = `${(await userUrl("least")).replace("redis:", "REDISS:").replace(/\d+$/, `${tlsPort}`)}/5`;
    const { caFile, client } = certificates;
    const args = ["--redis-ca", caFile, "--redis-cert", client.certFile, "--redis-key", client.keyFile];
    const [a, b] = await Promise.all([GatewayClient.open(url, { args }), GatewayClient.open(url, { args })]);
    const held = await a.acquire("tls");
    const { grant } = await b.join("tls");
    for (const key of ["order", "locks"]) {
      await redis.call("EVAL", `redis.call("SELECT", 5) redis.call("DEL", "fenceline:{0}:${key}")`, 0);
      await b.expectHeldBy("tls", held);
    }
    await a.release("tls", held);
    await grant;
    expect(await a.metric("recoveries_total")).toBe(2);
    expect(JSON.stringify(await redis.call("ACL", "LOG"))).not.toContain("least");
  });

  test("shares nothing with one under another key prefix or database number", async () => {
    const clients = await Promise.all([
      GatewayClient.open(`${redis.url}/1`),
      GatewayClient.open(`${redis.url}/2`),
      GatewayClient.open(`${redis.url}/1`, { args: ["--key-prefix", "fenceline:other"] }),
    ]);
    const leases = await Promise.all(clients.map((client) => client.acquire("same")));
    for (const [i, client] of clients.entries()) await client.expectHeldBy("same", leases[i]);
  });

  test.each([
    [
      ["-hscan", "-time", ...(redisVersion() > 6 ? ["resetchannels"] : ["-@pubsub"])],
      /denies this user TIME, HSCAN, PUBLISH, SUBSCRIBE;.*&fenceline:\*/,
    ],
    [["-info"], /hides its identity.*allow this user INFO, or set --min-replicas/],
    [["-eval"], /denies this user EVAL;/],
    [["resetkeys"], /denies this user EVAL, EVALSHA, .*~fenceline:\*/],
  ])("names what an ACL with %j denies", async (changes, expected) => {
    expect(await complaint(await userUrl(`denied${changes[0]}`, ...changes))).toMatch(expected);
  });

  test("names a wrong password, a missing database and each slip with TLS", async () => {
    const emptyFile = join(redis.folder, "empty.pem");
    writeFileSync(emptyFile, "");
    const complaints = await Promise.all([
      complaint(await userUrl("wrong"), { env: { FENCELINE_REDIS_PASSWORD: "wrong-one" } }),
      complaint(`${redis.url}/99`),
      complaint(`rediss://127.0.0.1:${tlsPort}`),
      complaint(`rediss://127.0.0.1:${tlsPort}`, { args: ["--redis-ca", emptyFile] }),
      complaint(`redis://127.0.0.1:${tlsPort}`),
      complaint(`rediss://127.0.0.1:${redis.port}`),
    ]);
    expect(complaints).toEqual(
      [
        /WRONGPASS/,
        /DB index/,
        /certificate.*--redis-ca/,
        /--redis-ca holds no PEM certificate/,
        /if this port expects TLS/,
        /if this port has no TLS/,
      ].map((cause) => expect.stringMatching(cause)),
    );
  });

  test("told to wait for Redis starts unready, and serves once Redis is there", async () => {
    const late = await RedisServer.start();
    await late.stop();
    const client = await GatewayClient.open(late.url, { args: ["--wait-for-redis"] });
    expect((await client.gateway.http("/readyz")).status).toBe(503);
    expect(await codeOf(client.acquire("late"))).toBe("UNAVAILABLE");
    await late.launch();
    await until(async () => (await client.gateway.http("/readyz")).ok, "readiness");
    await client.expectHeldBy("late", await client.acquire("late"));
  });
});
