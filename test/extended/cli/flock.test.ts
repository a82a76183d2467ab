// `fenceline run` beside the real flock(1): the command must see the same under both.
import { execFile } from "node:child_process";
import { readFileSync } from "node:fs";
import { afterAll, describe, expect, test } from "vitest";
import { startStack, untilWaiting } from "../../cli/support.js";
import { cliPath } from "../../framework/gateway.js";
import { Process, scratchFolder } from "../../framework/processes.js";

const { client, gateway } = await startStack();
afterAll(() => client.close());
const env = { PATH: process.env.PATH, FENCELINE_ADDRESS: gateway.address };
let locks = 0;

/** Runs a bash script in an empty folder, where "$@" is the program that takes a lock. */
function bash(script, words) {
  return new Promise((resolve) => {
    const options = { env, cwd: scratchFolder(), encoding: "latin1", maxBuffer: 2 ** 24 } as const;
    // Bash reads ~/.bashrc if its input is a socket.
    const line = `exec </dev/null; ${script}`;
    execFile("bash", ["--norc", "-c", line, "bash", ...words], options, (error, stdout, stderr) =>
      resolve({ code: error?.code ?? 0, stdout, stderr }),
    );
  });
}

async function expectSameAsFlock(script, expected, fenceline = [cliPath]) {
  const [theirs, ours] = await Promise.all([
    bash(script, ["/usr/bin/flock", "-o", "."]),
    bash(script, [...fenceline, "run", `lock:${locks++}`, "--"]),
  ]);
  expect(theirs.stdout).toMatch(expected);
  expect(ours).toEqual(theirs);
}

const signals = "grep -E '^Sig(Ign|Blk)' /proc/self/status";
const everyByte = `$'${Array.from({ length: 255 }, (_, byte) => `\\x${(byte + 1).toString(16).padStart(2, "0")}`).join("")}'`;
const printEnvironment = "cat /proc/self/environ | grep -zv ^FENCELINE_FENCING_TOKEN=";
const oddVariables = `-i "PATH=$PATH" FENCELINE_ADDRESS=" $FENCELINE_ADDRESS" FENCELINE_TLS=off z=1 a.b-c=2 'BASH_FUNC_f%%=() { :; }' \
  IFS=x PWD=/nowhere OPTIND=7 EMPTY= S0=s V0=v parts=p $'caf\\xe9=1' BYTES=${everyByte} BIG=$(printf %0120000d 0)`;
const descriptors = `"$@" bash -c 'echo 3 >&3; echo 9 >&9; echo 200 >&200; cat <&12; ls /proc/$$/fd; :' \
  3>>log 4</dev/null 9>&1 200>>log 12< <(echo piped); cat log`;
const modes = "grep -h flags /proc/self/fdinfo/0 /proc/self/fdinfo/1 /proc/self/fdinfo/2";
const nonBlocking = "perl -MFcntl -e 'fcntl($_, F_SETFL, O_NONBLOCK) for STDIN, STDOUT; exec @ARGV'";

describe.concurrent("the command inherits, as under flock,", () => {
  test.for([
    [
      "ignored and blocked signals",
      `env --ignore-signal=HUP,QUIT,PIPE,RTMIN+3 --block-signal=USR1,TERM,RTMIN+2 "$@" ${signals}`,
      /SigBlk:.*4200\nSigIgn:.*1005\n/,
    ],
    ["every descriptor, and no other", descriptors, /^9\npiped\n0\n1\n.*\n3\n200\n$/s],
    [
      "closed descriptors, its limits and its umask",
      `umask 057; ulimit -Sn 99; "$@" bash -c 'ls /proc/$$/fd; umask; cat /proc/$$/limits' <&- 2>&-`,
      /^1\n.*0057\n.*open files +99 /s,
    ],
    ["any variable, in order", `env ${oddVariables} "$@" ${printEnvironment}`, "\0a.b-c=2\0"],
    [
      "the variables that Node reads",
      `env -u PWD NODE_OPTIONS='--require ./missing' NODE_DEBUG=net NODE_CHANNEL_FD=9 NODE_V8_COVERAGE=c "$@" ${printEnvironment}; ls`,
      "NODE_OPTIONS",
    ],
    [
      "any argument, for a program of any name",
      `ln -s /bin/cat $'a=\\xff'; "$@" ./$'a=\\xff' /proc/self/cmdline -- ${everyByte} '' $(seq 3000) 2>/dev/null`,
      "./a=\xff\0/proc/self/cmdline\0--\0\x01\x02",
    ],
    ["non-blocking descriptors", `: | ${nonBlocking} "$@" ${modes} | cat`, /04000\n.*04001\n/],
  ])("%s", ([, script, expected]) => expectSameAsFlock(script, expected));

  test("descriptors and variables also if Node is started directly", () =>
    expectSameAsFlock(`${descriptors}; env ${oddVariables} "$@" ${printEnvironment}`, "a.b-c", [
      process.execPath,
      cliPath,
    ]));
});

describe.concurrent("as under flock,", () => {
  const slowly = 'while read -r line; do sleep 0.35; echo "$line"; done';
  test.for([
    ["a slow reader gets all the output", `"$@" bash -c 'exec > >(${slowly}); seq 20' | cat`, /\n20\n$/],
    ["a file's name can be a reader", `"$@" bash -c 'seq 3 | tee >(sleep 6; tac) >/dev/null' | cat`, "3\n2"],
    [
      "a background job finishes",
      `"$@" sh -c '(sleep 2; echo late) & exit 3' | cat; echo $PIPESTATUS`,
      "late\n3",
    ],
    ["a closed pipe ends the command", `"$@" yes | head -1; echo $PIPESTATUS`, "y\n141"],
    ["the command's own 126 and 127 pass", `for n in 126 127; do "$@" sh -c "exit $n"; echo $?; done`, "127"],
    [
      "a signal's exit code is 128 + N",
      `ulimit -c 0; for s in INT KILL SEGV RTMIN RTMAX; do "$@" bash -c "kill -$s \\$\\$"; echo $?; done`,
      "130\n137\n139\n162\n192",
    ],
    [
      "a daemon that has left its session lives on",
      `"$@" sh -c 'mkfifo up; setsid -f sh -c "echo \\$\\$ >up; exec sleep 60" >&- 2>&-; cat up' >pid
       grep -c sleep /proc/$(cat pid)/cmdline; kill $(cat pid)`,
      "1",
    ],
  ])("%s", ([, script, expected]) => expectSameAsFlock(script, expected));
});

test.concurrent("fenceline's own messages leave a shared pipe blocking", async () => {
  await client.acquire("pipe");
  const child = new Process(cliPath, ["run", "--verbose", "pipe", "--", "true"], { env });
  await child.printed(/asking for/);
  expect(readFileSync(`/proc/${child.child.pid}/fdinfo/2`, "utf8")).toMatch(/^flags:\s*0(200000)?2$/m);
  await child.kill();
});

test.concurrent("a mode that the command sets outlasts fenceline, as under flock", () =>
  expectSameAsFlock(`: | { "$@" ${nonBlocking} true; ${modes}; }`, /^flags:\s*04000\n/));

test.concurrent("under nohup, a hang-up ends neither the wait nor the command", async () => {
  const lease = await client.acquire("nohup");
  const args = [cliPath, "run", "nohup", "--", "sh", "-c", "echo in; cat; echo done"];
  const child = new Process("nohup", args, { env, stdio: "pipe", detached: true });
  await untilWaiting(client, "nohup");
  process.kill(-child.child.pid, "SIGHUP");
  await lease.release();
  await child.printed(/^in$/m);
  process.kill(-child.child.pid, "SIGHUP");
  child.child.stdin.end();
  expect([await child.exited, child.output]).toEqual([0, "in\ndone\n"]);
});

describe.concurrent("flock's flags", () => {
  test.for([
    [`-s -x -o --nb -E 7 $read -c true`, 7],
    [`-e -s --nonblocking -w 5 $read --command 'exit 3'`, 3],
    [`--exclusive --timeout=0.1 $read -c true`, 1],
    [`free -c $'echo $0 \\xff; kill $$'`, 143],
  ])("%s", async ([flags, code]) => {
    // Each case has its own lock, since one case's waiting writer would keep another's reader out.
    const { name } = await client.acquire(`read:${locks++}`, { mode: "shared" });
    const script = `export SHELL=/bin/bash; read=${name}; exec 5>$read; flock -s 5; "$@" ${flags}`;
    const [theirs, ours] = await Promise.all([bash(script, ["flock"]), bash(script, [cliPath, "run"])]);
    expect(ours).toEqual({ ...theirs, code });
  });

  test.for([
    [`"$@" -F x -- true`, /-F can't work/],
    [`"$@" -u x -- true`, /-u can't work/],
    [`"$@" $'caf\\xe9' -- true`, /must be UTF-8/],
    [`: | ${nonBlocking} "$@" x -- true 3<&0 4<&0 5<&0 6<&0 7<&0 8<&0 9<&0`, /cannot pass on a non-blocking/],
  ])("%s is refused with a reason", async ([script, reason]) => {
    expect(await bash(script, [cliPath, "run"])).toMatchObject({
      code: 64,
      stderr: expect.stringMatching(reason),
    });
  });
});
