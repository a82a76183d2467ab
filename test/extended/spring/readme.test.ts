// Runs the README's Spring Boot example on the example shop's jars. .ci/slow/52-spring.sh builds the shop first.
import { readdirSync, writeFileSync } from "node:fs";
import { delimiter, join } from "node:path";
import { afterAll, test } from "vitest";
import { startStack } from "../../cli/support.js";
import { projectRoot } from "../../framework/gateway.js";
import { build, Process, scratchFolder } from "../../framework/processes.js";
import { example } from "../../framework/vitest/markdown.js";
import { expectSale } from "../packaging/sale.js";

const { client, gateway } = await startStack();
afterAll(() => client.close());

test("the README's Spring Boot example waits for the lock, sells and releases", async () => {
  const cwd = scratchFolder();
  const shops = join(projectRoot, "examples/spring-shop/target");
  await build(cwd, "jar", "xf", join(shops, readdirSync(shops).sort().at(-1), "shop.jar"), "BOOT-INF/lib");
  writeFileSync(
    join(cwd, "Sale.java"),
    `import dev.fenceline.spring.boot.*;

    @org.springframework.boot.autoconfigure.EnableAutoConfiguration
    class Sale {
      ${example("README.md", "@Locked", gateway.address)}

      public static void main(String[] args) {
        try (var application = org.springframework.boot.SpringApplication.run(Sale.class, args)) {
          application.getBean(Sale.class).sell("mi11");
        }
      }
    }`,
  );
  // The example needs neither the shop's database nor its web server.
  const jars = readdirSync(join(cwd, "BOOT-INF/lib"))
    .filter((jar) => !/jdbc|sql|Hikari|tomcat|web|servlet/.test(jar))
    .map((jar) => `BOOT-INF/lib/${jar}`);
  const classpath = ["-classpath", [".", ...jars].join(delimiter)];
  // Spring Boot's build plugins pass -parameters too.
  await build(cwd, "javac", ...classpath, "-parameters", "Sale.java");

  const args = [...classpath, "Sale", `--fenceline.address=${gateway.address}`];
  await expectSale(client, () => new Process("java", args, { cwd, env: { PATH: process.env.PATH } }));
});
