// Schedules written by hand. The oracle is the same as for a seed's.
import type { Plan } from "../plan.js";
import { edges } from "./edges.js";
import { failures } from "./failures.js";
import { safeguards } from "./safeguards.js";
import { waiting } from "./waiting.js";

export const scripted: Record<string, Plan> = { ...failures, ...safeguards, ...waiting, ...edges };
