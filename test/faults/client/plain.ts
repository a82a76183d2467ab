// A client made from the contract alone, as PHP's and any generated one is: unary calls, and no renewal.
import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import {
  type CallOptions,
  type ClientUnaryCall,
  credentials,
  type requestCallback,
  status,
} from "@grpc/grpc-js";
import { LockServiceStub } from "../../../proto/contract.js";
import type { AcquireResponse__Output } from "../../../proto/generated/fenceline/v1/AcquireResponse.js";
import type { InspectResponse__Output } from "../../../proto/generated/fenceline/v1/InspectResponse.js";
import type { ReleaseResponse__Output } from "../../../proto/generated/fenceline/v1/ReleaseResponse.js";
import { now } from "../history.js";
import type { Locker } from "./locker.js";

type Stub = InstanceType<typeof LockServiceStub>;
type Send<T> = (stub: Stub, options: CallOptions, done: requestCallback<T>) => ClientUnaryCall;

/** Beyond its wait, how long a call may go unanswered before the next gateway is tried. */
const patienceMs = 3_000;
const retryPauseMs = 100;
/** For a timer that fires late. */
const marginMs = 1_000;

export function plainLocker(addresses: readonly string[]): Locker {
  const stubs = addresses.map(
    (address) =>
      new LockServiceStub(address, credentials.createInsecure(), {
        "grpc.enable_http_proxy": 0,
        "grpc.initial_reconnect_backoff_ms": 100,
        "grpc.max_reconnect_backoff_ms": 200,
      }),
  );

  /** Sends a call to each gateway in turn, for as long as its outcome is unknown. */
  async function persist<T>(first: number, send: Send<T>, waitMs = 0, interrupted?: () => void): Promise<T> {
    for (let turn = first; ; turn++) {
      const options = { deadline: Date.now() + waitMs + patienceMs };
      const [error, response] = await new Promise<Parameters<requestCallback<T>>>((resolve) =>
        send(stubs[turn % stubs.length] as Stub, options, (...outcome) => resolve(outcome)),
      );
      if (!error) return response as T;
      if (error.code === status.ABORTED || error.code === status.CANCELLED) throw error;
      interrupted?.();
      await sleep(retryPauseMs);
    }
  }

  return {
    async acquire(
      { name, maxHolders, ttlMs, waitMs, gateway = 0, releaseAt = gateway, cooldownMs },
      attempt,
      hangUp,
    ) {
      const lease = { name, leaseToken: randomUUID() };
      const mode =
        maxHolders === undefined
          ? ({ mode: "MODE_SHARED" } as const)
          : maxHolders > 1 && ({ mode: "MODE_SEMAPHORE", maxHolders } as const);
      const release = async (more: { cooldownMs?: number }): Promise<boolean> => {
        let tries = 0;
        const { released } = await persist<ReleaseResponse__Output>(releaseAt, (stub, options, done) => {
          tries++;
          return stub.release({ ...lease, ...more }, options, done);
        });
        // An earlier try may have ended it.
        return released || tries > 1;
      };

      let sentAt = 0;
      const ask: Send<AcquireResponse__Output> = (stub, options, done) => {
        sentAt = now();
        const waitLeftMs = Math.max(Math.floor(attempt.askedAt + waitMs - sentAt), 0);
        const call = stub.acquire(
          { ...lease, ...mode, ttlMs, waitMs: waitLeftMs, owner: attempt.id },
          options,
          done,
        );
        void hangUp.then(() => call.cancel());
        return call;
      };
      attempt.gateway = gateway;
      const grant = await persist(gateway, ask, waitMs, () => {
        attempt.interruptedAt = now();
      }).catch(async (error) => {
        if (attempt.interruptedAt !== undefined) {
          await release({});
          attempt.releasedAt = now();
        }
        throw error;
      });

      const safeUntil = sentAt + grant.waitedMs + grant.ttlMs - marginMs;
      return {
        fencingToken: grant.fencingToken,
        signal: AbortSignal.timeout(Math.max(Math.floor(safeUntil - now()), 0)),
        remainingMs: () => safeUntil - now(),
        release: () => release({ cooldownMs }),
      };
    },
    async waiters(name) {
      const { lock } = await persist<InspectResponse__Output>(0, (stub, options, done) =>
        stub.inspect({ name }, options, done),
      );
      return lock?.waiters ?? 0;
    },
    close: async () => {
      for (const stub of stubs) stub.close();
    },
  };
}
