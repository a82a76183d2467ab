// Node's module hooks, which change a mutant's JavaScript as it loads.
import type { InitializeHook, LoadHook } from "node:module";
import { type Mutant, mutate, urlOf } from "./mutants.js";

let mutant: Mutant;

export const initialize: InitializeHook<Mutant> = (data) => {
  mutant = data;
};

export const load: LoadHook = async (url, context, nextLoad) => {
  const loaded = await nextLoad(url, context);
  return url === urlOf(mutant) ? { ...loaded, source: mutate(`${loaded.source}`, mutant) } : loaded;
};
