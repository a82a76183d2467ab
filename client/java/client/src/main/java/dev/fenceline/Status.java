package dev.fenceline;

import dev.fenceline.FencelineException.Code;

/** gRPC's status codes, as this client's failures. */
final class Status {
  static final int OK = 0;
  static final int CANCELLED = 1;
  static final int UNAVAILABLE = 14;

  private static final int INVALID_ARGUMENT = 3;
  private static final int DEADLINE_EXCEEDED = 4;
  private static final int NOT_FOUND = 5;
  private static final int PERMISSION_DENIED = 7;
  private static final int RESOURCE_EXHAUSTED = 8;
  private static final int FAILED_PRECONDITION = 9;
  private static final int ABORTED = 10;
  private static final int UNAUTHENTICATED = 16;

  private Status() {}

  static FencelineException ofAnswer(int status, String message) {
    Code code =
        switch (status) {
          case ABORTED -> Code.BUSY;
          case NOT_FOUND, FAILED_PRECONDITION -> Code.LEASE_LOST;
          case UNAVAILABLE, DEADLINE_EXCEEDED -> Code.UNAVAILABLE;
          case CANCELLED -> Code.CANCELLED;
          case INVALID_ARGUMENT -> Code.INVALID_ARGUMENT;
          case UNAUTHENTICATED -> Code.UNAUTHENTICATED;
          case PERMISSION_DENIED -> Code.PERMISSION_DENIED;
          case RESOURCE_EXHAUSTED -> Code.RESOURCE_EXHAUSTED;
          default -> Code.INTERNAL;
        };
    return new FencelineException(code, message);
  }

  /** For an answer that is not gRPC's. */
  static int ofHttp(String status) {
    return switch (status) {
      case "401" -> UNAUTHENTICATED;
      case "403" -> PERMISSION_DENIED;
      default -> UNAVAILABLE;
    };
  }

  static boolean isRefusal(int status) {
    return status == UNAUTHENTICATED || status == PERMISSION_DENIED;
  }

  /** Unless the credentials were refused, this is UNAVAILABLE, since another stream may work. */
  static FencelineException ofStream(int status, String message, Throwable cause) {
    if (isRefusal(status)) {
      return ofAnswer(status, message);
    }
    Throwable root = cause;
    while (root != null && root.getCause() != null) {
      root = root.getCause();
    }
    return new FencelineException(
        Code.UNAVAILABLE, root == null ? message : message + ": " + root, cause);
  }
}
