import { createHash } from "node:crypto";
import { chmodSync, cpSync, existsSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fail, readJson, run, say } from "./run.mjs";

const stamp = "dist/.sources";
/** The client is also built as CommonJS, for loaders that can't require an ES module, such as Jest's. */
const projects = ["tsconfig.json", "client/typescript/tsconfig.commonjs.json"];

export function isCompiled() {
  return existsSync(stamp) && readFileSync(stamp, "utf8") === fingerprint();
}

/** Compiles into dist/, and copies the files that are read at run time. */
export function compile() {
  say("building");
  const sources = fingerprint(); // Taken first, so that an edit during the build makes it stale.
  rmSync("dist", { recursive: true, force: true });
  for (const project of projects) {
    if (!run(process.execPath, "node_modules/typescript/bin/tsc", "--project", project))
      fail("the build failed");
  }
  for (const folder of ["proto/fenceline", "server/redis/lua"].filter(existsSync)) {
    cpSync(folder, `dist/${folder}`, { recursive: true });
  }
  for (const build of ["dist", "dist/commonjs"]) {
    cpSync("proto/grpc.cjs", `${build}/proto/grpc.cjs`);
    // With this marker, tsc refuses an ES5 target, and takes the two builds' clients for different types.
    for (const client of ["client", "testing/fake-client"]) {
      const types = `${build}/client/typescript/${client}.d.ts`;
      writeFileSync(types, readFileSync(types, "utf8").replace("#private;", ""));
    }
  }
  writeFileSync("dist/commonjs/package.json", '{ "type": "commonjs", "sideEffects": false }\n');
  addLauncher("dist/cli/main.js");
  writeFileSync(stamp, sources);
}

/** The file is then a shell script that starts Node on itself, and still a module that Node can run. */
function addLauncher(program) {
  const launcher = readFileSync("cli/launcher.sh", "utf8").replace("\n", '\n":" /*\n');
  writeFileSync(program, `${launcher}*/\n${readFileSync(program, "utf8")}`);
  chmodSync(program, 0o755);
}

/** Hashes the contents, since file times miss a deleted source and change with every checkout. */
function fingerprint() {
  const sources = readJson("tsconfig.json")
    .include.filter(existsSync)
    .flatMap((folder) => readdirSync(folder, { recursive: true }).map((file) => join(folder, file)))
    .filter((file) => /\.([cm]?ts|cjs|lua|proto|sh)$/.test(file) && existsSync(file));
  const hash = createHash("sha256");
  for (const file of ["package-lock.json", ...projects, "scripts/steps/compile.mjs", ...sources.sort()]) {
    hash.update(`\0${file}\0`).update(readFileSync(file));
  }
  return hash.digest("hex");
}
