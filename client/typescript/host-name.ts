import dns, { type LookupAddress, type LookupOptions } from "node:dns";
import { clearTimeout, setImmediate, setTimeout } from "./clock.js";
import { lookUpPatienceMs } from "./timing.js";

const names = new Map<string, HostName>();

/**
 * Looks one name up for the whole process, so that slow or failing DNS costs no lease. A look-up can't be
 * cancelled, and holds one of Node's few threads. So only one is in flight, and it outlives the connection
 * that started it.
 */
export class HostName {
  /** The last good answer, sorted. */
  #addresses: LookupAddress[] | undefined;
  #error: Error | undefined;
  #lookUp: { ended: Promise<void>; overdue: Promise<void> } | undefined;

  private constructor(private readonly host: string) {}

  static of(host: string): HostName {
    const name = names.get(host) ?? new HostName(host);
    names.set(host, name);
    return name;
  }

  get ips(): string[] {
    return this.#addresses?.map(({ address }) => address) ?? [];
  }

  /** Says so if a connection has to wait for DNS, or goes to an address that may be out of date. */
  get problem(): string | undefined {
    if (this.#lookUp && !this.#addresses) return `DNS is still looking up ${this.host}`;
    return this.#addresses && this.#error && `DNS fails: ${this.#error.message}`;
  }

  /** Asks again each time, since the name may have moved. */
  async resolve(options: LookupOptions): Promise<LookupAddress[]> {
    if (!this.#lookUp) {
      let timer: NodeJS.Timeout;
      // After a pause of this process, an answer that has arrived is read first.
      const overdue = new Promise<void>((resolve) => {
        timer = setTimeout(() => setImmediate(resolve), lookUpPatienceMs).unref();
      });
      const ended = this.#ask(options).finally(() => {
        clearTimeout(timer);
        this.#lookUp = undefined;
      });
      this.#lookUp = { ended, overdue: Promise.race([ended, overdue]) };
    }
    await (this.#addresses ? this.#lookUp.overdue : this.#lookUp.ended);
    if (!this.#addresses) throw this.#error;
    return this.#addresses;
  }

  #ask(options: LookupOptions): Promise<void> {
    return new Promise((resolve) => {
      dns.lookup(this.host, { ...options, all: true }, (error, found) => {
        this.#error = error ?? undefined;
        if (!error) this.#addresses = found.sort((a, b) => a.address.localeCompare(b.address));
        resolve();
      });
    });
  }
}
