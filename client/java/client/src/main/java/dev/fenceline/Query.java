package dev.fenceline;

import dev.fenceline.v1.Answer;
import dev.fenceline.v1.Operation;
import java.util.concurrent.CompletableFuture;

/** A call that is simply repeated until it is answered. */
class Query extends Call {
  final CompletableFuture<Answer> result = new CompletableFuture<>();

  private final Operation.Builder request;

  Query(Operation.Builder request, long timeLimit) {
    super(priorityOf(request), timeLimit);
    this.request = request;
  }

  @Override
  Operation.Builder request() {
    return request;
  }

  @Override
  void answered(Answer answer, long sentAt) {
    result.complete(answer);
  }

  @Override
  void failed(FencelineException error) {
    result.completeExceptionally(error);
  }

  @Override
  boolean waits() {
    return priority == Priority.WATCH;
  }

  private static Priority priorityOf(Operation.Builder request) {
    return request.getWatch().getWaitMs() > 0 ? Priority.WATCH : Priority.NEW_WORK;
  }
}
