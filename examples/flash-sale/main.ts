// Runs the six sales, prints what each sold, and fails if one doesn't end as stated.
import { exitOnSignalOrTimeLimit } from "../time-limit.js";
import { sales } from "./sales.js";
import { items, Shop, ttlMs } from "./shop.js";
import { lockName } from "./stock.js";

exitOnSignalOrTimeLimit();
console.log("Starting Redis and two gateways…");
const shop = await Shop.open();
console.log(`${items} in stock, 4 buyer processes, ${ttlMs / 1000} s leases on ${lockName}\n`);

let asStated = true;
for (const { title, expected, run } of sales) {
  await shop.stock.reset(items);
  const story = await run(shop);
  const sold = await shop.stock.sold();
  const outcome = sold === items ? "exact" : sold > items ? "oversold" : "undersold";
  console.log(`${title.padEnd(26)} sold ${sold} of ${items}  ${outcome.padEnd(9)} ${story}`);
  if (outcome !== expected) console.error(`  This sale should have been ${expected}.`);
  asStated &&= outcome === expected;
}
process.exit(asStated ? 0 : 1);
