// The series of one metric, each with its labels. A series is listed once it is added, so that Prometheus
// sees its first increase.
import { Counter, Gauge, Histogram, type Registry } from "prom-client";

type Labels = Record<string, string>;

export interface Family {
  removeGroup(group: string): void;
}

export interface Description {
  name: string;
  help: string;
  labelNames: readonly string[];
  registers: Registry[];
}

/** One series of a counter or a gauge. It is a plain number, so a change needn't look its labels up. */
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
}

export class Counts implements Family {
  private series: Count[] = [];

  constructor(type: "counter" | "gauge", description: Description) {
    const collect = (): void => {
      metric.reset();
      for (const { labels, value } of this.series) metric.inc(labels, value);
    };
    const metric = new (type === "counter" ? Counter : Gauge)({ ...description, collect });
  }

  add(labels: Labels = {}): Count {
    const count = new Count(labels);
    this.series.push(count);
    return count;
  }

  removeGroup(group: string): void {
    this.series = this.series.filter(({ labels }) => labels.group !== group);
  }

  zero(): void {
    for (const count of this.series) count.value = 0;
  }
}

export type Distribution = Histogram.Internal<string>;

export class Distributions implements Family {
  private readonly histogram: Histogram;

  constructor(description: Description, buckets: number[]) {
    this.histogram = new Histogram({ ...description, buckets });
  }

  add(labels: Labels = {}): Distribution {
    this.histogram.zero(labels);
    return this.histogram.labels(labels);
  }

  removeGroup(group: string): void {
    this.histogram.remove({ group });
  }
}
