import { execFileSync } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { credentials } from "@grpc/grpc-js";
import { afterAll, describe, expect, test } from "vitest";
import { inspectTyped, printName } from "../../cli/admin/names.js";
import { holdersInInspect } from "../../server/limits.js";
import { makeCertificates } from "../framework/certificates.js";
import { scratchFolder } from "../framework/processes.js";
import { connect } from "../framework/vitest/calls.js";
import { cli, startCli, startStack, untilWaiting } from "./support.js";

// Every test here goes through mutual TLS and a bearer token.
const { caFile, server, client: ours } = makeCertificates();
const [ca, cert, key] = [caFile, ours.certFile, ours.keyFile].map((file) => readFileSync(file));
const [token, adminToken] = ["a-token-that-may-lock", "a-token-that-may-force"];
const teamToken = "a-token-that-may-force-one-team";
const tokensFile = join(scratchFolder(), "tokens");
writeFileSync(tokensFile, `team ${teamToken} force-release team:a:\n`);
const { client, gateway } = await startStack(
  {
    args: [
      "--tls-cert",
      server.certFile,
      "--tls-key",
      server.keyFile,
      "--tls-client-ca",
      caFile,
      "--tokens-file",
      tokensFile,
    ],
    env: { FENCELINE_AUTH_TOKEN: `${token}\r\n`, FENCELINE_ADMIN_TOKEN: adminToken },
  },
  { token, tls: { ca, cert, key } },
);
const env = {
  FENCELINE_ADDRESS: `${gateway.address}\n`,
  FENCELINE_TOKEN: `${adminToken}\n`,
  FENCELINE_CA: caFile,
  FENCELINE_CERT: ours.certFile,
  FENCELINE_KEY: ours.keyFile,
};
afterAll(() => client.close());

const fenceline = (...args) => cli(args, env);
const holders = async (name) => (await client.inspect(name)).holders;

describe.concurrent("inspect and list", () => {
  test("inspect shows the holders and the queue", async () => {
    const { fencingToken } = await client.acquire("shown", { owner: "web-1:42" });
    client.acquire("shown", { owner: "web-2:7", mode: "shared" }).catch(() => {});
    await untilWaiting(client, "shown");
    const [table, json] = await Promise.all([
      fenceline("inspect", "shown"),
      fenceline("inspect", "shown", "--json"),
    ]);
    expect(table.stdout).toMatch(/^Lock: +shown\nHolders: +1\nWaiters: +1 \(the first for [\d.]+m?s\)\n/);
    expect(table.stdout).toMatch(new RegExp(`^${fencingToken} +exclusive +\\S+s +\\S+s +web-1:42$`, "m"));
    expect(JSON.parse(json.stdout)).toMatchObject({
      waiters: 1,
      holders: [{ fencingToken, owner: "web-1:42" }],
      queue: [{ owner: "web-2:7", mode: "shared", waitedMs: expect.any(Number) }],
    });
    expect(table.stdout).toMatch(/^1 +shared +\S+s +web-2:7$/m);
  });

  test("watch prints a line at the start and at each change, and an owner stays text", async () => {
    const [text, json] = [[], ["--json"]].map((flags) => startCli(["watch", "watched", ...flags], env));
    await Promise.all([text.printed(/Z +free\n/), json.printed(/\n/)]);
    const { fencingToken } = await client.acquire("watched", { owner: "web\n\x1b[2J" });
    await Promise.all([text.printed(/held by.*\n/), json.printed(/\n.+\n/)]);
    await Promise.all([text.kill(), json.kill()]);
    expect(text.output).toContain(`held by web\\n\\u001b[2J (exclusive, fencing token ${fencingToken})\n`);
    expect(
      json.output
        .trimEnd()
        .split("\n")
        .map((line) => JSON.parse(line)),
    ).toMatchObject([{ name: "watched", holders: [], queue: [] }, { holders: [{ fencingToken }] }]);
  });

  test("top prints once into a pipe, the most contended first", async () => {
    await Promise.all([client.acquire("top:calm"), client.acquire("top:hot")]);
    await Promise.all(Array.from({ length: 9 }, () => client.tryAcquire("top:hot")));
    const [table, json] = await Promise.all([fenceline("top", "top:"), fenceline("top", "top:", "--json")]);
    expect(table.stdout).toMatch(/^NAME .* HELD\ntop:hot +0 +0 +- +9 +\S+s\ntop:calm .*\n$/);
    expect(JSON.parse(json.stdout)).toMatchObject([{ name: "top:hot", refusals: 9 }, { name: "top:calm" }]);
  });

  test("a lease that lasts for ever shows its whole length", async () => {
    const channelCredentials = credentials.createSsl(ca, key, cert);
    const calls = connect(gateway.address, "unary", { token, channelCredentials });
    await calls.acquire({ name: "forever", longTtlMs: 365_000 * 86_400_000 }).finally(calls.close);
    expect((await fenceline("inspect", "forever")).stdout).toMatch(/ 364999d23h /);
    expect((await fenceline("force-release", "forever")).stdout).toContain("within 364999d23h");
  });

  test("list gives every page of a prefix", async () => {
    const names = Array.from({ length: 230 }, (_, i) => `many:${1000 + i}`);
    await Promise.all([...names, "manz"].map((name) => client.acquire(name)));
    const { stdout } = await fenceline("list", "many:", "--json");
    expect(JSON.parse(stdout).map((lock) => lock.name)).toEqual(names);
  });

  test("list lines up wide characters", async () => {
    await Promise.all([client.acquire("w:小米11库存"), client.acquire("w:abcdefghij", { maxHolders: 3 })]);
    const lines = (await fenceline("list", "w:")).stdout.split("\n");
    expect(lines[0]).toMatch(/^NAME {10}MODE {12}HOLDERS/);
    expect(lines[1]).toMatch(/^w:abcdefghij {2}semaphore of 3 {2}1/);
    expect(lines[2]).toMatch(/^w:小米11库存 {2}exclusive {7}1/);
  });

  test("control characters in names and owners never reach the terminal", async () => {
    const [name, owner] = ["odd:\x1b[2J\n\x9b\u202e\\n", "me\r\x07\x7f"];
    await client.acquire(name, { owner });
    const asked = [
      ["inspect", name],
      ["list", "odd:"],
      ["list", "odd:", "--json"],
    ];
    const [inspect, list, json] = await Promise.all(asked.map((args) => fenceline(...args)));
    for (const { stdout } of [inspect, list]) {
      expect(stdout).toContain(String.raw`$'odd:\x1b[2J\x0a\xc2\x9b\xe2\x80\xae\x5cn'`);
      expect(stdout).toContain(String.raw`me\r\u0007\u007f`);
    }
    expect(JSON.parse(json.stdout)).toMatchObject([{ name, holders: [{ owner }] }]);
    for (const { stdout } of [json, await fenceline("force-release", name)])
      expect(stdout).toMatch(/^[ -~\n]+$/);
  });
});

describe.concurrent("a printed name", () => {
  const names = [
    ...["App\\Jobs\\Ship", "a  b ", "o'brien", '"$HOME`id`!x"', "~*?;&|(){}<>", "#a", "=a", "-rf", "--json"],
    ...["line\nbreak\\n", "nul\0here", "no\u00a0break\u200b", "库存 1", "a b", "'a  b'", "$'a\\x0a'"],
  ];
  /** The argument that a shell makes of the text. */
  const pasted = (text) => execFileSync("bash", ["-c", `set -- ${text}; printf %s "$@"`]).toString();

  test("names its lock when it is pasted into a shell, or passed as it is", async () => {
    await Promise.all(names.map((name) => client.acquire(name)));
    for (const name of names) {
      for (const argument of [pasted(printName(name)), printName(name)]) {
        expect(argument).not.toMatch(/^-|\0/);
        expect(await inspectTyped(client, argument), argument).toMatchObject({ name });
      }
    }
  });

  test.for(["pasted:App\\Jobs\\Ship", "-pasted\0\n"])(
    "goes from list and top to force-release: %j",
    async (name) => {
      const { fencingToken } = await client.acquire(name, { autoRenew: false });
      await client.tryAcquire(name);
      const [listed, top] = await Promise.all(
        ["list", "top"].map((command) => fenceline(command, "--", name.slice(0, 7))),
      );
      const [printed] = listed.stdout.split("\n")[1].split("  ");
      expect(top.stdout).toContain(`\n${printed}  `);
      expect((await fenceline("inspect", printed)).stdout).toContain(`${fencingToken}`);
      const { stdout } = await fenceline("force-release", pasted(printed), "--now");
      expect(stdout).toContain(` on ${printed} (fencing token ${fencingToken})`);
      expect(await holders(name)).toEqual([]);
    },
  );
});

describe.concurrent("force-release --prefix", () => {
  const take = (name, options = {}) => client.acquire(name, { ttlMs: 60_000, autoRenew: false, ...options });
  const release = (prefix, ...flags) => fenceline("force-release", "--prefix", prefix, ...flags);

  test("lists, then revokes, then ends the leases under the prefix and no others", async () => {
    await Promise.all([take("leak:1"), take("leak:2"), take("leaks")]);
    await (await take("leak:3")).release({ cooldownMs: 60_000 });
    expect(await release("leak:", "--now")).toEqual({
      code: 0,
      stdout: expect.stringMatching(/^NAME.*\nleak:1 .*\nleak:2 .*\nleak:3 .*\n$/),
      stderr: "fenceline: nothing was changed: add --yes to end 3 leases\n",
    });
    expect(await holders("leak:1")).toMatchObject([{ ending: false }]);
    expect((await release("leak:", "--yes")).stdout).toMatch(/^Revoked 3 leases\..* add --now\.\n$/);
    expect(await holders("leak:1")).toMatchObject([{ ending: true }]);
    const { stdout } = await release("leak:", "--yes", "--now", "--json");
    expect(JSON.parse(stdout)).toEqual({ prefix: "leak:", released: 3, remainingMs: 0 });
    expect(await release("leak:", "--yes")).toMatchObject({
      code: 1,
      stderr: expect.stringMatching(/nobody/),
    });
    expect(await holders("leaks")).toMatchObject([{ ending: false }]);
  });

  test("ends more readers than Inspect shows, and says so if it can't revoke them all", async () => {
    await Promise.all(
      Array.from({ length: holdersInInspect + 5 }, () => take("readers", { mode: "shared" })),
    );
    expect(await release("readers", "--yes")).toMatchObject({
      code: 1,
      stderr: expect.stringContaining(`Revoked ${holdersInInspect} leases. 5 more`),
    });
    expect((await release("readers", "--yes", "--now")).stdout).toBe(
      `Ended ${holdersInInspect + 5} leases.\n`,
    );
    expect(await holders("readers")).toEqual([]);
  });

  test("keeps to the token's prefixes and permissions", async () => {
    await Promise.all([take("team:a:1"), take("team:b:1")]);
    const as = (token) =>
      cli(["force-release", "--prefix", "team:", "--now", "--yes"], { ...env, FENCELINE_TOKEN: token });
    expect(await as(token)).toMatchObject({
      code: 1,
      stderr: expect.stringMatching(/may not force-release/),
    });
    expect((await as(teamToken)).stdout).toBe("Ended 1 lease.\n");
    expect([await holders("team:a:1"), await holders("team:b:1")]).toMatchObject([[], [{ ending: false }]]);
  });

  test.for([
    [["--prefix", ""], /It is empty/],
    [["--prefix", "--now"], /It is missing/],
    [["--prefix", "no:", "name"], /either a lock's name or --prefix/],
  ])("refuses %j", async ([args, message]) => {
    const result = await fenceline("force-release", "--yes", ...args);
    expect(result).toEqual({ code: 1, stdout: "", stderr: expect.stringMatching(message) });
  });
});

describe.concurrent("force-release", () => {
  test("revokes the only holder, and the gateway logs who asked and why", async () => {
    await client.acquire("stuck", { ttlMs: 60_000, autoRenew: false });
    const { code, stdout } = await fenceline("force-release", "stuck", "--reason", "worker 3 hangs");
    expect(code).toBe(0);
    expect(stdout).toMatch(/^Revoked the lease of .* on "stuck"/);
    expect(await holders("stuck")).toMatchObject([{ ending: true }]);
    const [line] = await gateway.process.printed(/^.*worker 3 hangs.*$/m);
    expect(line).toMatch(/admin/i);
    expect(line).not.toContain(adminToken);
  });

  test("needs --fencing-token among several holders, and ends that lease with --now", async () => {
    const [first, second] = [
      await client.acquire("two", { mode: "shared" }),
      await client.acquire("two", { mode: "shared" }),
    ];
    expect(await fenceline("force-release", "two")).toMatchObject({
      code: 1,
      stderr: expect.stringMatching(/2 holders.*--fencing-token/),
    });
    const { stdout } = await fenceline(
      "force-release",
      "two",
      "--fencing-token",
      `${second.fencingToken}`,
      "--now",
      "--json",
    );
    expect(JSON.parse(stdout)).toMatchObject({
      released: true,
      remainingMs: 0,
      fencingToken: second.fencingToken,
    });
    expect(await holders("two")).toMatchObject([{ fencingToken: first.fencingToken, ending: false }]);
  });

  test.for([
    [[], 'fenceline: nobody holds "free"\n'],
    [["--fencing-token", "7"], 'fenceline: no lease on "free" has the fencing token 7\n'],
  ])("fails where there is nothing to revoke: %j", async ([flags, stderr]) => {
    expect(await fenceline("force-release", "free", ...flags)).toEqual({ code: 1, stdout: "", stderr });
  });

  test("is refused to a token that may only lock", async () => {
    await client.acquire("kept");
    const { code, stderr } = await cli(["force-release", "kept"], { ...env, FENCELINE_TOKEN: token });
    expect(code).toBe(1);
    expect(stderr).toMatch(/^fenceline: .*force.*\n$/i);
    expect(await holders("kept")).toMatchObject([{ ending: false }]);
  });
});

describe.concurrent("credentials", () => {
  test("run takes them as flags, and a token file as Windows writes it", async () => {
    const file = join(scratchFolder(), "token");
    writeFileSync(file, `\uFEFF${token}\r\n`);
    const tls = ["--ca", env.FENCELINE_CA, "--cert", env.FENCELINE_CERT, "--key", env.FENCELINE_KEY];
    const args = [
      "run",
      "--address",
      gateway.address,
      "--token-file",
      file,
      ...tls,
      "secure",
      "--",
      "echo",
      "ran",
    ];
    expect(await cli(args)).toEqual({ code: 0, stdout: "ran\n", stderr: "" });
  });

  test.for([
    ["a wrong token", { FENCELINE_TOKEN: "not-the-right-token" }, /FENCELINE_TOKEN/],
    ["a missing file", { FENCELINE_CA: "/no/such.pem" }, /cannot read --ca.*such\.pem/],
    ["a certificate without its key", { FENCELINE_KEY: "" }, /--cert and --key/],
    [
      "a token that would travel in clear text",
      { FENCELINE_ADDRESS: "0.0.0.0:PORT", FENCELINE_CA: "", FENCELINE_CERT: "", FENCELINE_KEY: "" },
      /clear text.*--allow-insecure-token/,
    ],
  ])("%s gets one clear line", async ([, changes, message]) => {
    const changed = { ...env, ...changes };
    changed.FENCELINE_ADDRESS = changed.FENCELINE_ADDRESS.replace("PORT", gateway.address.split(":")[1]);
    const { code, stderr } = await cli(["list"], changed);
    expect(code).toBe(1);
    expect(stderr).toMatch(/^fenceline: .*\n$/);
    expect(stderr).toMatch(message);
    expect(stderr).not.toContain(changed.FENCELINE_TOKEN.trim());
  });
});
