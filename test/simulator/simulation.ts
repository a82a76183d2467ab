// The simulator's gateways and Redis, driven by a test in place of a schedule.
// Virtual time runs while the test waits, so a test must wait only for what comes from here.
import { pino } from "pino";
import type { ServiceConfig } from "../../server/service.js";
import type { Calls } from "../framework/vitest/calls.js";
import { Caller } from "../framework/vitest/gateway-client.js";
import { History } from "./oracle/history.js";
import type { Plan, RedisFault } from "./plan.js";
import { plan } from "./scripted/steps.js";
import type { Context } from "./world/context.js";
import { Deployment, databasesOfWorld } from "./world/deployment.js";
import { Engine } from "./world/engine.js";
import { Gateway } from "./world/gateways.js";
import { Scheduler } from "./world/scheduler.js";

type GatewayOptions = Partial<ServiceConfig> & { logLevel?: string; seat?: string };

/** Longer than any test, in virtual time. */
const patienceMs = 120_000;

/** Makes a test's body. It starts once the gateways `a` and `b` grant. */
export function simulated(
  body: (world: Simulation, a: SimulatedGateway, b: SimulatedGateway) => Promise<void>,
  { redis, ...options }: GatewayOptions & { redis?: Partial<Plan> } = {},
) {
  return async () => {
    const [scheduler, engine] = [new Scheduler(), await Engine.start(databasesOfWorld)];
    const setting = plan([], { scanPage: 500, ...redis });
    const history = new History(scheduler, setting);
    await new Promise((resolve, crash) => {
      const context = { plan: setting, scheduler, engine, firstDatabase: 0, history, tell() {}, crash };
      const world = new Simulation(context, options);
      Promise.all([world.start(), world.start()])
        .then(([a, b]) => body(world, a, b))
        .then(resolve, crash);
      scheduler.after(patienceMs, () => crash(new Error("the test ran out of virtual time")));
      scheduler.run().catch(crash);
    }).finally(() => {
      scheduler.stop();
      return engine.stop();
    });
  };
}

class Simulation {
  readonly redis: Deployment;
  /** Each script call and WAIT that Redis has answered, as in `--trace redis`. */
  readonly traffic: string[] = [];
  private readonly context: Context;

  constructor(
    context: Omit<Context, "detail">,
    private readonly options: GatewayOptions,
  ) {
    this.context = { ...context, detail: (line) => this.traffic.push(line) };
    this.redis = new Deployment(this.context);
  }

  now = () => this.context.scheduler.now();
  sleep = (ms: number) => this.context.scheduler.sleep(ms);

  until = async (condition, what: string, timeoutMs = 20_000) => {
    for (const deadline = this.now() + timeoutMs; this.now() < deadline; await this.sleep(10)) {
      const value = await condition();
      if (value) return value;
    }
    throw new Error(`timed out waiting for ${what}`);
  };

  inject(fault: RedisFault) {
    if (!this.redis.inject(fault)) throw new Error(`Redis can't ${fault.do} now`);
  }

  /** Resolves once the new gateway grants. */
  async start(options: GatewayOptions = {}) {
    const { logLevel = "info", seat, ...config } = { ...this.options, ...options };
    const { history } = this.context;
    const logs = [];
    const log = pino({ level: logLevel }, { write: (line) => logs.push(JSON.parse(line)) });
    const life = history.started(history.lives.length);
    if (seat) life.seat = seat;
    const gateway = new Gateway(this.context, this.redis, life, { config, log });
    const started = new SimulatedGateway(this, gateway, logs);
    await started.logged(/^granting locks/);
    await this.until(() => gateway.state === "listening", "the gateway to listen");
    return started;
  }
}

class SimulatedGateway extends Caller {
  constructor(
    private readonly world: Simulation,
    readonly gateway: Gateway,
    readonly logs: Record<string, string | number>[],
  ) {
    super(callsTo(gateway, world.now), world.until);
  }

  /** Takes a `GatewayFault` without its slot. */
  inject = (fault) => this.gateway.inject({ slot: this.gateway.life.slot, ...fault });

  /** Breaks its connections to Redis, and lets no new one through for this long. */
  cutOff(ms: number) {
    this.inject({ do: "cut", ms });
    this.inject({ do: "break" });
  }

  stop() {
    this.inject({ do: "drain" });
    return this.world.until(() => this.gateway.state === "gone", "the gateway to stop");
  }

  /** The first log entry with this message and, if one is given, about this lock. */
  logged(message: RegExp, lock?: string) {
    const find = () => this.logs.find(({ msg, name }) => message.test(`${msg}`) && (!lock || name === lock));
    return this.world.until(find, `a log of ${message}`);
  }

  scrape = () => this.gateway.metrics.scrape();

  /** The sum of a metric's series that carry all the given labels. */
  async metric(name: string, labels: Record<string, string> = {}) {
    const wanted = Object.entries(labels).map(([label, value]) => `${label}="${value}"`);
    const series = (await this.scrape()).match(new RegExp(`^fenceline_${name}[{ ].*`, "gm"));
    return series
      .filter((line) => wanted.every((label) => line.includes(label)))
      .map((line) => Number(line.split(" ").at(-1)))
      .reduce((sum, value) => sum + value);
  }
}

/** What the transport would put into a request. */
const defaults = {
  ...{ leaseToken: "", owner: "", mode: "exclusive", longLived: false, immediate: false },
  ...{ ttlMs: 0, waitMs: 0, maxHolders: 0, maxWaiters: 0, replaces: 0, cooldownMs: 0, fencingToken: 0 },
  ...{ version: "", prefixes: [""], limit: 10, after: "", pageSize: 100 },
};

/** Requests and answers are those of server/locks/types.ts, and not the contract's. */
function callsTo(gateway: Gateway, now: () => number): Calls {
  const source = {};
  const method =
    (run) =>
    (fields, { timeoutMs = Infinity } = {}) => {
      const invoke = (service, call) => run(service, { ...defaults, ...fields }, call);
      const request = { source, timeoutMs, invoke, answer: undefined };
      const promise = new Promise((resolve, reject) => {
        request.answer = (result) => (result instanceof Error ? reject(result) : resolve(result));
      });
      promise.catch(() => {}); // A test may leave a wait parked, or look at it later.
      gateway.receive(request, now());
      return Object.assign(promise, { cancel: (how = "cancelled") => gateway.hangUp(request, how, now()) });
    };
  const direct = (name) => method((service, request, call) => service[name](request, call));
  return {
    ...Object.fromEntries(
      ["acquire", "renew", "release", "inspect", "top", "forceRelease"].map((name) => [name, direct(name)]),
    ),
    listLocks: direct("list"),
    watch: method(
      async (service, request, call) =>
        (await service.watch(request, call)) ?? service.look(request.name, call),
    ),
  };
}
