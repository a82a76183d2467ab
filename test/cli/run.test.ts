import { existsSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, describe, expect, test } from "vitest";
import { freePort, scratchFolder } from "../framework/processes.js";
import {
  cli,
  finished,
  isAlive,
  startCli,
  startStack,
  stubbornPids,
  stubbornScript,
  untilWaiting,
} from "./support.js";

const { client, gateway } = await startStack();
const env = { FENCELINE_ADDRESS: gateway.address };
afterAll(() => client.close());

const run = (...args) => cli(["run", ...args], env);
const start = (...args) => startCli(["run", ...args], env, { stdio: "pipe" });
/** Holds until its standard input ends. */
const holdOn = ["--", "sh", "-c", 'echo "holding $FENCELINE_FENCING_TOKEN."; cat'];
const holders = async (name) => (await client.inspect(name)).holders;

describe.concurrent("fenceline run", () => {
  test("fails, and doesn't wait for ever, where no gateway answers", async () => {
    const address = `127.0.0.1:${await freePort()}`;
    const { code, stdout, stderr } = await run("--address", address, "nowhere", "--", "echo", "ran");
    expect({ code, stdout }).toEqual({ code: 69, stdout: "" });
    expect(stderr).toMatch(new RegExp(`^fenceline: .*${address}.*\n$`));
  });

  test("gives the command its input and its fencing token, and releases after it", async () => {
    const child = start("plain", "--owner", "me", ...holdOn);
    const [, token] = await child.printed(/holding (\d+)\./);
    expect(await holders("plain")).toMatchObject([
      { fencingToken: Number(token), owner: "me", mode: "exclusive" },
    ]);
    child.child.stdin.end("typed");
    expect(await child.exited).toBe(0);
    expect(child.output).toBe(`holding ${token}.\ntyped`);
    expect(await holders("plain")).toEqual([]);
  });

  test("passes arguments and variables untouched by any shell", async () => {
    const words = ["$HOME", "a b", "*", "; exit 3", "", "-n", "--", "--help", "库存"];
    const print = 'console.log(JSON.stringify([process.env["odd.name"], ...process.argv.slice(1)]))';
    const args = ["run", "words", "--", process.execPath, "-e", print, "--", ...words];
    const { stdout } = await cli(args, { ...env, "odd.name": "kept" });
    expect(JSON.parse(stdout)).toEqual(["kept", ...words]);
  });

  test.for([
    ["its own", ["sh", "-c", "exit 42"], 42],
    ["128 + its signal", ["sh", "-c", "kill -9 $$"], 137],
    ["127 where it isn't found", ["no-such-program"], 127],
    ["126 where it can't be run", ["/"], 126],
  ])("exits with %s", async ([name, command, code]) => {
    expect((await run(name, "--", ...command)).code).toBe(code);
    expect(await holders(name)).toEqual([]);
  });

  test("waits for a taken lock", async () => {
    const lease = await client.acquire("waits");
    const child = start("--verbose", "waits", "--", "echo", "ran");
    await untilWaiting(client, "waits");
    expect(child.output).not.toMatch(/^ran/m);
    await lease.release();
    expect(await child.exited).toBe(0);
    expect(child.output).toMatch(/asking for "waits"\n.*took "waits".*\nran\n/);
  });

  test.for([
    [["-n"], 1],
    [["-nE0"], 0],
    [["-w", "0.3", "-E", "9"], 9],
  ])("gives up silently on a taken lock with %j", async ([flags, code]) => {
    const name = `taken:${code}`;
    await client.acquire(name);
    expect(await run(...flags, name, "--", "echo", "ran")).toEqual({ code, stdout: "", stderr: "" });
  });

  test("runs beside other readers with -s", async () => {
    await client.acquire("read", { mode: "shared" });
    expect((await run("-sn", "read", "--", "true")).code).toBe(0);
  });

  test("runs beside others up to --max-holders", async () => {
    await client.acquire("slots", { maxHolders: 2 });
    const child = start("--max-holders", "2", "slots", ...holdOn);
    await child.printed(/holding/);
    expect(await client.tryAcquire("slots", { maxHolders: 5 })).toBeUndefined();
    child.child.stdin.end();
    expect(await child.exited).toBe(0);
  });

  test("keeps the lock for --at-least, without waiting for that", async () => {
    expect((await run("--at-least", "10m", "cool", "--", "false")).code).toBe(1);
    const [holder] = await holders("cool");
    expect(holder.ending).toBe(true);
    expect(holder.remainingMs).toBeGreaterThan(9 * 60_000);
    expect(holder.remainingMs).toBeLessThanOrEqual(10 * 60_000);
  });

  test("renews for a command that outlasts --ttl", async () => {
    expect(await run("--ttl", "4s", "long", "--", "sleep", "5")).toMatchObject({ code: 0, stderr: "" });
  });

  test("kills the command at --max-hold, and frees the lock", async () => {
    const child = start("--ttl", "5s", "--max-hold", "3s", "bounded", "--", "sh", "-c", stubbornScript);
    const { pids } = await stubbornPids(child);
    expect(await child.exited).toBe(124);
    expect(child.output).toContain("for 3s (--max-hold)");
    expect(pids.filter(isAlive)).toEqual([]);
    expect(await holders("bounded")).toEqual([]);
  });

  test("forwards signals, and holds on until the command has ended", async () => {
    const signals = ["HUP", "INT", "QUIT", "USR1", "USR2", "TERM"];
    const report = `for (const s of ${JSON.stringify(signals)}) process.on("SIG" + s, () => console.log("got " + s));`;
    const script = `${report} console.log("ready"); process.stdin.on("end", () => process.exit(7)).resume()`;
    const child = start("signals", "--", process.execPath, "-e", script);
    await child.printed(/ready/);
    for (const signal of signals) {
      child.child.kill(`SIG${signal}`);
      await child.printed(new RegExp(`got ${signal}`));
    }
    expect(await holders("signals")).toHaveLength(1);
    child.child.stdin.end();
    expect(await child.exited).toBe(7);
    expect(child.output).toBe(`ready\n${signals.map((signal) => `got ${signal}\n`).join("")}`);
  });

  test("leaves the queue on a signal", async () => {
    await client.acquire("leaves");
    const child = start("leaves", "--", "echo", "ran");
    const result = finished(child);
    await untilWaiting(client, "leaves");
    child.child.kill("SIGTERM");
    expect(await result).toEqual({ code: 143, stdout: "", stderr: "" });
    expect((await client.inspect("leaves")).waiters).toBe(0);
  });

  test("takes no flag that was meant for the command", async () => {
    const folder = scratchFolder();
    writeFileSync(join(folder, "precious"), "");
    const { code, stderr } = await run("dashes", "rm", "-n", join(folder, "precious"));
    expect(code).toBe(64);
    expect(stderr).toContain("NAME -- COMMAND");
    expect(existsSync(join(folder, "precious"))).toBe(true);
  });

  test.for([
    [["--ttl", "soon", "x"], /--ttl.*such as/],
    [["-s", "--max-holders", "2", "x"], /--shared.*--max-holders/],
    [[""], /name/],
  ])("tells bad usage from a taken lock: %j", async ([args, message]) => {
    const { code, stderr } = await run(...args, "--", "true");
    expect(code).toBe(64);
    expect(stderr).toMatch(message);
  });
});
