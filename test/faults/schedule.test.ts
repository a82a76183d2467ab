import { expect, test } from "vitest";
import { faultKinds, schedule } from "./inject/schedule.js";

const kinds = Object.keys(faultKinds);
const world = { seed: 1, subject: "fenceline", topology: "cluster", isolated: true };

test("a seed decides the schedule, and a shorter one is its beginning", () => {
  expect(schedule(world, kinds, 50).slice(0, 7)).toEqual(schedule(world, kinds, 7));
  expect(schedule({ ...world, seed: 2 }, kinds)).not.toEqual(schedule(world, kinds));
});

test("by default the three topologies meet every kind of fault", () => {
  const met = ["standalone", "sentinel", "cluster"].flatMap((topology) =>
    schedule({ ...world, topology }, kinds),
  );
  expect(new Set(met)).toEqual(new Set(kinds));
});

test("faults that can't be injected are left out", () => {
  expect(schedule({ ...world, isolated: false }, ["partition", "flush"], 2)).toEqual(["flush", "flush"]);
  expect(schedule({ ...world, subject: "redlock" }, ["kill-gateway"], 2)).toEqual([]);
});
