// The npm packages, in the ways that Node projects load them.
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { freePorts, logged, startStack } from "../../cli/support.js";
import { projectRoot } from "../../framework/gateway.js";
import { Process, scratchFolder } from "../../framework/processes.js";
import { example } from "../../framework/vitest/markdown.js";
import { freshClone, succeed, userEnvironment, version } from "./support.js";

const program = (name) => `
import { type Lease, LockClient, LockError } from "${name}";
import { FakeLockClient } from "${name}/testing";
${name === "fenceline" ? `import { LockServiceStub } from "fenceline"; LockServiceStub.service.Acquire.path;` : ""}

async function main(): Promise<void> {
  const locks = new LockClient();
  const token: number = await locks.withLock("stock:mi11", (lease: Lease) => lease.fencingToken);
  // @ts-expect-error An untyped import would let this through.
  const error = await locks.acquire("stock:mi11", { ttlMs: "long" }).catch((error: unknown) => error);
  const fake: LockClient = new FakeLockClient();
  console.log(token > 0, error instanceof LockError);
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

const clone = freshClone();
const { gateway, client } = await startStack();
const env = { FENCELINE_ADDRESS: gateway.address };
beforeAll(() => succeed(clone, "npm", ["run", "release", "--", "npm"]), 300_000);
afterAll(() => client.close());

describe.concurrent.each([
  ["fenceline", "the release", `npm install ../fenceline/release/npm/fenceline-${version}.tgz`],
  ["fenceline", "git", example("docs/installing.md", "npm install git+", gateway.address)],
  ["fenceline-client", "the release", `npm install ../fenceline/release/npm/fenceline-client-${version}.tgz`],
])("%s from %s", (name, source, install) => {
  const app = scratchFolder(dirname(clone));
  const fenceline = join(app, "node_modules/.bin/fenceline");
  const isTarball = source === "the release";
  let installed: string[];

  beforeAll(async () => {
    writeFileSync(join(app, "package.json"), "{}");
    await succeed(app, "sh", ["-c", install]);
    installed = Object.keys(JSON.parse(readFileSync(join(app, "package-lock.json"), "utf8")).packages);
    if (isTarball) await succeed(app, "npm", ["install", ...toolchains]);
  }, 300_000);

  test.runIf(name === "fenceline")("the command serves, and runs a command under a lock", async () => {
    const args = ["serve", ...freePorts, "--data-dir", scratchFolder()];
    const served = new Process(fenceline, args, { cwd: app, env: userEnvironment() });
    const own = { FENCELINE_ADDRESS: (await logged(served, "listening")).address };
    expect(await succeed(app, fenceline, ["run", "job", "--", fenceline, "list", "job"], own)).toMatch(
      /^job +exclusive/m,
    );
  });

  test.runIf(name === "fenceline-client")("it brings only protobufjs, and what that needs", () => {
    const ofProtobuf = /^$|\/(protobufjs|@protobufjs\/\w+|long|@types\/node|undici-types)$/;
    expect(installed.filter((path) => !ofProtobuf.test(path))).toEqual(["node_modules/fenceline-client"]);
  });

  test.for([
    ["esm.mts", "nodenext", "esm.mjs"],
    ["commonjs.cts", "node16", "commonjs.cjs"],
  ])("%s compiles against the client's types, and takes a lock", async ([file, module, compiled]) => {
    writeFileSync(join(app, file), program(name));
    const tsc = join(projectRoot, "node_modules/.bin/tsc");
    await succeed(app, tsc, ["--strict", "--module", module, "--target", "es2017", "--types", "node", file]);
    expect(await succeed(app, process.execPath, [compiled], env)).toBe("true true\ntrue\n");
  });

  test.runIf(isTarball).for([
    ["cjs", `import { LockClient, LockError } from "${name}";`],
    ["esm", `import { LockClient, LockError } from "${name}";`],
    ["esm", `const { LockClient, LockError } = await import("${name}");`],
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
       const { LockClient, LockError } = require("${name}");
       test("lock", async () => { ${takeLock} expect(result).toBe("true,BUSY"); }, 30_000);
       test("fake", async () => {
         const locks = new (require("${name}/testing").FakeLockClient)();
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
      const required = require("${name}").LockError;
      class Special extends required {}
      import("${name}").then(({ LockError: imported }) => console.log(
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
      await import("${name}");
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
      /\/dist\/(server|cli|client\/typescript\/testing)\/|\/(ioredis|pino|prom-client|commander|grpc-health-check|@grpc)\//;
    expect(loaded.filter((url) => ofTheServer.test(url))).toEqual([]);
  });

  test("the package has no set-up scripts, tests or benchmarks", () => {
    for (const path of ["scripts", "test", "dist/testbed", "dist/bench", "dist/faults"]) {
      expect(existsSync(join(app, "node_modules", name, path)), path).toBe(false);
    }
  });
});
