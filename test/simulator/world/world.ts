// Runs one schedule from its start to its verdict.
import { History } from "../oracle/history.js";
import { Oracle } from "../oracle/oracle.js";
import { Verdict, type Violation } from "../oracle/verdict.js";
import { type FaultStep, isCall, type Plan, type Request } from "../plan.js";
import { Clients } from "./clients.js";
import type { Context } from "./context.js";
import { Deployment } from "./deployment.js";
import type { Engine } from "./engine.js";
import { Gateways } from "./gateways.js";
import { Scheduler } from "./scheduler.js";
import { watchThroughout } from "./watcher.js";

export interface Outcome {
  violation: Violation | undefined;
  /** How often each excuse was used, each fault struck and each kind of call was answered. */
  counts: Record<string, number>;
  virtualMs: number;
  trace: string[];
}

export interface Place {
  engine: Engine;
  firstDatabase: number;
}

/** Far longer than any schedule takes to heal and end. */
const healingPatienceMs = 120_000;

export async function runPlan(plan: Plan, place: Place, detailed = false): Promise<Outcome> {
  const scheduler = new Scheduler();
  const trace: string[] = [];
  const tell = (line: string): void => void trace.push(`${scheduler.now().toFixed(1).padStart(9)}  ${line}`);
  const history = new History(scheduler, plan);
  const verdict = new Verdict(tell, () => scheduler.stop());
  const crash = (error: unknown): void => verdict.fail("crash", `${(error as Error).stack}`);
  const context = { ...place, plan, scheduler, history, tell, detail: detailed ? tell : undefined, crash };

  new World(context, verdict).live().then(() => scheduler.stop(), crash);
  scheduler.at(plan.endsAt + healingPatienceMs, () =>
    verdict.fail("stuck", "a gateway never became ready, answered or stopped"),
  );
  await scheduler.run().catch(crash);
  return { violation: verdict.violation, counts: verdict.counts, virtualMs: scheduler.now(), trace };
}

class World {
  private readonly deployment: Deployment;
  private readonly gateways: Gateways;
  private readonly oracle: Oracle;
  private readonly clients: Clients;

  constructor(
    private readonly context: Context,
    private readonly verdict: Verdict,
  ) {
    this.deployment = new Deployment(context);
    this.gateways = new Gateways(context, this.deployment);
    this.oracle = new Oracle(context.history, verdict);
    this.clients = new Clients(context, this.gateways, this.oracle, (moment) => this.scheduleFaults(moment));
  }

  async live(): Promise<void> {
    const { plan, scheduler, crash } = this.context;
    for (let slot = 0; slot < plan.gateways; slot++) this.gateways.inject({ do: "start", slot });
    this.scheduleFaults(undefined);
    const calls = plan.steps.filter(isCall);
    for (const name of new Set(calls.map(({ client }) => client))) {
      this.clients.follow(calls.filter(({ client }) => client === name)).catch(crash);
    }
    const watch = (): void => {
      this.oracle.watch();
      scheduler.after(200, watch);
    };
    watch();
    if (plan.watched) watchThroughout(plan.watched, this.context, this.gateways, this.verdict).catch(crash);
    await scheduler.sleep(plan.endsAt);
    await this.heal();
    await this.audit();
  }

  private scheduleFaults(moment: string | undefined): void {
    const { plan, scheduler } = this.context;
    for (const step of plan.steps) {
      if (isCall(step) || step.follows !== moment || scheduler.now() + step.at >= plan.endsAt) continue;
      scheduler.after(step.at, () => this.inject(step));
    }
  }

  private inject(step: FaultStep): void {
    const { do: kind, at, follows, slot, ...rest } = { slot: 0, ...step };
    const target =
      "slot" in step ? this.gateways.inject(step)?.life.name : this.deployment.inject(step) && "Redis";
    if (!target) return;
    this.verdict.count(`fault ${kind}`);
    const details = Object.entries(rest).map(([key, value]) => ` ${key}=${value}`);
    this.context.tell(`** ${kind} ${target}${details.join("")}`);
  }

  /** Every fault ends by itself. Calls that wait go on meanwhile, so that their order is seen. */
  private async heal(): Promise<void> {
    const { history, scheduler, tell } = this.context;
    tell("-- no more faults");
    do {
      await scheduler.sleep(100);
      if (history.lives.every(({ drainedAt, endedAt }) => Math.min(drainedAt, endedAt) < Infinity)) {
        this.inject({ do: "start", slot: 0, at: 0 });
      }
    } while (
      !history.settled(scheduler.now(), scheduler.now()) ||
      !this.gateways.listening(0) ||
      this.gateways.anyStopping
    );
    tell("-- healed");
    this.clients.hangUp();
    await scheduler.sleep(100);
  }

  private async audit(): Promise<void> {
    const { scheduler } = this.context;
    const clients = [...this.clients.byName.values()];
    const call = (client: string, lock: string, request: Request, slot = 0): Promise<void> =>
      this.clients.perform({ ...request, client, lock, at: 0, via: [slot] });
    await Promise.all(
      clients.map(async (client, slot) => {
        if (client.lease && !client.releasing) await call(client.name, client.lock, { do: "renew" }, slot);
        const knows = client.releasing || client.exchanges.some(({ reply }) => reply?.fencingToken);
        if (knows && !client.released) await call(client.name, client.lock, { do: "release" }, slot + 1);
      }),
    );
    await scheduler.sleep(600);
    for (const lock of new Set(clients.map(({ lock }) => lock))) {
      await call(`auditor-of-${lock}`, lock, { do: "inspect" });
      await call(`last-at-${lock}`, lock, { do: "acquire", ttlMs: 1_000 });
    }
    await call("last", "unused", { do: "acquire", ttlMs: 1_000 });
  }
}
