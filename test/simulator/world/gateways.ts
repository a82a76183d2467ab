// The real service, in the place of a process: it starts, takes calls, drains and dies.
import { type Logger, pino } from "pino";
import { defaultIntervals } from "../../../server/api/limits.js";
import { StartupError } from "../../../server/config.js";
import * as limits from "../../../server/limits.js";
import { Call, type Ending } from "../../../server/locks/call.js";
import { Refusal } from "../../../server/locks/types.js";
import { Metrics } from "../../../server/monitoring/metrics.js";
import { createService, type Service, type ServiceConfig } from "../../../server/service.js";
import { type Life, noticeMs } from "../oracle/history.js";
import type { GatewayFault } from "../plan.js";
import { Commands } from "./commands.js";
import type { Context } from "./context.js";
import type { Deployment } from "./deployment.js";
import { Network } from "./network.js";
import { EventLoop, jitter } from "./scheduler.js";

const silent = pino({ enabled: false });

/** A call on its way to a gateway. */
export interface Request {
  source: object;
  timeoutMs: number;
  invoke(service: Service, call: Call): Promise<object>;
  answer(result: object | Refusal): void;
}

export class Gateway {
  readonly loop: EventLoop;
  readonly metrics: Metrics = new Metrics();
  state: "starting" | "listening" | "draining" | "closing" | "gone" = "starting";
  private readonly network: Network;
  private readonly service: Service;
  /** The unanswered requests, each with its call once it has arrived. */
  private readonly calls = new Map<Request, Call | undefined>();

  constructor(
    private readonly context: Context,
    deployment: Deployment,
    readonly life: Life,
    options: { config?: Partial<ServiceConfig>; log?: Logger } = {},
  ) {
    const { plan, scheduler, detail } = context;
    this.loop = new EventLoop(scheduler, jitter(`${plan.seed}/${life.name}`));
    this.network = new Network(context, deployment, new Commands(context, deployment), this.loop, life);
    const config = {
      redis: {
        url: deployment.url,
        keyPrefix: "fenceline",
        minReplicas: plan.minReplicas,
        waitForRedis: true,
      },
      maxLeases: limits.defaultMaxLeases,
      maxWaiters: limits.defaultMaxWaiters,
      longHoldMs: limits.defaultLongHoldMs,
      longWaitMs: limits.defaultLongWaitMs,
      maxRecoveryWaitMs: plan.maxRecoveryWaitMs,
      ...options.config,
    };
    const log = detail
      ? pino(
          { base: null, timestamp: false },
          { write: (line) => detail(`${life.name} logs ${line.trim()}`) },
        )
      : silent;
    const environment = {
      clock: this.loop,
      dial: this.network.dial,
      gatewayId: life.id,
      host: life.name,
      seat: life.seat,
    };
    this.service = createService(config, environment, this.metrics, options.log ?? log);
    this.service.open().then(
      () => {
        if (this.state === "starting") this.state = "listening";
        this.noteWhenReady();
      },
      (error) => {
        // A gateway that Redis refuses in the middle of a failover exits, as its process would.
        if (!(error instanceof StartupError) || context.plan.replicas === 0) return context.crash(error);
        context.tell(`${life.name} exits: ${error.message}`);
        this.inject({ do: "kill", slot: life.slot });
      },
    );
  }

  /** `at` is when the call reaches the gateway's host. */
  receive(request: Request, at: number): void {
    this.calls.set(request, undefined);
    this.loop.input(at, () => {
      if (this.state !== "listening")
        return this.answer(request, new Refusal("UNAVAILABLE", "the gateway is stopping"));
      const call = new Call(request.source, this.loop.now(), this.loop.now() + request.timeoutMs);
      this.calls.set(request, call);
      request.invoke(this.service, call).then(
        (result) => this.answer(request, result),
        (error) => (error instanceof Refusal ? this.answer(request, error) : this.context.crash(error)),
      );
    });
  }

  hangUp(request: Request, how: Ending, at: number): void {
    this.loop.input(at, () => this.calls.get(request)?.end(how));
  }

  inject(fault: GatewayFault): void {
    const { history, scheduler } = this.context;
    const { life, network } = this;
    switch (fault.do) {
      case "kill":
        history.died(life);
        this.end();
        break;
      case "drain":
        this.loop.input(scheduler.now(), () => this.drain());
        break;
      case "pause":
        this.loop.pause(fault.ms);
        history.trouble(life, fault.ms, noticeMs.prompt);
        break;
      case "break":
        network.break(fault.connection);
        history.trouble(life, 0, noticeMs.prompt);
        break;
      case "slow":
        network.slowDown(fault.ms, fault.latencyMs);
        history.trouble(
          life,
          fault.ms + 2 * fault.latencyMs,
          noticeMs.cut,
          2 * fault.latencyMs < limits.silenceMs - limits.tickMs / 2,
        );
        break;
      case "repeat":
        network.repeats = { until: scheduler.now() + fault.ms, afterMs: fault.afterMs };
        history.trouble(life, fault.ms + fault.afterMs, noticeMs.prompt);
        break;
      case "cut":
        network.cut(fault);
        history.trouble(life, fault.ms, noticeMs.cut);
    }
  }

  private noteWhenReady(): void {
    if (!this.service.ready()) this.loop.after(20, () => this.noteWhenReady());
    else {
      this.life.readyAt = this.context.scheduler.now();
      this.context.tell(`${this.life.name} is ready`);
    }
  }

  private answer(request: Request, result: object): void {
    if (this.calls.delete(request)) request.answer(result);
    if (this.state === "draining" && this.calls.size === 0) this.close();
  }

  private drain(): void {
    if (this.state !== "starting" && this.state !== "listening") return;
    this.state = "draining";
    this.life.drainedAt = this.context.scheduler.now();
    for (const call of this.calls.values()) call?.end("draining");
    if (this.calls.size === 0) this.close();
    this.loop.after(defaultIntervals.drainMs, () => {
      for (const call of this.calls.values()) call?.end("cancelled");
      if (this.state === "draining") this.close();
    });
  }

  private close(): void {
    this.state = "closing";
    this.service.close().then(() => {
      this.context.history.closed(this.life);
      this.context.tell(`${this.life.name} has stopped`);
      this.end();
    }, this.context.crash);
  }

  private end(): void {
    this.state = "gone";
    this.loop.dead = true;
    this.network.break(undefined);
    for (const request of this.calls.keys())
      this.answer(request, new Refusal("UNAVAILABLE", "the gateway is gone"));
  }
}

/** A slot is a place for one gateway after another, as in a deployment. */
export class Gateways {
  private readonly all: Gateway[] = [];

  constructor(
    private readonly context: Context,
    private readonly deployment: Deployment,
  ) {}

  /** The one in this slot or, as a load balancer would choose, another. */
  listening(slot: number): Gateway | undefined {
    const listening = this.all.filter(({ state }) => state === "listening");
    return listening.find(({ life }) => life.slot === slot) ?? listening[slot % listening.length];
  }

  get anyStopping(): boolean {
    return this.all.some(({ state }) => state === "draining" || state === "closing");
  }

  /** Returns the gateway that it struck, if any. If a slot has two, a fault strikes the older. */
  inject(fault: GatewayFault): Gateway | undefined {
    if (fault.do === "start") {
      this.deployment.forgetNames(fault.slot);
      this.all.push(new Gateway(this.context, this.deployment, this.context.history.started(fault.slot)));
      return this.all.at(-1);
    }
    const gateway = this.all.find(
      ({ life, state }) =>
        life.slot === fault.slot && state !== "gone" && (fault.do !== "drain" || life.drainedAt === Infinity),
    );
    gateway?.inject(fault);
    return gateway;
  }
}
