import fc from "fast-check";
import { expect, test } from "vitest";
import { Alarms, Heap } from "../../client/typescript/alarms.js";
import { until } from "../framework/processes.js";

test("the heap gives the earliest item, through any additions, moves and removals", () => {
  const step = fc.record({ item: fc.nat(30), dueAt: fc.option(fc.nat(50), { freq: 3 }) });
  fc.assert(
    fc.property(fc.array(step, { maxLength: 200, size: "max" }), (steps) => {
      const heap = new Heap();
      const items = Array.from({ length: 31 }, () => ({ dueAt: 0, slot: -1 }));
      const model = new Map();
      for (const { item, dueAt } of steps) {
        if (dueAt === null) {
          heap.remove(items[item]);
          model.delete(item);
        } else {
          heap.put(Object.assign(items[item], { dueAt }));
          model.set(item, dueAt);
        }
      }
      const drained = [];
      for (let next = heap.items[0]; next; next = heap.items[0]) {
        drained.push(next.dueAt);
        heap.remove(next);
      }
      expect(drained).toEqual([...model.values()].sort((a, b) => a - b));
    }),
    { seed: 1, numRuns: 300 },
  );
});

test("alarms ring in order, never early, and not once cleared", async () => {
  const alarms = new Alarms(performance);
  const rung = [];
  const start = performance.now();
  const [, cleared] = [60, 10, 2 ** 32, 40, 20].map((ms) => {
    const alarm = { dueAt: 0, slot: -1, ring: () => rung.push([ms, performance.now() >= start + ms]) };
    alarms.set(alarm, start + ms);
    return alarm;
  });
  alarms.clear(cleared);
  await until(() => rung.length === 3, "three alarms");
  expect(rung).toEqual([20, 40, 60].map((ms) => [ms, true]));
});
