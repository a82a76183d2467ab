import { join } from "node:path";
import { LockClient } from "../../../client/typescript/index.js";
import type { LanguageName } from "../../conformance/drivers/languages.js";
import { Gateway, projectRoot } from "../../framework/gateway.js";
import { buildMutant } from "../../framework/mutants.js";
import { freePort, until } from "../../framework/processes.js";
import { TcpProxy } from "../../framework/proxy.js";
import type { RedisServer } from "../../framework/redis.js";
import { now } from "../history.js";
import { isPeer, mutationOf, type Subject } from "../subjects.js";
import { ClientProcess } from "./client-process.js";
import { type Host, Network } from "./network.js";
import { Recorder } from "./recorder.js";
import { startTopology, type Topology, type TopologyName } from "./topology.js";

export interface WorldPlan {
  seed: number;
  subject: Subject;
  topology: TopologyName;
  /** The other languages whose clients take part. */
  languages: LanguageName[];
  /** The kinds of fault, in order. */
  schedule: string[];
  /** Whether it runs in a network namespace of its own. */
  isolated: boolean;
  /** For its history and logs. */
  folder: string;
  /** Another checkout, whose gateway runs in place of this one's. */
  gatewayFrom?: string;
}

/** How long a recovery window waits for a missing gateway. The default of 30 s would make runs long. */
export const recoveryWaitMs = 10_000;
/** A killed gateway stays on the roster for about 10 s. */
const rosterMs = 12_000;

/** A gateway's address, and whichever process serves it now. */
export class GatewaySeat {
  /** Every process that it has had. */
  readonly lives: Gateway[] = [];
  killedAt = -Infinity;

  constructor(
    readonly port: number,
    /** The checkout whose build it runs. */
    private readonly root: string,
    private readonly redisUrl: string,
  ) {}

  get process(): Gateway["process"] {
    return (this.lives.at(-1) as Gateway).process;
  }

  async launch(): Promise<void> {
    const options = {
      cli: join(this.root, "dist/cli/main.js"),
      listen: `127.0.0.1:${this.port}`,
      env: { FENCELINE_WAIT_FOR_REDIS: "true", FENCELINE_MAX_RECOVERY_WAIT: `${recoveryWaitMs}ms` },
    };
    this.lives.push(await Gateway.start(this.redisUrl, options));
  }

  async ready(): Promise<void> {
    await until(async () => (await this.lives.at(-1)?.http("/readyz"))?.ok, "a gateway to be ready", 40_000);
  }

  async stop(signal: "SIGKILL" | "SIGTERM"): Promise<void> {
    if (signal === "SIGKILL") this.killedAt = now();
    await this.process.kill(signal);
  }
}

/**
 * One Redis deployment, two gateways and four clients. Clients 0 and 1 know only the gateway of their
 * own number, so that a fault can aim at them; client 2 knows both, and so does client 3, the plain one.
 * Each other language adds a client that knows both. A peer has three clients, which go straight to Redis.
 */
export class World {
  readonly recorder: Recorder = new Recorder();
  readonly network: Network;
  readonly hosts = new Map<object, Host>();
  readonly gateways: GatewaySeat[] = [];
  readonly clients: ClientProcess[] = [];
  /** The numbers of the clients that know both gateways and renew their leases. */
  readonly roaming: number[] = [2];
  /** Between gateway 0, or a peer's client 0, and each Redis server. */
  readonly redisLinks: TcpProxy[] = [];
  /** Between the clients and gateway 0. */
  readonly gatewayLinks: TcpProxy[] = [];
  redis!: Topology;
  /** Makes unary calls and never renews. A peer has none. */
  plain?: ClientProcess;
  /** The world's own client, which no fault reaches. A peer has none. */
  observer?: LockClient;

  constructor(readonly plan: WorldPlan) {
    this.network = new Network(plan.isolated);
  }

  async start(): Promise<void> {
    const { seed, subject, topology, isolated, folder, gatewayFrom } = this.plan;
    const mutation = mutationOf(subject);
    if (mutation) buildMutant(mutation, folder);
    const root = mutation ? folder : projectRoot;
    this.redis = await startTopology(topology, async (start) => {
      const host = this.network.addHost();
      return this.place(await this.network.during(host, start), host);
    });
    const { url: redisUrl, servers, cluster } = this.redis;
    for (const [index, busPort] of cluster?.busPorts.entries() ?? []) {
      this.host(servers[index] as RedisServer).ports.push(busPort);
    }
    while (!isPeer(subject) && this.gateways.length < 2) {
      this.gateways.push(this.place(new GatewaySeat(await freePort(), gatewayFrom ?? root, redisUrl)));
    }
    const addresses = this.gateways.map(({ port }) => `127.0.0.1:${port}`);
    const addClient = (gateways: string[], plain: boolean, language?: LanguageName): ClientProcess => {
      const plan = { index: this.clients.length, seed, subject, plain, language, gateways, redisUrl };
      const client = this.place(new ClientProcess(plan, this.recorder, root));
      this.clients.push(client);
      return client;
    };
    for (const gateways of [addresses.slice(0, 1), addresses.slice(1), addresses]) addClient(gateways, false);
    if (!isPeer(subject)) {
      this.plain = addClient(addresses, true);
      this.observer = new LockClient({ address: addresses, retryMs: 3 * recoveryWaitMs });
    }
    for (const language of this.plan.languages)
      this.roaming.push(addClient(addresses, false, language).index);
    if (isolated) {
      const [gateway] = this.gateways;
      for (const { port } of servers)
        this.redisLinks.push(await this.proxy([gateway ?? this.client(0)], port));
      if (gateway) this.gatewayLinks.push(await this.proxy(this.clients, gateway.port));
    }
    await Promise.all(this.gateways.map((gateway) => this.launch(gateway)));
    await Promise.all(this.clients.map((client) => this.launch(client)));
  }

  client(index: number): ClientProcess {
    return this.clients[index] as ClientProcess;
  }

  gateway(index: number): GatewaySeat {
    return this.gateways[index] as GatewaySeat;
  }

  /** Whether a killed gateway may have been on the roster at that time. */
  missesGateway(at: number): boolean {
    return this.gateways.some(({ killedAt }) => at - killedAt < rosterMs);
  }

  host(member: object): Host {
    return this.hosts.get(member) as Host;
  }

  /** Starts a member, or starts it again, on its own host. */
  launch<Args extends unknown[]>(
    member: { launch(...args: Args): Promise<void> },
    ...args: Args
  ): Promise<void> {
    return this.network.on(this.host(member), () => member.launch(...args));
  }

  /** A gateway or client that ended by itself is a failure of the run. */
  assertAlive(): void {
    for (const client of this.clients) client.assertAlive();
    for (const [index, { process }] of this.gateways.entries()) {
      if (!process.alive)
        throw new Error(`gateway ${index} ended by itself:\n${process.output.slice(-3_000)}`);
    }
  }

  private place<T extends object>(member: T, host: Host = this.network.addHost()): T {
    if ("port" in member) host.ports.push(member.port as number);
    this.hosts.set(member, host);
    return member;
  }

  private async proxy(from: readonly object[], port: number): Promise<TcpProxy> {
    const proxy = await TcpProxy.start(port);
    this.network.divert(
      from.map((member) => this.host(member)),
      port,
      proxy.port,
    );
    return proxy;
  }
}
