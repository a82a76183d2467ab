// The driver of the TypeScript client.
import { readFileSync } from "node:fs";
import { createInterface } from "node:readline";
import {
  type AcquireOptions,
  type Candidacy,
  type Holding,
  type Lease,
  LockClient,
} from "../../../client/typescript/index.js";
import { FakeLockClient } from "../../../client/typescript/testing/index.js";
import type {
  CandidateOptions,
  Failure,
  Grant,
  InnerCall,
  Options,
  Report,
  Request,
  Settings,
} from "./protocol.js";

const clients = new Map<number, LockClient>();
const holds = new Map<number, Holding>();
const fakes = new Map<string, FakeLockClient>();
const candidacies = new Map<number, Candidacy>();
const waits = new Map<number, AbortController>();
const work = new Map<number, (fail: boolean) => void>();

const report = (line: Report): unknown => process.stdout.write(`${JSON.stringify(line)}\n`);
const failureOf = ({ code, message, cause }: Failure): Failure => ({
  code,
  message,
  cause: cause && failureOf(cause),
});
const grantOf = ({ name, fencingToken }: Lease): Grant => ({ name, fencingToken });

function open({ address, token, retryMs, caFile, certFile, keyFile, fakeGroup }: Settings): LockClient {
  if (fakeGroup) {
    const first = fakes.get(fakeGroup) ?? new FakeLockClient();
    fakes.set(fakeGroup, first);
    return first.rival();
  }
  const [ca, cert, key] = [caFile, certFile, keyFile].map((file) => file && readFileSync(file));
  return new LockClient({ address, token, retryMs, tls: ca || cert ? { ca, cert, key } : undefined });
}

function optionsOf(id: number, options: Options): AcquireOptions {
  const { ttlMs, waitMs, shared, maxHolders, maxWaiters, owner, autoRenew } = options;
  const wait = new AbortController();
  waits.set(id, wait);
  const mode = shared ? "shared" : undefined;
  return { ttlMs, waitMs, mode, maxHolders, maxWaiters, owner, autoRenew, signal: wait.signal };
}

function watch<T extends Holding>(id: number, hold: T): T {
  holds.set(id, hold);
  hold.signal.addEventListener("abort", () => report({ id, lost: failureOf(hold.signal.reason) }));
  return hold;
}

function stand(id: number, client: LockClient, name: string, options: CandidateOptions): Candidacy {
  let lease: Lease;
  const call = async (inner?: InnerCall): Promise<void> => {
    if (!inner) return;
    await { resign: () => candidacy.resign(), release: () => lease.release(), close: () => client.close() }[
      inner
    ]();
    report({ id, event: inner });
  };
  const candidacy = client.election(name).stand({
    ttlMs: options.ttlMs,
    async onElected(term) {
      lease = term as Lease;
      report({ id, event: "elected" });
      await new Promise((finish) => work.set(id, finish));
      await call(options.onElected);
    },
    async onLost({ code }) {
      report({ id, event: code });
      await call(options.onLost);
    },
  });
  return candidacy;
}

async function run(id: number, request: Request): Promise<unknown> {
  const client = ("client" in request && clients.get(request.client)) as LockClient;
  const hold = ("hold" in request && holds.get(request.hold)) as Holding;
  switch (request.op) {
    case "open":
      return void clients.set(id, open(request));
    case "close":
      return client.close();
    case "acquire":
    case "tryAcquire": {
      const lease = await client[request.op](request.name, optionsOf(id, request));
      return lease && grantOf(watch(id, lease));
    }
    case "acquireAll": {
      const group = watch(id, await client.acquireAll(request.names, optionsOf(id, request)));
      return group.leases.map(({ name }) => grantOf(group.get(name)));
    }
    case "withLock":
      return client.withLock(request.name, optionsOf(id, request), async (lease) => {
        report({ id, working: grantOf(watch(id, lease)) });
        if (await new Promise((finish) => work.set(id, finish))) {
          throw Object.assign(new Error("the work failed"), { code: "WORK_FAILED" });
        }
        return "done";
      });
    case "finish":
      return work.get(request.hold)?.(request.fail);
    case "stand":
      return void candidacies.set(id, stand(id, client, request.name, request));
    case "resign":
      return candidacies.get(request.hold)?.resign();
    case "cancel":
      return waits.get(request.hold)?.abort();
    case "renew":
      return hold.renew();
    case "release":
      return hold.release({ cooldownMs: request.cooldownMs });
    case "remaining":
      return hold.remainingMs();
    case "inspect": {
      const { holders, waiters } = await client.inspect(request.name);
      return {
        holders: holders.map((each) => ({ ...each, mode: `MODE_${each.mode.toUpperCase()}` })),
        waiters,
      };
    }
    case "list": {
      const names: string[] = [];
      for await (const { name } of client.list(request.prefix)) names.push(name);
      return names;
    }
    case "forceRelease": {
      const { name, fencingToken, immediate } = request;
      return (await client.forceRelease(name, { fencingToken, immediate })).released;
    }
  }
}

for await (const line of createInterface({ input: process.stdin })) {
  const { id, ...request } = JSON.parse(line) as Request & { id: number };
  void run(id, request)
    .then(
      (result) => report({ id, result: result ?? null }),
      (error) => report({ id, error: failureOf(error) }),
    )
    .finally(() => waits.delete(id));
}
process.exit();
