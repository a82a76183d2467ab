// etcd3's own `lock()` makes a lease for each try and cannot wait. The lock service queues callers as
// Fenceline does, and needs fewer calls, so it is called directly.
import { join } from "node:path";
import { promisify } from "node:util";
import {
  type Client,
  credentials,
  makeGenericClientConstructor,
  type ServiceDefinition,
} from "@grpc/grpc-js";
import { loadSync } from "@grpc/proto-loader";
import { Etcd3 } from "etcd3";
import { projectRoot } from "../../test/framework/gateway.js";
import { type Locker, times, ttlMs } from "./load.js";

type Method<In, Out> = (request: In, callback: (error: Error | null, response: Out) => void) => void;
interface LockStub extends Client {
  lock: Method<{ name: Buffer; lease: string | undefined }, { key: Buffer }>;
  unlock: Method<{ key: Buffer }, unknown>;
}

export async function etcdLocker(address: string, callers: number): Promise<Locker> {
  const etcd = new Etcd3({ hosts: address });
  // Callers that shared a lease would share the lock too.
  const leases = await times(callers, () => etcd.lease(ttlMs / 1000).grant());

  const service = loadSync(join(projectRoot, "bench/workers/etcd-lock.proto"))["v3lockpb.Lock"];
  const Stub = makeGenericClientConstructor(service as ServiceDefinition, "Lock");
  const stub = new Stub(address, credentials.createInsecure()) as Client as LockStub;
  const lock = promisify(stub.lock).bind(stub);
  const unlock = promisify(stub.unlock).bind(stub);
  return async (name, caller) => {
    const held = await lock({ name: Buffer.from(name), lease: leases[caller] });
    return { release: () => unlock(held) };
  };
}
