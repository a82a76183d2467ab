// Builds a release in a fresh clone. Projects beside it then install it with the docs' own commands.
import { readdirSync } from "node:fs";
import { dirname, join } from "node:path";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { freePorts, logged, startStack } from "../../cli/support.js";
import { Process, scratchFolder } from "../../framework/processes.js";
import { example } from "../../framework/vitest/markdown.js";
import { expectSale } from "./sale.js";
import {
  editFile,
  freshClone,
  succeed,
  userEnvironment,
  version,
  withoutInstalledCopies,
  writeFiles,
} from "./support.js";

const { client, gateway } = await startStack();
afterAll(() => client.close());

const clone = freshClone();
const readme = (text) => example("README.md", text, gateway.address);
const installing = (text) => example("docs/installing.md", text, gateway.address);
const namesIn = async (archive) => (await succeed(clone, "jar", ["tf", archive])).split("\n");

beforeAll(() => succeed(clone, "sh", ["-ec", installing("npm run release")]), 600_000);

const php = { files: { "composer.json": "{}", "sale.php": readme("<?php") }, run: "php sale.php" };
const node = {
  files: { "package.json": "{}", "sale.mjs": readme('from "fenceline-client"') },
  run: "node sale.mjs",
};
const python = {
  files: { "sale.py": readme("from fenceline") },
  before: "python3 -m venv venv; . venv/bin/activate",
  run: "venv/bin/python sale.py",
};
const go = {
  files: {
    "main.go": `package main
      import ("context"; "fmt"; "fenceline.dev/client/go")
      func main() { ctx := context.Background(); ${readme("NewClient")}; if err != nil { panic(err) } }`,
  },
  // The git server is the clone. With a cache of its own, an earlier build of this version isn't reused.
  before: `go mod init shop
    export GOPROXY=file://$(go env GOMODCACHE)/cache/download,$(go env GOPROXY) GOMODCACHE=$PWD/.cache GOFLAGS=-modcacherw
    export GIT_CONFIG_COUNT=1 GIT_CONFIG_KEY_0=url.file://${clone}.insteadOf
    export GIT_CONFIG_VALUE_0=https://git.example.com/fenceline`,
  after: "go build -trimpath",
  run: "./shop",
};
const java = (page, repositories = "") => ({
  files: {
    "pom.xml": `<project>
      <modelVersion>4.0.0</modelVersion><groupId>shop</groupId><artifactId>shop</artifactId><version>1</version>
      <dependencies>${page("<dependency>")}</dependencies><repositories>${repositories}</repositories>
    </project>`,
    "src/module-info.java": "module shop { requires dev.fenceline; }",
    "src/Sale.java": `package shop;
      class Sale { public static void main(String[] args) throws Exception { ${readme("LockClient.builder()")} } }`,
  },
  after: `mvn --batch-mode --quiet org.apache.maven.plugins:maven-dependency-plugin:3.11.0:copy-dependencies
    javac --module-path target/dependency -d target/classes src/*.java`,
  run: "java --module-path target/dependency:target/classes --module shop/shop.Sale",
  logs: true, // On the module path, Netty says that it uses heap buffers.
});

test.for([
  ["PHP, from git", php, readme("composer require")],
  ["PHP, from the release", php, installing("artifact ../")],
  ["Java, from the clone", java(readme), readme("mvn -f")],
  ["Java, from the release", java(installing, installing("<repository>")), ""],
  ["Node, from the clone", node, readme("npm pack")],
  ["Node, from the release", node, installing("release/npm/fenceline-client")],
  ["Python, from the clone", python, readme("pip install")],
  ["Python, from git", python, installing("#subdirectory")],
  ["Python, from the release", python, installing(".whl")],
  ["Go, from the clone", go, readme("go mod edit")],
  ["Go, from git", go, installing("GOPRIVATE")],
  ["Go, from the release", go, installing("go get")],
])("%s takes a lock", { timeout: 400_000 }, async ([, { files, before, after, run, logs }, install]) => {
  const cwd = scratchFolder(dirname(clone));
  writeFiles(cwd, files);
  await succeed(cwd, "sh", ["-ec", [before, install, after].join("\n")], withoutInstalledCopies());
  const start = () => new Process("sh", ["-c", `exec ${run}`], { cwd, env: userEnvironment() });
  const output = await expectSale(client, start);
  if (!logs) expect(output).toMatch(/^selling one under fencing token \d+\n$/);
});

test("the command, the gateway's log and its metrics show the version", { timeout: 200_000 }, async () => {
  const cwd = scratchFolder(dirname(clone));
  await succeed(cwd, "sh", ["-ec", installing("--global")], { npm_config_prefix: cwd });
  const command = join(cwd, "bin/fenceline");
  expect(await succeed(cwd, command, ["--version"])).toBe(`${version}\n`);

  const served = new Process(command, ["serve", ...freePorts, "--data-dir", cwd], { env: userEnvironment() });
  const listening = await logged(served, "listening");
  expect(listening.version).toBe(version);
  const metrics = await (await fetch(`http://${listening.metricsAddress}/metrics`)).text();
  expect(metrics).toContain(`fenceline_build_info{version="${version}"`);
  await served.kill("SIGTERM");
});

test.for([
  ["client", "LockClient", "dev.fenceline"],
  ["spring-boot-starter", "spring/boot/Locked", "dev.fenceline.spring.boot"],
  ["testing", "testing/FakeLockClient", "dev.fenceline.testing"],
])("fenceline-%s has its sources, its Javadoc and a module name", async ([name, type, module]) => {
  const jar = `release/maven/dev/fenceline/fenceline-${name}/${version}/fenceline-${name}-${version}`;
  expect(await namesIn(`${jar}-sources.jar`)).toContain(`dev/fenceline/${type}.java`);
  expect(await namesIn(`${jar}-javadoc.jar`)).toContain(`dev/fenceline/${type}.html`);
  expect(await namesIn(`${jar}.jar`)).toContain("META-INF/LICENSE");
  const described = await succeed(clone, "jar", ["--describe-module", "--file", `${jar}.jar`]);
  expect(described).toContain(`\n${module}@${version} automatic`);
  if (name !== "client") return;
  expect(await namesIn(`${jar}.jar`)).toContain("META-INF/maven/io.netty/netty-codec-http2/pom.properties");
});

test.for([
  [`composer/fenceline-client-${version}.zip`, /^(tests|bench)\//],
  [`python/fenceline-${version}-py3-none-any.whl`, /tests|bench/],
  [`go/fenceline.dev/client/go/@v/v${version}.zip`, /\/bench\//],
])("%s has the licence, and not %s", async ([archive, unwanted]) => {
  const names = await namesIn(`release/${archive}`);
  expect(names.filter((name) => name.endsWith("LICENSE"))).toHaveLength(1);
  expect(names.filter((name) => unwanted.test(name))).toEqual([]);
});

describe("the version", () => {
  const other = freshClone();
  const edit = (file, from, to) => editFile(other, file, (text) => text.replace(from, to));
  const release = () => succeed(other, "npm", ["run", "release", "--", "composer"]);
  afterAll(() => expect(readdirSync(other)).not.toContain("release"));

  test.for([
    "composer.json",
    "client/npm/package.json",
    "client/java/testing/pom.xml",
    "client/python/pyproject.toml",
    "deploy/kubernetes/overlays/sentinel/kustomization.yaml",
    "CHANGELOG.md",
  ])("stops a release if it differs in %s", async (file) => {
    edit(file, version, "0.0.9");
    await expect(release()).rejects.toThrow(`these don't: ${file}`);
    edit(file, "0.0.9", version);
  });

  test("changes everywhere with one command, and a release then needs a commit", async () => {
    edit("CHANGELOG.md", version, "9.8.7");
    await succeed(other, "npm", ["version", "--no-git-tag-version", "9.8.7"]);
    const notLocks = [":!CHANGELOG.md", ":!package-lock.json", ":!*.sum", ":!*.json", ":!*.svg"];
    const left = new Process("git", ["grep", "-nwF", version, "--", ...notLocks], { cwd: other });
    expect([await left.exited, left.output]).toEqual([1, ""]);
    await expect(release()).rejects.toThrow("commit or stash these first");
  });
});
