// "The sale is safe", on Boot's defaults. .ci/slow/52-spring.sh installs the starter first.
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { LockClient } from "../../../client/typescript/index.js";
import { LockService } from "../../../examples/many-languages/lock-service.js";
import { MariaDb } from "../../framework/mariadb.js";
import { Postgres } from "../../framework/postgres.js";
import { until } from "../../framework/processes.js";
import { type Instance, quickStart } from "../../framework/spring-shop.js";
import {
  buildVariants,
  buy,
  type Cart,
  Shops,
  safeguards,
  type Variant,
  ways,
} from "../../framework/spring-variants.js";
import { Sale } from "./sale.js";

const [service] = await Promise.all([LockService.start(), buildVariants()]);
const locks = new LockClient({ address: service.addresses });
afterAll(() => locks.close());

const positions = ["outside", "inside"] as const;
const everyWay: Variant[] = ways.flatMap((way) => positions.map((position) => ({ way, position })));
const readingFirst: Variant[] = everyWay.map((variant) => ({ ...variant, reads: "beforeLock" }));
const inside = everyWay.filter(({ position }) => position === "inside");
const lost = /Exception: the lease on .* is lost/;
const deadlock = /was ended as a deadlock/;

const waiters = async (name: string): Promise<number> => (await locks.inspect(name)).waiters;

async function revoke(sku: string): Promise<void> {
  const { fencingToken } = (await locks.inspect(`stock:${sku}`)).holders[0];
  await locks.forceRelease(`stock:${sku}`, { fencingToken, immediate: true });
}

describe.each([
  { name: "PostgreSQL", start: () => Postgres.start() },
  { name: "MariaDB", start: () => MariaDb.start() },
])("on $name", { timeout: 240_000 }, ({ name, start }) => {
  const isMariaDb = name === "MariaDB";
  let shops: Shops;
  beforeAll(async () => {
    shops = await Shops.start(await start(), service.addresses, [quickStart]);
  }, 240_000);
  afterAll(() => shops.stop());

  /** MariaDB's transaction goes on seeing the rows as they were at its first read. */
  const needsFence = (variant: Variant) =>
    isMariaDb && variant.position === "inside" && variant.reads === "beforeLock";

  const saleOf = (variant: Variant, stock: number): Sale =>
    new Sale(JSON.stringify(variant), shops, stock, (shop, cart) => buy(shop, variant, cart));

  async function sellOut(sales: Sale[]): Promise<void> {
    const rush = async (sale: Sale) => (await Promise.all(sale.rush())) && sale.isSoldOut;
    await Promise.all(sales.map((sale) => until(() => rush(sale), `${sale.title} to sell out`, 120_000)));
  }

  function expectExact(sale: Sale, stock: number): void {
    const exact = { sold: stock, remaining: 0, promised: stock };
    expect.soft(sale.result(), sale.title).toEqual([exact, exact]);
    // Under load, a holder that waits out a restart can look like a deadlock.
    for (const refusal of sale.refusals) expect.soft(refusal, sale.title).toMatch(/as a deadlock|^BUSY$/);
  }

  test("every way sells exactly its stock, while gateways and Redis restart", async () => {
    const stock = 11;
    const unfenced = [...everyWay, ...readingFirst];
    const variants = [
      ...unfenced.map((variant) => ({ ...variant, fenced: true })),
      ...unfenced.filter((variant) => !needsFence(variant)),
    ];
    const asTheExample = (shop: Instance, cart: Cart) =>
      Object.keys(cart).length === 1 ? shop.post(`/items/${Object.keys(cart)}`) : shop.post("/carts", cart);
    const safe = [
      new Sale("the example", shops, stock, asTheExample),
      ...variants.map((variant) => saleOf(variant, stock)),
    ];
    const unsafe = readingFirst.map((variant) => saleOf({ ...variant, without: safeguards }, stock));
    const sales = [...safe, ...unsafe];

    const faults = [
      () => service.killGateway(0),
      () => service.restartRedisEmpty(),
      () => service.killGateway(1),
      () => service.restartRedisEmpty(),
    ];
    for (const strike of faults) {
      const orders = sales.flatMap((sale) => sale.rush());
      await Promise.race(orders);
      await Promise.all([strike(), ...orders]);
    }
    await sellOut(sales);

    for (const sale of safe) expectExact(sale, stock);
    const oversold = unsafe.flatMap((sale) => sale.result()).filter(({ sold }) => sold > stock);
    expect(oversold, "without the safeguards, the same buyers should oversell").not.toEqual([]);
  });

  /**
   * Two buyers want the last item. The first pauses, `meanwhile` happens, and the second goes as far as it
   * can. Then the first goes on. Each instance plays the first buyer once.
   */
  async function expectDuels(
    variants: Variant[],
    change: Partial<Variant>,
    expected: { first: string | RegExp; second: string; sold: number },
    meanwhile: (sku: string) => Promise<unknown> = async () => {},
  ): Promise<void> {
    async function duel(variant: Variant, [here, there]: readonly Instance[]): Promise<void> {
      const [sku] = shops.newItems(1);
      const first = buy(here, variant, { [sku]: 1 });
      await here.post(`/meet/${sku}`);
      await meanwhile(sku);
      let second: string | undefined;
      const answered = buy(there, { ...variant, pauseAt: undefined }, { [sku]: 1 }).then((answer) => {
        second = answer;
      });
      const waitsForLock = async () => variant.way !== "fixedLease" && (await waiters(`stock:${sku}`)) > 0;
      const waitsForRow = async () =>
        variant.fenced &&
        variant.pauseAt === "beforeWrite" &&
        (await locks.inspect(`stock:${sku}`)).holders.length > 0;
      await until(async () => second || (await waitsForLock()) || waitsForRow(), "the second buyer");
      await here.post(`/meet/${sku}`);
      await answered;
      expect
        .soft({ first: await first, second, sold: shops.books(sku).sold }, JSON.stringify(variant))
        .toEqual({
          ...expected,
          first: typeof expected.first === "string" ? expected.first : expect.stringMatching(expected.first),
        });
    }
    // A paused buyer has one of its instance's ten connections.
    for (const variant of variants) {
      await Promise.all(
        [shops.both, shops.both.toReversed()].map((pair) => duel({ ...variant, ...change }, pair)),
      );
    }
  }

  const oversold = { first: "sold", second: "sold", sold: 2 };
  const firstWins = { first: "sold", second: "sold out", sold: 1 };
  const secondWins = (first: string | RegExp) => ({ first, second: "sold", sold: 1 });

  test("a read under the lock is fresh, and oversells without that safeguard", async () => {
    const variants = readingFirst.filter((variant) => !needsFence(variant));
    await expectDuels(variants, { pauseAt: "beforeLock" }, secondWins("sold out"));
    await expectDuels(variants, { pauseAt: "beforeLock", without: ["FRESH_ENTITIES"] }, oversold);
  });

  test.runIf(isMariaDb)(
    "a transaction that has read before the lock oversells without the fence",
    async () => {
      await expectDuels(readingFirst.filter(needsFence), { pauseAt: "beforeLock" }, oversold);
    },
  );

  test("a lock outlasts its transaction, and oversells without that safeguard", async () => {
    await expectDuels(inside, { pauseAt: "beforeCommit" }, firstWins);
    await expectDuels(inside, { pauseAt: "beforeCommit", without: ["OUTLAST_TRANSACTION"] }, oversold);
  });

  test("a revoked lease rolls back, and oversells without that safeguard", async () => {
    await expectDuels(everyWay, { pauseAt: "beforeCommit" }, secondWins(lost), revoke);
    // Some ways still report the loss, after the commit.
    const late = { ...oversold, first: /^sold$|lost/ };
    await expectDuels(everyWay, { pauseAt: "beforeCommit", without: ["COMMIT_GUARD"] }, late, revoke);
  });

  test("so does a fixed lease that runs out", async () => {
    const outcomes = positions.flatMap((position) => {
      const variants: Variant[] = [{ way: "fixedLease", position, pauseAt: "beforeWrite" }];
      return [
        expectDuels(variants, {}, secondWins(lost)),
        expectDuels(variants, { without: ["COMMIT_GUARD"] }, oversold),
      ];
    });
    await Promise.all(outcomes);
  });

  test("the fence is enough, with no safeguard", async () => {
    const variants = readingFirst.filter(({ way }) => way === "withLock");
    const bare = { fenced: true, without: safeguards };
    await expectDuels(variants, { ...bare, pauseAt: "beforeLock" }, secondWins("sold out"));
    await expectDuels(variants, { ...bare, pauseAt: "beforeRead" }, secondWins(/a later holder/), revoke);
    // The second buyer gets the lock, but not the row. The first commits, and only then hears of its loss.
    const outside = variants.filter(({ position }) => position === "outside");
    await expectDuels(outside, { ...bare, pauseAt: "beforeWrite" }, { ...firstWins, first: lost }, revoke);
  });

  test("a cart sees the sale that it waited for at its second lock", async () => {
    const variants = ways.flatMap((way): Variant[] => [
      { way, position: "inside", reads: "beforeTransaction" },
      { way, position: "eachLine", fenced: isMariaDb },
    ]);
    for (const variant of variants) {
      const outcomes = shops.both.map(async (shop) => {
        const [a, b] = shops.newItems(1);
        const single = buy(shop, { ...variant, pauseAt: "beforeWrite" }, { [b]: 1 });
        await shop.post(`/meet/${b}`);
        const cart = buy(shop, variant, { [a]: 1, [b]: 1 });
        await until(() => waiters(`stock:${b}`), "the cart to queue");
        await shop.post(`/meet/${b}`);
        expect.soft([await single, await cart], JSON.stringify(variant)).toEqual(["sold", "sold out"]);

        // Reading again under the second lock must not undo what was written under the first.
        const [c, d] = shops.newItems(1);
        expect(await buy(shop, variant, { [c]: 1, [d]: 1 })).toBe("sold");
        for (const sku of [c, d]) expect(shops.books(sku)).toEqual({ sold: 1, remaining: 0 });
      });
      await Promise.all(outcomes);
    }
  });

  test("the example refuses an unknown item or a bad cart, and sells no part of it", async () => {
    const [a, b] = shops.newItems(1);
    for (const shop of shops.both) {
      expect(await shop.post("/items/unknown")).toBe("no such item");
      expect(await shop.post("/carts", { [a]: 1, [b]: 2 })).toBe("sold out");
      for (const cart of [{}, { [a]: -1 }, { [a]: null }]) {
        expect(await shop.post("/carts", cart)).toMatch(/at least 1/);
      }
    }
    expect(shops.books(a)).toEqual({ sold: 0, remaining: 1 });
  });

  // These don't depend on the database.
  if (isMariaDb) return;

  test("any way nests in any other", async () => {
    const nested = everyWay.flatMap((outer) => ways.map((innerWay) => ({ ...outer, innerWay })));
    const sales = nested.map((variant) => saleOf({ ...variant, reads: "beforeLock" }, 2));
    await sellOut(sales);
    for (const sale of sales) expectExact(sale, 2);
  });

  test("of two carts that lock their lines in opposite orders, one is sold and one is told why not", async () => {
    const [here, there] = shops.both;
    const outcomes = ways.map(async (way) => {
      const variant: Variant = { way, position: "eachLine", pauseAt: "beforeWrite" };
      const [a, b] = shops.newItems(2);
      const answers = [buy(here, variant, { [a]: 1, [b]: 1 }), buy(there, variant, { [b]: 1, [a]: 1 })];
      const meet = () => Promise.all([here.post(`/meet/${a}`), there.post(`/meet/${b}`)]);
      await meet();
      await meet();
      expect(await Promise.all(answers), way).toEqual(["sold", expect.stringMatching(deadlock)]);
      for (const sku of [a, b]) expect(shops.books(sku), way).toEqual({ sold: 1, remaining: 1 });
    });
    await Promise.all(outcomes);
  });

  test("waiters that have all the pool's connections give way to the holder", async () => {
    const outcomes = shops.both.map(async (shop) => {
      const [sku] = shops.newItems(100);
      const order = (reads?: Variant["reads"]) =>
        buy(shop, { way: "Locked", position: "outside", reads }, { [sku]: 1 });
      const gate = await locks.acquire(`stock:${sku}`);
      const holder = order();
      await until(async () => (await waiters(gate.name)) === 1, "the holder to queue");
      const others = Array.from({ length: 39 }, () => order("beforeLock"));
      await until(async () => (await waiters(gate.name)) === 11, "ten waiters with connections");
      await gate.release();

      expect(await holder).toBe("sold");
      const refusals = (await Promise.all(others)).filter((answer) => answer !== "sold");
      expect(refusals.length).toBeGreaterThan(0);
      for (const refusal of refusals) expect(refusal).toMatch(/deadlock: .* from the pool/);
      expect(shops.books(sku)).toEqual({ sold: 40 - refusals.length, remaining: 60 + refusals.length });
    });
    await Promise.all(outcomes);
  });

  test("a throttle that has run out rolls back no later request", async () => {
    for (const [i, shop] of shops.both.entries()) {
      // Tomcat's idle threads take turns, and it has at most 200.
      const users = Array.from({ length: 200 }, (_, user) => `${i}-${user}`);
      for (const user of users) expect(await shop.post(`/throttle/${user}`)).toBe("passed");
      await until(
        async () => (await locks.inspect(`throttle:${users.at(-1)}`)).holders.length === 0,
        "the end",
      );
    }
    const sales = everyWay.map((variant) => saleOf(variant, 2));
    await sellOut(sales);
    for (const sale of sales) expectExact(sale, 2);
  });

  test("a version still refuses a stale write, and lets a fresh one through", async () => {
    shops.database.query(`CREATE TABLE voucher (code text PRIMARY KEY, version bigint, uses integer);
      INSERT INTO voucher VALUES ('new-year', 0, 0)`);

    const gate = await locks.acquire("voucher:new-year");
    const answers = Promise.all(shops.both.map((shop) => shop.post("/vouchers/new-year")));
    await until(async () => (await waiters(gate.name)) === 2, "both to have read");
    await gate.release();
    expect((await answers).toSorted()).toEqual(["changed meanwhile", "used"]);
    for (const shop of shops.both) expect(await shop.post("/vouchers/new-year")).toBe("used");
    expect(shops.database.query("SELECT uses FROM voucher")).toBe("3");
  });
});
