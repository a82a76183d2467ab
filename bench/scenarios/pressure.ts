// What a greedy service, many connections, idle waiters and a very long list cost.
import { spawn } from "node:child_process";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { cleanEnvironment, cliPath, type Gateway } from "../../test/framework/gateway.js";
import { RedisServer } from "../../test/framework/redis.js";
import { formatNumber } from "../report/format.js";
import type { Row, Sample } from "../results.js";
import { type Rig, redisInfo } from "../rig.js";
import { measureAlone, takeRound } from "../rounds.js";
import type { Worker } from "../worker.js";
import type { Pressure } from "../workers/pressure.js";
import { queued, type Scenario } from "./scenario.js";

function connected(rig: Rig, gateway: Gateway, labels: string[]): Promise<Worker<Pressure>[]> {
  return Promise.all(
    labels.map(async (label) => {
      const worker = rig.worker<Pressure>("pressure", label);
      await worker.run("connect", gateway.address);
      return worker;
    }),
  );
}

/** Runs this gateway and then the baseline's. They don't take turns, since each keeps the machine busy. */
async function withBaseline(rig: Rig, run: (label: string, cli?: string) => Promise<Row>): Promise<Row[]> {
  const rows = [await run("Fenceline")];
  const { baseline } = rig.settings;
  if (!baseline) return rows;
  await rig.stop();
  return [...rows, await run(baseline.label, baseline.cli)];
}

/** Names that are alike never get the whole of a limit. */
const roomFor = (limit: string, count: number): string[] => [limit, `${2 * count}`];

// Each greedy caller has its own name, and the rate is theirs. A fourth process holds the leases and has the
// polite caller, whose cycles give the latencies.
export const greedy: Scenario = {
  name: "greedy",
  title: "One polite caller and a holder of 2 s leases, beside three processes of greedy callers",
  async run(rig) {
    const rows = await withBaseline(rig, async (label, cli) => {
      const gateway = await rig.gateway((await RedisServer.start()).url, label, cli);
      const workers = await connected(rig, gateway, ["polite", "greedy 1", "greedy 2", "greedy 3"]);
      const [polite, ...greedy] = workers as [Worker<Pressure>, ...Worker<Pressure>[]];
      const cycles = async (): Promise<number> =>
        (await Promise.all(greedy.map((worker) => worker.run("countCycles")))).reduce((sum, n) => sum + n);
      await polite.run("holdShortLeases", 100);
      await Promise.all(greedy.map((worker) => worker.run("startGreedyCallers", rig.scaled(25_000))));
      // The first round has the start of the flood.
      const round = async (): Promise<Sample> => {
        const [before, began] = [await cycles(), performance.now()];
        const latency = await polite.run("timePoliteCaller", 4 * rig.settings.seconds);
        const rate = (((await cycles()) - before) * 1000) / (performance.now() - began);
        return { ...latency, rate, lost: await polite.run("countLost") };
      };
      return measureAlone(rig, { label, round }, "p99Ms");
    });
    return { columns: ["p99Ms", "p50Ms", "worstMs", "lost", "rate"], rows };
  },
};

// One round, which ends when every new client has taken a lock.
export const connecting: Scenario = {
  name: "connecting",
  title: "A holder of 2 s leases, while two processes open very many connections at once",
  async run(rig) {
    const each = rig.scaled(2_500);
    const rows = await withBaseline(rig, async (label, cli) => {
      const gateway = await rig.gateway((await RedisServer.start()).url, label, cli);
      const [holder, ...others] = await connected(rig, gateway, ["holder", "clients 1", "clients 2"]);
      await holder?.run("holdShortLeases", 100);
      const began = performance.now();
      await Promise.all(others.map((worker) => worker.run("connectMany", gateway.address, each)));
      const sample = { readyMs: performance.now() - began, lost: (await holder?.run("countLost")) as number };
      return { label: `${label}, ${formatNumber(2 * each)} connections`, rounds: [sample] };
    });
    return { columns: ["lost", "readyMs"], rows };
  },
};

// Measures Redis's CPU time while ten callers wait behind each lease, and nobody renews.
export const idleWaiters: Scenario = {
  name: "idle-waiters",
  title: "Many callers wait, and nothing else happens",
  async run(rig) {
    const rows = await withBaseline(rig, async (label, cli) => {
      const redis = await RedisServer.start();
      const each = rig.scaled(25_000);
      const gateway = await rig.gateway(redis.url, label, cli, roomFor("--max-waiters", 2 * each));
      const workers = await connected(rig, gateway, ["waiters 1", "waiters 2"]);
      await Promise.all(workers.map((worker) => worker.run("queueIdleWaiters", each)));
      await queued(gateway, workers.length * each);
      const round = async (): Promise<Sample> => {
        const cpu = (): Promise<number> => redisInfo(redis, "used_cpu_user", "used_cpu_sys");
        const [before, began] = [await cpu(), performance.now()];
        await sleep(2_000 * rig.settings.seconds);
        return { redisPercent: (((await cpu()) - before) * 100_000) / (performance.now() - began) };
      };
      // This round isn't counted: the gateway claims each place in the queue once, a second after making it.
      await round();
      return measureAlone(
        rig,
        { label: `${label}, ${formatNumber(workers.length * each)} waiting`, round },
        "redisPercent",
      );
    });
    return { columns: ["redisPercent"], rows };
  },
};

const reportMemory =
  "data:text/javascript,process.on('exit',()=>console.error(process.resourceUsage().maxRSS))";

async function list(gateway: Gateway, locks: number): Promise<Sample> {
  const began = performance.now();
  const args = ["--import", reportMemory, cliPath, "list", "--address", gateway.address];
  const child = spawn(process.execPath, args, { env: cleanEnvironment() });
  const errors = text(child.stderr);
  let firstLineMs: number | undefined;
  let lines = 0;
  for await (const chunk of child.stdout) {
    firstLineMs ??= performance.now() - began;
    lines += `${chunk}`.split("\n").length - 1;
  }
  // The first line has the headings.
  if (lines !== locks + 1) throw new Error(`${locks} locks made ${lines} lines: ${await errors}`);
  return { firstLineMs, lastLineMs: performance.now() - began, commandMb: Number(await errors) / 1000 };
}

// One round for each size. The memory is the command's own peak.
export const listing: Scenario = {
  name: "listing",
  title: "`fenceline list` on very many locks",
  async run(rig) {
    const redis = await RedisServer.start();
    const most = rig.scaled(1_000_000);
    const gateway = await rig.gateway(redis.url, "gateway", cliPath, roomFor("--max-leases", most));
    const [worker] = await connected(rig, gateway, ["holder"]);
    const rows: Row[] = [];
    for (const locks of [rig.scaled(100_000), most]) {
      const label = `${formatNumber(locks)} locks`;
      rig.progress(`filling up to ${label}`);
      await worker?.run("fill", locks);
      const round = (): Promise<Sample> => list(gateway, locks);
      rows.push({ label, rounds: [await takeRound(rig, { label, round }, "one round", "lastLineMs")] });
    }
    return { columns: ["firstLineMs", "lastLineMs", "commandMb"], rows };
  },
};
