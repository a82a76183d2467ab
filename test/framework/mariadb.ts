import { execFileSync } from "node:child_process";
import { randomUUID } from "node:crypto";
import { userInfo } from "node:os";
import { join } from "node:path";
import { freePort, Process, scratchFolder } from "./processes.js";

/** Without the developer's own MYSQL_… settings, which could lead to another database. */
const env = { PATH: `${process.env.PATH}:/usr/sbin` };

/**
 * A real MariaDB in a scratch folder, at its default isolation. It listens on loopback with a password.
 * On Debian it needs mariadb-server-core and mariadb-client-core.
 */
export class MariaDb {
  readonly user = "shop";
  readonly database = "shop";
  readonly password: string = randomUUID();

  private constructor(
    private readonly socket: string,
    readonly port: number,
  ) {}

  static async start(): Promise<MariaDb> {
    const folder = scratchFolder();
    const settings = ["--no-defaults", `--datadir=${folder}`, `--user=${userInfo().username}`];
    settings.push("--skip-name-resolve", "--innodb-log-file-size=8M", "--character-set-server=utf8mb4");

    const install = new Process("mariadb-install-db", [...settings, "--skip-test-db"], { env });
    await install.succeeded("mariadb-install-db");

    const mariadb = new MariaDb(join(folder, "socket"), await freePort());
    const addresses = ["--bind-address=127.0.0.1", `--port=${mariadb.port}`, `--socket=${mariadb.socket}`];
    await new Process("mariadbd", [...settings, ...addresses], { env }).printed(/ready for connections/);
    mariadb.run(`--execute=CREATE DATABASE shop;
      GRANT ALL ON shop.* TO shop@'127.0.0.1' IDENTIFIED BY '${mariadb.password}'`);
    return mariadb;
  }

  get jdbcUrl(): string {
    return `jdbc:mariadb://127.0.0.1:${this.port}/shop?user=shop&password=${this.password}`;
  }

  /** Returns the rows as text, with "|" between columns. */
  query(sql: string): string {
    return this.run("--database=shop", `--execute=${sql}`).replaceAll("\t", "|");
  }

  private run(...args: string[]): string {
    const connection = ["--no-defaults", `--socket=${this.socket}`, `--user=${userInfo().username}`];
    const plain = ["--batch", "--skip-column-names"];
    return execFileSync("mariadb", [...connection, ...plain, ...args], { encoding: "utf8", env }).trim();
  }
}
