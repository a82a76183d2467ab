import { type ChildProcess, fork } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import type { Result, Task } from "./worker.js";

/** Worlds that one job runs side by side, so that their round trips to Redis are shared. */
const lanes = 12;

export type Order = Omit<Task, "lane">;

/** The worker processes. */
export class Jobs {
  private constructor(private readonly workers: ChildProcess[]) {}

  /** `root` is the project, or a mutant of it. */
  static async start(count: number, root: string): Promise<Jobs> {
    const file = pathToFileURL(join(root, "dist/test/simulator/worker.js"));
    // Before the worker's own imports, which load the limits.
    const hook = `import { register } from "node:module"; register("${new URL("small-steps.js", file)}");`;
    const execArgv = [
      "--max-semi-space-size=64",
      "--import",
      `data:text/javascript,${encodeURIComponent(hook)}`,
    ];
    const workers = Array.from({ length: count }, () => fork(file, [`${lanes}`], { execArgv }));
    const jobs = new Jobs(workers);
    await Promise.all(
      workers.map((worker) =>
        jobs.until(
          worker,
          () => true,
          () => "starting",
        ),
      ),
    );
    return jobs;
  }

  /** Takes the next order whenever a lane is free. */
  async run(orders: Iterator<Order>, onResult: (result: Result) => void): Promise<void> {
    const running = this.workers.map((): Map<number, Task> => new Map());
    const give = (index: number, lane: number): void => {
      const { done, value } = orders.next();
      running[index]?.delete(lane);
      if (done) return;
      running[index]?.set(lane, { ...value, lane });
      this.workers[index]?.send({ ...value, lane });
    };
    for (let lane = 0; lane < lanes; lane++) for (const index of this.workers.keys()) give(index, lane);
    await Promise.all(
      running.map((tasks, index) => {
        const isLast = (result: Result): boolean => {
          onResult(result);
          give(index, result.task.lane);
          return tasks.size === 0;
        };
        const doing = (): string => `running ${[...tasks.values()].map(({ id }) => id).join(", ")}`;
        return tasks.size > 0 && this.until(this.workers[index] as ChildProcess, isLast, doing);
      }),
    );
  }

  async stop(): Promise<void> {
    const exits = this.workers.map((worker) => once(worker, "exit"));
    for (const worker of this.workers) worker.disconnect();
    await Promise.all(exits);
  }

  private until(
    worker: ChildProcess,
    isLast: (result: Result) => boolean,
    doing: () => string,
  ): Promise<void> {
    return new Promise((resolve, reject) => {
      const onExit = (): void => reject(new Error(`a job ended while ${doing()}`));
      const onMessage = (result: Result): void => {
        if (!isLast(result)) return;
        worker.off("exit", onExit).off("message", onMessage);
        resolve();
      };
      worker.once("exit", onExit).on("message", onMessage);
    });
  }
}
