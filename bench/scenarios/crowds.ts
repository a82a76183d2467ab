// Fenceline with very many leases and waiters.
import { LockClient } from "../../client/typescript/index.js";
import type { Gateway } from "../../test/framework/gateway.js";
import { RedisServer } from "../../test/framework/redis.js";
import { formatNumber } from "../report/format.js";
import type { Outcome, Row, Sample } from "../results.js";
import { memoryOf, type Rig } from "../rig.js";
import {
  type Contender,
  gatewayBackend,
  interleave,
  measureAlone,
  metered,
  startCallers,
  takeRound,
  warmUp,
} from "../rounds.js";
import type { Worker } from "../worker.js";
import type { Crowd } from "../workers/crowd.js";
import { cpuColumns, ownNamesLoad, queued, rateColumns, type Scenario } from "./scenario.js";

async function start(rig: Rig): Promise<{ redis: RedisServer; gateway: Gateway; crowd: Worker<Crowd> }> {
  const redis = await RedisServer.start();
  const crowd = rig.worker<Crowd>("crowd");
  const gateway = await rig.gateway(redis.url);
  await crowd.run("connect", gateway.address);
  return { redis, gateway, crowd };
}

// Another process holds and renews the leases, and has the waiters.
export const crowded: Scenario = {
  name: "crowded",
  title: "64 callers with names of their own, beside many held leases and waiters",
  async run(rig) {
    const { redis, gateway, crowd } = await start(rig);
    const [leases, waiters] = [rig.scaled(100_000), rig.scaled(10_000)];
    const callers = await startCallers(
      rig,
      "fenceline",
      gatewayBackend([gateway], redis),
      redis,
      ownNamesLoad,
    );
    const renewals = (): Promise<number> => gateway.metric("fenceline_renewals_total");

    async function round(): Promise<Sample> {
      const [before, began] = [await renewals(), performance.now()];
      const sample = await callers.round();
      const renewalRate = (((await renewals()) - before) * 1000) / (performance.now() - began);
      return { ...sample, renewalRate, ...(await memoryOf(gateway, redis)) };
    }
    async function measure(row: Row, rounds: number): Promise<void> {
      while (row.rounds.length < rounds) {
        const stage = `round ${row.rounds.length + 1}/${rig.settings.rounds}`;
        row.rounds.push(await takeRound(rig, { label: row.label, round }, stage, "rate"));
      }
    }

    // The crowd's renewals would also slow an empty gateway on the same machine, and the ratio would look
    // too good. So the rounds with nothing held come before and after the others.
    const empty: Row = { label: "nothing else held", rounds: [] };
    const full: Row = { label: `${formatNumber(leases)} held, ${formatNumber(waiters)} waiting`, rounds: [] };
    await warmUp(rig, callers, "rate");
    await measure(empty, Math.ceil(rig.settings.rounds / 2));
    rig.progress(`filling up to ${full.label}`);
    await crowd.run("hold", leases);
    await crowd.run("queue", waiters);
    await queued(gateway, waiters);
    await measure(full, rig.settings.rounds);
    const kept = await crowd.run("countKept");
    if (kept !== leases) throw new Error(`only ${kept} of ${leases} leases were still held`);
    await crowd.run("releaseHeld");
    await measure(empty, rig.settings.rounds);

    return { columns: [...rateColumns, "renewalRate", "rssMb", "redisMb"], rows: [empty, full] };
  },
};

async function compareLengths(rig: Rig, command: "queue" | "queueReaders", noun: string): Promise<Outcome> {
  const { redis, gateway, crowd } = await start(rig);
  const meters = { ...gatewayBackend([gateway], redis).meters, clientUs: () => crowd.cpuSeconds() };
  const contender = (count: number): Contender => ({
    label: `${formatNumber(count)} ${noun}`,
    async round() {
      await crowd.run("hold", 1);
      await crowd.run(command, count);
      await queued(gateway, count);
      return metered(meters, async () => ({
        cycles: count,
        handOverUs: ((await crowd.run("releaseHeld")) * 1000) / count,
      }));
    },
  });
  const rows = await interleave(
    rig,
    [contender(rig.scaled(1_000)), contender(rig.scaled(10_000))],
    "handOverUs",
  );
  return { columns: ["handOverUs", ...cpuColumns], rows };
}

// Times from the holder's release until every waiter has had a turn, and divides by the waiters.
export const queue: Scenario = {
  name: "queue",
  title: "A long queue on one name, each waiter releasing at once",
  run: (rig) => compareLengths(rig, "queue", "waiters"),
};

// Times letting all readers in, releasing them and granting the next writer, and divides by the readers.
export const readers: Scenario = {
  name: "readers",
  title: "Readers let in together between two writers",
  run: (rig) => compareLengths(rig, "queueReaders", "readers"),
};

// Times from FLUSHALL until a free name is granted. The larger size runs second, on the same gateways.
// A lease is lost unless its holder still trusts it, and Redis lists it with the same fencing token.
export const recovery: Scenario = {
  name: "recovery",
  title: "Redis is flushed while many leases are held, with three gateways",
  async run(rig) {
    const { redis, gateway, crowd } = await start(rig);
    await rig.gateways(2, redis.url, "other gateway");
    const newcomer = new LockClient({ address: gateway.address });

    async function flush(leases: number): Promise<Sample> {
      await redis.call("FLUSHALL");
      const flushed = performance.now();
      const lease = await newcomer.acquire("newcomer");
      const recoveryMs = performance.now() - flushed;
      const violations = (await newcomer.tryAcquire(`held:${leases - 1}`)) ? 1 : 0;
      await lease.release();
      return {
        recoveryMs,
        violations,
        ...(await memoryOf(gateway, redis)),
        lost: leases - (await crowd.run("countKept")),
      };
    }

    async function measure(leases: number): Promise<Row> {
      const label = `${formatNumber(leases)} held`;
      rig.progress(`filling up to ${label}`);
      await crowd.run("hold", leases);
      // No warm-up: a real recovery runs code that has never run before.
      return measureAlone(rig, { label, round: () => flush(leases) }, "recoveryMs");
    }

    const row = await measure(rig.scaled(100_000));
    // Just under the default of --max-leases.
    const fullest = await measure(rig.scaled(240_000));
    await newcomer.close();
    return { columns: ["recoveryMs", "lost", "violations", "rssMb"], rows: [row, fullest] };
  },
};
