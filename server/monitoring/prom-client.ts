// All that relies on the internals of prom-client. package.json pins its version, and `checkPromClient`
// runs at each start.
//
// prom-client's own series build a string of their labels at each change, which took about an eighth of the
// gateway's CPU time. These series are plain numbers, which its registry reads at a scrape.
import { type Metric, Registry } from "prom-client";
import { StartupError } from "../config.js";

type Labels = Record<string, string>;
interface Sample {
  metricName?: string;
  labels: Labels;
  value: number;
}

/** One series of a counter or a gauge. */
export class Count {
  value = 0;

  constructor(readonly labels: Labels) {}

  inc(): void {
    this.value++;
  }

  dec(): void {
    this.value--;
  }

  raiseTo(value: number): void {
    if (value > this.value) this.value = value;
  }

  samples(): Sample[] {
    return [{ labels: this.labels, value: this.value }];
  }
}

/** One series of a histogram. */
export class Distribution {
  private sum = 0;
  /** One for each bound, and one for all that is beyond them. */
  private readonly counts: Float64Array;

  constructor(
    readonly labels: Labels,
    private readonly bounds: readonly number[],
  ) {
    this.counts = new Float64Array(bounds.length + 1);
  }

  observe(value: number): void {
    let bucket = 0;
    while (bucket < this.bounds.length && value > (this.bounds[bucket] as number)) bucket++;
    (this.counts[bucket] as number)++;
    this.sum += value;
  }

  samples(name: string): Sample[] {
    const { labels } = this;
    let count = 0;
    const buckets = [...this.counts].map((within, bucket) => {
      count += within;
      const le = `${this.bounds[bucket] ?? "+Inf"}`;
      return { metricName: `${name}_bucket`, labels: { le, ...labels }, value: count };
    });
    return [
      ...buckets,
      { metricName: `${name}_sum`, labels, value: this.sum },
      { metricName: `${name}_count`, labels, value: count },
    ];
  }
}

/** The series of one metric. Each is listed once it is added, so that Prometheus sees its first increase. */
export class Family {
  private series: (Count | Distribution)[] = [];

  constructor(
    registry: Registry,
    readonly type: "counter" | "gauge" | "histogram",
    readonly name: string,
    readonly help: string,
    /** Runs at each scrape, before this family and the families that were made after it are read. */
    private readonly collect?: () => void,
  ) {
    registry.registerMetric(this as unknown as Metric);
  }

  add<Series extends Count | Distribution>(series: Series): Series {
    this.series.push(series);
    return series;
  }

  removeGroup(group: string): void {
    this.series = this.series.filter(({ labels }) => labels.group !== group);
  }

  /** Sets every series of a gauge to zero. */
  reset(): void {
    for (const series of this.series) if (series instanceof Count) series.value = 0;
  }

  /** The registry calls this. */
  get(): { type: string; name: string; help: string; values: Sample[] } {
    const { type, name, help } = this;
    this.collect?.();
    return { type, name, help, values: this.series.flatMap((series) => series.samples(name)) };
  }
}

/** Rejects unless a registry reads these families in order, and writes their series as expected. */
export async function checkPromClient(): Promise<void> {
  const scrape = async (): Promise<string> => {
    const registry = new Registry();
    const later = new Count({});
    new Family(registry, "histogram", "first", "help", () => later.inc())
      .add(new Distribution({}, [1]))
      .observe(1);
    new Family(registry, "gauge", "later", "help").add(later);
    return registry.metrics();
  };
  const lines = (await scrape().catch(() => "")).split("\n");
  const missing = ["# TYPE first histogram", 'first_bucket{le="1"} 1', "later 1"].find(
    (line) => !lines.includes(line),
  );
  if (!missing) return;
  throw new StartupError(
    `cannot use this version of prom-client: a trial scrape lacks the line '${missing}'; install the version in Fenceline's package.json`,
  );
}
