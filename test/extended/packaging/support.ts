import { execFileSync } from "node:child_process";
import {
  cpSync,
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { homedir } from "node:os";
import { dirname, join } from "node:path";
import { cleanEnvironment, projectRoot } from "../../framework/gateway.js";
import { Process, scratchFolder } from "../../framework/processes.js";

export const { version } = JSON.parse(readFileSync(join(projectRoot, "package.json"), "utf8"));

/** A user's shell has none of what `npm run` passes down, such as the checkout's own programs. */
export function userEnvironment() {
  const passedDown = /^(npm_(package|lifecycle|command|config_(local_|global_)?prefix)|NODE_(ENV|PATH)$)/;
  const variables = Object.entries(cleanEnvironment()).filter(([name]) => !passedDown.test(name));
  const PATH = process.env.PATH.split(":")
    .filter((folder) => !folder.includes("node_modules"))
    .join(":");
  return { ...Object.fromEntries(variables), PATH, npm_config_prefer_offline: "true" };
}

/** Gives the output of a program that must succeed. */
export async function succeed(cwd, program, args, env = {}) {
  const child = new Process(program, args, { cwd, env: { ...userEnvironment(), ...env } });
  await child.succeeded(`${program} ${args.join(" ")}`);
  return child.output;
}

/** A git repository of today's files, committed or not, with nothing installed or built. */
export function freshClone(name = "fenceline") {
  const clone = join(scratchFolder(), name);
  const git = (cwd, ...args) => execFileSync("git", args, { cwd, encoding: "utf8" });
  const files = git(projectRoot, "ls-files", "-z", "--cached", "--others", "--exclude-standard").split("\0");
  for (const file of files.filter((file) => file && existsSync(join(projectRoot, file)))) {
    cpSync(join(projectRoot, file), join(clone, file));
  }
  git(clone, "init", "--quiet", "--initial-branch=main");
  git(clone, "add", ".");
  git(
    clone,
    "-c",
    "user.name=test",
    "-c",
    "user.email=test@localhost",
    "commit",
    "--no-gpg-sign",
    "-qm",
    "Test",
  );
  return clone;
}

export function writeFiles(folder, files) {
  for (const [path, text] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, path)), { recursive: true });
    writeFileSync(join(folder, path), text);
  }
}

export function editFile(folder, path, change) {
  writeFileSync(join(folder, path), change(readFileSync(join(folder, path), "utf8")));
}

/** Variables with which Maven and Composer find Fenceline only where a test's own commands put it. */
export function withoutInstalledCopies() {
  const [home, downloads] = [scratchFolder(), join(homedir(), ".m2/repository")];
  writeFiles(home, { "config.json": '{ "repositories": { "packagist": false } }' });
  mkdirSync(join(home, "maven"));
  for (const group of existsSync(downloads) ? readdirSync(downloads) : []) {
    if (group !== "dev") symlinkSync(join(downloads, group), join(home, "maven", group));
  }
  return {
    COMPOSER_HOME: home,
    COMPOSER_ALLOW_SUPERUSER: "1",
    MAVEN_OPTS: `${process.env.MAVEN_OPTS ?? ""} -Dmaven.repo.local=${home}/maven`,
  };
}
