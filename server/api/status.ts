import { status } from "@grpc/grpc-js";
import type { Logger } from "pino";
import { Counter, type Registry } from "prom-client";
import { type ErrorCode, Refusal } from "../locks/types.js";

// Made once: a flood of refusals shouldn't pay for a stack trace each.
export const cancelled: Refusal = new Refusal("CANCELLED", "the caller cancelled");
export const draining: Refusal = new Refusal(
  "UNAVAILABLE",
  "the gateway is closing this connection; send the request again on a new one",
);
export const tokenRemoved: Refusal = new Refusal("UNAUTHENTICATED", "the bearer token has been removed");

/** The one answer that the LockService never gives. */
export class Overdue extends Error {
  readonly code = "DEADLINE_EXCEEDED";
}

export function malformed(rpc: string): Refusal {
  return new Refusal("INVALID_ARGUMENT", `the message is not a well-formed ${rpc}Request`);
}

export interface Status {
  code: status;
  details: string;
}

const codes: readonly (ErrorCode | "DEADLINE_EXCEEDED" | "INTERNAL")[] = [
  "ABORTED",
  "CANCELLED",
  "DEADLINE_EXCEEDED",
  "FAILED_PRECONDITION",
  "INTERNAL",
  "INVALID_ARGUMENT",
  "NOT_FOUND",
  "PERMISSION_DENIED",
  "RESOURCE_EXHAUSTED",
  "UNAUTHENTICATED",
  "UNAVAILABLE",
];

/** Returns a function that turns any error into the status for the caller, and counts it. */
export function createStatusOf(log: Logger, registry: Registry): (error: unknown) => Status {
  const refusals = new Counter({
    name: "fenceline_refusals_total",
    help: "Calls, operations and sessions answered with a gRPC status other than OK.",
    labelNames: ["code"],
    registers: [registry],
  });
  for (const code of codes) refusals.inc({ code }, 0);

  return (error) => {
    if (error instanceof Refusal || error instanceof Overdue) {
      refusals.inc({ code: error.code });
      return { code: status[error.code], details: error.message };
    }
    refusals.inc({ code: "INTERNAL" });
    // Only the stack: an error's other properties can hold a command's arguments.
    log.error({ stack: error instanceof Error ? error.stack : typeof error }, "unexpected error in a call");
    return { code: status.INTERNAL, details: "internal error; the gateway's log has the cause" };
  };
}
