// Follows docs/tutorial.md block by block, in a bare project beside a fresh clone.
import { cpSync, symlinkSync } from "node:fs";
import { dirname, join } from "node:path";
import { afterAll, expect, onTestFinished, test } from "vitest";
import { unpackPhp } from "../../../examples/laravel-shop/site.js";
import { startStack } from "../../cli/support.js";
import { freePort, Process, scratchFolder, until } from "../../framework/processes.js";
import { example, tokensOf } from "../../framework/vitest/markdown.js";
import {
  editFile,
  freshClone,
  succeed,
  userEnvironment,
  withoutInstalledCopies,
  writeFiles,
} from "../packaging/support.js";

const page = "docs/tutorial.md";
const { client, gateway } = await startStack();
afterAll(() => client.close());
const clone = freshClone();

function blocksUnder(heading) {
  let section = "";
  return tokensOf(page).filter(({ type, depth, text }) => {
    if (type === "heading" && depth === 2) section = text;
    return type === "code" && section === heading;
  });
}

/** `save` does with a block of code what the text around it says. */
async function follow(heading, cwd, variables, save) {
  const port = await freePort();
  const env = {
    ...withoutInstalledCopies(),
    ...variables,
    FENCELINE_ADDRESS: gateway.address,
    SERVER_ADDRESS: "127.0.0.1",
    SERVER_PORT: `${port}`,
    no_proxy: "127.0.0.1",
  };
  const shell = (command) => succeed(cwd, "sh", ["-ec", command], env);
  const answers = () => fetch(`http://127.0.0.1:${port}/sold`).then(Boolean, () => false);
  writeFiles(cwd, { "sale.sh": example(page, "# sale.sh", gateway.address) });

  let server: Process | undefined;
  async function stop() {
    if (server?.alive) process.kill(-server.child.pid, "SIGKILL"); // Its workers are in its process group.
    await server?.exited;
  }
  onTestFinished(stop);
  async function serve(command) {
    await stop();
    server = new Process("sh", ["-c", command], {
      cwd,
      env: { ...userEnvironment(), ...env },
      detached: true,
    });
    await until(async () => !server.alive || (await answers()), command, 300_000);
    expect(server.alive, server.output).toBe(true);
  }

  const outcomes = { stated: [], found: [] };
  const outcome = (output) =>
    Number(/^sold (\d+) of 10$/m.exec(output)?.[1]) > 10 ? "oversold" : output.trim();
  for (const { lang, text } of blocksUnder(heading)) {
    if (lang === "sh") {
      for (const line of text.split("\n")) await (/ serve|boot:run/.test(line) ? serve : shell)(line);
    } else if (lang === "console") {
      for (const [, command, output] of text.matchAll(/^\$ (.*)\n(.*)/gm)) {
        outcomes.stated.push(outcome(output));
        outcomes.found.push(outcome(await shell(command.replace(/:80\d0/, `:${port}`))));
      }
    } else {
      save(text);
      // As the page says: for 2 s, PHP may go on running the old file.
      if (lang === "php" && server) await serve(server.child.spawnargs.at(-1));
    }
  }
  expect(outcomes.found, server.output).toEqual(outcomes.stated);
  expect(new Set(outcomes.stated)).toEqual(new Set(["oversold", "sold 10 of 10"]));
}

const fileNamedIn = (code) => /^(?:<\?php )?\/\/ (\S+)\n/.exec(code)?.[1];

test("Laravel", { timeout: 600_000 }, async () => {
  const php = dirname(await unpackPhp());
  const cwd = scratchFolder(dirname(clone));
  cpSync(join(import.meta.dirname, "laravel"), cwd, { recursive: true });
  writeFiles(cwd, {
    "bootstrap/cache/.keep": "",
    "storage/framework/.keep": "",
    "database/database.sqlite": "",
  });
  await succeed(cwd, "composer", ["install"], withoutInstalledCopies());
  symlinkSync(join(php, "usr/share/php/Illuminate/config"), join(cwd, "config"));

  const variables = { PATH: `${php}:${userEnvironment().PATH}`, APP_ENV: "local" };
  await follow("Laravel", cwd, variables, (code) => writeFiles(cwd, { [fileNamedIn(code)]: code }));
});

test("Spring Boot", { timeout: 900_000 }, async () => {
  const cwd = scratchFolder(dirname(clone));
  cpSync(join(import.meta.dirname, "spring"), cwd, { recursive: true });
  const sources = join(cwd, "src/main/java/com/example/demo");

  await follow("Spring Boot", cwd, {}, (code) => {
    if (fileNamedIn(code)) writeFiles(sources, { [fileNamedIn(code)]: code });
    else if (code.startsWith("<dependency>"))
      editFile(cwd, "pom.xml", (pom) => pom.replace("</dependencies>", `${code}$&`));
    else if (code.startsWith("@Locked")) {
      editFile(sources, "Shop.java", (shop) =>
        shop
          .replace("import ", "import dev.fenceline.spring.boot.*;\n$&")
          .replace("public boolean buy", `${code} $&`),
      );
    } else editFile(sources, "Shop.java", (shop) => shop.replace(/(boolean buy.*\{).*/s, `$1\n${code}\n}}`));
  });
});
