// `npm run release`: builds into release/ all that a registry would get. It publishes nothing.
import { execFileSync } from "node:child_process";
import { cpSync, mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { pathToFileURL } from "node:url";
import { fail, readJson, run, say } from "./steps/run.mjs";

const { version } = readJson("package.json");

function must(program, ...args) {
  if (!run(program, ...args)) fail(`the release needs ${program}, and it failed or is missing`);
}

const git = (...args) => execFileSync("git", args, { encoding: "utf8" }).trim();

/** Each writes to an empty folder, in the form that its package manager can install from. */
const parts = {
  npm(out) {
    must("npm", "pack", "--loglevel=warn", "--pack-destination", out, ".", "./client/npm");
  },
  maven(out) {
    const flags = [
      "-Dmaven.test.skip",
      "-Dmaven.install.skip",
      `-Dproject.build.outputTimestamp=${process.env.SOURCE_DATE_EPOCH}`,
      `-DaltDeploymentRepository=release::${pathToFileURL(out)}`,
    ];
    must("mvn", "--batch-mode", "--quiet", "--file", "client/java", "-Prelease", ...flags, "deploy");
  },
  composer(out) {
    // Rules for `export-ignore` would do this too, but would cut every other archive of the repository.
    const files = ["composer.json", "autoload.php", "README.md", "src"];
    const archive = join(out, `fenceline-client-${version}.zip`);
    must("git", "-C", "client/php", "archive", "--add-file=../../LICENSE", "-o", archive, "HEAD", ...files);
  },
  python(out) {
    cpSync("LICENSE", "client/python/LICENSE");
    must("python3", "-m", "pip", "wheel", "--quiet", "--no-deps", "--wheel-dir", out, "./client/python");
  },
  go(out) {
    const versions = join(out, "fenceline.dev/client/go/@v");
    const file = (extension) => join(versions, `v${version}.${extension}`);
    cpSync("client/go/go.mod", file("mod"));
    const info = { Version: `v${version}`, Time: git("log", "-1", "--format=%cI") };
    writeFileSync(file("info"), JSON.stringify(info));
    writeFileSync(join(versions, "list"), `v${version}\n`);
    must("go", "-C", "scripts/go-module", "run", ".", process.cwd(), `v${version}`, file("zip"));
  },
};

const asked = process.argv.slice(2).map((name) => name.toLowerCase());
const unknown = asked.find((name) => !Object.hasOwn(parts, name));
if (unknown !== undefined) fail(`"${unknown}" isn't one of ${Object.keys(parts).join(", ")}`);
if (!run(process.execPath, "scripts/version.mjs", "--check")) process.exit(1);
const changes = git("status", "--porcelain", "--untracked-files=no");
if (changes) fail(`a release is built from a commit, so commit or stash these first:\n${changes}`);

// In a clone of its own, so that no file of an earlier build gets in.
const release = resolve("release");
const scratch = mkdtempSync(join(tmpdir(), "fenceline-release-"));
process.once("exit", () => rmSync(scratch, { recursive: true, force: true }));
must("git", "-c", "advice.detachedHead=false", "clone", "--quiet", ".", join(scratch, "clone"));
process.chdir(join(scratch, "clone"));
process.env.SOURCE_DATE_EPOCH = git("log", "-1", "--format=%ct");

for (const name of asked.length > 0 ? new Set(asked) : Object.keys(parts)) {
  const [out, destination] = [join(scratch, name), join(release, name)];
  rmSync(destination, { recursive: true, force: true });
  mkdirSync(out);
  parts[name](out);
  cpSync(out, destination, { recursive: true });
  say(`built ${version} in release/${name}`);
}
