// Runs the READMEs' Java examples on the example shop's jars. .ci/slow/52-spring.sh builds the shop first.
import { existsSync, readdirSync, writeFileSync } from "node:fs";
import { delimiter, join } from "node:path";
import { afterAll, expect, test } from "vitest";
import { startStack } from "../../cli/support.js";
import { projectRoot } from "../../framework/gateway.js";
import { Process, scratchFolder, until } from "../../framework/processes.js";
import { example } from "../../framework/vitest/markdown.js";

const cwd = scratchFolder();
const start = (program: string, ...args: string[]): Process =>
  new Process(program, args, { cwd, env: { PATH: process.env.PATH } });

async function run(program: string, ...args: string[]): Promise<void> {
  const child = start(program, ...args);
  expect(await child.exited, child.output).toBe(0);
}

const shops = join(projectRoot, "examples/spring-shop/target");
const newestShop = join(shops, readdirSync(shops).sort().at(-1), "shop.jar");
const [{ client, gateway }] = await Promise.all([startStack(), run("jar", "xf", newestShop, "BOOT-INF/lib")]);
afterAll(() => client.close());

const jars = (names: RegExp): string[] =>
  readdirSync(join(cwd, "BOOT-INF/lib"))
    .filter((jar) => names.test(jar))
    .map((jar) => `BOOT-INF/lib/${jar}`);

/** Compiles the sources, and expects their class `Sale` to wait for the lock, sell and release. */
async function expectSale(sources: Record<string, string>, libraries: string[]): Promise<void> {
  for (const [file, code] of Object.entries(sources)) writeFileSync(join(cwd, file), code);
  const classpath = ["-classpath", [".", ...libraries].join(delimiter)];
  const quickStart = "-XX:TieredStopAtLevel=1";
  // Spring Boot's build plugins pass -parameters too.
  await run(
    "javac",
    `-J${quickStart}`,
    ...classpath,
    "-encoding",
    "UTF-8",
    "-parameters",
    ...Object.keys(sources),
  );

  const first = await client.acquire("stock:mi11");
  const sale = start("java", quickStart, ...classpath, "Sale");
  const isQueued = async () => (await client.inspect("stock:mi11")).waiters === 1;
  await until(async () => !sale.alive || (await isQueued()), "a waiter", 50_000);
  await first.release();

  expect(await sale.exited, sale.output).toBe(0);
  const [, fencingToken] = await sale.printed(/^selling one under fencing token (\d+)$/m);
  expect(Number(fencingToken)).toBeGreaterThan(first.fencingToken);
  expect((await client.inspect("stock:mi11")).holders).toEqual([]);
}

test("the README's Java example runs with the client's jar and protobuf", async () => {
  const statements = example("README.md", "LockClient.builder()", gateway.address);
  const main = `class Sale { public static void main(String[] args) throws Exception {\n${statements}\n} }`;
  await expectSale({ "Sale.java": main }, jars(/^(fenceline-client|protobuf-java)-/));
});

test("the Chinese README's Spring Boot quick start runs", async () => {
  const block = (text: string): string => example("README.zh-CN.md", text, gateway.address);
  const [, artifact, version] = /<artifactId>(.+?)<.*<version>(.+?)</s.exec(block("<dependency>"));
  expect(existsSync(join(cwd, `BOOT-INF/lib/${artifact}-${version}.jar`)), `${artifact} ${version}`).toBe(
    true,
  );

  writeFileSync(join(cwd, "application.properties"), block("fenceline.address="));
  const main = `
    import org.springframework.boot.SpringApplication;

    @org.springframework.boot.autoconfigure.EnableAutoConfiguration
    class Sale {
      public static void main(String[] args) {
        try (var application = SpringApplication.run(new Class<?>[] {Sale.class, StockService.class}, args)) {
          application.getBean(StockService.class).sell("mi11");
        }
      }
    }`;
  // The quick start needs neither the shop's database nor its web server.
  const libraries = jars(/^(?!.*(jdbc|sql|Hikari|tomcat|web|servlet))/);
  await expectSale({ "Sale.java": main, "StockService.java": block("@Locked") }, libraries);
});
