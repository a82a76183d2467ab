// An error says what really went wrong.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { freePort, Process, scratchFolder } from "../../framework/processes.js";
import type { Work } from "../drivers/remote-client.js";
import { codeOf, type Scenario, type Stage } from "../stage.js";

/** The work's lease can't be renewed, and runs out. */
async function expectLostTo(stage: Stage, { lease, finish }: Work, code: string, named: RegExp) {
  await codeOf(lease.renew());
  await stage.untilFree();
  const loss = { code: "LOST", message: expect.stringMatching(named), cause: { code } };
  if (stage.language.background) expect(await lease.lost).toMatchObject(loss);
  await expect(lease.renew()).rejects.toMatchObject(loss);
  await expect(finish()).rejects.toMatchObject(loss);
}

/** Its error page is HTML, and it knows nothing of gRPC. */
async function proxyThatAnswers(stage: Stage, status: number): Promise<string> {
  const [file, address] = [join(scratchFolder(), "haproxy.cfg"), `127.0.0.1:${await freePort()}`];
  const frontend = `frontend locks\n mode http\n bind ${address}\n http-request deny deny_status ${status}\n`;
  writeFileSync(file, `global\n maxconn 100\n${frontend}`);
  const proxy = new Process("/usr/sbin/haproxy", ["-W", "-db", "-f", file]);
  stage.afterwards(() => proxy.kill("SIGTERM"));
  await proxy.printed(/Loading success/);
  return address;
}

const refusedWith =
  (status: number, code: string): Scenario =>
  async (stage) => {
    const client = await stage.client({ address: [await proxyThatAnswers(stage, status)] });
    await expect(client.acquire(stage.name)).rejects.toThrow(new RegExp(`^${code}.*\\b${status}\\b`, "s"));
  };

export const causes: Record<string, Scenario> = {
  async "a lease that is lost in an outage has that as its cause"(stage) {
    const { client, link } = await stage.linkedClient({ retryMs: 1_000 });
    const work = await client.withLock(stage.name, { ttlMs: 2_000 });
    link.refuse();
    await expectLostTo(stage, work, "UNAVAILABLE", new RegExp(link.address));
  },

  async "a lease that is lost to a refused token has that as its cause"(stage) {
    const { client, link } = await stage.linkedClient();
    const proxy = await proxyThatAnswers(stage, 401);
    const work = await client.withLock(stage.name, { ttlMs: 2_000 });
    link.retarget(Number(proxy.split(":")[1]));
    link.cut();
    await expectLostTo(stage, work, "UNAUTHENTICATED", /\b401\b/);
  },

  "a proxy's 401 is UNAUTHENTICATED": refusedWith(401, "UNAUTHENTICATED"),
  "a proxy's 403 is PERMISSION_DENIED": refusedWith(403, "PERMISSION_DENIED"),
};
