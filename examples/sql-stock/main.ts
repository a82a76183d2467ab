// Runs one sale without the fence and one with it, and fails if either doesn't end as the README states.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { cleanEnvironment, Gateway, projectRoot } from "../../test/framework/gateway.js";
import { Postgres, withoutPostgresSettings } from "../../test/framework/postgres.js";
import { Process } from "../../test/framework/processes.js";
import { RedisServer } from "../../test/framework/redis.js";
import { exitOnSignalOrTimeLimit } from "../time-limit.js";

const items = 100;
const folder = join(projectRoot, "examples/sql-stock");

exitOnSignalOrTimeLimit();
console.log("Starting PostgreSQL, Redis and a gateway…");
const [postgres, gateway] = await Promise.all([
  Postgres.start(),
  RedisServer.start().then((redis) => Gateway.start(redis.url)),
]);
postgres.query(readFileSync(join(folder, "schema.sql"), "utf8"));

async function pausedBuyer(step: "read" | "write", ttlMs: number, fenced: boolean): Promise<Process> {
  const args = [`--gateway=${gateway.address}`, `--database=${postgres.dsn}`, `--ttl-ms=${ttlMs}`];
  const buyer = new Process(
    "php",
    [join(folder, "php/main.php"), ...args, `--pause-before=${step}`, ...(fenced ? [] : ["--unfenced"])],
    { stdio: "pipe", env: withoutPostgresSettings(cleanEnvironment()) },
  );
  await buyer.printed(/^paused$/m);
  return buyer;
}

/** Wakes it, and returns the outcome of the purchase that it was paused in. */
async function goOn(buyer: Process): Promise<string> {
  buyer.thaw();
  buyer.child.stdin?.end();
  const [, outcome] = await buyer.printed(/^paused\n(.+)\n/m);
  return outcome as string;
}

async function sale(fenced: boolean): Promise<{ sold: number; outcomes: string }> {
  postgres.query(`TRUNCATE stock, orders; INSERT INTO stock VALUES ('mi11', ${items})`);
  const beforeWrite = await pausedBuyer("write", 1_000, fenced);
  beforeWrite.freeze();
  const beforeRead = await pausedBuyer("read", 1_000, fenced);
  beforeRead.freeze();
  // This one has only read when the others wake: a fence on writes alone would let them in.
  const holder = await pausedBuyer("write", 60_000, fenced);

  const buyers = [beforeWrite, beforeRead, holder];
  const outcomes: string[] = [];
  for (const buyer of buyers) outcomes.push(await goOn(buyer));
  for (const buyer of buyers) await buyer.succeeded("a buyer");
  return { sold: Number(postgres.query("SELECT count(*) FROM orders")), outcomes: outcomes.join(", ") };
}

console.log(`${items} in stock. A freezes before its write and B before its read, until C holds the lock.\n`);
let asStated = true;
for (const { title, fenced, expected } of [
  { title: "fence off", fenced: false, expected: { sold: items + 2, outcomes: "sold, sold, sold" } },
  {
    title: "fence on",
    fenced: true,
    expected: { sold: items, outcomes: "write refused, read refused, sold" },
  },
]) {
  const { sold, outcomes } = await sale(fenced);
  console.log(`${title.padEnd(10)} sold ${sold} of ${items}   A, B, C: ${outcomes}`);
  if (sold === expected.sold && outcomes === expected.outcomes) continue;
  console.error(`  Not as stated: it should have sold ${expected.sold}, with ${expected.outcomes}.`);
  asStated = false;
}
process.exit(asStated ? 0 : 1);
