// Runs the shop on Boot 3 and Boot 4 at once, and fails if anything doesn't end as the README states.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { LockClient } from "../../client/typescript/index.js";
import { Gateway } from "../../testbed/gateway.js";
import { Postgres } from "../../testbed/postgres.js";
import { freePort, until } from "../../testbed/processes.js";
import { RedisServer } from "../../testbed/redis.js";
import { exitOnSignalOrTimeLimit } from "../time-limit.js";
import { buildShops, folder, Instance } from "./instance.js";

const bootVersions = ["3.5.16", "4.2.0"];
const items = 100;
const buyersPerShop = 8;
const ordersPerBuyer = 10;

exitOnSignalOrTimeLimit();
console.log(`Building the shop for Spring Boot ${bootVersions.join(" and ")}…`);
const [postgres, redis] = await Promise.all([
  Postgres.start(),
  RedisServer.start(),
  buildShops(bootVersions),
]);
postgres.query(readFileSync(join(folder, "schema.sql"), "utf8"));

const addresses = [`127.0.0.1:${await freePort()}`, `127.0.0.1:${await freePort()}`];
const shops = await Promise.all(
  bootVersions.map((version, i) =>
    Instance.start(version, { FENCELINE_ADDRESS: addresses[i], SPRING_DATASOURCE_URL: postgres.jdbcUrl }),
  ),
);

async function awaitHealth(status: string): Promise<void> {
  for (const shop of shops) await until(async () => (await shop.lockHealth()) === status, `health ${status}`);
}

function restock(): void {
  postgres.query(`TRUNCATE stock, orders; INSERT INTO stock VALUES ('mi11', ${items})`);
}

async function sale(title: string, way: string): Promise<number> {
  restock();
  const buyers = shops.flatMap((shop) =>
    Array.from({ length: buyersPerShop }, async () => {
      for (let i = 0; i < ordersPerBuyer; i++) await shop.buy(way);
    }),
  );
  await Promise.all(buyers);
  const sold = Number(postgres.query("SELECT count(*) FROM orders"));
  console.log(`${title.padEnd(30)} sold ${sold} of ${items}`);
  return sold;
}

await awaitHealth("DOWN");
await Promise.all(addresses.map((listen) => Gateway.start(redis.url, { listen })));
await awaitHealth("UP");
console.log("Both shops started before their gateways. Their health went from DOWN to UP.\n");

assert.ok((await sale("@Transactional alone", "unlocked")) > items, "it should have oversold");
assert.equal(await sale("withLock in @Transactional", "with-lock"), items);
assert.equal(await sale("@Locked and @Transactional", "locked"), items);
const steps = "SELECT fencing_token - lag(fencing_token) OVER (ORDER BY id) AS step FROM orders";
assert.equal(postgres.query(`SELECT bool_and(step > 0) FROM (${steps}) steps`), "t", "tokens should rise");
for (const shop of shops) assert.ok((await shop.locksAcquired()) > 0, "each shop should count its locks");

restock();
const locks = new LockClient({ address: addresses, token: "" });
const lease = await locks.acquire("stock:mi11");
const waiting = Promise.all(shops.map((shop) => shop.buy("locked")));
await until(async () => (await locks.inspect("stock:mi11")).waiters === shops.length, "the buyers to queue");
for (const shop of shops) {
  shop.process.child.kill("SIGTERM");
  await shop.process.printed(/Commencing graceful shutdown/);
}
await lease.release();
assert.deepEqual(await waiting, ["sold", "sold"]);
await Promise.all(shops.map((shop) => shop.process.exited));
assert.deepEqual((await locks.inspect("stock:mi11")).holders, []);
console.log("\nBoth shops got SIGTERM while a buyer waited for the lock. They served the buyer, and exited.");
process.exit(0);
