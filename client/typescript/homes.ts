import { isIPv4 } from "node:net";
import { URL } from "node:url";
import { crc32 } from "node:zlib";
import { clearTimeout, setTimeout } from "./clock.js";
import type { Gateways } from "./gateways.js";
import { Home, type HomeListener } from "./home.js";
import type { Endpoint } from "./stream.js";
import { lookUpEveryMs, maxHomes } from "./timing.js";

/**
 * Chooses the gateway for a name's Acquires and Releases, because a hand-over inside one gateway saves a round
 * trip. Every client, in every language, ranks the gateways for a name in the same way.
 */
export class Homes {
  /** Empty if there is nothing to choose from. */
  #homes: Home[] = [];
  #isLookUpDue: boolean;
  #nextLookUp: NodeJS.Timeout | undefined;

  constructor(
    private readonly endpoints: readonly Endpoint[],
    private readonly listener: HomeListener,
  ) {
    this.#isLookUpDue = endpoints.length > 1;
  }

  get areInUse(): boolean {
    return this.#homes.length > 0 || this.#isLookUpDue;
  }

  /** The way to the best gateway for this name that works, or that is about to. */
  routeOf(name: string): Gateways | undefined {
    if (this.#isLookUpDue) this.#lookUp();
    const hash = crc32(name);
    let mayWait = true;
    for (let home = this.#best(hash, Infinity); home; home = this.#best(hash, score(hash, home.seed))) {
      if (home.takes(name, mayWait)) return home.route;
      // If the network is slow, a call must not wait for each gateway in turn.
      mayWait &&= !home.isSlow;
    }
    return undefined;
  }

  /** Follows the last answers of DNS. */
  update(): void {
    const found = new Map<number, Endpoint>();
    for (const { ip, port, endpoint } of this.endpoints.flatMap((each) => each.gateways?.() ?? []))
      found.set(seedOf(ip, port), endpoint);
    if (found.size < 2 || found.size > maxHomes) found.clear();
    const before = this.#homes;
    this.#homes = [...found].map(
      ([seed, endpoint]) =>
        before.find((home) => home.seed === seed) ?? new Home(seed, endpoint, this.listener),
    );
    if (before.length === 0 && found.size > 0) this.#lookUpLater();
    for (const home of before) if (!found.has(home.seed)) home.leave();
  }

  disconnect(): void {
    for (const home of this.#homes) home.disconnect();
  }

  #best(hash: number, below: number): Home | undefined {
    let best: Home | undefined;
    let highest = -1;
    for (const home of this.#homes) {
      const each = score(hash, home.seed);
      if (each >= below || each <= highest) continue;
      best = home;
      highest = each;
    }
    return best;
  }

  #lookUp(): void {
    this.#lookUpLater();
    if (this.#homes.length === 0) this.update();
    for (const endpoint of this.endpoints) void endpoint.lookUp?.().then(() => this.update());
  }

  #lookUpLater(): void {
    this.#isLookUpDue = false;
    clearTimeout(this.#nextLookUp);
    this.#nextLookUp = setTimeout(() => {
      this.#isLookUpDue = this.#homes.length > 0 || this.endpoints.length > 1;
    }, lookUpEveryMs).unref();
  }
}

/** What a gateway adds to each name's score. */
export function seedOf(ip: string, port: number): number {
  return crc32(Uint8Array.from([...bytesOf(ip), port >> 8, port & 0xff]));
}

/** Unsigned. For one name, no two seeds have the same score. */
export function score(nameHash: number, seed: number): number {
  let x = nameHash ^ seed;
  x = Math.imul((x >>> 16) ^ x, 0x45d9f3b);
  x = Math.imul((x >>> 16) ^ x, 0x45d9f3b);
  return ((x >>> 16) ^ x) >>> 0;
}

function bytesOf(ip: string): number[] {
  if (isIPv4(ip)) return ip.split(".").map(Number);
  // A URL writes every group in hexadecimal, also those of ::ffff:10.0.0.1. It takes no zone.
  const [head = [], tail = []] = new URL(`http://[${ip.replace(/%.*/, "")}]`).hostname
    .split("::")
    .map((half) => (half.match(/\w+/g) ?? []).map((group) => Number.parseInt(group, 16)));
  const zeros = Array<number>(8 - head.length - tail.length).fill(0);
  return [...head, ...zeros, ...tail].flatMap((group) => [group >> 8, group & 0xff]);
}
