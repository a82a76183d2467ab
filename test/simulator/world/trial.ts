// Gives a Redis a past that the simulated gateways had no part in.
import * as limits from "../../../server/limits.js";
import type { AcquireRequest } from "../../../server/locks/types.js";
import * as codec from "../../../server/redis/codec.js";
import { scriptSource } from "../../../server/redis/script.js";
import { isCall, trialEndsMs } from "../plan.js";
import type { Context } from "./context.js";
import type { Surroundings } from "./engine.js";

/** How far the trial moves Redis's clock: enough for it to seal its epochs. */
export const trialMs: number = limits.sealMs + 1_000;

const quiet = { replays: [], erasures: [], covered: [], messages: [], position: -1, cursor: "", mark: 0 };
const alone = { steps: 0, waitMs: 0, hasWaited: true, listsPeers: false, history: "", move: false } as const;
const anyOther = { channel: "", node: "", mirrored: false, replicated: false, anonymous: false };

/**
 * Another gateway uses one partition for over an hour, takes a short lease on each of the plan's locks, and
 * stops. The hour is a step of the clock, so that the time in the deadlines stays close to the world's.
 */
export async function tryOut({ engine, plan }: Context, keys: string[], around: Surroundings): Promise<void> {
  const script = engine.load(scriptSource);
  const gateway = 999;
  let [epoch, number, ms, aheadMs] = ["", 0, 0, 0];
  const send = async (work: { ops: unknown[]; tick?: object }): Promise<codec.Reply> => {
    const microseconds = around.microseconds + (ms + aheadMs) * 1_000;
    const expected = aheadMs > 0 ? 0 : Number.MAX_SAFE_INTEGER;
    const call = { ...anyOther, ...work, gateway, epoch, floor: 0, number: ++number, expected };
    const args = [keys.length, ...keys, codec.encodeCall({ ...call, stage: "serving" })];
    const reply = codec.decodeReply((await engine.run(script, args, { ...around, microseconds }))[0], epoch);
    epoch = reply.epoch;
    return reply;
  };
  const tick = (afterStep: number | false, leaving = false): Promise<codec.Reply> =>
    send(codec.encodeTick({ ...quiet, ...alone, leaving }, { host: "trial", seat: 0, afterStep }));

  let last = await tick(false);
  for (; ms < trialEndsMs - limits.windowGapMs; last = await tick(false)) ms += limits.windowGapMs;
  aheadMs = trialMs;
  await tick(last.redisNow);
  const request = { leaseToken: "trial", ttlMs: limits.minTtlMs, owner: "trial", mode: "exclusive" };
  for (const name of new Set(plan.steps.filter(isCall).map(({ lock }) => lock))) {
    const input = {
      request: { ...request, name, maxWaiters: 0 } as AcquireRequest,
      attempt: 1,
      stays: false,
    };
    await send({ ops: codec.encode([{ kind: "acquire", input: { ...input, canLinger: false } }]) });
  }
  while ((await tick(false, true)).behind);
}
