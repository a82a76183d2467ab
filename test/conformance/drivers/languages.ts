// The clients that have a driver.
import { readdirSync, readFileSync, statSync } from "node:fs";
import { delimiter, join } from "node:path";
import { projectRoot } from "../../framework/gateway.js";
import { maven } from "../../framework/maven.js";
import { build } from "../../framework/processes.js";

/** What a scenario may need of a client. */
export interface Capabilities {
  /**
   * Whether the client runs while its caller does something else. If so, it renews by itself, reports
   * a loss unasked, and takes calls that overlap. If not, each call blocks its process.
   */
  background: boolean;
  /** Whether it uses `Session`. If not, each call is unary, and a broken connection ends a wait at once. */
  session: boolean;
  elections: boolean;
  /** Whether it calls a gateway. A fake doesn't. */
  network: boolean;
  /** Whether it can share its locks with another client, which acts meanwhile. */
  rivals: boolean;
}

export interface Language extends Capabilities {
  /** How its `FakeLockClient` differs, besides having no network. */
  fake?: Partial<Capabilities>;
  build?(): Promise<void>;
  /** The driver's program and arguments. */
  command(): [string, ...string[]];
}

const drivers = join(projectRoot, "test/conformance/drivers");
const javaTarget = join(drivers, "java/target");
const classpathFile = join(javaTarget, "classpath");
const goDriver = join(drivers, "go/target/driver");

export type LanguageName = "typescript" | "java" | "php" | "python" | "asyncio" | "go";

const everything: Capabilities = {
  background: true,
  session: true,
  elections: true,
  network: true,
  rivals: true,
};

export const languages: Record<LanguageName, Language> = {
  typescript: {
    ...everything,
    command: () => [process.execPath, join(projectRoot, "dist/test/conformance/drivers/typescript.js")],
  },
  java: {
    ...everything,
    build: buildJava,
    command: () => [
      "java",
      // A run is too short to repay the optimising compiler or a parallel collector.
      ...["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"],
      // The JVM's own cache of names would outlast a scenario, and hide what the client does.
      ...["-Dsun.net.inetaddr.ttl=0", "-Dsun.net.inetaddr.negative.ttl=0", "-classpath"],
      join(javaTarget, "classes") + delimiter + readFileSync(classpathFile, "utf8"),
      "conformance.Driver",
    ],
  },
  php: {
    ...everything,
    background: false,
    session: false,
    elections: false,
    fake: { rivals: false },
    command: () => ["php", "-d", "display_errors=stderr", join(drivers, "php/main.php")],
  },
  python: pythonDriver("with_threads.py"),
  asyncio: pythonDriver("with_asyncio.py"),
  go: {
    ...everything,
    build: () => build(join(drivers, "go"), "go", "build", "-race", "-o", goDriver, "."),
    // By default, the race detector only prints what it finds.
    command: () => ["env", "GORACE=halt_on_error=1", goDriver],
  },
};

/** It runs the checkout's client, which needs no install. FENCELINE_TEST_PYTHON picks the Python. */
function pythonDriver(script: string): Language {
  const path = `PYTHONPATH=${join(projectRoot, "client/python/src")}`;
  const python = process.env.FENCELINE_TEST_PYTHON ?? "python3";
  return {
    ...everything,
    session: false,
    elections: false,
    command: () => ["env", path, python, join(drivers, "python", script)],
  };
}

/** Installs the Java client in the local Maven repository, and compiles the driver against it. */
async function buildJava(): Promise<void> {
  const sources = [
    "client/java/client/src/main",
    "client/java/testing/src/main",
    "proto/fenceline",
    "test/conformance/drivers/java/src",
  ]
    .map((folder) => join(projectRoot, folder))
    .flatMap((folder) => readdirSync(folder, { recursive: true }).map((file) => join(folder, `${file}`)))
    .concat(["client/java", "client/java/client"].map((folder) => join(projectRoot, folder, "pom.xml")));
  const builtAt = statSync(classpathFile, { throwIfNoEntry: false })?.mtimeMs ?? 0;
  if (sources.every((file) => statSync(file).mtimeMs < builtAt)) return;
  await maven(join(projectRoot, "client/java"), "install", "-pl", "client", "-am");
  await maven(join(drivers, "java"), "compile", "dependency:build-classpath", "-Dmdep.regenerateFile");
}
