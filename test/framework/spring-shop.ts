import { readFileSync } from "node:fs";
import { join } from "node:path";
import { projectRoot } from "./gateway.js";
import { maven } from "./maven.js";
import { Process } from "./processes.js";

export const folder: string = join(projectRoot, "examples/spring-shop");
export const bootVersions: readonly string[] = ["3.5.16", "4.2.0"];
export const schema: string = readFileSync(join(folder, "schema.sql"), "utf8");
/** Too short a run to repay more compiling. */
export const quickStart = "-XX:TieredStopAtLevel=1";

/** Installs the client and the starter in the local Maven repository. */
export function installStarter(): Promise<void> {
  return maven(join(projectRoot, "client/java"), "install");
}

/** One running shop. */
export class Instance {
  private constructor(
    readonly process: Process,
    private readonly url: string,
  ) {}

  static async start(javaArgs: readonly string[], settings: NodeJS.ProcessEnv): Promise<Instance> {
    // None of the developer's variables, which could lead Spring to another database.
    const java = new Process("java", [...javaArgs, "--server.port=0"], {
      env: { PATH: process.env.PATH, ...settings },
    });
    const [, port] = await java.printed(/Tomcat started on port (\d+)/, 180_000);
    return new Instance(java, `http://127.0.0.1:${port}`);
  }

  /** Returns the shop's answer, such as "sold", or why it refused. */
  async post(path: string, body: object = {}): Promise<string> {
    const headers = { "content-type": "application/json" };
    const response = await fetch(this.url + path, { method: "POST", headers, body: JSON.stringify(body) });
    return response.text();
  }

  async lockHealth(): Promise<string> {
    const response = await fetch(`${this.url}/actuator/health`);
    const health = (await response.json()) as { components: { fenceline: { status: string } } };
    return health.components.fenceline.status;
  }

  async locksAcquired(): Promise<number> {
    const response = await fetch(`${this.url}/actuator/metrics/fenceline.lock.wait?tag=outcome:acquired`);
    const timer = (await response.json()) as { measurements: { statistic: string; value: number }[] };
    return timer.measurements.find(({ statistic }) => statistic === "COUNT")?.value ?? 0;
  }
}
