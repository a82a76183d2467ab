// One subject's callers.
import { Redis } from "ioredis";
import type { LockClient } from "../../client/typescript/index.js";
import type { Subject } from "../subjects.js";
import {
  type Batching,
  type Load,
  type Locker,
  type RoundFigures,
  runLoad,
  type Tuning,
  waitMs,
} from "./load.js";
import { serve } from "./serve.js";

type Library = { LockClient: typeof LockClient };

/** The callers are spread over the addresses. */
function clientLocker(library: Library, addresses: readonly string[], { options, names }: Load): Locker {
  const clients = addresses.map((address) => new library.LockClient({ address }));
  const clientOf = (caller: number): LockClient => clients[caller % clients.length] as LockClient;
  const patiently = { ...options, waitMs };
  if (!names) return (name, caller) => clientOf(caller).acquire(name, patiently);
  const suffixes = Array.from({ length: names }, (_, index) => `:${index}`);
  return (name, caller) =>
    clientOf(caller).acquireAll(
      suffixes.map((suffix) => name + suffix),
      patiently,
    );
}

function clientBatcher(library: Library, address: string): Batching {
  const client = new library.LockClient({ address });
  return {
    batcher(sell) {
      const work = async (_: unknown, items: readonly undefined[]): Promise<undefined[]> => {
        await sell(items.length);
        return [...items];
      };
      const order = client.batcher<undefined, undefined>(work, { waitMs });
      return (name) => order(name, undefined);
    },
  };
}

const tuning: Tuning = {};

/** A process loads only its own subject's libraries. */
async function open(
  subject: Subject,
  addresses: string[],
  load: Load,
  client: string,
): Promise<Locker | Batching> {
  const [address = ""] = addresses;
  switch (subject) {
    case "fenceline":
    case "balanced":
      return clientLocker(await import(client), addresses, load);
    case "batcher":
      return clientBatcher(await import(client), address);
    case "unary":
    case "no-op": {
      const { openStub, unaryLocker } = await import("./unary-locker.js");
      return unaryLocker(openStub(address));
    }
    case "redlock":
    case "redlock-pipelined":
      return (await import("./redis-lockers.js")).redlock(address, subject === "redlock-pipelined");
    case "redis-semaphore":
    case "redis-semaphore-tuned":
      return (await import("./redis-lockers.js")).redisSemaphore(address, tuning);
    case "set-nx":
      return (await import("./redis-lockers.js")).setNx(address);
    case "etcd":
      return (await import("./etcd-locker.js")).etcdLocker(address, load.callers);
  }
}

let store: Redis;
let round: (seconds: number) => Promise<RoundFigures>;

const commands = {
  async connect(
    subject: Subject,
    addresses: string[],
    storeUrl: string,
    load: Load,
    client?: string,
  ): Promise<void> {
    const locker = await open(subject, addresses, load, client ?? "../../client/typescript/index.js");
    store = new Redis(storeUrl);
    round = (seconds) => runLoad(locker, load, seconds, store);
  },
  round(seconds: number, changes?: Tuning): Promise<RoundFigures> {
    Object.assign(tuning, changes);
    return round(seconds);
  },
  takeCounter: async (): Promise<number> => Number(await store.getset("counter", 0)),
};

export type Callers = typeof commands;
serve(commands);
