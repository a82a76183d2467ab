/** The gRPC status codes that the client tells apart. */
export const status = {
  OK: 0,
  CANCELLED: 1,
  INVALID_ARGUMENT: 3,
  DEADLINE_EXCEEDED: 4,
  NOT_FOUND: 5,
  PERMISSION_DENIED: 7,
  RESOURCE_EXHAUSTED: 8,
  FAILED_PRECONDITION: 9,
  ABORTED: 10,
  UNAVAILABLE: 14,
  UNAUTHENTICATED: 16,
} as const;

/** A retry can't fix these. */
export function isAboutCredentials(code: number): boolean {
  return code === status.UNAUTHENTICATED || code === status.PERMISSION_DENIED;
}

export type LockErrorCode =
  /** The lock was still taken when the wait ended, or `maxWaiters` were already waiting. */
  | "BUSY"
  /** The lease ran out or was revoked: somebody else may hold the lock. */
  | "LOST"
  /** The lease was renewed after its own release. */
  | "RELEASED"
  /** The caller's `signal` ended the wait. Its reason is the error's `cause`. */
  | "CANCELLED"
  /** The client was closed. */
  | "CLOSED"
  /** No gateway could serve the call in time. */
  | "UNAVAILABLE"
  | "INVALID_ARGUMENT"
  | "UNAUTHENTICATED"
  | "PERMISSION_DENIED"
  /** A limit of the gateway or of Redis was reached. Nothing changed. */
  | "RESOURCE_EXHAUSTED"
  /** An answer that the contract doesn't allow. */
  | "INTERNAL";

/** Every failure of the client. Its message never holds a lease token or a credential. */
export class LockError extends Error {
  override readonly name = "LockError";

  constructor(
    readonly code: LockErrorCode,
    message: string,
    options?: { cause?: unknown },
  ) {
    super(message, options);
  }
}

// An application may load the ES module and the CommonJS build, each with a class of its own.
const brand = Symbol.for("fenceline.LockError");
Object.defineProperty(LockError.prototype, brand, { value: true });
Object.defineProperty(LockError, Symbol.hasInstance, {
  value(this: unknown, error: unknown): boolean {
    return this === LockError
      ? brand in Object(error)
      : Object.prototype.isPrototypeOf.call((this as typeof LockError).prototype, error as object);
  },
});

const codeOfStatus: Partial<Record<number, LockErrorCode>> = {
  [status.ABORTED]: "BUSY",
  [status.NOT_FOUND]: "LOST",
  // A repeated Acquire found that its lease had been revoked meanwhile.
  [status.FAILED_PRECONDITION]: "LOST",
  [status.CANCELLED]: "CANCELLED",
  [status.UNAVAILABLE]: "UNAVAILABLE",
  [status.INVALID_ARGUMENT]: "INVALID_ARGUMENT",
  [status.UNAUTHENTICATED]: "UNAUTHENTICATED",
  [status.PERMISSION_DENIED]: "PERMISSION_DENIED",
  [status.RESOURCE_EXHAUSTED]: "RESOURCE_EXHAUSTED",
};

export function errorFromStatus(code: number, message: string): LockError {
  return new LockError(codeOfStatus[code] ?? "INTERNAL", message);
}

export function invalid(message: string): LockError {
  return new LockError("INVALID_ARGUMENT", message);
}

export function unavailable(problem: string): LockError {
  return new LockError("UNAVAILABLE", `no gateway is available (${problem})`);
}

export function closedError(): LockError {
  return new LockError("CLOSED", "the client was closed");
}
