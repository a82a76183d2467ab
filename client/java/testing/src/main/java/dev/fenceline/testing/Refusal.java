package dev.fenceline.testing;

import dev.fenceline.v1.Answer;

/** An answer that isn't OK, with its gRPC status code. */
final class Refusal extends RuntimeException {
  private static final long serialVersionUID = 1L;

  private static final int INVALID_ARGUMENT = 3;
  private static final int NOT_FOUND = 5;
  private static final int ABORTED = 10;

  private final int code;

  private Refusal(int code, String message) {
    super(message, null, false, false);
    this.code = code;
  }

  static Refusal invalid(String message) {
    return new Refusal(INVALID_ARGUMENT, message);
  }

  static Refusal lost() {
    return new Refusal(NOT_FOUND, "the lease has ended or was revoked");
  }

  static Refusal busy(String message) {
    return new Refusal(ABORTED, message);
  }

  Answer answer() {
    return Answer.newBuilder().setCode(code).setMessage(getMessage()).build();
  }
}
