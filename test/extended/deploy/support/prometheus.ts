import { writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { stringify } from "yaml";
import { freePort, Process, scratchFolder, until } from "../../../framework/processes.js";

/** A real Prometheus that scrapes gateways, and itself, several times a second, and evaluates the alerts. */
export class Prometheus {
  private constructor(
    private readonly address: string,
    private readonly gateways: number,
  ) {}

  static async start(targets: string[]) {
    const folder = scratchFolder();
    const address = `127.0.0.1:${await freePort()}`;
    const config = {
      global: { scrape_interval: "250ms", evaluation_interval: "1s" },
      rule_files: [resolve("deploy/prometheus/alerts.yaml")],
      scrape_configs: [
        { job_name: "fenceline", static_configs: [{ targets, labels: { namespace: "shop" } }] },
        { job_name: "other", scrape_interval: "1s", static_configs: [{ targets: [address] }] },
      ],
    };
    writeFileSync(join(folder, "config.yaml"), stringify(config));
    const flags = [
      "--config.file=config.yaml",
      "--storage.tsdb.path=data",
      `--web.listen-address=${address}`,
    ];
    await new Process("prometheus", flags, { cwd: folder }).printed(/ready to receive web requests/);
    return new Prometheus(address, targets.length);
  }

  async api(path: string, parameters = {}) {
    const response = await fetch(`http://${this.address}/api/v1/${path}?${new URLSearchParams(parameters)}`);
    const { status, data, error } = await response.json();
    if (status !== "success") throw new Error(`${error}: ${JSON.stringify(parameters)}`);
    return data;
  }

  /** Waits for two more scrapes of every gateway, and gives a time, in seconds, at which all were up. */
  async scraped(): Promise<number> {
    const since = Date.now();
    const done = async () => {
      const time = Date.now() / 1_000;
      const range = `${Math.max(1, Date.now() - since)}ms`;
      const up = 'up{job="fenceline"}';
      const query = `sum_over_time(${up}[${range}]) >= 2 and ${up} == 1`;
      const { result } = await this.api("query", { query, time });
      return result.length === this.gateways ? time : sleep(50);
    };
    return until(done, "a scrape", 40_000);
  }
}
