// A term waits for its callbacks. So a call that a callback makes must not wait for that term.
import { AsyncLocalStorage } from "node:async_hooks";
import { invalid } from "./errors.js";

interface Call {
  readonly term: object;
}

const context = new AsyncLocalStorage<Call>();
/** A timer or a server that a callback has started keeps its context after the callback has returned. */
const running = new Set<Call | undefined>();
const waitingTerms = new WeakSet<object>();

export function callback<T>(field: string, value: T | undefined): T | undefined {
  if (value == null || typeof value === "function") return value ?? undefined;
  throw invalid(`${field} must be a function`);
}

export async function runCallback(term: object, work: () => unknown): Promise<void> {
  const call = { term };
  running.add(call);
  try {
    await context.run(call, work);
  } finally {
    running.delete(call);
    // Before Node 24, a context slows every promise of the process.
    if (running.size === 0) context.disable();
  }
}

export function isInCallback(): boolean {
  return running.has(context.getStore());
}

/** False in the term's own callbacks, and if callbacks of several terms might wait for each other. */
export function mayWaitFor(term: object | undefined): boolean {
  if (!term || !isInCallback()) return true;
  waitingTerms.add((context.getStore() as Call).term);
  return !waitingTerms.has(term);
}
