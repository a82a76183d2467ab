// A client in a driver's process, as the scenarios and the fault harness see it.
import { setTimeout as sleep } from "node:timers/promises";
import type { Driver, Reports } from "./driver.js";
import type { CandidateOptions, Failure, Grant, Lock, Options, Request, Settings } from "./protocol.js";

/** A scenario may start a call, and look at it only later or never. */
function parked<T>(promise: Promise<T>): Promise<T> {
  promise.catch(() => {});
  return promise;
}

export interface Work {
  lease: RemoteHold;
  finish(options?: { fail?: boolean }): Promise<string>;
}

export interface Candidate {
  /** What its callbacks have reported so far. */
  events: string[];
  /** Lets the work of its latest term return. */
  finish(): Promise<unknown>;
  resign(): Promise<unknown>;
}

export class RemoteClient {
  private constructor(
    readonly driver: Driver,
    private readonly client: number,
  ) {}

  static async open(driver: Driver, settings: Settings): Promise<RemoteClient> {
    const { id, result } = driver.send({ op: "open", ...settings });
    await result;
    return new RemoteClient(driver, id);
  }

  acquire(name: string, options: Options = {}): Promise<RemoteHold> & { cancel(): void } {
    const call = this.send<Grant>({ op: "acquire", name, ...options });
    const hold = parked(call.result.then((grant) => new RemoteHold(this.driver, call, [grant], options)));
    return Object.assign(hold, { cancel: () => void this.driver.send({ op: "cancel", hold: call.id }) });
  }

  tryAcquire(name: string, options: Options = {}): Promise<RemoteHold | null> {
    const call = this.send<Grant | null>({ op: "tryAcquire", name, ...options });
    return parked(call.result.then((grant) => grant && new RemoteHold(this.driver, call, [grant], options)));
  }

  acquireAll(names: string[], options: Options = {}): Promise<RemoteHold> {
    const call = this.send<Grant[]>({ op: "acquireAll", names, ...options });
    return parked(call.result.then((grants) => new RemoteHold(this.driver, call, grants, options)));
  }

  /** Resolves once the work is running. `finish` ends the work, and returns what withLock does. */
  async withLock(name: string, options: Options = {}): Promise<Work> {
    const call = this.send<string>({ op: "withLock", name, ...options });
    const lease = new RemoteHold(this.driver, call, [await call.working], options);
    const finish = ({ fail = false } = {}): Promise<string> => {
      this.driver.send({ op: "finish", hold: call.id, fail });
      return call.result;
    };
    return { lease, finish };
  }

  async stand(name: string, options: CandidateOptions = {}): Promise<Candidate> {
    const { id: hold, result, events } = this.send({ op: "stand", name, ...options });
    await result;
    return {
      events,
      finish: () => this.driver.send({ op: "finish", hold, fail: false }).result,
      resign: () => this.driver.send({ op: "resign", hold }).result,
    };
  }

  inspect = (name: string): Promise<Lock> => this.send<Lock>({ op: "inspect", name }).result;
  list = (prefix: string): Promise<string[]> => this.send<string[]>({ op: "list", prefix }).result;
  close = (): Promise<unknown> => this.send({ op: "close" }).result;
  forceRelease = (name: string, fencingToken: number, immediate = false): Promise<boolean> =>
    this.send<boolean>({ op: "forceRelease", name, fencingToken, immediate }).result;

  private send<T>(request: object): Reports<T> {
    return this.driver.send({ client: this.client, ...request } as Request);
  }
}

/** A lease, or a group of leases. */
export class RemoteHold {
  /** Why it was lost, once the client has said so. */
  loss: Failure | undefined;
  private released = false;
  private failedRenewal: (loss: Failure) => void = () => {};
  readonly lost: Promise<Failure>;

  constructor(
    private readonly driver: Driver,
    private readonly call: Reports<unknown>,
    readonly grants: Grant[],
    private readonly options: Options,
  ) {
    this.lost = new Promise<Failure>((resolve) => {
      this.failedRenewal = resolve;
      void call.lost.then(resolve);
    }).then((loss) => {
      this.loss = loss;
      return loss;
    });
  }

  get fencingToken(): number {
    return (this.grants[0] as Grant).fencingToken;
  }

  /** If the client can't renew in the background, this renews after each third of the lease. */
  keepRenewed(): this {
    const renewals = async (): Promise<void> => {
      for (;;) {
        await sleep((this.options.ttlMs ?? 30_000) / 3, undefined, { ref: false });
        if (this.released) return;
        await this.renewUntilAnswered();
      }
    };
    if (!this.driver.language.background) renewals().catch(this.failedRenewal);
    return this;
  }

  renew = (): Promise<unknown> => this.driver.send({ op: "renew", hold: this.call.id }).result;
  remainingMs = (): Promise<number> =>
    this.driver.send<number>({ op: "remaining", hold: this.call.id }).result;

  release(cooldownMs?: number): Promise<boolean> {
    this.released = true;
    return this.driver.send<boolean>({ op: "release", hold: this.call.id, cooldownMs }).result;
  }

  private renewUntilAnswered(): Promise<unknown> {
    return this.renew().catch((error: Failure) => {
      if (error.code !== "UNAVAILABLE") throw error;
      return this.released || this.renewUntilAnswered();
    });
  }
}
