import { readdirSync, readFileSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { check, countOperations, leaseLosses } from "./check/checker.js";
import { judge, table } from "./report.js";

let nextId = 0;
const hold = (grantedAt, endedAt, more = {}) => ({
  id: `${nextId++}`,
  client: 0,
  name: "stock",
  maxHolders: 1,
  ttlMs: 15_000,
  askedAt: grantedAt - 1,
  grantedAt,
  fencingToken: grantedAt,
  endedAt,
  ending: "released",
  ...more,
});
const reader = { maxHolders: undefined };
const fault = (startedAt, healedAt, more = {}) => ({
  kind: "flush",
  startedAt,
  healedAt,
  stranded: [],
  cutOff: [],
  ...more,
});
const history = (attempts, more = {}) => ({
  clients: 0,
  busyLocks: [],
  attempts,
  faults: [],
  writes: [],
  sightings: [],
  endedAt: 100_000,
  ...more,
});
const failed = (attempts, more = {}) => check(history(attempts, more)).map((violation) => violation.check);

describe("overlap", () => {
  test("holders in turn, and holders of different locks, pass", () => {
    expect(failed([hold(10, 20), hold(20, 30), hold(15, 25, { name: "other" })])).toEqual([]);
  });

  test("two exclusive holders at once fail, also where the first never ended", () => {
    expect(failed([hold(10, 20), hold(19.9, 30)])).toEqual(["overlap"]);
    const { endedAt: _, ...endless } = hold(10, 0, { ending: undefined });
    expect(failed([endless, hold(500, 600)])).toEqual(["overlap"]);
  });

  test("readers share, but not with a writer on either side", () => {
    expect(failed([hold(10, 40, reader), hold(11, 40, reader), hold(12, 40, reader)])).toEqual([]);
    expect(failed([hold(10, 40, reader), hold(20, 30)])).toEqual(["overlap"]);
    expect(failed([hold(10, 40), hold(20, 30, reader)])).toEqual(["overlap"]);
  });

  test("a semaphore fails one past its limit", () => {
    const holders = [10, 11, 12].map((at) => hold(at, 40, { maxHolders: 2 }));
    expect(failed(holders.slice(0, 2))).toEqual([]);
    expect(failed(holders)).toEqual(["overlap"]);
  });

  test("a cooldown keeps others out until it ends", () => {
    const cooled = hold(10, 20, { cooldownMs: 1_000 });
    expect(failed([cooled, hold(900, 910)])).toEqual(["overlap"]);
    expect(failed([cooled, hold(1_020, 1_030)])).toEqual([]);
  });

  test("a grant that had run out on arrival was never held", () => {
    expect(failed([hold(10, 40), hold(20, 20, { fencingToken: 5, ending: "ran-out" })])).toEqual([]);
  });
});

describe("when Redis forgot and no gateway remembered", () => {
  const faults = [fault(100, 300, { unguarded: { from: 40, until: 200 } })];

  test("a forgotten lease may overlap a new one, and be taken", () => {
    expect(failed([hold(50, 400, { ending: "taken" }), hold(250, 260)], { faults })).toEqual([]);
  });

  test("nothing else is excused", () => {
    expect(failed([hold(30, 400), hold(250, 260)], { faults })).toEqual(["overlap"]);
    expect(failed([hold(50, 400), hold(60, 400)], { faults })).toEqual(["overlap"]);
    expect(failed([hold(250, 400), hold(260, 400)], { faults })).toEqual(["overlap"]);
    expect(failed([hold(50, 400), hold(250, 260, { fencingToken: 1 })], { faults })).toEqual(["fencing"]);
    expect(failed([hold(50, 400), hold(250, 260)], { faults: [fault(100, 300)] })).toEqual(["overlap"]);
  });
});

describe("fencing", () => {
  test("a token that falls or repeats fails", () => {
    expect(failed([hold(10, 20), hold(30, 40, { fencingToken: 9 })])).toEqual(["fencing"]);
    expect(failed([hold(10, 20), hold(30, 40, { fencingToken: 10 })])).toEqual(["fencing"]);
  });

  test("readers granted together may hear of it in any order, but never share a token", () => {
    const second = (fencingToken) => hold(11, 20, { ...reader, askedAt: 5, fencingToken });
    expect(failed([hold(10, 20, reader), second(9)])).toEqual([]);
    expect(failed([hold(10, 20, reader), second(10)])).toEqual(["fencing"]);
  });

  test("a reader's token is above an earlier writer's, and above any that was granted before it asked", () => {
    const late = { ...reader, fencingToken: 9 };
    expect(failed([hold(10, 20), hold(30, 40, { ...late, askedAt: 5 })])).toEqual(["fencing"]);
    expect(failed([hold(10, 50, reader), hold(30, 40, late)])).toEqual(["fencing"]);
  });
});

test("the counter fails where two writers add one to the same value", () => {
  const writes = (...values) => values.map((value, at) => ({ attempt: "", name: "stock", at, value }));
  expect(failed([], { writes: writes(1, 2, 3) })).toEqual([]);
  expect(failed([], { writes: writes(1, 2, 2, 3) })).toEqual(["counter"]);
});

describe("order", () => {
  const waiter = hold(50, 60, { askedAt: 5, queuedAt: 10 });

  test("a later request that is served first fails, also where the waiter is never served", () => {
    expect(failed([waiter, hold(30, 40, { askedAt: 11 })])).toEqual(["order"]);
    const starved = { ...waiter, grantedAt: undefined, ending: "not-granted" };
    expect(failed([starved, hold(30, 40, { askedAt: 11 })])).toEqual(["order"]);
  });

  test("it passes where the two raced, or a fault came between", () => {
    expect(failed([waiter, hold(30, 40, { askedAt: 9 })])).toEqual([]);
    expect(failed([waiter, hold(30, 40, { askedAt: 11 })], { faults: [fault(15, 20)] })).toEqual([]);
    expect(failed([waiter, hold(30, 40, { askedAt: 11 })], { faults: [fault(1, 4)] })).toEqual(["order"]);
  });
});

describe("the order of the plain client's waiters, through a fault", () => {
  const waiter = hold(20_000, 20_001, { askedAt: 5, queuedAt: 10, gateway: 0 });
  const overtaken = (at, cutOff, more = {}, others = []) =>
    failed([{ ...waiter, ...more }, hold(at, at + 1), ...others], {
      faults: [fault(1_000, 9_000, { cutOff })],
    });

  test("holds during the fault and after it", () => {
    expect([overtaken(5_000, []), overtaken(10_000, [1])]).toEqual([["order"], ["order"]]);
  });

  test("holds for as long as a place outlasts a gateway that is cut off", () => {
    expect([overtaken(2_000, [0]), overtaken(3_000, [0])]).toEqual([["order"], []]);
  });

  test("holds across a retry, unless the outage was long or the waiter's turn had come", () => {
    expect(overtaken(8_000, [], { interruptedAt: 2_000 })).toEqual(["order"]);
    expect(overtaken(8_000, [], { interruptedAt: 6_000 })).toEqual([]);
    expect(overtaken(8_000, [], { interruptedAt: 2_000 }, [hold(1, 1_500)])).toEqual([]);
  });
});

describe("held by nobody", () => {
  const seen = (attempt, more = {}, faults = []) => {
    const sighting = {
      at: 5_000,
      name: "stock",
      owner: attempt.id,
      fencingToken: 10,
      remainingMs: 9_000,
      ending: false,
    };
    return failed([attempt], { faults, sightings: [1, 2].map(() => ({ ...sighting, ...more })) });
  };

  test("a lease that is listed after its release was answered fails, once", () => {
    const lease = hold(10, 20, { releasedAt: 30 });
    expect(seen(lease, {}, [fault(100, 200)])).toEqual(["freed"]);
    expect([seen(lease, { at: 25 }), seen(hold(10, 20))]).toEqual([[], []]);
  });

  test("it passes only if the release died with Redis and its gateway", () => {
    const faults = [fault(100, 200, { unguarded: { from: 50, until: 150 } })];
    expect(seen(hold(10, 60, { releasedAt: 70 }), {}, faults)).toEqual([]);
    expect(seen(hold(10, 20, { releasedAt: 30 }), {}, faults)).toEqual(["freed"]);
    expect(seen(hold(10, 60, { releasedAt: 70 }), { at: 90 }, faults)).toEqual(["freed"]);
  });

  test("a cooldown may be listed, but not as the lease that it was", () => {
    const cooled = hold(10, 20, { releasedAt: 30, cooldownMs: 6_000 });
    expect(seen(cooled, { ending: true, remainingMs: 1_000 })).toEqual([]);
    expect([seen(cooled, { ending: true }), seen(cooled, { remainingMs: 1_000 })]).toEqual([
      ["freed"],
      ["freed"],
    ]);
  });

  test("a grant that nobody heard of fails, unless a fault could have kept it from being undone", () => {
    const refused = hold(5, 20, { grantedAt: undefined, fencingToken: undefined, ending: "not-granted" });
    expect([seen(refused), seen(refused, {}, [fault(10, 200)])]).toEqual([["freed"], []]);
    const released = { ...refused, releasedAt: 20 };
    expect(seen(released, {}, [fault(10, 200)])).toEqual(["freed"]);
    expect(seen(released, {}, [fault(10, 200, { cutOff: [0] })])).toEqual([]);
  });
});

describe("resuming", () => {
  const faults = [fault(100, 200)];

  test("every client must be granted something soon after a fault", () => {
    const servedAt = (at) => [hold(300, 310), hold(at, at + 1, { client: 1 })];
    expect(failed(servedAt(15_000), { clients: 2, faults })).toEqual([]);
    expect(failed(servedAt(16_000), { clients: 2, faults })).toEqual(["resume"]);
    expect(failed(servedAt(150), { clients: 2, faults })).toEqual(["resume"]);
  });

  test("a lock that stays stuck fails, though others are granted", () => {
    expect(failed([hold(300, 310)], { busyLocks: ["stock", "stuck"], faults })).toEqual(["resume"]);
  });
});

describe("lost leases", () => {
  test("one that is taken before its deadline fails", () => {
    expect(failed([hold(10, 20, { ending: "taken" })])).toEqual(["kept"]);
  });

  test("one that runs out is counted, whatever its length and wherever its holder was", () => {
    const losses = (more) =>
      leaseLosses(
        history([hold(10, 20, { ending: "ran-out", ...more })], {
          faults: [fault(5, 30, { stranded: [1] })],
        }),
      ).map(({ kind }) => kind);
    expect([losses({}), losses({ ttlMs: 1_500 }), losses({ client: 1 })]).toEqual([
      ["long"],
      ["short"],
      ["stranded"],
    ]);
  });
});

test("operations are grants and releases", () => {
  const refused = hold(1, 2, { grantedAt: undefined, ending: "not-granted" });
  expect(countOperations(history([hold(10, 20), hold(30, 40, { ending: "killed" }), refused]))).toBe(3);
});

test("a failure shows the fault and only the operations that matter", () => {
  const attempts = [hold(10, 20), hold(900, 4_000), hold(3_000, 3_500, { client: 1 }), hold(5_000, 5_001)];
  const { evidence, outcomes } = judge(
    history(attempts, { faults: [fault(1_000, 3_200, { resumeMs: 2_100 })] }),
  );
  expect(evidence.join().split("\n")).toEqual([
    "  overlap (first of 1): stock had 2 holders at once, and allows 1",
    "    fault 1, flush: started at 0 s, healed at 2.200 s",
    "    client 0: asked at -0.101 s, granted at -0.100 s, fencing token 900, released at 3.000 s",
    "    client 1: asked at 1.999 s, granted at 2.000 s, fencing token 3000, released at 2.500 s",
  ]);
  expect(table(outcomes, ["flush"]).replace(/ +/g, " ")).toContain(
    "| flush | 1 | 1 | 0 | 0 | 0 | 0 | 0 | 0 | 0 | 0 | 0 | 2.1 s |",
  );
});

test("the checker imports nothing but the history's types", () => {
  const imports = readdirSync("test/faults/check").flatMap((file) =>
    [...readFileSync(`test/faults/check/${file}`, "utf8").matchAll(/from "(.*)"/g)].map(([, path]) => path),
  );
  expect([...new Set(imports.filter((path) => !path.startsWith("./")))]).toEqual(["../history.js"]);
});
