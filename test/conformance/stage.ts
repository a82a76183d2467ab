// What a scenario has to work with.
import { setTimeout as sleep } from "node:timers/promises";
import { expect, vi } from "vitest";
import { Gateway } from "../framework/gateway.js";
import { ranked } from "../framework/homes.js";
import { TcpProxy } from "../framework/proxy.js";
import { RedisServer } from "../framework/redis.js";
import { type Caller, GatewayClient } from "../framework/vitest/gateway-client.js";
import { Driver, type Surroundings } from "./drivers/driver.js";
import type { Capabilities, Language } from "./drivers/languages.js";
import type { Options, Settings } from "./drivers/protocol.js";
import { RemoteClient, type RemoteHold } from "./drivers/remote-client.js";

export interface Scenario {
  (stage: Stage): Promise<void>;
  needs?: (keyof Capabilities)[];
}

/** Marks a scenario that only a client with this capability can play. */
export const needing = (capability: keyof Capabilities, scenario: Scenario): Scenario =>
  Object.assign(scenario, { needs: [capability, ...(scenario.needs ?? [])] });

/** Repeats a check until it passes. */
export const eventually = <T>(check: () => T | Promise<T>): Promise<T> =>
  vi.waitFor(check, { timeout: 15_000, interval: 30 });

/** The condition that a call failed with, or "OK". */
export { codeOf } from "../framework/vitest/calls.js";

/** One Redis and two gateways, which the scenarios share and never disturb. */
export class Deployment {
  private constructor(
    readonly redis: RedisServer,
    readonly gateway: Gateway,
    /** Makes plain calls at the second gateway, with none of the clients' code. */
    readonly observer: GatewayClient,
  ) {}

  static async start(): Promise<Deployment> {
    const redis = await RedisServer.start();
    const [gateway, observer] = await Promise.all([Gateway.start(redis.url), GatewayClient.open(redis.url)]);
    await Promise.all([gateway.granting(), observer.gateway.granting()]);
    return new Deployment(redis, gateway, observer);
  }
}

export type ClientSettings = Partial<Settings> & { ownProcess?: boolean | Surroundings };

let stages = 0;
let heavyWork: Promise<unknown> = Promise.resolve();

/** Work that needs a whole core takes turns, or it would starve the timed scenarios beside it. */
function inTurn<T>(work: () => Promise<T>): Promise<T> {
  const done = heavyWork.then(work);
  heavyWork = done.catch(() => {});
  return done;
}

export class Stage {
  /** A lock that no other scenario uses. Nor does any use a name that starts with it. */
  readonly name = `lock:${++stages}.`;
  readonly language: Language;
  observer: Caller;
  readonly address: string;
  readonly spareAddress: string;
  private readonly cleanUps: (() => unknown)[] = [];

  constructor(
    readonly deployment: Deployment,
    private readonly sharedDriver: Driver,
  ) {
    this.language = sharedDriver.language;
    this.observer = deployment.observer;
    this.address = deployment.gateway.address;
    this.spareAddress = deployment.observer.gateway.address;
  }

  afterwards(cleanUp: () => unknown): void {
    this.cleanUps.push(cleanUp);
  }

  async clear(): Promise<void> {
    for (const cleanUp of this.cleanUps.splice(0).reverse()) await cleanUp();
  }

  /** By default, a client of the first gateway. It gets a process of its own if it would block a shared one. */
  async client({ ownProcess = false, ...settings }: ClientSettings = {}) {
    const client = await RemoteClient.open(this.driver(ownProcess), { address: [this.address], ...settings });
    this.afterwards(() => void client.close());
    return client;
  }

  protected driver(ownProcess: boolean | Surroundings): Driver {
    if (!ownProcess && this.language.background) return this.sharedDriver;
    const driver = new Driver(this.language, { ...(ownProcess as Surroundings) });
    this.afterwards(() => driver.process.kill());
    return driver;
  }

  /** A client that is connected to one address, through a link that can fail. */
  async linkedClient(settings: ClientSettings = {}, address = this.address) {
    const link = await this.link(address);
    const client = await this.client({ address: [link.address], ...settings });
    await eventually(() => client.inspect(this.name));
    return { client, link };
  }

  /** A client that is connected to `address`, and also knows the second gateway. `address` is the home of its names. */
  async clientOfTwo(address = this.address) {
    const names = ["", "queue", "busy"].map((suffix) => this.name + suffix);
    let link: TcpProxy;
    let spare: TcpProxy;
    do [link, spare] = [await this.link(address), await this.link(this.spareAddress)];
    while (names.some((name) => ranked(name, [link, spare])[0] !== link));
    const client = await this.client({ address: [link.address, spare.address] });
    spare.refuse();
    await client.inspect(this.name);
    spare.heal();
    return { client, link, spare };
  }

  async link(address: string): Promise<TcpProxy> {
    const link = await TcpProxy.start(address);
    this.afterwards(() => link.stop());
    return link;
  }

  /** A gateway for this scenario to disturb. */
  async gateway(args: string[] = [], redisUrl = this.deployment.redis.url): Promise<Gateway> {
    const gateway = await inTurn(() => Gateway.start(redisUrl, { args: ["--wait-for-redis", ...args] }));
    this.afterwards(() => gateway.process.kill());
    await gateway.granting();
    return gateway;
  }

  lock = (name = this.name) => this.observer.persist(() => this.observer.inspect(name));
  holders = async (name = this.name) => (await this.lock(name)).holders;
  untilHeld = (name = this.name) => eventually(async () => (await this.holders(name))[0] ?? fail("free"));
  untilFree = (name = this.name) => eventually(async () => expect(await this.holders(name)).toEqual([]));
  untilWaiters = (count: number, name = this.name) =>
    eventually(async () => expect((await this.lock(name)).waiters).toBe(count));

  revoke({ grants }: RemoteHold, { immediate = false } = {}) {
    return this.observer.calls.forceRelease({ ...grants.at(-1), immediate });
  }

  /** Takes a lease, and keeps it renewed. */
  async hold(client: RemoteClient, options: Options, name = this.name): Promise<RemoteHold> {
    return (await client.acquire(name, options)).keepRenewed();
  }

  /** Takes and frees a free lock again and again. No call may fail. */
  async keepCalling(client: RemoteClient, ms: number): Promise<void> {
    for (const end = performance.now() + ms; performance.now() < end; await sleep(20)) {
      expect(await (await client.acquire(`${this.name}busy`, { waitMs: 0 })).release()).toBe(true);
    }
  }

  /** Asks for many free locks at once, in 1.2 MB of requests. No call may fail. */
  crowd(client: RemoteClient): Promise<unknown> {
    const options = { autoRenew: false, owner: "o".repeat(256) };
    const take = (_: unknown, i: number) => client.acquire(`${this.name}${i}`.padEnd(512, "."), options);
    return inTurn(() => Promise.all(Array.from({ length: 1_500 }, take)));
  }

  /** Waits for `ms`. The lease must last through that time, in the eyes of both its client and Redis. */
  async expectToLast(lease: RemoteHold, ms: number): Promise<void> {
    await sleep(ms);
    expect(lease.loss).toBeUndefined();
    for (const { name, fencingToken } of lease.grants) {
      expect(await this.holders(name)).toMatchObject([{ fencingToken }]);
    }
    expect(await lease.release()).toBe(true);
  }

  /**
   * Queues the client for a taken lock, and a rival behind it. The function that it returns frees
   * the lock, and checks that the client has kept its place.
   */
  async queueAheadOfRival(client: RemoteClient, name = `${this.name}queue`): Promise<() => Promise<void>> {
    const long = { ttlMs: 600_000, waitMs: 600_000 };
    const blocker = await this.observer.take(name, long);
    const granted = client.acquire(name, long);
    await this.untilWaiters(1, name);
    const rival = this.observer.take(name, long);
    rival.catch(() => {}); // The scenario may end first.
    await this.untilWaiters(2, name);
    return async () => {
      await this.observer.persist(() => this.observer.release(name, blocker));
      expect(await Promise.race([granted.then(() => "client"), rival.then(() => "rival")])).toBe("client");
      expect(await (await granted).release()).toBe(true);
      await rival;
    };
  }
}

function fail(message: string): never {
  throw new Error(message);
}
