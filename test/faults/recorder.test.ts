import { expect, test } from "vitest";
import { Recorder } from "./world/recorder.js";

const access = (recorder, type, fencingToken) =>
  recorder.access({ type, id: "", name: "stock", fencingToken, value: 1 });

test("the counter refuses an earlier holder once a later one has read it", () => {
  const recorder = new Recorder();
  expect([access(recorder, "read", 1), access(recorder, "read", 2)]).toEqual([0, 0]);
  expect([access(recorder, "write", 1), access(recorder, "write", 2)]).toEqual([undefined, 1]);
  expect(recorder.writes).toHaveLength(1);
});

test("without fencing tokens it accepts both writes", () => {
  const recorder = new Recorder();
  for (const type of ["read", "read", "write", "write"]) access(recorder, type, undefined);
  expect(recorder.writes.map(({ value }) => value)).toEqual([1, 1]);
});
