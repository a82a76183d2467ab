// package.json has the version. This copies it to every other place that states it, for `npm version`.
// With --check, it changes nothing, and fails if one of those places differs.
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fail, readJson } from "./steps/run.mjs";

const { version } = readJson("package.json");
if (!/^\d+\.\d+\.\d+$/.test(version)) fail(`only X.Y.Z means the same to every registry, not ${version}`);

/** What stands before a version of ours. */
const leads = [
  /"name": "fenceline(-client|\/client)?",\s+"version": "/,
  /name = "fenceline"\s+version = "/,
  /<artifactId>fenceline-[a-z-]+<\/artifactId>\s*<version>/,
  /fenceline\.dev\/client\/go[ @]v/,
  /fenceline(-client|\/client)?(-|:|==)/, // An archive, an image, or an install command.
  /newName: \S+\/fenceline\b.*\s+newTag: /,
];
const stated = new RegExp(`(?<=${leads.map(({ source }) => source).join("|")})\\d+\\.\\d+\\.\\d+`, "g");
const manifests = [
  "package-lock.json",
  "composer.json",
  "client/npm/package.json",
  "client/php/composer.json",
  "client/python/pyproject.toml",
  "client/java/pom.xml",
];

function filesIn(folder) {
  return readdirSync(folder, { withFileTypes: true }).flatMap((entry) => {
    const path = join(folder, entry.name);
    if (!entry.isDirectory()) return /\.(json|md|mod|toml|xml|yaml)$/.test(path) ? [path] : [];
    return /^(\..*|node_modules|dist|target|vendor|release)$/.test(entry.name) ? [] : filesIn(path);
  });
}

const wrong = manifests.filter((file) => !readFileSync(file, "utf8").match(stated));
for (const file of filesIn(".").filter((file) => file !== "CHANGELOG.md")) {
  const text = readFileSync(file, "utf8");
  const corrected = text.replace(stated, version);
  if (corrected === text) continue;
  if (process.argv.includes("--check")) wrong.push(file);
  else writeFileSync(file, corrected);
}
if (/^## (\S+)/m.exec(readFileSync("CHANGELOG.md", "utf8"))?.[1] !== version) wrong.push("CHANGELOG.md");
if (wrong.length > 0) fail(`package.json has the version ${version}, but these don't: ${wrong.join(", ")}`);
