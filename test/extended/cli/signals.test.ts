// Who gets a signal, and how often, under `fenceline run` and under the real flock(1).
import { afterAll, describe, expect, test } from "vitest";
import { forwardedSignals } from "../../../cli/run/guard-protocol.js";
import { lineage, listProcesses, signalIfAlive } from "../../../cli/run/processes.js";
import { isAlive, startStack } from "../../cli/support.js";
import { cliPath } from "../../framework/gateway.js";
import { Process, scratchFolder, until } from "../../framework/processes.js";

const { client, gateway } = await startStack();
afterAll(() => client.close());
const env = { PATH: process.env.PATH, FENCELINE_ADDRESS: gateway.address };
const names = forwardedSignals.map((signal) => signal.slice(3));

/** A command and its worker. Each prints the signals that it gets, until its input ends. */
const service = `
  $| = 1; $role = fork ? "command" : "worker";
  for $name (qw(${names.join(" ")} RTMIN)) { my $own = $name; $SIG{$own} = sub { print "$role $own\\n" } }
  print "$role is ready\\n";
  vec($input, 0, 1) = 1; 1 until select($ready = $input, undef, undef, 0.05) > 0;
  wait`;

async function startService(words) {
  // Descriptor 3 stays open when Node closes the standard input of a flock that has died.
  const line = ["-c", 'ulimit -c 0; exec "$@" <&3', "sh", ...words, "perl", "-e", service];
  const child = new Process("sh", line, { env, stdio: ["ignore", "pipe", "pipe", "pipe"], detached: true });
  await Promise.all([child.printed(/command is ready/), child.printed(/worker is ready/)]);
  const { pid } = child.child;
  const all = listProcesses();
  const pids = all.filter((each) => lineage(each.pid, all).some((one) => one.pid === pid)).map((e) => e.pid);
  const targets = { alone: [pid], group: [-pid], everyone: pids };
  const send = (reach, signal) => targets[reach].map((target) => signalIfAlive(target, signal));
  const end = async () => {
    child.child.stdio[3].end();
    const code = await child.exited;
    return { code, lines: child.output.split("\n").filter((line) => /^\w+ [A-Z]/.test(line)) };
  };
  return { child, pids, send, end };
}

const fenceline = (name) => [cliPath, "run", name, "--"];

async function sendEach(words, reach, roles) {
  const { child, send, end } = await startService(words);
  for (const name of names) {
    send(reach, `SIG${name}`);
    for (const role of roles) await child.printed(new RegExp(`^${role} ${name}$`, "m"));
  }
  if (words.includes(cliPath)) {
    // Signals are passed on in order, so any second copy comes before this one.
    child.child.kill("SIGHUP");
    await child.printed(/command HUP[\s\S]*command HUP\n$/);
  }
  const { code, lines } = await end();
  return { code, lines: (words.includes(cliPath) ? lines.slice(0, -1) : lines).sort() };
}

const onceEach = (roles) => roles.flatMap((role) => names.map((name) => `${role} ${name}`)).sort();

describe.concurrent.each([
  ["one run", (name) => fenceline(name)],
  ["nested runs", (name) => [...fenceline(`outer:${name}`), ...fenceline(`inner:${name}`)]],
])("under %s", (_, wordsFor) => {
  test("a signal to run alone reaches the command once, and not its workers", async () => {
    const lines = onceEach(["command"]);
    expect(await sendEach(wordsFor("alone"), "alone", ["command"])).toEqual({ code: 0, lines });
  });

  test.for(["group", "everyone"])(
    "a signal to %s reaches each process once, as under flock",
    async (reach) => {
      const roles = ["command", "worker"];
      const { lines } = await sendEach(["flock", scratchFolder()], reach, roles);
      expect(lines).toEqual(onceEach(roles));
      expect(await sendEach(wordsFor(reach), reach, roles)).toEqual({ code: 0, lines });
    },
  );
});

test.concurrent.for([
  ["alone", 34],
  ["everyone", 34],
  ["group", "SIGKILL"],
])("a signal that ends run (%s, %s) ends a command that would outlive it", async ([reach, signal]) => {
  const { child, pids, send } = await startService(fenceline(`fatal:${reach}`));
  send(reach, signal);
  await until(() => !pids.some(isAlive), "every process to die");
  await child.printed(/fenceline: killed the command/);
});

test.concurrent("under nohup, a hang-up of the group still reaches a command that asks for it", async () => {
  const { child, send, end } = await startService(["nohup", ...fenceline("nohup")]);
  send("group", "SIGHUP");
  await Promise.all([child.printed(/command HUP/), child.printed(/worker HUP/)]);
  expect((await end()).code).toBe(0);
});
