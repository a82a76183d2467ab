// When `fenceline run` takes and frees its lock: nested runs, leftover processes and outages.
import { afterAll, describe, expect, test } from "vitest";
import { isAlive, startStack, stubbornPids, stubbornScript, untilWaiting } from "../../cli/support.js";
import { cliPath } from "../../framework/gateway.js";
import { freePort, Process, until } from "../../framework/processes.js";
import { TcpProxy } from "../../framework/proxy.js";

const { client, gateway } = await startStack();
afterAll(() => client.close());

/** Runs a bash script under `run`. In the script, `$RUN` is `fenceline run`. */
function start(flags, name, script) {
  const env = {
    PATH: process.env.PATH,
    FENCELINE_ADDRESS: gateway.address,
    RUN: `${cliPath} run`,
    stubbornScript,
  };
  const args = ["run", ...flags.split(" "), name, "--", "bash", "--norc", "-c", script];
  return new Process(cliPath, args, { env, stdio: "pipe" });
}

const holders = async (name) => (await client.inspect(name)).holders;

describe.concurrent("a run inside a run of the same lock", () => {
  const [one, two] = ["--max-holders=1", "--max-holders=2"];
  const modes = ["-x", "-s", two];
  const pairs = [
    ...modes.flatMap((outer) => modes.map((inner) => [outer, inner])),
    [one, two],
    [two, one],
    [one, "-s"],
  ];

  test.for(pairs)("%s around %s runs if they agree, and never hangs", async ([outer, inner]) => {
    const name = `pair:${outer}:${inner}`;
    const script = `for wait in -n ""; do $RUN ${inner} $wait ${name} -- true; echo "code $?"; done`;
    const child = start(outer, name, script);
    expect(await child.exited).toBe(0);
    const agree = ![outer, inner].includes("-x") && (inner === "-s" || ![outer, inner].includes(one));
    expect(child.output).toMatch(
      agree ? /^code 0\ncode 0\n$/ : /^code 1\n.*an enclosing run holds.*\ncode 64\n$/,
    );
  });

  /** Starts the outer reader, queues a writer, and only then lets the script go on. */
  async function aroundWriter(flags, name, script) {
    const child = start(flags, name, `echo "outer $FENCELINE_FENCING_TOKEN."; read -r; ${script}`);
    const [, token] = await child.printed(/outer (\d+)\./);
    const watched = [];
    const aliveAtGrant = client.withLock(name, { waitMs: 50_000 }, () => watched.filter(isAlive));
    await untilWaiting(client, name);
    child.child.stdin.write("\n");
    return { child, token, watched, aliveAtGrant };
  }

  test("readers pass a writer that waits for the outer one, at any depth", async () => {
    const script =
      "$RUN -s deep -- $RUN other -- env -i PATH=$PATH FENCELINE_ADDRESS=$FENCELINE_ADDRESS $RUN -s deep";
    const { child, token, aliveAtGrant } = await aroundWriter(
      "-s",
      "deep",
      `${script} -- printenv FENCELINE_FENCING_TOKEN`,
    );
    expect([await child.exited, child.output]).toEqual([0, `outer ${token}.\n${token}\n`]);
    await aliveAtGrant;
  });

  test("a semaphore doesn't queue behind a writer that waits for the outer run", async () => {
    const { child, aliveAtGrant } = await aroundWriter(two, "behind", `$RUN ${two} behind -- true`);
    expect(await child.exited).toBe(64);
    await aliveAtGrant;
  });

  // The inner run has another session, and its parent ends once the inner command runs.
  const escaped = (name) =>
    `(setsid $RUN -s ${name} -- sh -c "$stubbornScript" </dev/null & read -r); echo escaped; read -r`;

  test.for(["-s", "-so"])(
    "the writer waits for an inner reader that outlives the outer command: %s",
    async (flags) => {
      const name = `outlives:${flags}`;
      const { child, watched, aliveAtGrant } = await aroundWriter(
        flags,
        name,
        `${escaped(name)}; echo "ends $$."`,
      );
      const { pids } = await stubbornPids(child);
      watched.push(...pids);
      child.child.stdin.end();
      const [, outer] = await child.printed(/ends (\d+)\./);
      await until(() => !isAlive(Number(outer)), "the outer command to end");
      const [{ fencingToken, heldMs }] = await holders(name);
      const isStillHeld = (holder) => holder.fencingToken === fencingToken && holder.heldMs > heldMs + 6_000;
      await until(async () => (await holders(name)).some(isStillHeld), "longer than a leftover may run");
      expect(pids.filter(isAlive)).toEqual(pids);
      for (const pid of pids) process.kill(pid, "SIGKILL");
      expect(await aliveAtGrant).toEqual([]);
      expect(await child.exited).toBe(0);
    },
  );

  test.for(["revoked", "killed"])("an inner reader is dead in time if the outer one is %s", async (fate) => {
    const { child, token, watched, aliveAtGrant } = await aroundWriter("-s --ttl=8s", fate, escaped(fate));
    watched.push(...(await stubbornPids(child)).pids);
    child.child.stdin.write("\n");
    await child.printed(/escaped/);
    if (fate === "killed") child.child.kill("SIGKILL");
    else await client.forceRelease(fate, { fencingToken: Number(token) });
    expect(await aliveAtGrant).toEqual([]);
  });
});

describe.concurrent("what a command leaves running", () => {
  test("is stopped, with a message, and a reader behind it still gets its last line", async () => {
    const script = 'exec > >(cat; sleep 1; echo drained); timeout 60 sleep 60 & echo "pid $!."; exit 3';
    const child = start("-x", "daemon", script);
    const [, pid] = await child.printed(/pid (\d+)\./);
    expect(await client.withLock("daemon", () => isAlive(Number(pid)))).toBe(false);
    expect(await child.exited).toBe(3);
    expect(child.output).toMatch(new RegExp(`stopping timeout \\(pid ${pid}\\).*\ndrained\n$`));
  });

  test("is stopped at once after a SIGTERM that only the command got", async () => {
    const child = start("-x", "hurried", "(sleep 4; echo late) & echo ready; wait");
    await child.printed(/ready/);
    expect(await child.kill("SIGTERM")).toBe(143);
    expect(child.output).toMatch(/^ready\nfenceline: stopping .*\n$/);
  });

  test("goes on without the lock after -o", async () => {
    const child = start("-o", "freed", "sleep 60 >&- 2>&- & echo $!");
    expect(await child.exited).toBe(0);
    expect(await holders("freed")).toEqual([]);
    expect(isAlive(Number(child.output))).toBe(true);
    process.kill(Number(child.output));
  });

  test("is stopped when the lease is lost, even if it reads a pipe", async () => {
    const child = start("--ttl=8s", "lost", 'exec 3> >(exec sleep 50); echo "pid $!."');
    const [, pid] = await child.printed(/pid (\d+)\./);
    await client.forceRelease("lost", { fencingToken: (await holders("lost"))[0].fencingToken });
    expect(await client.withLock("lost", () => isAlive(Number(pid)))).toBe(false);
    expect(await child.exited).toBe(75);
  });
});

describe.concurrent("an explicit -w", () => {
  test.for(["10m", "2h"])("of %s lasts through an outage", async (wait) => {
    const name = `outage:${wait}`;
    const proxy = await TcpProxy.start(gateway.address);
    const lease = await client.acquire(name);
    const child = start(`--address=${proxy.address} -w ${wait}`, name, "echo ran");
    await untilWaiting(client, name);
    proxy.refuse();
    await child.printed(/trying until -w has passed/);
    await lease.release();
    proxy.heal();
    expect([await child.exited, child.output]).toEqual([0, expect.stringMatching(/\nran\n$/)]);
    await proxy.stop();
  });

  test("that ends in an outage doesn't pass for a taken lock", async () => {
    const child = start(`--address=127.0.0.1:${await freePort()} -E 0 -w 12`, "never", "echo ran");
    expect(await child.exited).toBe(69);
  });
});
