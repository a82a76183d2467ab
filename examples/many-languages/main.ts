// Runs the sale, prints each round, and fails if it doesn't end as the README states.
import { Redis } from "ioredis";
import { RedisServer } from "../../test/framework/redis.js";
import { lockName, Stock } from "../flash-sale/stock.js";
import { exitOnSignalOrTimeLimit } from "../time-limit.js";
import { buildBuyers, startBuyers } from "./buyers.js";
import { LockService } from "./lock-service.js";
import { type Round, Sale } from "./sale.js";

const items = 500;
/** For each buyer. Together they are more than is left by then. */
const lastOrders = 60;

console.log("Building the buyers…");
await buildBuyers();
exitOnSignalOrTimeLimit(); // Only now: a first build downloads much.

console.log("Starting two gateways, a Redis for the locks and a Redis for the stock…");
const [locks, stockServer] = await Promise.all([LockService.start(), RedisServer.start()]);
const stock = new Stock(new Redis(stockServer.url, { retryStrategy: null }));
await stock.reset(items);
const buyers = startBuyers(locks.addresses, stockServer.port);
const sale = new Sale(locks, buyers);

let asStated = true;
function check(holds: boolean, otherwise: string): void {
  if (!holds) console.error(`  Not as stated: ${otherwise}.`);
  asStated &&= holds;
}

function printRow(title: string, cells: readonly (string | number)[]): void {
  console.log(
    title.padEnd(42) +
      cells
        .map((cell) => `${cell}`.padStart(11))
        .join("")
        .trimEnd(),
  );
}

function report(title: string, { sold, granted, leaseKept }: Round): void {
  printRow(title, [...sold, granted.join(" + "), leaseKept === undefined ? "" : leaseKept ? "kept" : "LOST"]);
  check(!sold.includes(0), "a language sold nothing in this round");
  check(leaseKept !== false, "the holder's lease did not outlive the fault");
}

console.log(`${items} in stock, under the lock ${lockName}\n`);
printRow("", [...buyers.map((buyer) => buyer.language), "grants", "lease"]);
try {
  report("no fault", await sale.calmRound());
  // Redis goes first: if it loses data soon after a gateway is killed, grants wait 30 s for that gateway.
  const faults = {
    "Redis restarts empty": () => locks.restartRedisEmpty(),
    "its gateway is killed": (gateway: number) => locks.killGateway(gateway),
  };
  for (const [what, fault] of Object.entries(faults)) {
    for (const holder of buyers) {
      report(`${holder.language} holds, ${what}`, await sale.faultyRound(holder, fault));
    }
  }
  report("no fault, until it is sold out", await sale.calmRound(lastOrders));
} catch (error) {
  // Go on to print the counts, which help to explain the failure.
  check(false, `the sale stopped early (${error})`);
}

const total = (outcome: "sold" | "sold out" | "fenced" | "lost") =>
  buyers.reduce((sum, buyer) => sum + buyer.count(outcome), 0);
const sold = await stock.sold();
console.log(`\nSold ${sold} of ${items}, and turned away ${total("sold out")} orders.`);
check(sold === items, "that is not exactly the stock");
check(total("sold") === sold, `the buyers count ${total("sold")} sales`);
const locksHeld = total("fenced") === 0 && total("lost") === 0;
console.log(`Refusals by the stock's fence: ${total("fenced")}. Leases reported lost: ${total("lost")}.`);
check(locksHeld, "the locks alone did not hold");
if (asStated) console.log("The locks alone held.");
process.exit(asStated ? 0 : 1);
