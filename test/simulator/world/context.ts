import type { History } from "../oracle/history.js";
import type { Plan } from "../plan.js";
import type { Engine } from "./engine.js";
import type { Scheduler } from "./scheduler.js";

/** What the parts of one world share. */
export interface Context {
  readonly plan: Plan;
  readonly scheduler: Scheduler;
  readonly engine: Engine;
  /** The first of the engine's databases that belong to this world. */
  readonly firstDatabase: number;
  readonly history: History;
  /** Adds a line to the trace. */
  tell(line: string): void;
  /** The same for a gateway's log and its traffic with Redis, if those are wanted. */
  readonly detail: ((line: string) => void) | undefined;
  /** Ends the schedule, for an error that no gateway or script should raise. */
  crash(error: unknown): void;
}
