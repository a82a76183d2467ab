import { beforeAll, expect, onTestFinished, test, vi } from "vitest";
import { Gateway } from "../framework/gateway.js";
import { until } from "../framework/processes.js";
import { settledRedis } from "../framework/vitest/settled-redis.js";
import { clientOf, failureOf, newName, program, proxyTo, untilFree } from "./support.js";

let gateway: Gateway;
beforeAll(async () => {
  gateway = await Gateway.start((await settledRedis()).url);
  await gateway.granting();
});

async function clientBehindProxy(retryMs = 300) {
  const proxy = await proxyTo(gateway.address);
  const client = clientOf(proxy.address, { retryMs });
  await until(() => client.inspect("connect").catch(() => false), "a connection");
  return { proxy, client };
}

test("candidates and watchers that are cut off say so once, by default in one warning", async () => {
  const { proxy, client } = await clientBehindProxy();
  const [election, errors] = [client.election(newName()), []];
  const warn = vi.spyOn(process, "emitWarning").mockImplementation(() => {});
  onTestFinished(() => warn.mockRestore());
  const onError = (error) => errors.push(error);
  const followers = [election.follow(), election.follow({ onError })];
  await Promise.all(followers.map((follower) => follower.next()));
  proxy.refuse();
  const changes = followers.map((follower) => follower.next());
  election.stand();
  election.stand({ onError });
  await until(() => errors.length >= 2, "both handlers");
  // Two more retry times pass.
  for (let i = 0; i < 2; i++) await failureOf(election.leader());
  const message = expect.stringMatching(`keeps trying: no gateway is available \\(${proxy.address}`);
  expect(errors).toMatchObject(Array(2).fill({ code: "UNAVAILABLE", message }));
  expect(warn.mock.calls).toEqual([[message, { type: "FencelineWarning" }]]);
  proxy.heal();
  expect(await Promise.all(changes)).toMatchObject([{ done: false }, { done: false }]);
});

test.each(["watch", "follow"])("return() ends a %s that waits", async (how) => {
  const [client, name] = [clientOf(gateway.address), newName()];
  const watchers = (count) =>
    until(async () => (await gateway.metric("fenceline_watchers")) === count, "watchers");
  const states = how === "watch" ? client.watch(name) : client.election(name).follow();
  await states.next();
  const next = states.next();
  await watchers(1);
  await states.return();
  expect((await next).done).toBe(true);
  await watchers(0);
});

test("a watch with no first state fails after the retry time, unless it is stopped", async () => {
  const [{ proxy, client }, stop] = [await clientBehindProxy(), new AbortController()];
  const patient = clientOf(proxy.address, { retryMs: 3_600_000 });
  proxy.refuse();
  const [aborted, closed] = [
    patient.watch("any", { signal: stop.signal }).next(),
    patient.watch("any").next(),
  ];
  expect((await failureOf(client.watch("any").next())).code).toBe("UNAVAILABLE");
  stop.abort();
  expect((await aborted).done).toBe(true);
  await patient.close();
  expect((await closed).done).toBe(true);
});

test("a lost lease's error names the last failure", async () => {
  const { proxy, client } = await clientBehindProxy();
  const lease = await client.acquire(newName(), { ttlMs: 1_000 });
  proxy.refuse();
  const { message, cause } = await until(() => lease.signal.reason, "the loss");
  expect(cause).toMatchObject({ code: "UNAVAILABLE", message: expect.stringContaining(proxy.address) });
  expect(message).toContain(`could not be renewed in time: ${cause.message}`);
});

test("a release that failed is sent again, even after close, and its cooldown counts from the call", async () => {
  const { proxy, client } = await clientBehindProxy();
  const take = () => client.acquire(newName(), { ttlMs: 600_000 });
  const [plain, cooling, other] = [await take(), await take(), clientOf(gateway.address)];
  proxy.refuse();
  await Promise.all([plain.release(), cooling.release({ cooldownMs: 60_000 })].map(failureOf));
  await client.close();
  proxy.heal();
  await untilFree(other, plain.name);
  const { remainingMs } = await until(
    async () => (await other.inspect(cooling.name)).holders.find(({ ending }) => ending),
    "the cooldown",
  );
  expect(remainingMs).toBeLessThan(59_000);
});

test("a release that waits to be sent again keeps no process alive", async () => {
  const proxy = await proxyTo(gateway.address);
  const child = program(
    `const lease = await locks.acquire("${newName()}", { ttlMs: 600_000 });
     let alive;
     await new Promise((resolve) => { process.on("SIGUSR2", resolve); alive = setInterval(() => {}, 1_000); console.log("held"); });
     clearInterval(alive);
     await lease.release().catch((error) => console.log(error.code));`,
    { FENCELINE_ADDRESS: proxy.address },
    { retryMs: 1_000 },
  );
  await child.printed(/held/);
  proxy.refuse();
  child.child.kill("SIGUSR2");
  expect([await child.exited, child.output]).toEqual([0, "held\nUNAVAILABLE\n"]);
});

test.runIf(process.platform === "linux")(
  "a suspension uses up a lease, and a clock that is set doesn't",
  async () => {
    const child = program(
      `import os from "node:os";
     import { syncBuiltinESMExports } from "node:module";
     const options = { ttlMs: 600_000, autoRenew: false };
     const { signal } = await locks.acquire("${newName()}", options);
     const candidacy = await new Promise((resolve) => {
       const candidacy = locks.election("${newName()}").stand({ onElected: () => resolve(candidacy) });
     });
     globalThis.wallLead = 3_600_000;
     console.log(candidacy.isLeader);
     const { uptime } = os;
     os.uptime = () => uptime() + 3_600;
     syncBuiltinESMExports();
     globalThis.wallLead *= 2;
     console.log(candidacy.isLeader);
     await new Promise((resolve) => signal.addEventListener("abort", resolve));
     await locks.close();`,
      {
        FENCELINE_ADDRESS: gateway.address,
        NODE_OPTIONS:
          "--import=data:text/javascript,const{now}=Date;Date.now=()=>now()+(globalThis.wallLead||0)",
      },
    );
    expect([await child.exited, child.output]).toEqual([0, "true\nfalse\n"]);
  },
);
