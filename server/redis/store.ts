import type { Logger } from "pino";
import { type RedisConfig, StartupError } from "../config.js";
import * as limits from "../limits.js";
import type { Store } from "../locks/store.js";
import type { Metrics } from "../monitoring/metrics.js";
import { type Clock, sleep, type Timer } from "../runtime/clock.js";
import { clusterDialect } from "./cluster.js";
import { Confirmer } from "./confirmer.js";
import type { Dial, RedisConnection } from "./connection.js";
import { Hints } from "./hints.js";
import * as keys from "./keys.js";
import { awaitsDns, type Dialer, describeFailure, type Link, type LinkFailure } from "./link.js";
import { type Logins, openLogins } from "./logins.js";
import { RedisPartition } from "./partition.js";
import { type Needs, type Primary, preflight } from "./preflight.js";
import { Quorum } from "./quorum.js";
import { Nodes, Router } from "./router.js";
import { sentinelDialect } from "./sentinel.js";
import { plainAddress, type Topology, type Voters } from "./topology.js";
import { describeRedis, parseRedisUrl, type RedisUrl } from "./url.js";

/**
 * All that a gateway takes from the outside world. The simulator replaces it, so that a run can be repeated.
 */
export interface Environment {
  clock: Clock;
  dial: Dial;
  /** From 1 to 2^48, and different for each start of each gateway. */
  gatewayId: number;
  /** How the logs of other gateways name this one. */
  host: string;
  /** Names the machine and the port, which a gateway's next start has too. Undefined if they may change. */
  seat?: string | undefined;
}

export interface Survey {
  url: RedisUrl;
  voters: Voters | undefined;
  /** Why a gateway wouldn't start. */
  failure: StartupError | undefined;
  /** The primaries that answer. If there is no failure, all of them have passed the preflight. */
  primaries: readonly (Primary | Pick<Primary, "address" | "client">)[];
}

/** Everything that a gateway has open to Redis. */
export class RedisStore implements Store {
  readonly partitions: readonly RedisPartition[];
  readonly description: string;
  private readonly logins: Logins;
  private readonly nodes: Nodes;
  private readonly topology: Topology;
  private readonly hints: Hints;
  private readonly needs: Needs;
  private readonly clock: Clock;
  private readonly routers: readonly Router[];
  /** Empty until all have passed the preflight. */
  private primaries: Primary[] = [];
  /**
   * Why the preflight last failed. It explains more than "the connection closed", if the gateway closed it.
   */
  private preflightFailure: LinkFailure | undefined;
  private recheck: Timer | undefined;
  private closed = false;

  constructor(
    private readonly config: RedisConfig,
    { clock, dial, gatewayId, host, seat }: Environment,
    metrics: Metrics,
    private readonly log: Logger,
  ) {
    const url = parseRedisUrl(config.url);
    const { keyPrefix, minReplicas } = config;
    keys.checkKeyPrefix(keyPrefix);
    this.logins = openLogins(url, config, metrics.registry, log);
    const credentials = this.logins.redis;
    const dialer = { clock, dial, credentials, aliases: new Map<string, string | undefined>() };
    const caller = { gateway: gatewayId, host, seat, channel: keys.hintChannelPrefix(keyPrefix) };
    const channel = `${caller.channel}${caller.gateway}`;
    const tags = url.kind === "cluster" ? keys.clusterPartitions.map(({ tag }) => tag) : [keys.soleTag];

    this.clock = clock;
    this.description = describeRedis(url);
    this.needs = { url, keyPrefix, channel, minReplicas, where: this.description };
    this.nodes = new Nodes(dialer);
    this.topology = this.topologyOf(url, dialer);
    this.routers = tags.map(
      (tag, index) =>
        new Router(index, keys.partitionKeys(keyPrefix, tag), this.topology, this.nodes, minReplicas > 0),
    );
    this.partitions = this.routers.map((router, index) => {
      const confirmer = new Confirmer(index, this.topology.voters, minReplicas, clock);
      return new RedisPartition(router, confirmer, caller, clock, metrics, log.child({ partition: index }));
    });
    this.hints = new Hints(channel, dialer, (attempts) => {
      for (const partition of this.partitions) partition.hinted(attempts);
    });
  }

  get full(): boolean {
    return this.partitions.some(({ full }) => full);
  }

  indexOf(name: string): number {
    return this.partitions.length === 1 ? 0 : keys.clusterPartitionOf(name);
  }

  /** Waits until Redis is checked and its partitions tick, or says in a StartupError why not. */
  async open(): Promise<void> {
    const failure =
      (await this.retryAtStartup(() => this.check())) ?? (await this.retryAtStartup(() => this.start()));
    if (!failure) return;
    if (!this.config.waitForRedis) throw failure;
    this.log.error(`${failure.message}; waiting for it`);
    void this.startWhenThere(failure.message);
  }

  /** Makes the checks of `open`, and changes nothing in Redis. */
  async survey(): Promise<Survey> {
    const failure = await this.retryAtStartup(() => this.check()).catch((error) => {
      if (error instanceof StartupError) return error;
      throw error;
    });
    const answering = this.primaryLinks().flatMap(({ address, client }) =>
      client ? { address, client } : [],
    );
    const { voters } = this.topology;
    return { url: this.needs.url, voters, failure, primaries: failure ? answering : this.primaries };
  }

  close(): void {
    this.closed = true;
    this.recheck?.cancel();
    this.hints.close();
    this.topology.close();
    this.nodes.close();
    this.logins.close();
  }

  private topologyOf(url: RedisUrl, dialer: Dialer): Topology {
    const { addresses } = url;
    const onChange = this.primaryChanged.bind(this);
    if (url.kind === "standalone") return plainAddress(addresses[0] as string);
    if (url.kind === "cluster") return new Quorum(addresses, 1, dialer, dialer, clusterDialect, onChange);
    const forSentinels = { ...dialer, credentials: this.logins.sentinels };
    return new Quorum(
      addresses,
      addresses.length,
      forSentinels,
      dialer,
      sentinelDialect(url.sentinelName),
      onChange,
    );
  }

  private primaryChanged(partition: number, from: string | undefined, to: string): void {
    this.nodes.at(to);
    if (from === undefined) return;
    this.log.warn({ partition, from, to }, "following a new primary");
    // The old primary may be frozen, and calls that wait for it would delay the replay.
    if (this.partitions.every((_, index) => this.topology.primaryOf(index) !== from)) this.nodes.drop(from);
  }

  tick(): void {
    this.nodes.tick();
    const index = this.partitions.findIndex(({ up }) => up);
    const address = this.topology.primaryOf(index);
    if (index >= 0 && address) this.hints.listenAt(address);
  }

  /** Repeats `attempt` for `startupPatienceMs`. Returns why it never passed, or throws if waiting can't help. */
  private async retryAtStartup(
    attempt: () => Promise<LinkFailure | undefined>,
  ): Promise<StartupError | undefined> {
    let giveUpAt = this.clock.now() + limits.startupPatienceMs;
    for (;;) {
      const failure = await attempt();
      if (!failure) return undefined;
      if (failure.refused) {
        const refusal = new StartupError(`${this.description} refused: ${failure.message}`);
        if (wrongSetting.test(failure.message)) throw refusal;
        return refusal;
      }
      // A look-up ends by itself, and its time doesn't count against Redis. A gateway that waits needn't know.
      if (awaitsDns(failure) && !this.config.waitForRedis)
        giveUpAt = this.clock.now() + limits.startupPatienceMs;
      if (this.clock.now() > giveUpAt)
        return new StartupError(`cannot use ${this.description}: ${failure.message}`);
      const sleptAt = this.clock.now();
      await sleep(this.clock, 10);
      // If this process was paused, as on a busy machine, that time doesn't count against Redis.
      const sleptMs = this.clock.now() - sleptAt;
      if (sleptMs > limits.tickMs) giveUpAt += sleptMs;
    }
  }

  private primaryLinks(): Link[] {
    const addresses = new Set(this.routers.flatMap((_, index) => this.topology.primaryOf(index) ?? []));
    return [...addresses].map((address) => this.nodes.at(address).calls);
  }

  private async check(): Promise<LinkFailure | undefined> {
    if (this.primaries.length > 0) return undefined;
    const addresses = this.routers.map((_, index) => this.topology.primaryOf(index));
    if (addresses.includes(undefined)) return transient(this.topology.failure);
    const links = this.primaryLinks();
    const hints = this.hints.listenAt(addresses[0] as string);
    const unready = links.find(({ client }) => !client);
    if (unready || !(hints.client || hints.failure?.refused)) {
      const { failure } = unready ?? hints;
      return transient(failure?.refused ? failure : (this.preflightFailure ?? failure));
    }
    try {
      this.primaries = await Promise.all(
        links.map(({ client, address }) => {
          const routers = this.routers.filter((_, index) => addresses[index] === address);
          return preflight(client as RedisConnection, routers, hints, this.needs);
        }),
      );
    } catch (error) {
      if (error instanceof StartupError) throw error;
      this.preflightFailure = describeFailure(error);
      return transient(this.preflightFailure);
    }
    return undefined;
  }

  private async start(): Promise<LinkFailure | undefined> {
    const failure = await this.check();
    if (failure) return failure;
    for (const router of this.routers) router.approved = true;
    const outage = this.partitions.find(({ up }) => !up)?.outage;
    return outage && { message: outage.message, refused: false };
  }

  /**
   * Keeps checking a Redis that comes up after the gateway. The gateway is running, so problems are only
   * logged.
   */
  private async startWhenThere(logged: string): Promise<void> {
    let problem = logged;
    try {
      const failure = await this.start();
      if (!failure) return;
      if (failure.refused) problem = `${this.description} refused: ${failure.message}`;
    } catch (error) {
      problem = (error as Error).message;
    }
    if (problem !== logged) this.log.error(problem);
    if (!this.closed)
      this.recheck = this.clock.after(limits.recheckMs, () => void this.startWhenThere(problem));
  }
}

/** The refusals that blame this gateway's own settings. Any other is a state of Redis, which can be waited out. */
const wrongSetting =
  /^(WRONGPASS|NOAUTH|NOPERM)|^ERR .*(AUTH|password|DB index|SELECT|unknown command|cluster support)/;

/** Some refusals end by themselves. They count as no answer, so that the gateway keeps trying. */
function transient(failure: LinkFailure | undefined): LinkFailure {
  const { message = "no answer", refused = false } = failure ?? {};
  return {
    message,
    refused: refused && !/^(LOADING|BUSY|MASTERDOWN|CLUSTERDOWN|ERR max number)/.test(message),
  };
}
