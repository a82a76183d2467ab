// What the safeguards cost the shop on one hot item. Sixteen buyers order without pause, from two instances
// with one gateway and PostgreSQL. The same two JVMs run pairs of rounds: one with all the safeguards, and
// one with none. A lost sale fails the run.
//
// Under the lock, the commit guard adds one call to the gateway. After a read before the lock, the refresh
// adds one query too.
import assert from "node:assert/strict";
import { parseArgs } from "node:util";
import { Gateway } from "../test/framework/gateway.js";
import { Postgres } from "../test/framework/postgres.js";
import { RedisServer } from "../test/framework/redis.js";
import { installStarter } from "../test/framework/spring-shop.js";
import { buildVariants, buy, Shops, safeguards, type Variant } from "../test/framework/spring-variants.js";
import { formatSpread, table } from "./report/format.js";
import { spread } from "./results.js";

const { values } = parseArgs({
  options: { rounds: { type: "string", default: "10" }, seconds: { type: "string", default: "2" } },
});
const [rounds, seconds] = [Number(values.rounds), Number(values.seconds)];
assert.ok(Number.isInteger(rounds) && rounds > 0, "--rounds must be a positive whole number");
assert.ok(seconds > 0, "--seconds must be a positive number");
const buyersPerShop = 8;
const stock = 1_000_000_000;

const workloads: Record<string, Variant> = {
  "Lock, fenced read, write": { way: "Locked", position: "outside", fenced: true },
  "The same, with a read before the lock": {
    way: "Locked",
    position: "outside",
    fenced: true,
    reads: "beforeLock",
  },
};

for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(signal, () => process.exit(1));
const [postgres, gateway] = await Promise.all([
  Postgres.start(),
  RedisServer.start().then((redis) => Gateway.start(redis.url)),
  installStarter().then(buildVariants),
]);
const shops = await Shops.start(postgres, [gateway.address], []);

async function salesPerSecond(variant: Variant): Promise<number> {
  const [sku] = shops.newItems(stock);
  const start = performance.now();
  let sold = 0;
  const buyers = shops.both.flatMap((shop) =>
    Array.from({ length: buyersPerShop }, async () => {
      while (performance.now() - start < seconds * 1000) {
        assert.equal(await buy(shop, variant, { [sku]: 1 }), "sold");
        sold++;
      }
    }),
  );
  await Promise.all(buyers);
  const rate = (sold * 1000) / (performance.now() - start);
  assert.deepEqual(shops.books(sku), { sold, remaining: stock - sold });
  return rate;
}

/** The two take turns at going first, so that a trend in the machine's speed favours neither. */
async function measure(variant: Variant): Promise<Record<"on" | "off" | "ratio", number>[]> {
  const samples = [];
  for (let round = 0; round < rounds; round++) {
    const rates = { on: 0, off: 0 };
    for (const side of round % 2 ? (["on", "off"] as const) : (["off", "on"] as const)) {
      rates[side] = await salesPerSecond({ ...variant, without: side === "on" ? [] : safeguards });
    }
    samples.push({ ...rates, ratio: rates.on / rates.off });
  }
  return samples;
}

// The first pass warms the JVMs up.
for (const variant of Object.values(workloads)) await measure(variant);
const rows = [];
for (const [title, variant] of Object.entries(workloads)) {
  const samples = await measure(variant);
  const column = (figure: "on" | "off" | "ratio", unit = ""): string =>
    formatSpread(spread(samples.map((sample) => sample[figure])), "median", unit);
  rows.push([title, column("on"), column("off"), column("ratio", "×")]);
}
console.log(table(["sale", "sales/s", "with the safeguards off", "ratio"], rows));
process.exit(0);
