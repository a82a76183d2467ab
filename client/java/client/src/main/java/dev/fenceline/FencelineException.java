package dev.fenceline;

/** Every failure of a call. Its message never holds a lease token or a credential. */
public final class FencelineException extends RuntimeException {
  private static final long serialVersionUID = 1L;

  /** Why the call failed. */
  public enum Code {
    /**
     * The lock was still taken when the wait ended, too many were waiting, or a deadlock was ended.
     */
    BUSY,
    /** The lease ran out or was revoked: somebody else may hold the lock. */
    LEASE_LOST,
    /** No gateway gave an answer in time, in spite of retries. */
    UNAVAILABLE,
    /** The call was withdrawn. */
    CANCELLED,
    /** The client is closed. */
    CLOSED,
    /** The gateway refused a field of the request. */
    INVALID_ARGUMENT,
    /** The gateway wants a valid credential. */
    UNAUTHENTICATED,
    /** The credential does not cover this name or call. */
    PERMISSION_DENIED,
    /** A limit of the gateway or of Redis was reached. */
    RESOURCE_EXHAUSTED,
    /** Any other answer, or a fault in the client itself. */
    INTERNAL,
    /** A leader resigned. No call fails with this: it is only a reason for {@code onLost}. */
    RELEASED
  }

  private final Code code;
  private final boolean deadlock;

  FencelineException(Code code, String message) {
    this(code, message, null);
  }

  FencelineException(Code code, String message, Throwable cause) {
    this(code, message, cause, false);
  }

  private FencelineException(Code code, String message, Throwable cause, boolean deadlock) {
    super(message, cause);
    this.code = code;
    this.deadlock = deadlock;
  }

  public Code code() {
    return code;
  }

  /**
   * Whether the wait was ended early because it looked like a deadlock. The code is then {@code
   * BUSY}. Let the transaction roll back, and then try it again.
   */
  public boolean isDeadlock() {
    return deadlock;
  }

  /** The same failure, with the stack of the thread that made the call. */
  FencelineException here() {
    return new FencelineException(code, getMessage(), getCause(), deadlock);
  }

  static FencelineException deadlock(String name, String cycle) {
    String message = "the wait for " + Text.quoted(name) + " was ended as a deadlock: " + cycle;
    return new FencelineException(Code.BUSY, message, null, true);
  }

  static FencelineException closed() {
    return new FencelineException(Code.CLOSED, "the client is closed");
  }

  static FencelineException cancelled() {
    return new FencelineException(Code.CANCELLED, "the call was cancelled");
  }

  static FencelineException unavailable(String why) {
    return new FencelineException(Code.UNAVAILABLE, why);
  }

  static FencelineException internal(Throwable cause) {
    return new FencelineException(Code.INTERNAL, "the call failed: " + cause, cause);
  }
}
