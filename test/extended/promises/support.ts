import { setTimeout as sleep } from "node:timers/promises";
import { expect } from "vitest";
import { until } from "../../framework/processes.js";
import { codeOf } from "../../framework/vitest/calls.js";
import { GatewayClient } from "../../framework/vitest/gateway-client.js";

export const tenMinutes = { ttlMs: 600_000 };

/** A gateway that grants. `recoveryWait` shortens its wait for a gateway that will never report. */
export async function open(url, recoveryWait?) {
  const client = await GatewayClient.open(url, { env: { FENCELINE_MAX_RECOVERY_WAIT: recoveryWait } });
  await client.gateway.granting();
  return client;
}

/** Drains each gateway in turn, and starts another in its place. */
export async function deploy(url, clients) {
  const successors = [];
  for (const client of clients) {
    expect(await client.gateway.stop()).toBe(0);
    successors.push(await open(url));
  }
  return successors;
}

/** The promise leaves out the last few ticks before a gateway dies with Redis, so this waits for time itself. */
export const outlastLastTicks = () => sleep(1_000);

/** Keeps asking for longer than a recovery window lasts, which could give the same answer. */
export async function expectLastingUnavailable(...sends) {
  const end = performance.now() + 4_000;
  await until(
    async () => {
      for (const send of sends) expect(await codeOf(send())).toBe("UNAVAILABLE");
      return performance.now() > end || sleep(100);
    },
    "four seconds of refusals",
    40_000,
  );
}

/** Checks that the lease can't be renewed, and that a stranger gets the lock at the first try. */
export async function expectEnded(client, name, lease) {
  expect(await codeOf(client.persist(() => client.renew(name, lease)))).toBe("NOT_FOUND");
  expect((await client.take(name)).fencingToken).toBeGreaterThan(lease.fencingToken);
}

/** Takes the locks many:0, many:1 and so on, for ten minutes. */
export async function takeMany(client, count) {
  const leases = [];
  while (leases.length < count) {
    const names = Array.from({ length: Math.min(500, count - leases.length) }, (_, i) => leases.length + i);
    leases.push(...(await Promise.all(names.map((i) => client.take(`many:${i}`, tenMinutes)))));
  }
  return leases;
}

export async function deploymentOf({ gateway }) {
  const metrics = await (await gateway.http("/metrics")).text();
  return /^fenceline_build_info\{version="[\d.]+",deployment="(\w+)"\} 1$/m.exec(metrics)[1];
}
