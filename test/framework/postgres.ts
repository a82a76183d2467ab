import { execFileSync, spawnSync } from "node:child_process";
import { randomUUID } from "node:crypto";
import { chownSync } from "node:fs";
import { join } from "node:path";
import { freePort, Process, scratchFolder } from "./processes.js";

/** Without the developer's own PG… settings, which could lead to another database. */
export function withoutPostgresSettings(env: NodeJS.ProcessEnv): NodeJS.ProcessEnv {
  return Object.fromEntries(Object.entries(env).filter(([name]) => !name.startsWith("PG")));
}

function outputOf(program: string, ...args: string[]): string {
  return execFileSync(program, args, { encoding: "utf8", env: withoutPostgresSettings(process.env) }).trim();
}

/** PostgreSQL refuses to run as root. */
function serverAccount(): { uid: number; gid: number } | undefined {
  if (process.getuid?.() !== 0) return undefined;
  return { uid: Number(outputOf("id", "-u", "postgres")), gid: Number(outputOf("id", "-g", "postgres")) };
}

/** A real PostgreSQL in a scratch folder. It listens on a Unix socket there, and on loopback with a password. */
export class Postgres {
  readonly user = "shop";
  readonly database = "postgres";
  readonly password: string = randomUUID();

  private constructor(
    private readonly programs: string,
    private readonly folder: string,
    readonly port: number,
  ) {}

  static async start(): Promise<Postgres> {
    const programs = outputOf("pg_config", "--bindir");
    const folder = scratchFolder();
    const account = serverAccount();
    if (account) chownSync(folder, account.uid, account.gid);
    const port = await freePort();
    const options = { ...account, cwd: folder, env: { PGDATA: folder, PGPORT: `${port}`, LC_ALL: "C" } };

    const access = ["--username=shop", "--auth-local=trust", "--auth-host=scram-sha-256"];
    const settings = [...access, "--encoding=UTF8", "--no-sync"];
    await new Process(join(programs, "initdb"), settings, options).succeeded("initdb");

    const server = new Process(join(programs, "postgres"), ["-h", "127.0.0.1", "-k", folder], options);
    // Ahead of the testbed's SIGKILL, which would leave its shared memory behind.
    process.prependOnceListener("exit", () => {
      spawnSync(join(programs, "pg_ctl"), ["stop", "--mode=immediate", "--timeout=2"], options);
    });
    await server.printed(/ready to accept connections/);
    const postgres = new Postgres(programs, folder, port);
    postgres.query(`ALTER ROLE shop PASSWORD '${postgres.password}'`);
    return postgres;
  }

  /** For PHP's PDO. */
  get dsn(): string {
    return `pgsql:host=${this.folder};port=${this.port};dbname=postgres;user=shop`;
  }

  /** For Java, whose driver can't use a Unix socket. */
  get jdbcUrl(): string {
    return `jdbc:postgresql://127.0.0.1:${this.port}/postgres?user=shop&password=${this.password}`;
  }

  /** Returns the rows as text, with "|" between columns. */
  query(sql: string): string {
    const connection = [
      `--host=${this.folder}`,
      `--port=${this.port}`,
      "--username=shop",
      "--dbname=postgres",
    ];
    const plain = ["--no-psqlrc", "--quiet", "--tuples-only", "--no-align"];
    return outputOf(join(this.programs, "psql"), ...connection, ...plain, `--command=${sql}`);
  }
}
