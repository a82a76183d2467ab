// With --wait-for-redis, a gateway waits for whatever can be mended on Redis's side.
import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { Gateway } from "../../framework/gateway.js";
import { freePort, until } from "../../framework/processes.js";
import { RedisServer } from "../../framework/redis.js";
import { SentinelGroup } from "../../framework/sentinel.js";
import { GatewayClient } from "../../framework/vitest/gateway-client.js";

const waits = { args: ["--wait-for-redis"] };

async function expectWait(url: string, cause: string, mend: () => Promise<unknown>) {
  const client = await GatewayClient.open(url, waits);
  expect(client.gateway.process.output).toMatch(new RegExp(`${cause}.*waiting for it`));
  expect((await client.gateway.http("/readyz")).status).toBe(503);
  await mend();
  await client.expectHeldBy("stock", await client.take("stock"));
}

test.concurrent("a disk that Redis can't write to", async () => {
  const redis = await RedisServer.start();
  await redis.configure({ save: "3600 1" });
  mkdirSync(join(redis.folder, "dump.rdb"));
  await redis.call("BGSAVE");
  await until(
    async () => `${await redis.call("PING").catch(String)}`.includes("MISCONF"),
    "the save to fail",
  );
  await expect(Gateway.start(redis.url)).rejects.toThrow("refused: MISCONF");
  await expectWait(redis.url, "MISCONF", () => redis.configure({ save: "" }));
});

test.concurrent("too few replicas", async () => {
  const redis = await RedisServer.start(["--min-replicas-to-write", "1"]);
  await expectWait(redis.url, "NOREPLICAS", () => redis.configure({ "min-replicas-to-write": 0 }));
});

test.concurrent("a Redis that is full", async () => {
  const redis = await RedisServer.start(["--maxmemory", "1"]);
  const client = await GatewayClient.open(redis.url, waits);
  await redis.configure({ maxmemory: 0 });
  await client.expectHeldBy("stock", await client.take("stock"));
});

test.concurrent.for([
  ["READONLY", "yes"],
  ["MASTERDOWN", "no"],
])("a replica that answers %s", async ([cause, servesStale]) => {
  const orphan = ["--replicaof", "127.0.0.1", `${await freePort()}`];
  const redis = await RedisServer.start([...orphan, "--replica-serve-stale-data", servesStale]);
  await expectWait(redis.url, cause, () => redis.call("REPLICAOF", "NO", "ONE"));
});

test.concurrent("Sentinels that don't monitor the primary yet", async () => {
  const [group, redis] = [await SentinelGroup.start({ replicas: 0 }), await RedisServer.start()];
  await expectWait(group.url.replace(/\w+$/, "later"), "No such master", async () => {
    for (const each of group.sentinels)
      await each.call("SENTINEL", "MONITOR", "later", "127.0.0.1", redis.port, 2);
  });
});

test.concurrent("but not for a wrong setting of its own", async () => {
  const [open, locked] = [await RedisServer.start(), await RedisServer.start(["--requirepass", "right"])];
  const slips = [
    [locked.url, "NOAUTH"],
    [locked.url.replace("//", "//:wrong@"), "WRONGPASS"],
    [`${open.url}/99`, "DB index"],
    [open.url.replace("redis", "redis+cluster"), "cluster support"],
    [`${open.url.replace("redis", "redis+sentinel")}/locks`, "unknown command"],
  ];
  await Promise.all(slips.map(([url, cause]) => expect(Gateway.start(url, waits)).rejects.toThrow(cause)));
});
