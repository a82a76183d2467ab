import { existsSync, readdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { beforeAll, describe, expect, test } from "vitest";
import { freePorts, logged } from "../../cli/support.js";
import { projectRoot } from "../../framework/gateway.js";
import { Process, scratchFolder } from "../../framework/processes.js";
import { freshClone, succeed, userEnvironment } from "./support.js";

const program = `
import { type Lease, LockClient, LockError, LockServiceStub } from "fenceline";
import { FakeLockClient } from "fenceline/testing";

async function main(): Promise<void> {
  const locks = new LockClient();
  const token: number = await locks.withLock("stock:mi11", (lease: Lease) => lease.fencingToken);
  // @ts-expect-error An untyped import would let this through.
  const error = await locks.acquire("stock:mi11", { ttlMs: "long" }).catch((error: unknown) => error);
  const fake: LockClient = new FakeLockClient();
  console.log(token > 0, error instanceof LockError, "Acquire" in LockServiceStub.service);
  console.log(await fake.withLock("stock:mi11", () => fake instanceof LockClient));
  await locks.close();
}
void main();
`;

const takeLock = `
  const locks = new LockClient();
  const name = "toolchain:" + Math.random();
  const busy = await locks.withLock(name, undefined, () => locks.acquire(name, { waitMs: 0 }).catch((e) => e));
  await locks.close();
  const result = [busy instanceof LockError, busy.code].join();`;

let bundles = 0;
const toolchains = ["esbuild@0.28.2", "jest@30.5.2"];

const sources = {
  "npm pack": async () => {
    const [clone, destination] = [freshClone(), scratchFolder()];
    await succeed(clone, "npm", ["pack", "--pack-destination", destination]);
    return join(destination, readdirSync(destination)[0]);
  },
  "a git URL": async () => `git+file://${freshClone()}`,
};

describe.concurrent.each(Object.keys(sources))("installed from %s", (source) => {
  const app = scratchFolder();
  const fenceline = join(app, "node_modules/.bin/fenceline");
  const isTarball = source === "npm pack";
  const env = { FENCELINE_ADDRESS: "" };

  beforeAll(async () => {
    writeFileSync(join(app, "package.json"), "{}");
    await succeed(app, "npm", ["install", await sources[source](), ...(isTarball ? toolchains : [])]);
    const args = ["serve", ...freePorts, "--data-dir", scratchFolder()];
    const gateway = new Process(fenceline, args, { cwd: app, env: userEnvironment() });
    env.FENCELINE_ADDRESS = (await logged(gateway, "listening")).address;
  }, 300_000);

  test("the command serves, and runs a command under a lock", async () => {
    expect(await succeed(app, fenceline, ["run", "job", "--", fenceline, "list", "job"], env)).toMatch(
      /^job +exclusive/m,
    );
  });

  test.for([
    ["esm.mts", "nodenext", "esm.mjs"],
    ["commonjs.cts", "node16", "commonjs.cjs"],
  ])("%s compiles against the client's types, and takes a lock", async ([file, module, compiled]) => {
    writeFileSync(join(app, file), program);
    const tsc = join(projectRoot, "node_modules/.bin/tsc");
    await succeed(app, tsc, ["--strict", "--module", module, "--target", "es2017", "--types", "node", file]);
    expect(await succeed(app, process.execPath, [compiled], env)).toBe("true true true\ntrue\n");
  });

  test.runIf(isTarball).for([
    ["cjs", 'import { LockClient, LockError } from "fenceline";'],
    ["esm", 'import { LockClient, LockError } from "fenceline";'],
    ["esm", 'const { LockClient, LockError } = await import("fenceline");'],
  ])("a minified %s bundle takes a lock, with no other file: %s", async ([format, imports]) => {
    const [entry, bundle] = [
      `entry${++bundles}.mjs`,
      join(scratchFolder(), format === "esm" ? "app.mjs" : "app.js"),
    ];
    writeFileSync(join(app, entry), `${imports} (async () => { ${takeLock} console.log(result); })();`);
    const flags = ["--bundle", "--platform=node", "--minify", `--format=${format}`, `--outfile=${bundle}`];
    await succeed(app, join(app, "node_modules/.bin/esbuild"), [entry, ...flags]);
    expect(await succeed(dirname(bundle), process.execPath, [bundle], env)).toBe("true,BUSY\n");
  });

  test.runIf(isTarball)("Jest tests take a real lock and a fake one, with fake timers", async () => {
    writeFileSync(
      join(app, "lock.test.js"),
      `jest.useFakeTimers();
       const { LockClient, LockError } = require("fenceline");
       test("lock", async () => { ${takeLock} expect(result).toBe("true,BUSY"); }, 30_000);
       test("fake", async () => {
         const locks = new (require("fenceline/testing").FakeLockClient)();
         const work = locks.withLock("a", () => new Promise((resolve) => setTimeout(resolve, 60_000)));
         const lost = expect(work).rejects.toMatchObject({ code: "LOST" });
         await locks.takeAway("a");
         await jest.advanceTimersByTimeAsync(60_000);
         await lost;
       });`,
    );
    expect(await succeed(app, join(app, "node_modules/.bin/jest"), [], env)).toMatch(/Tests: .*2 passed/);
  });

  test.runIf(isTarball)("an error of either build is a LockError to the other", async () => {
    const both = `
      const required = require("fenceline").LockError;
      class Special extends required {}
      import("fenceline").then(({ LockError: imported }) => console.log(
        required === imported,
        new required("LOST", "") instanceof imported,
        new imported("LOST", "") instanceof required,
        [new Error(), null].some((other) => other instanceof required),
        new imported("LOST", "") instanceof Special));`;
    expect(await succeed(app, process.execPath, ["-e", both])).toBe("false true true false false\n");
  });

  test("importing the client loads nothing of the server or the fake, and no gRPC library", async () => {
    // The debugger is told of every script, whichever loader ran it.
    const listScripts = `
      import { Session } from "node:inspector";
      await import("fenceline");
      const session = new Session();
      session.connect();
      session.on("Debugger.scriptParsed", ({ params }) => console.log(params.url));
      session.post("Debugger.enable");`;
    const loaded = (await succeed(app, process.execPath, ["--input-type=module", "-e", listScripts])).split(
      "\n",
    );
    expect(loaded.some((url) => url.endsWith("/dist/client/typescript/client.js"))).toBe(true);
    expect(loaded.some((url) => url.includes("/protobufjs/"))).toBe(true);
    const ofTheServer =
      /fenceline\/dist\/(server|cli|client\/typescript\/testing)\/|\/(ioredis|pino|prom-client|commander|grpc-health-check|@grpc)\//;
    expect(loaded.filter((url) => ofTheServer.test(url))).toEqual([]);
  });

  test("the package has no set-up scripts, tests or benchmarks", () => {
    for (const path of ["scripts", "test", "dist/testbed", "dist/bench", "dist/faults"]) {
      expect(existsSync(join(app, "node_modules/fenceline", path)), path).toBe(false);
    }
  });
});
