// Two instances of the example shop, with the ways to buy that the folder below adds.
import { readFileSync } from "node:fs";
import { delimiter, join } from "node:path";
import { projectRoot } from "./gateway.js";
import type { MariaDb } from "./mariadb.js";
import { maven } from "./maven.js";
import type { Postgres } from "./postgres.js";
import { bootVersions, Instance, schema } from "./spring-shop.js";

const folder = join(projectRoot, "test/extended/spring/variants");

export const ways = ["getLock", "getMultiLock", "withLock", "Locked", "registry"] as const;
export const safeguards = [
  "OUTLAST_TRANSACTION",
  "COMMIT_GUARD",
  "FRESH_ENTITIES",
  "REENTRY",
  "DEADLOCK_CHECK",
] as const;

export interface Variant {
  /** "fixedLease" is `getLock` with a lease of 3 s. */
  way: (typeof ways)[number] | "fixedLease";
  /** Where the lock is, seen from the transaction. "eachLine" is inside, one name at a time in the cart's order. */
  position: "outside" | "inside" | "eachLine";
  /** When the buyer first loads the stock. Default: under the lock. */
  reads?: "beforeTransaction" | "beforeLock";
  fenced?: boolean;
  without?: readonly (typeof safeguards)[number][];
  /** Takes the names again in this way, under the first. */
  innerWay?: (typeof ways)[number];
  pauseAt?: "beforeLock" | "beforeRead" | "beforeWrite" | "beforeCommit";
}

export type Cart = Record<string, number>;

/** The starter must be installed. */
export async function buildVariants(): Promise<void> {
  for (const version of bootVersions) {
    await maven(folder, "compile", "dependency:build-classpath", `-Dboot.version=${version}`);
  }
}

export function buy(shop: Instance, variant: Variant, cart: Cart): Promise<string> {
  return shop.post("/variants", { fenced: false, without: [], ...variant, cart });
}

/** One is on Boot 3 with Hibernate 6, and the other on Boot 4 with Hibernate 7. They share a database. */
export class Shops {
  #skus = 0;

  private constructor(
    readonly database: Postgres | MariaDb,
    readonly both: readonly [Instance, Instance],
  ) {}

  static async start(
    database: Postgres | MariaDb,
    gateways: readonly string[],
    javaArgs: readonly string[],
  ): Promise<Shops> {
    database.query(schema);
    const settings = { FENCELINE_ADDRESS: gateways.join(), SPRING_DATASOURCE_URL: database.jdbcUrl };
    const instances = bootVersions.map((version) => {
      const target = join(folder, `target/boot-${version}`);
      const classpath = join(target, "classes") + delimiter + readFileSync(join(target, "classpath"), "utf8");
      return Instance.start([...javaArgs, "-classpath", classpath, "shop.Shop"], settings);
    });
    return new Shops(database, (await Promise.all(instances)) as [Instance, Instance]);
  }

  /** Adds two items with this stock each. The first has the earlier name. */
  newItems(stock: number): [string, string] {
    const [a, b] = [`${++this.#skus}a`, `${this.#skus}b`];
    this.database.query(`INSERT INTO stock (sku, remaining) VALUES ('${a}', ${stock}), ('${b}', ${stock})`);
    return [a, b];
  }

  /** What the database has committed for an item. */
  books(sku: string): { sold: number; remaining: number } {
    const sold = `SELECT coalesce(sum(quantity), 0) FROM sale WHERE sku = '${sku}'`;
    const row = this.database.query(`SELECT (${sold}), remaining FROM stock WHERE sku = '${sku}'`).split("|");
    return { sold: Number(row[0]), remaining: Number(row[1]) };
  }

  async stop(): Promise<void> {
    await Promise.all(this.both.map((shop) => shop.process.kill()));
  }
}
