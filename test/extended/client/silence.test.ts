// Outages in which a gateway is still there, or comes back changed. Nobody who waits through one stays silent.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { startCli } from "../../cli/support.js";
import { clientOf, failureOf, proxyTo, untilWaiting } from "../../client/support.js";
import { Gateway } from "../../framework/gateway.js";
import { scratchFolder, until } from "../../framework/processes.js";
import { RedisServer } from "../../framework/redis.js";

test.each(["gateway", "Redis"])(
  "a candidate and `fenceline watch` report a %s that is cut off",
  async (lost) => {
    const toRedis = await proxyTo(`${(await RedisServer.start()).port}`);
    const gateway = await Gateway.start(toRedis.url);
    await gateway.granting();
    const toGateway = await proxyTo(gateway.address);
    const [client, errors] = [clientOf(toGateway.address), []];
    const lease = await client.acquire("leader", { ttlMs: 600_000 });
    const candidacy = client
      .election("leader")
      .stand({ owner: "next", onError: (error) => errors.push(error) });
    const watch = startCli(["watch", "leader"], { FENCELINE_ADDRESS: toGateway.address });
    await Promise.all([watch.printed(/held by/), untilWaiting(client, "leader", 1)]);

    const link = lost === "Redis" ? toRedis : toGateway;
    link.blackHole();
    await until(() => errors.length > 0, "the candidate's report", 30_000);
    await watch.printed(/^fenceline: the watch of "leader" keeps trying: no gateway is available/m);
    link.heal();
    await lease.release();
    await Promise.all([
      watch.printed(/held by next/),
      until(() => candidacy.isLeader, "the candidate to lead"),
    ]);
    await watch.kill();
    expect([errors.length, watch.output.match(/keeps trying/g).length]).toEqual([1, 1]);
  },
);

test("a refused token ends a new candidacy, and one that has led waits for the next token", async () => {
  const [tokensFile, tokenFile] = ["tokens", "token"].map((file) => join(scratchFolder(), file));
  const [oldToken, newToken] = ["old-0123456789abcdef", "new-0123456789abcdef"];
  const { url } = await RedisServer.start();
  const start = (token: string) => {
    writeFileSync(tokensFile, `shop ${token} lock *\n`);
    return Gateway.start(url, { args: ["--tokens-file", tokensFile] });
  };
  const proxy = await proxyTo((await start(oldToken)).address);
  writeFileSync(tokenFile, oldToken);
  const [client, errors, losses] = [clientOf(proxy.address, { token: undefined, tokenFile }), [], []];
  const election = client.election("leader");
  const candidacy = election.stand({
    ttlMs: 2_000,
    onLost: (reason) => losses.push(reason),
    onError: (error) => errors.push(error),
  });
  await until(() => candidacy.isLeader, "the first term");

  proxy.retarget(Number((await start(newToken)).address.split(":")[1]));
  proxy.cut();
  expect((await until(() => errors[0], "a report")).code).toBe("UNAUTHENTICATED");
  expect(losses).toMatchObject([{ code: "LOST", cause: { code: "UNAUTHENTICATED" } }]);
  expect((await failureOf(election.stand({ onError() {} }).done)).code).toBe("UNAUTHENTICATED");
  writeFileSync(tokenFile, newToken);
  await until(() => candidacy.isLeader, "the second term");
});
