// The words that scripted schedules are written in.
import type { CallStep, Failover, Plan, Request, Step } from "../plan.js";

export const tenMinutes = 600_000;
export const hold = { do: "acquire", ttlMs: tenMinutes } as const;
export const permit = { ...hold, limit: 2 } as const;
export const renew = { do: "renew" } as const;
export const release = { do: "release" } as const;

export function call(
  at: number,
  client: string,
  slot: number,
  request: Request,
  more: Partial<CallStep> = {},
): Step {
  return { at, client, lock: "a", via: [slot], ...more, ...request };
}

/** Try-once rivals, one each second. Each that gets the lock gives it back. */
export function rivals(from: number, to: number, slot: number): Step[] {
  return Array.from({ length: (to - from) / 1_000 + 1 }, (_, i) => [
    call(from + i * 1_000, `rival${i}`, slot, { do: "acquire", ttlMs: 5_000 }),
    call(0, `rival${i}`, slot, release, { afterMs: 50 }),
  ]).flat();
}

/** Replaces the gateways in slots 0 and 1, one after the other. It takes 3 s. */
export function deploy(at: number): Step[] {
  return [0, 1].flatMap((slot): Step[] => [
    { at: at + slot * 1_500, do: "start", slot },
    { at: at + slot * 1_500 + 500, do: "drain", slot },
  ]);
}

export function failover(at: number, more: Partial<Failover> = {}): Step {
  return {
    at,
    do: "failover",
    replica: 0,
    old: "dies",
    afterMs: 100,
    learnMs: [0],
    rejoinMs: 1_000,
    ...more,
  };
}

export const lag = (at: number): Step => ({ at, do: "lag", replica: 0, ms: 5_000 });

export function plan(steps: Step[], setting: Partial<Plan> = {}): Plan {
  const endsAt = Math.max(...steps.map(({ at }) => at)) + 1_000;
  const redis = { topology: "plain", replicas: 1, minReplicas: 0, writableReplicas: false } as const;
  return {
    seed: "scripted",
    ...redis,
    gateways: 2,
    maxRecoveryWaitMs: 30_000,
    latencyMs: 1,
    scanPage: 4,
    endsAt,
    ...setting,
    steps,
  };
}
