// Six sales. Each stops a buyer at the worst moment, so that no outcome depends on luck.
import { setTimeout as sleep } from "node:timers/promises";
import { until } from "../../test/framework/processes.js";
import { type Buyer, type Shop, ttlMs } from "./shop.js";

export interface Sale {
  title: string;
  expected: "oversold" | "exact";
  /** Runs until the stock is gone, and says what happened. */
  run(shop: Shop): Promise<string>;
}

const stallMs = 2.5 * ttlMs;

async function soldOut(buyers: readonly Buyer[]): Promise<void> {
  await Promise.all(buyers.map((buyer) => buyer.succeeded("a buyer")));
}

export const sales: readonly Sale[] = [
  {
    title: "no lock",
    expected: "oversold",
    async run(shop) {
      const buyers = await shop.buyers(4, "none", "write");
      await Promise.all(buyers.map((buyer) => buyer.paused()));
      for (const buyer of buyers) buyer.goOn();
      await soldOut(buyers);
      return "buyers read the same count, and each wrote it back less one";
    },
  },
  {
    title: "SET NX, slow holder",
    expected: "oversold",
    async run(shop) {
      const slow = await shop.buyer("set-nx", "write").paused();
      const others = await shop.buyers(3, "set-nx");
      await Promise.all([sleep(stallMs), until(() => shop.stock.sold(), "another buyer to take the lock")]);
      const meanwhile = await shop.stock.sold();
      slow.goOn();
      await soldOut([slow, ...others]);
      return `its key expired, others sold ${meanwhile}, and it wrote its old count back`;
    },
  },
  {
    title: "Fenceline, slow holder",
    expected: "exact",
    async run(shop) {
      // The stock isn't fenced here, so only the renewals protect it.
      const slow = await shop.buyer("fenceline", "write").paused();
      const others = await shop.buyers(3, "fenceline");
      await sleep(stallMs);
      const meanwhile = await shop.stock.sold();
      slow.goOn();
      await soldOut([slow, ...others]);
      return `the watchdog renewed its lease, and others sold ${meanwhile} meanwhile`;
    },
  },
  {
    title: "Fenceline, killed holder",
    expected: "exact",
    async run(shop) {
      const doomed = await shop.buyer("fenceline, fenced", "write").paused();
      const others = await shop.buyers(3, "fenceline, fenced");
      await doomed.kill();
      const killedAt = performance.now();
      await until(() => shop.stock.sold(), "the sale to go on");
      const pauseMs = performance.now() - killedAt;
      await soldOut(others);
      return `its lease ran out, and the sale went on after ${(pauseMs / 1000).toFixed(1)} s`;
    },
  },
  {
    title: "Fenceline, frozen holders",
    expected: "exact",
    async run(shop) {
      const beforeWrite = await shop.buyer("fenceline, fenced", "write").paused();
      beforeWrite.freeze();
      const beforeRead = await shop.buyer("fenceline, fenced", "read").paused();
      beforeRead.freeze();
      // This one has only read when the others wake: a fence on writes alone would let them in.
      const holder = await shop.buyer("fenceline, fenced", "write").paused();
      for (const stale of [beforeWrite, beforeRead]) {
        stale.thaw();
        stale.goOn();
      }
      await beforeWrite.printed(/^FENCED .* a sell /m);
      await beforeRead.printed(/^FENCED .* a read /m);
      holder.goOn();
      await soldOut([beforeWrite, beforeRead, holder, shop.buyer("fenceline, fenced")]);
      return "two woke past their leases: the stock refused one's write and the other's read";
    },
  },
  {
    title: "Fenceline, frozen batch",
    expected: "exact",
    async run(shop) {
      const stale = await shop.buyer("batcher, fenced", "write").paused();
      stale.freeze();
      const holder = await shop.buyer("batcher, fenced", "write").paused();
      stale.thaw();
      stale.goOn();
      await stale.printed(/^FENCED .* a sell /m);
      const buyers = [stale, holder, ...(await shop.buyers(2, "batcher, fenced"))];
      holder.goOn();
      await soldOut(buyers);
      const count = (line: string) =>
        buyers.flatMap(({ output }) => output.split("\n")).filter((each) => each === line).length;
      if (count("bought") !== (await shop.stock.sold())) throw new Error("a customer got a wrong answer");
      return `the stock refused the stale batch, and ${count("wrote")} writes served ${count("bought")} orders`;
    },
  },
];
