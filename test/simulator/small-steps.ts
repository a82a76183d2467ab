// Node's module hook, which shrinks the work of one script call. A schedule's few leases then take several
// steps, as thousands do in production. The Lua gets its limits from the same module.
import type { LoadHook } from "node:module";

const steps = {
  callBatchSize: 3,
  backlogBatchSize: 4,
  mergeBatchSize: 2,
  sweepStep: 2,
  scanStep: 3,
  logStep: 4,
  directGrants: 1,
};

export const load: LoadHook = async (url, context, nextLoad) => {
  const loaded = await nextLoad(url, context);
  if (url !== new URL("../../server/limits.js", import.meta.url).href) return loaded;
  let source = `${loaded.source}`;
  for (const [name, value] of Object.entries(steps)) {
    const declaration = new RegExp(`(?<=export const ${name} = )[\\d_]+`);
    if (!declaration.test(source)) throw new Error(`server/limits.ts no longer has ${name}`);
    source = source.replace(declaration, `${value}`);
  }
  return { ...loaded, source };
};
