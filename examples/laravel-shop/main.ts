// Runs every sale side by side, on both databases, and fails if one doesn't end as the README states.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { Gateway } from "../../test/framework/gateway.js";
import { MariaDb } from "../../test/framework/mariadb.js";
import { Postgres } from "../../test/framework/postgres.js";
import { until } from "../../test/framework/processes.js";
import { RedisServer } from "../../test/framework/redis.js";
import { exitOnSignalOrTimeLimit } from "../time-limit.js";
import { folder, Site, unpackPhp } from "./site.js";

interface Way {
  title: string;
  query: string;
  /** Whether one buyer in each round stalls for longer than a fixed lease. */
  stalls?: boolean;
  oversells?: boolean;
}

const ways: Way[] = [
  { title: "Checkout: withLock, fenced, slow", query: "lock=watchdog", stalls: true },
  { title: "outside, fenced, slow, no safeguards", query: "lock=outside&fenced=1", stalls: true },
  {
    title: "inside after a read, fenced, slow",
    query: "lock=inside&readsFirst=1&fenced=1&safeguards=1",
    stalls: true,
  },
  { title: "outside, slow", query: "lock=outside&safeguards=1", stalls: true },
  { title: "inside, slow", query: "lock=inside&safeguards=1", stalls: true },
  { title: "outside, slow, no safeguards", query: "lock=outside", stalls: true, oversells: true },
  { title: "inside, no safeguards", query: "lock=inside", oversells: true },
];
const stock = 40;
const buyers = 3;
/** So few that no sale ends before the last fault. */
const ordersPerRound = 3;
const stallMs = 3_000;

exitOnSignalOrTimeLimit();
const [phpFpm, postgres, mariadb, redis] = await Promise.all([
  unpackPhp(),
  Postgres.start(),
  MariaDb.start(),
  RedisServer.start(),
]);
const gateways = await Promise.all([Gateway.start(redis.url), Gateway.start(redis.url)]);

const shops = await Promise.all(
  Object.entries({ pgsql: postgres, mariadb }).map(async ([driver, database]) => {
    database.query(readFileSync(join(folder, "schema.sql"), "utf8"));
    database.query(
      `INSERT INTO products (sku, stock) VALUES ${ways.map((_, sku) => `('${sku}', ${stock})`)}`,
    );
    const site = await Site.start(phpFpm, ways.length * buyers, {
      DB_URL: `${driver}://${database.user}:${database.password}@127.0.0.1:${database.port}/${database.database}`,
      FENCELINE_ADDRESS: gateways.map(({ address }) => address).join(),
      LOCK_PREFIX: `${driver}:`,
    });
    return { driver, database, site };
  }),
);
const sales = shops.flatMap((shop) =>
  ways.map((way, sku) => ({ ...shop, ...way, sku, answers: [] as string[] })),
);
type Sale = (typeof sales)[number];

async function order(sale: Sale, stalls = false): Promise<string> {
  const answer = await sale.site.buy(`${sale.sku}`, `${sale.query}&stallMs=${stalls ? stallMs : 0}`);
  sale.answers.push(answer);
  return answer;
}

function everyBuyer(buy: (sale: Sale, buyer: number) => Promise<void>): Promise<unknown> {
  return Promise.all(sales.flatMap((sale) => Array.from({ length: buyers }, (_, buyer) => buy(sale, buyer))));
}

/** The fault comes once the first orders of the round are answered, while the others hold locks or wait. */
async function round(title: string, fault: () => Promise<unknown>): Promise<void> {
  const answered = (): number => sales.flatMap(({ answers }) => answers).length;
  const before = answered();
  await Promise.all([
    everyBuyer(async (sale, buyer) => {
      for (let i = 0; i < ordersPerRound; i++) await order(sale, sale.stalls && buyer === 0 && i === 0);
    }),
    until(() => answered() >= before + sales.length, "the first orders", 60_000).then(fault),
  ]);
  await Promise.all(gateways.map((gateway) => gateway.granting()));
  console.log(title);
}

async function restartGateway(index: number, signal: NodeJS.Signals): Promise<void> {
  const old = gateways[index] as Gateway;
  await old.process.kill(signal);
  gateways[index] = await Gateway.start(redis.url, { listen: old.address });
}

await Promise.all(gateways.map((gateway) => gateway.granting()));
await round("The sales have begun.", async () => {});
await round("Redis was killed, and came back empty.", () => redis.restart());
await round("One gateway was killed, and came back.", () => restartGateway(0, "SIGKILL"));
await round("The other was stopped, and came back.\n", () => restartGateway(1, "SIGTERM"));
await everyBuyer(async (sale) => {
  while ((await order(sale)) !== "sold out");
});

const count = ({ database, sku }: Sale): number =>
  Number(database.query(`SELECT count(*) FROM orders WHERE sku = '${sku}'`));
const results = sales.map((sale) => ({
  ...sale,
  sold: count(sale),
  refused: sale.answers.filter((answer) => /LeaseLost|Overtaken/.test(answer)).length,
}));
for (const { driver, title, sold, refused } of results) {
  console.log(
    `${driver.padEnd(8)} ${title.padEnd(37)} sold ${sold} of ${stock}; ${refused} lost their lease`,
  );
}
for (const { driver, title, query, stalls, oversells, sold, refused } of results) {
  assert.ok(oversells ? sold > stock : sold === stock, `${driver}, ${title}: sold ${sold}`);
  if (stalls && query !== "lock=watchdog") assert.ok(refused > 0, `${driver}, ${title}: no lease ran out`);
}
process.exit(0);
