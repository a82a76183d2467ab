// The driver of the TypeScript client.
import { readFileSync } from "node:fs";
import { createInterface } from "node:readline";
import {
  type AcquireOptions,
  type Holding,
  type Lease,
  LockClient,
} from "../../../client/typescript/index.js";
import type { Failure, Grant, Options, Report, Request, Settings } from "./protocol.js";

const clients = new Map<number, LockClient>();
const holds = new Map<number, Holding>();
const waits = new Map<number, AbortController>();
const work = new Map<number, (fail: boolean) => void>();

const report = (line: Report): unknown => process.stdout.write(`${JSON.stringify(line)}\n`);
const failureOf = ({ code, message }: Failure): Failure => ({ code, message });
const grantOf = ({ name, fencingToken }: Lease): Grant => ({ name, fencingToken });

function open({ address, token, retryMs, caFile, certFile, keyFile }: Settings): LockClient {
  const [ca, cert, key] = [caFile, certFile, keyFile].map((file) => file && readFileSync(file));
  return new LockClient({ address, token, retryMs, tls: Boolean(ca || cert) && { ca, cert, key } });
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
    case "cancel":
      return waits.get(request.hold)?.abort();
    case "renew":
      return hold.renew();
    case "release":
      return hold.release({ cooldownMs: request.cooldownMs });
    case "remaining":
      return hold.remainingMs();
    case "inspect":
      return (await client.inspect(request.name)).holders.map(({ owner }) => owner);
    case "list": {
      const names: string[] = [];
      for await (const { name } of client.list(request.prefix)) names.push(name);
      return names;
    }
    case "forceRelease":
      return (await client.forceRelease(request.name, { fencingToken: request.fencingToken })).released;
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
