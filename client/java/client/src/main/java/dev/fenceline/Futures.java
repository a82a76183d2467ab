package dev.fenceline;

import dev.fenceline.FencelineException.Code;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.TimeUnit;
import java.util.function.Function;

/** Brings the results of the loop to the user's threads. */
final class Futures {
  private Futures() {}

  static <T> T join(CompletableFuture<T> future) {
    try {
      return future.join();
    } catch (CompletionException e) {
      throw failure(e).here();
    }
  }

  /** Waits for a lease. An interrupt leaves the queue, or gives back a lease that just came. */
  static Lease await(CompletableFuture<Lease> acquisition) throws InterruptedException {
    try {
      return acquisition.get();
    } catch (InterruptedException e) {
      acquisition.cancel(false);
      acquisition.thenAccept(Lease::abandon);
      throw e;
    } catch (ExecutionException e) {
      throw failure(e).here();
    }
  }

  /** Gives {@code result} the outcome. If that ends first, the acquisition keeps no lease. */
  static void passOn(CompletableFuture<Lease> acquisition, CompletableFuture<Lease> result) {
    acquisition.whenComplete(
        (lease, error) -> {
          if (error != null) {
            result.completeExceptionally(error);
          } else if (!result.complete(lease)) {
            lease.abandon();
          }
        });
    result.whenComplete((lease, error) -> acquisition.cancel(false));
  }

  /** Waits until the future is complete or the time has come, through any interrupt. */
  static void awaitUntil(CompletableFuture<?> future, long instant) {
    future
        .handle((value, error) -> null)
        .completeOnTimeout(null, instant - Clock.now(), TimeUnit.NANOSECONDS)
        .join();
  }

  static void checkInterrupt() throws InterruptedException {
    if (Thread.interrupted()) {
      throw new InterruptedException();
    }
  }

  /** A copy whose dependent stages run off the loop. */
  static <T> CompletableFuture<T> forUser(CompletableFuture<T> future) {
    return future.whenCompleteAsync((value, error) -> {}, Threads.CALLBACKS);
  }

  /**
   * The same for an acquisition. If the user cancels the copy or times it out, the acquisition
   * leaves the queue and keeps no lease.
   *
   * @param whenBusy the result if the lock was busy, or null to fail
   */
  static <T> CompletableFuture<T> forUser(
      CompletableFuture<Lease> acquisition, Function<Lease, T> whenGranted, T whenBusy) {
    CompletableFuture<T> copy = new CompletableFuture<>();
    acquisition
        .whenCompleteAsync(
            (lease, error) -> {
              if (lease != null) {
                if (!copy.complete(whenGranted.apply(lease))) {
                  lease.abandon();
                }
              } else if (whenBusy != null
                  && error instanceof FencelineException failure
                  && failure.code() == Code.BUSY) {
                copy.complete(whenBusy);
              } else {
                copy.completeExceptionally(error);
              }
            },
            Threads.CALLBACKS)
        .whenComplete(
            (lease, error) -> {
              // No thread could be started.
              if (error != null && copy.completeExceptionally(error)) {
                acquisition.thenAccept(Lease::abandon);
              }
            });
    copy.whenComplete(
        (value, error) -> {
          if (!acquisition.isDone()) {
            acquisition.cancel(false);
          }
        });
    return copy;
  }

  private static FencelineException failure(Exception wrapper) {
    return wrapper.getCause() instanceof FencelineException failure
        ? failure
        : FencelineException.internal(wrapper.getCause());
  }
}
