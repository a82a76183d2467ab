import { LockClient } from "../client.js";
import type { HeldLease } from "../lease.js";
import { type StandInOptions, standIn } from "../stand-in.js";
import type { ClientOptions } from "../types.js";
import { InMemoryEndpoint } from "./endpoint.js";
import { InMemoryGateway } from "./gateway.js";

/** What a client and its rivals have in common. */
interface Shared {
  readonly endpoint: InMemoryEndpoint;
  readonly leasesOfClients: (readonly HeldLease[])[];
}

const sharing: unique symbol = Symbol("sharing");
type RivalOptions = ClientOptions & { [sharing]?: Shared };

/**
 * The real client, with its locks in memory instead of behind a gateway. It is for tests: it keeps no other
 * process out. Leases run out and are renewed in real time. `top` counts from the fake's start.
 */
export class FakeLockClient extends LockClient {
  readonly #options: ClientOptions | undefined;
  readonly #shared: Shared;
  readonly #rivals: FakeLockClient[] = [];

  /** It ignores the address, the token and TLS. */
  constructor(options?: ClientOptions) {
    const shared = (options as RivalOptions | undefined)?.[sharing] ?? {
      endpoint: new InMemoryEndpoint(new InMemoryGateway()),
      leasesOfClients: [],
    };
    const inMemory: StandInOptions = {
      [standIn]: (leases) => {
        shared.leasesOfClients.push(leases);
        return [shared.endpoint];
      },
    };
    super({ ...options, ...inMemory });
    this.#options = options;
    this.#shared = shared;
  }

  /** A new client of the same locks, like another instance of the application. It closes with this one. */
  rival(): FakeLockClient {
    const options: RivalOptions = { ...this.#options, [sharing]: this.#shared };
    const rival = new FakeLockClient(options);
    this.#rivals.push(rival);
    return rival;
  }

  /**
   * Ends every lease on a name. When it resolves, their signals have aborted, and the lock is free or the next
   * waiter's. It rejects if nobody holds the name, since the test would then prove nothing.
   */
  async takeAway(name: string): Promise<void> {
    if ((await this.inspect(name)).holderCount === 0) {
      const held = JSON.stringify(await this.#heldNames());
      throw new Error(`nobody holds ${JSON.stringify(name)}; these are held: ${held}`);
    }
    await this.#end(name);
  }

  /** Ends every lease and cooldown that there is now, so that a test leaves nothing to the next one. */
  async takeAwayAll(): Promise<void> {
    await Promise.all((await this.#heldNames()).map((name) => this.#end(name)));
  }

  override async close(): Promise<void> {
    await Promise.all([super.close(), ...this.#rivals.map((rival) => rival.close())]);
  }

  async #heldNames(): Promise<string[]> {
    const names: string[] = [];
    for await (const { name } of this.list()) names.push(name);
    return names;
  }

  /** Holders are told before anybody else gets the lock, as they are with a real gateway. */
  async #end(name: string): Promise<void> {
    const { endpoint, leasesOfClients } = this.#shared;
    const tokens = endpoint.gateway.lock(name).fencingTokens;
    const revoke = (immediate: boolean): Promise<unknown> =>
      Promise.all(tokens.map((fencingToken) => this.forceRelease(name, { fencingToken, immediate })));
    await revoke(false);
    const revoked = leasesOfClients.flat().filter(({ fencingToken }) => tokens.includes(fencingToken));
    await Promise.allSettled(revoked.map((lease) => lease.renew()));
    await revoke(true);
  }
}
