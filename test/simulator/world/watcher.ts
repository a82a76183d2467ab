// A client that watches one lock throughout, and the check that it keeps up.
import * as limits from "../../../server/limits.js";
import type { Verdict } from "../oracle/verdict.js";
import type { Context } from "./context.js";
import type { Gateways } from "./gateways.js";

const promptMs = 500;

export async function watchThroughout(
  name: string,
  { scheduler, history, tell, crash }: Context,
  gateways: Gateways,
  verdict: Verdict,
): Promise<void> {
  /** Returns nothing after a refusal. */
  const watch = (slot: number, version: string): Promise<string | undefined> =>
    new Promise((resolve) => {
      const gateway = gateways.listening(slot);
      if (!gateway) return resolve(undefined);
      gateway.receive(
        {
          source: {},
          timeoutMs: Infinity,
          invoke: async (service, call) =>
            (await service.watch({ name, version, waitMs: limits.maxWaitMs }, call)) ??
            service.look(name, call),
          answer: (result) => resolve((result as { version?: string }).version),
        },
        scheduler.now(),
      );
    });

  /** The versions that it has known since the last sample, the latest last. */
  let known = [""];
  async function follow(): Promise<void> {
    for (let slot = 0; ; slot++) {
      const version = await watch(slot, known.at(-1) as string);
      if (version === undefined) await scheduler.sleep(20);
      else known.push(version);
      tell(`the watcher of ${name} gets ${version ?? "no answer"}`);
    }
  }
  follow().catch(crash);

  for (let last: string | undefined; ; ) {
    const since = scheduler.now();
    await scheduler.sleep(promptMs);
    const version = await watch(0, "");
    const lasted = version !== undefined && version === last && history.settled(since, scheduler.now());
    if (lasted) verdict.count("watched states");
    // If it heard of another state meanwhile, a holder may have come and gone between the samples.
    if (lasted && known.length === 1 && known[0] !== version) {
      verdict.fail("not-told", `the watcher of ${name} hasn't heard of a state that has lasted`);
    }
    last = version;
    known = known.slice(-1);
  }
}
