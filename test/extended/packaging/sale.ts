import { expect } from "vitest";
import { until } from "../../framework/processes.js";

/** Expects one of the README's examples to wait for the lock, sell and release. Returns its output. */
export async function expectSale(client, start) {
  const first = await client.acquire("stock:mi11");
  const sale = start();
  const isQueued = async () => (await client.inspect("stock:mi11")).waiters === 1;
  await until(async () => !sale.alive || (await isQueued()), "a waiter", 50_000);
  expect(sale.output).not.toContain("selling");
  await first.release();

  expect(await sale.exited, sale.output).toBe(0);
  const [, fencingToken] = await sale.printed(/^selling one under fencing token (\d+)$/m);
  expect(Number(fencingToken)).toBeGreaterThan(first.fencingToken);
  expect((await client.inspect("stock:mi11")).holders).toEqual([]);
  return sale.output;
}
