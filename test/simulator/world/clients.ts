// Plain unary clients. They renew nothing by themselves, and tell the oracle all that they see.
import type { Call, Ending } from "../../../server/locks/call.js";
import { type Mode, Refusal } from "../../../server/locks/types.js";
import type { Service } from "../../../server/service.js";
import { type Client, type Exchange, isUnknown, newClient, type Reply } from "../oracle/exchanges.js";
import type { Oracle } from "../oracle/oracle.js";
import type { CallStep, Limit } from "../plan.js";
import type { Context } from "./context.js";
import type { Gateway, Gateways, Request } from "./gateways.js";
import { jitter } from "./scheduler.js";

function modeOf(limit: Limit): { mode: Mode; maxHolders: number; longLived: boolean } {
  if (limit === 1 || limit === Infinity)
    return { mode: limit === 1 ? "exclusive" : "shared", maxHolders: 0, longLived: false };
  return { mode: "semaphore", maxHolders: limit, longLived: true };
}

function invoke({ step, client, lease }: Exchange, service: Service, call: Call): Promise<object> {
  const { lock: name, name: owner } = client;
  const leaseToken = `token-of-${owner}`.padEnd(16, ".");
  const fencingToken = lease?.fencingToken ?? 0;
  switch (step.do) {
    case "acquire": {
      const { ttlMs, limit = 1, waitMs = 0, maxWaiters = 0 } = step;
      return service.acquire(
        { name, leaseToken, owner, ttlMs, waitMs, maxWaiters, replaces: 0, ...modeOf(limit) },
        call,
      );
    }
    case "swap": {
      const { ttlMs, limit } = step;
      return service.acquire(
        {
          name,
          leaseToken,
          owner,
          ttlMs,
          waitMs: 0,
          maxWaiters: 0,
          replaces: fencingToken,
          ...modeOf(limit),
        },
        call,
      );
    }
    case "renew":
      return service.renew({ name, leaseToken, ttlMs: step.ttlMs ?? 0 }, call);
    case "release":
      return service.release({ name, leaseToken, cooldownMs: step.cooldownMs ?? 0, fencingToken: 0 }, call);
    case "revoke":
      return service.forceRelease({ name, fencingToken, immediate: step.immediate ?? false }, call);
    case "inspect":
      return service.inspect({ name, leaseToken: "" }, call);
  }
}

function describe({ step, client, life }: Exchange): string {
  const {
    do: kind,
    client: _,
    lock,
    at,
    afterMs,
    via,
    retryMs,
    leaves,
    losesAnswer,
    label,
    expect,
    ...rest
  } = step;
  const details = Object.entries(rest).map(([key, value]) => ` ${key}=${value}`);
  return `${client.name} sends ${kind} ${lock}${details.join("")} to ${life.name}`;
}

function describeReply(result: object): string {
  if (result instanceof Refusal) return `${result.code}: ${result.message}`;
  const { leaseToken, lock, ...rest } = result as Reply & { leaseToken?: string };
  return JSON.stringify(
    lock ? { holders: lock.holders.map(({ owner }) => owner), waiters: lock.waiters } : rest,
  );
}

export class Clients {
  readonly byName = new Map<string, Client>();
  /** Each ends a call that its client still waits for. */
  private readonly hangUps = new Set<() => void>();

  constructor(
    private readonly context: Context,
    private readonly gateways: Gateways,
    private readonly oracle: Oracle,
    private readonly reach: (moment: string) => void,
  ) {}

  /** One client's steps. */
  async follow(steps: readonly CallStep[]): Promise<void> {
    const { scheduler, plan } = this.context;
    for (const step of steps) {
      await scheduler.sleep(Math.max(step.at - scheduler.now(), step.afterMs ?? 0));
      if (scheduler.now() >= plan.endsAt) return;
      await this.perform(step, plan.endsAt);
    }
  }

  hangUp(): void {
    for (const hangUp of [...this.hangUps]) hangUp();
  }

  /** Makes the step's tries, and starts none after `until`. */
  async perform(step: CallStep, until = Infinity): Promise<void> {
    const { scheduler } = this.context;
    const client = this.byName.get(step.client) ?? newClient(step.client, step.lock);
    this.byName.set(client.name, client);
    const lease = step.do === "revoke" ? this.byName.get(step.whose)?.lease : client.lease;
    if (!lease && (step.do === "swap" || step.do === "revoke")) return;
    // The contract allows nothing else after a release, or while a swap's outcome is unknown.
    if (client.releasing && (step.do === "acquire" || step.do === "swap")) return;
    if (client.swapping && step.do !== "release") return;

    let last: Exchange | undefined;
    for (const [index, slot] of step.via.entries()) {
      if (index > 0) await scheduler.sleep(step.retryMs ?? 20);
      if (scheduler.now() >= until) break;
      const gateway = this.gateways.listening(slot);
      if (!gateway) continue;
      const sentAt = scheduler.now();
      const { life } = gateway;
      last = {
        step,
        client,
        lease,
        life,
        sentAt,
        isRetry: !!last,
        endedAt: Infinity,
        answeredAt: Infinity,
        outcome: "pending",
      };
      await this.exchange(last, gateway);
      if (!isUnknown(last)) break;
    }
    if (step.expect) this.oracle.expected(step, last);
    if (step.label) this.reach(`${step.label} answered`);
  }

  private exchange(exchange: Exchange, gateway: Gateway): Promise<void> {
    const { scheduler, plan, tell } = this.context;
    const { client, step, isRetry } = exchange;
    const random = jitter(`${plan.seed}/${client.name}/${client.exchanges.length}`);
    const latency = (): number => plan.latencyMs * random();
    const leaves = isRetry ? undefined : step.leaves;
    const arrivesAt = scheduler.now() + latency();
    tell(describe(exchange));
    this.oracle.sent(exchange);
    if (step.label && !isRetry) this.reach(`${step.label} sent`);

    return new Promise((resolve) => {
      const finish = (outcome: Exchange["outcome"], line: string, reply?: object): void => {
        if (!this.hangUps.delete(hangUp)) return;
        tell(`${client.name} ${line}`);
        Object.assign(exchange, { outcome, reply, endedAt: scheduler.now() });
        this.oracle.ended(exchange);
        resolve();
      };
      const request: Request = {
        source: client,
        timeoutMs: leaves?.how === "deadline" ? leaves.afterMs : Infinity,
        invoke: (service, call) => invoke(exchange, service, call),
        answer(result) {
          const refused = result instanceof Refusal;
          exchange.answeredAt = scheduler.now();
          exchange.answer = refused ? result.code : "OK";
          scheduler.after(latency(), () => {
            if (step.losesAnswer && !isRetry) finish("unheard", "loses the answer");
            else
              finish(
                refused ? result.code : "OK",
                `gets ${describeReply(result)}`,
                refused ? undefined : result,
              );
          });
        },
      };
      const hangUp = (how: Ending = "cancelled"): void => {
        gateway.hangUp(request, how, Math.max(arrivesAt, scheduler.now() + latency()));
        finish("unheard", "hangs up");
      };
      this.hangUps.add(hangUp);
      gateway.receive(request, arrivesAt);
      if (!leaves) return;
      scheduler.after(leaves.afterMs, () => {
        if (leaves.how === "silently") finish("unheard", "stops listening");
        else if (this.hangUps.has(hangUp)) hangUp(leaves.how === "disconnect" ? "disconnected" : "cancelled");
      });
    });
  }
}
