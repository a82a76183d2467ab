import type { ReleaseRequest } from "../../proto/generated/fenceline/v1/ReleaseRequest.js";
import { realTime, setTimeout } from "./clock.js";
import { errorFromStatus, type LockError } from "./errors.js";
import type { Request } from "./options.js";
import { attemptMs, refusedPauseMs } from "./timing.js";
import { Attempt, call, type Transport } from "./transport.js";

type Details = Pick<ReleaseRequest, "cooldownMs" | "fencingToken">;

interface Unsent {
  readonly request: Request;
  readonly details: Details;
  readonly calledAt: number;
}

const unsentOf = new WeakMap<Transport, Set<Unsent>>();

/** If the release fails, it is sent again in the background, until its lease must have ended anyway. */
export async function release(
  transport: Transport,
  request: Request,
  details: Details,
  limitMs?: number,
): ReturnType<typeof call> {
  const { name, leaseToken } = request;
  const calledAt = realTime.now();
  try {
    return await call(transport, "release", { release: { name, leaseToken, ...details } }, limitMs);
  } catch (error) {
    if (mayPass(error as LockError)) {
      const unsent = { request, details, calledAt };
      if (!unsentOf.get(transport)?.add(unsent)) void sendAgain(transport, new Set([unsent]));
    }
    throw error;
  }
}

/** A refused token may be replaced soon. */
function mayPass({ code }: LockError): boolean {
  return code === "UNAVAILABLE" || code === "RESOURCE_EXHAUSTED" || code === "UNAUTHENTICATED";
}

/** Tries one at a time until one gets through, so an outage costs the same however many there are. */
async function sendAgain(transport: Transport, all: Set<Unsent>): Promise<void> {
  const send = async (unsent: Unsent): Promise<boolean> => {
    all.delete(unsent);
    const isDone = await tryOnce(transport, unsent);
    if (!isDone) all.add(unsent);
    return isDone;
  };
  unsentOf.set(transport, all);
  while (all.size > 0) {
    // A dial that hangs keeps the process alive. If nothing else needs it, the process may end in this pause.
    const { attempts, gateways } = transport;
    if (attempts.all.length === 0 && !gateways.isHealthy) gateways.disconnect();
    await new Promise((resolve) => setTimeout(resolve, refusedPauseMs).unref());
    const now = realTime.now();
    for (const unsent of all) if (now > unsent.calledAt + unsent.request.ttlMs) all.delete(unsent);
    const [first] = all;
    if (first && (await send(first))) await Promise.all([...all].map(send));
  }
  unsentOf.delete(transport);
  // A closed client disconnects at the end of a call.
  transport.begin();
  transport.end();
}

/** Unlike a call, an attempt keeps neither the process alive nor `close` waiting. */
async function tryOnce(transport: Transport, { request, details, calledAt }: Unsent): Promise<boolean> {
  const { name, leaseToken } = request;
  const attempt = new Attempt(transport, {
    kind: "release",
    giveUpAt: transport.clock.now() + attemptMs,
    operation(now) {
      // A gateway counts a cooldown from the request's arrival.
      const cooldownMs = Math.max(Math.ceil((details.cooldownMs ?? 0) - (now - calledAt)), 0);
      return { id: 0, timeoutMs: 0, release: { name, leaseToken, ...details, cooldownMs } };
    },
  });
  const outcome = await attempt.outcome;
  return outcome.kind === "answered" && !mayPass(errorFromStatus(outcome.answer.code, ""));
}
