// Runs the shop on Boot 3 and Boot 4 at once, and fails if anything doesn't end as the README states.
import assert from "node:assert/strict";
import { join } from "node:path";
import { LockClient } from "../../client/typescript/index.js";
import { Gateway } from "../../test/framework/gateway.js";
import { maven } from "../../test/framework/maven.js";
import { Postgres } from "../../test/framework/postgres.js";
import { freePort, until } from "../../test/framework/processes.js";
import { RedisServer } from "../../test/framework/redis.js";
import {
  bootVersions,
  folder,
  Instance,
  installStarter,
  quickStart,
  schema,
} from "../../test/framework/spring-shop.js";
import { exitOnSignalOrTimeLimit } from "../time-limit.js";

const items = 100;
const buyersPerShop = 8;
const roundsPerBuyer = 3;

exitOnSignalOrTimeLimit();
console.log(`Building the shop for Spring Boot ${bootVersions.join(" and ")}…`);
const [postgres, redis] = await Promise.all([Postgres.start(), RedisServer.start(), installStarter()]);
for (const version of bootVersions) await maven(folder, "package", `-Dboot.version=${version}`);
postgres.query(schema);

const addresses = [`127.0.0.1:${await freePort()}`, `127.0.0.1:${await freePort()}`];
const shops = await Promise.all(
  bootVersions.map((version, i) =>
    Instance.start([quickStart, "-jar", join(folder, `target/boot-${version}/shop.jar`)], {
      FENCELINE_ADDRESS: addresses[i],
      SPRING_DATASOURCE_URL: postgres.jdbcUrl,
    }),
  ),
);

async function awaitHealth(status: string): Promise<void> {
  for (const shop of shops) await until(async () => (await shop.lockHealth()) === status, `health ${status}`);
}

function restock(): void {
  postgres.query(`TRUNCATE stock, sale; INSERT INTO stock VALUES ('mi11', ${items}), ('case', ${items})`);
}

async function buyer(shop: Instance): Promise<void> {
  for (let i = 0; i < roundsPerBuyer; i++) {
    await shop.post("/items/mi11");
    await shop.post("/carts", { mi11: 1, case: 1 });
    await shop.post("/items/case");
    await shop.post("/carts", { case: 1, mi11: 1 });
  }
}

await awaitHealth("DOWN");
await Promise.all(addresses.map((listen) => Gateway.start(redis.url, { listen })));
await awaitHealth("UP");
console.log("Both shops started before their gateways. Their health went from DOWN to UP.\n");

restock();
await Promise.all(shops.flatMap((shop) => Array.from({ length: buyersPerShop }, () => buyer(shop))));
for (const sku of ["mi11", "case"]) {
  const sold = Number(postgres.query(`SELECT sum(quantity) FROM sale WHERE sku = '${sku}'`));
  console.log(`${sku}: sold ${sold} of ${items}`);
  assert.equal(sold, items);
}
const steps =
  "SELECT fencing_token - lag(fencing_token) OVER (PARTITION BY sku ORDER BY id) AS step FROM sale";
assert.equal(postgres.query(`SELECT bool_and(step > 0) FROM (${steps}) steps`), "t", "tokens should rise");
for (const shop of shops) assert.ok((await shop.locksAcquired()) > 0, "each shop should count its locks");

restock();
const locks = new LockClient({ address: addresses, token: "" });
const lease = await locks.acquire("stock:mi11");
const waiting = Promise.all(shops.map((shop) => shop.post("/items/mi11")));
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
