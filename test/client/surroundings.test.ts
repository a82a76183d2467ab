// DNS and token files that change under a running client. The conformance suite has what all clients share.
import { execFileSync } from "node:child_process";
import dns from "node:dns";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { finished, startCli } from "../cli/support.js";
import { Gateway } from "../framework/gateway.js";
import { Process, scratchFolder, until } from "../framework/processes.js";
import { settledRedis } from "../framework/vitest/settled-redis.js";
import { clientOf, failureOf, newName, proxyTo, untilWaiting } from "./support.js";

const folder = scratchFolder();
const tokensFile = join(folder, "tokens");
const tokenOf = (name: string) => `${name}-0123456789abcdef`;
const token = tokenOf("lasting");
const names = new Set(["lasting", "run", "moved", "idle", "new"]);
const list = () => writeFileSync(tokensFile, [...names].map((n) => `${n} ${tokenOf(n)} lock *\n`).join(""));
list();
const gateway = await Gateway.start((await settledRedis()).url, { args: ["--tokens-file", tokensFile] });

function fileWith(name: string): string {
  writeFileSync(join(folder, name), `${tokenOf(name)}\n`);
  return join(folder, name);
}

async function removeToken(name: string): Promise<void> {
  names.delete(name);
  list();
  const probe = clientOf(gateway.address, { token: tokenOf(name) });
  const isRefused = ({ code }) => code === "UNAUTHENTICATED";
  await until(() => probe.inspect("probe").then(() => false, isRefused), "the token to be removed");
}

test("a command under run --token-file outlives a rotation, and so does its lease", async () => {
  const [file, name, observer] = [fileWith("run"), newName(), clientOf(gateway.address, { token })];
  const flags = ["--address", gateway.address, "--token-file", file, "--ttl", "6s"];
  const child = startCli(["run", ...flags, name, "--", "sh", "-c", "echo in; cat"], {}, { stdio: "pipe" });
  const result = finished(child);
  await child.printed(/^in$/m);
  writeFileSync(file, tokenOf("new"));
  await removeToken("run");
  const end = async () => (await observer.inspect(name)).holders.map((h) => h.heldMs + h.remainingMs)[0];
  const endAtRemoval = await end();
  await until(async () => !child.alive || (await end()) > endAtRemoval + 500, "a renewal");
  child.child.stdin.end();
  expect(await result).toMatchObject({ code: 0, stderr: "" });
});

test("a waiter moves to the new token, and keeps its place when the old one is removed", async () => {
  const [tokenFile, name, proxy] = [fileWith("moved"), newName(), await proxyTo(gateway.address)];
  const [client, other] = [
    clientOf(proxy.address, { token: undefined, tokenFile }),
    clientOf(gateway.address, { token }),
  ];
  const lease = await other.acquire(name);
  const served = [];
  const waits = [];
  for (const [turn, each] of [client, other].entries()) {
    waits.push(each.withLock(name, () => served.push(turn)));
    await untilWaiting(other, name, turn + 1);
  }
  const askedAgain = proxy.onRequest(new RegExp(name));
  writeFileSync(tokenFile, tokenOf("new"));
  await askedAgain;
  await removeToken("moved");
  await lease.release();
  await Promise.all(waits);
  expect(served).toEqual([0, 1]);
});

test("a refused token is followed by the last good one, or by the file's new one, within one call", async () => {
  const [tokenFile, proxy] = [fileWith("idle"), await proxyTo(gateway.address)];
  const client = clientOf(proxy.address, { token: undefined, tokenFile });
  await client.inspect("a");
  writeFileSync(tokenFile, tokenOf("new").slice(0, 10));
  proxy.cut();
  await client.inspect("a");

  writeFileSync(tokenFile, "");
  await removeToken("idle");
  expect(await failureOf(client.inspect("a"))).toMatchObject({
    code: "UNAUTHENTICATED",
    message: expect.stringContaining(`cannot use tokenFile ${tokenFile}: it is empty`),
  });
  writeFileSync(tokenFile, tokenOf("new"));
  expect((await client.inspect("a")).name).toBe("a");
});

test("a token file that is a pipe is read only once", async () => {
  const pipe = join(folder, "pipe");
  execFileSync("mkfifo", [pipe]);
  new Process("sh", ["-c", 'echo "$0" > "$1"', token, pipe]);
  const child = startCli(["inspect", "a", "--address", gateway.address, "--token-file", pipe]);
  expect(await finished(child)).toMatchObject({ code: 0, stderr: "" });
});

test("one look-up of a name is in flight, and the last answer serves while DNS fails or hangs", async () => {
  const proxy = await proxyTo(gateway.address);
  const questions = [];
  const lookup = vi.spyOn(dns, "lookup").mockImplementation((_, __, answer) => void questions.push(answer));
  onTestFinished(() => lookup.mockRestore());
  const connect = (retryMs?: number) =>
    clientOf(`gateway.invalid:${proxy.port}`, { token, allowInsecureToken: true, retryMs });
  const granted = connect().acquire(newName());
  expect((await failureOf(connect(600).inspect("a"))).message).toContain("DNS is still looking up");
  expect(questions).toHaveLength(1);
  questions.pop()(null, [{ address: "127.0.0.1", family: 4 }]);
  const lease = await granted;

  lookup.mockImplementationOnce((_, __, answer) => answer(new Error("getaddrinfo EAI_AGAIN")));
  for (let reconnections = 0; reconnections < 3; reconnections++) {
    proxy.cut();
    await lease.renew();
  }
  expect(lookup).toHaveBeenCalledTimes(3);
});
