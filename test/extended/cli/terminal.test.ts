// `fenceline run` as typed into an interactive bash, on a real terminal that util-linux's `script` provides.
import { randomUUID } from "node:crypto";
import { symlinkSync } from "node:fs";
import { join } from "node:path";
import { afterAll, describe, expect, test } from "vitest";
import { isAlive, startStack, stubbornPids, stubbornScript, untilWaiting } from "../../cli/support.js";
import { cleanEnvironment, cliPath } from "../../framework/gateway.js";
import { Process, scratchFolder, until } from "../../framework/processes.js";

const [ctrlC, ctrlZ] = ["\x03", "\x1a"];
const { client, gateway } = await startStack();
afterAll(() => client.close());

/** Types a line, in which `$RUN` is `fenceline run` on a lock of its own, and `$JOB` is the script. */
function openTerminal(PATH, line, script) {
  const lock = randomUUID();
  const env = {
    FENCELINE_ADDRESS: gateway.address,
    RUN: `${process.execPath} ${cliPath} run ${lock}`,
    JOB: script,
  };
  const terminal = new Process(
    "script",
    ["-qfc", "PS1='prompt> ' exec bash --norc --noprofile -i", "/dev/null"],
    {
      env: { ...cleanEnvironment(), ...env, PATH, TERM: "dumb", HISTFILE: "" },
      stdio: "pipe",
    },
  );
  const type = (text) => terminal.child.stdin.write(text);
  type(`${line}\n`);
  /** The last exit code, from a shell that still has its terminal. */
  const status = async () => {
    type('echo "status=$?"\n');
    return Number((await terminal.printed(/status=(\d+)/))[1]);
  };
  return Object.assign(terminal, { lock, type, status });
}

const backAtPrompt = (terminal) => terminal.printed(/prompt> [\s\S]*prompt> /);
const holders = async (name) => (await client.inspect(name)).holders;
const ask = 'echo ready; read -r answer; echo "got $answer"';

// Debian's sh is dash, and Red Hat's and macOS's is bash. Each controls jobs in its own way.
describe.concurrent.each(["dash", "bash"])("at a terminal, where sh is %s", (shell) => {
  const folder = scratchFolder();
  symlinkSync(`/bin/${shell}`, join(folder, "sh"));
  const atTerminal = (line, script) => openTerminal(`${folder}:${process.env.PATH}`, line, script);

  test("the command reads its input and /dev/tty, and the script around it reads on afterwards", async () => {
    const line = `sh -c '$RUN -- sh -c "$JOB"; echo "code $?"; read -r last; echo "then $last"'`;
    const terminal = atTerminal(line, `${ask}; read -r password </dev/tty; echo "got $password" >&2; exit 3`);
    await terminal.printed(/ready/);
    terminal.type("one\ntwo\nthree\n");
    await terminal.printed(/then three/);
    expect(terminal.output).toMatch(/got one\r\ngot two\r\ncode 3\r\nthen three/);
  });

  test("the command reads its input in a pipeline too", async () => {
    const terminal = atTerminal('$RUN -- sh -c "$JOB" | cat', ask);
    await terminal.printed(/ready/);
    terminal.type("one\n");
    await terminal.printed(/got one/);
    await backAtPrompt(terminal);
    expect(await holders(terminal.lock)).toEqual([]);
  });

  test("a command in the background runs, and leaves the terminal to the shell", async () => {
    const terminal = atTerminal('$RUN -- sh -c "$JOB" &', "echo ready; exec sleep 60");
    await terminal.printed(/ready/);
    terminal.type("kill %1; wait %1\n");
    expect(await terminal.status()).toBe(143);
  });

  test.for([
    ["alone", ""],
    ["in a pipeline", "| cat"],
  ])("Ctrl-C ends the command and the script around it, and frees the lock: %s", async ([, pipe]) => {
    const line = `bash -c '$RUN -- sh -c "$JOB" ${pipe}; echo "went" on'`;
    const terminal = atTerminal(line, "echo ready; exec sleep 60");
    await terminal.printed(/ready/);
    terminal.type(ctrlC);
    await backAtPrompt(terminal);
    expect(await terminal.status()).toBe(130);
    expect(terminal.output).not.toContain("went on");
    expect(await holders(terminal.lock)).toEqual([]);
  });

  test.for([
    ["alone", ""],
    ["in a pipeline", "| cat"],
  ])("Ctrl-Z suspends neither the command nor its renewals: %s", async ([, pipe]) => {
    const script = `echo ready; sleep 6; echo "finished"`;
    const terminal = atTerminal(`$RUN --ttl 5s -- sh -c "$JOB" ${pipe}`, script);
    await terminal.printed(/ready/);
    terminal.type(ctrlZ);
    await terminal.printed(/finished/);
    await until(async () => (await holders(terminal.lock)).length === 0, "the release");
    expect(terminal.output).not.toContain("fenceline:");
  });

  test.for([
    ["alone", ""],
    ["in a pipeline", "| cat"],
  ])("a command that handles Ctrl-C gets it once, and goes on: %s", async ([, pipe]) => {
    const script = `exec >&2; trap 'echo caught' INT; sh -c 'echo ready; exec sleep 60'; sleep 1; echo finished`;
    const terminal = atTerminal(`$RUN -- sh -c "$JOB" ${pipe}`, script);
    await terminal.printed(/ready/);
    terminal.type(ctrlC);
    await terminal.printed(/finished/);
    expect(terminal.output.match(/caught/g)).toHaveLength(1);
  });

  test.for(["SIGKILL", "SIGSTOP"])(
    "after %s to fenceline the command dies in time, and the shell lives",
    async (signal) => {
      const terminal = atTerminal(`$RUN --ttl 5s -- sh -c "$JOB"`, stubbornScript);
      const { pids } = await stubbornPids(terminal);
      const aliveAtNextGrant = client.withLock(terminal.lock, () => pids.filter(isAlive));
      await untilWaiting(client, terminal.lock);
      const [{ owner }] = await holders(terminal.lock);
      process.kill(Number(owner.split(":").at(-1)), signal);
      expect(await aliveAtNextGrant).toEqual([]);
      expect(await terminal.status()).toBeGreaterThan(128);
    },
  );

  test("Ctrl-Z is undone for a command that suspends itself a moment later, as a pager does", async () => {
    // It waits for a line, not for the signal: the guard's SIGCONT discards a SIGTSTP that is still pending.
    const script = `trap '' TSTP; echo ready; read -r _; trap - TSTP; sleep 0.1; kill -TSTP $$; echo resumed; exit 5`;
    const terminal = atTerminal('$RUN -- sh -c "$JOB"', script);
    await terminal.printed(/ready/);
    terminal.type(`${ctrlZ}\n`);
    await terminal.printed(/resumed/);
    await backAtPrompt(terminal);
    expect(await terminal.status()).toBe(5);
  });

  test("a revoked command is killed, and the shell gets its terminal back", async () => {
    const terminal = atTerminal('$RUN --ttl 5s -- sh -c "$JOB"', stubbornScript);
    const { pids } = await stubbornPids(terminal);
    const [{ fencingToken }] = await holders(terminal.lock);
    await client.forceRelease(terminal.lock, { fencingToken });
    expect(await client.withLock(terminal.lock, () => pids.filter(isAlive))).toEqual([]);
    expect(await terminal.status()).toBe(75);
  });
});

test("top refreshes at a terminal until Ctrl-C", async () => {
  const terminal = openTerminal(process.env.PATH, `${process.execPath} ${cliPath} top refreshed:`, "");
  await terminal.printed(/No lock was held/);
  await client.acquire("refreshed:1");
  await terminal.printed(/refreshed:1 +0/);
  terminal.type(ctrlC);
  await backAtPrompt(terminal);
  expect(await terminal.status()).toBe(130);
  await terminal.kill();
});
