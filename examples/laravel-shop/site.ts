import { randomBytes } from "node:crypto";
import { existsSync, writeFileSync } from "node:fs";
import { userInfo } from "node:os";
import { join } from "node:path";
import { projectRoot } from "../../test/framework/gateway.js";
import { freePort, Process, scratchFolder, until } from "../../test/framework/processes.js";

export const folder: string = join(projectRoot, "examples/laravel-shop");

/** Unpacks Debian forky's PHP and Laravel, and returns its php-fpm. */
export async function unpackPhp(): Promise<string> {
  const releases = process.env.FENCELINE_TEST_PHP_RELEASES ?? scratchFolder();
  await new Process(join(projectRoot, ".ci/unpack-php"), ["forky", releases]).succeeded("unpacking PHP");
  return join(releases, "forky/php-fpm");
}

/** The shop, under php-fpm behind nginx. */
export class Site {
  private constructor(
    private readonly url: string,
    private readonly nginx: Process,
  ) {}

  static async start(phpFpm: string, workers: number, settings: Record<string, string>): Promise<Site> {
    const scratch = scratchFolder();
    const [port, socket] = [await freePort(), join(scratch, "socket")];
    writeFileSync(
      join(scratch, "fpm.conf"),
      `[global]\nerror_log = ${scratch}/fpm.log\n[shop]\nlisten = ${socket}\nclear_env = no\n` +
        `pm = static\npm.max_children = ${workers}\n`,
    );
    const temporary = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"];
    writeFileSync(
      join(scratch, "nginx.conf"),
      `daemon off; master_process off; user ${userInfo().username}; pid ${scratch}/pid; events {}
      http {
        access_log off; ${temporary.map((kind) => `${kind}_temp_path ${scratch};`).join(" ")}
        server {
          listen 127.0.0.1:${port};
          location / {
            fastcgi_pass unix:${socket};
            fastcgi_param SCRIPT_FILENAME ${folder}/public/index.php;
            fastcgi_param REQUEST_METHOD $request_method;
            fastcgi_param REQUEST_URI $request_uri;
            fastcgi_param QUERY_STRING $query_string;
          }
        }
      }`,
    );

    const env = {
      PATH: `${process.env.PATH}:/usr/sbin`,
      APP_KEY: `base64:${randomBytes(32).toString("base64")}`,
      APP_PACKAGES_CACHE: join(scratch, "packages.php"),
      APP_SERVICES_CACHE: join(scratch, "services.php"),
      ...settings,
    };
    const fpm = new Process(phpFpm, ["-F", "--allow-to-run-as-root", "-y", join(scratch, "fpm.conf")], {
      env,
      detached: true,
    });
    // Ahead of the testbed's SIGKILL, which would leave its workers behind. They are in its process group.
    process.prependOnceListener("exit", () => fpm.alive && process.kill(-Number(fpm.child.pid), "SIGKILL"));
    const nginx = new Process("nginx", ["-e", "stderr", "-c", join(scratch, "nginx.conf")], { env });
    await until(() => {
      if (!fpm.alive || !nginx.alive)
        throw new Error(`the site did not start:\n${fpm.output}${nginx.output}`);
      return existsSync(socket) && existsSync(join(scratch, "pid"));
    }, "php-fpm and nginx");
    return new Site(`http://127.0.0.1:${port}`, nginx);
  }

  /** Returns "sold", "sold out", or the reason why it failed before its commit. */
  async buy(sku: string, query: string): Promise<string> {
    const response = await fetch(`${this.url}/buy/${sku}?${query}`, {
      method: "POST",
      headers: { accept: "application/json" },
    });
    const answer = await response.text();
    if (!response.ok) throw new Error(`a purchase failed: ${answer}\n${this.nginx.output}`);
    return answer;
  }
}
