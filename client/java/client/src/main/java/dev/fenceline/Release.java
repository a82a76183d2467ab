package dev.fenceline;

import dev.fenceline.FencelineException.Code;
import dev.fenceline.v1.Answer;
import dev.fenceline.v1.Operation;
import dev.fenceline.v1.ReleaseRequest;
import java.util.concurrent.CompletableFuture;
import java.util.function.LongSupplier;

/** Ends a lease. If its time runs out first, {@link UnsentReleases} goes on with it. */
final class Release extends Call {
  /**
   * The lease to end.
   *
   * @param request it holds the lease token: never print it
   * @param cooldownLeft read for each attempt, since a gateway counts a cooldown from its arrival
   * @param endsBy the latest that the lease can end by itself, by {@link Clock}
   * @param granted false if it isn't known that there is such a lease
   */
  record Target(
      ReleaseRequest request, LongSupplier cooldownLeft, LongSupplier endsBy, boolean granted) {}

  final CompletableFuture<Answer> result = new CompletableFuture<>();

  private final UnsentReleases unsent;
  private final Target target;

  Release(UnsentReleases unsent, Target target, long timeLimit) {
    super(Priority.RELEASE_OR_RETRY, timeLimit);
    this.unsent = unsent;
    this.target = target;
  }

  @Override
  Operation.Builder request() {
    int cooldownMs = (int) Clock.millis(target.cooldownLeft().getAsLong());
    return Operation.newBuilder()
        .setRelease(target.request().toBuilder().setCooldownMs(cooldownMs));
  }

  @Override
  void answered(Answer answer, long sentAt) {
    result.complete(answer);
  }

  @Override
  void failed(FencelineException error) {
    try {
      if (mayPass(error)) {
        unsent.add(target);
      }
    } finally {
      result.completeExceptionally(error);
    }
  }

  @Override
  boolean retriesAfter(FencelineException error, long elapsed) {
    return mayPass(error);
  }

  @Override
  boolean outlivesClose() {
    return true;
  }

  /** An overloaded gateway has room again once other calls have ended. A token may be replaced. */
  private static boolean mayPass(FencelineException error) {
    return error.code() == Code.UNAVAILABLE
        || error.code() == Code.RESOURCE_EXHAUSTED
        || error.code() == Code.UNAUTHENTICATED;
  }
}
