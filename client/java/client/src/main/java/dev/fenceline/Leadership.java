package dev.fenceline;

import dev.fenceline.CandidateOptions.Callback;
import dev.fenceline.FencelineException.Code;
import java.time.Duration;
import java.util.Queue;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import java.util.function.Consumer;

/** One term of a leader. However it ends, its lock is released only once its callbacks return. */
final class Leadership {
  /**
   * onLost waits up to this long after onElected began, so a brief term's callbacks run in order.
   */
  private static final long HEAD_START = 500 * Clock.MILLISECOND;

  private static final ThreadLocal<Leadership> OF_CALLBACK = new ThreadLocal<>();

  final Lease lease;

  /** Completes when the callbacks have returned and the lock is released. */
  final CompletableFuture<Void> over = new CompletableFuture<>();

  /** Keeps the lock if the leader releases its lease. Being shared, it allows a downgrade. */
  private final Lease keeper;

  private final LeaseRenewer renewer;
  private final Duration ttl;
  private final CandidateOptions options;
  private final Candidacy candidacy;
  private final CompletableFuture<Void> workEnded = new CompletableFuture<>();
  private final Queue<CompletableFuture<?>> leaseCallbacks = new ConcurrentLinkedQueue<>();

  /** The thread that is in onElected, or null. */
  private Thread worker;

  private long electedAt = Clock.NEVER;
  private volatile boolean hasReturned;

  Leadership(Candidacy candidacy, Lease lease, CandidateOptions options) {
    this.lease = lease;
    this.options = options;
    this.candidacy = candidacy;
    renewer = lease.renewer();
    ttl = Duration.ofMillis(lease.renewedToMs());
    keeper = lease.grant.open(LockOptions.shared().ttl(ttl));
  }

  /** The term whose callback this thread runs, or null. */
  static Leadership ofCallback() {
    return OF_CALLBACK.get();
  }

  void begin() {
    renewer.hasCallback = true;
    lease.leadership = this;
    Threads.CALLBACKS.execute(this::work);
    renewer.lost.thenAcceptAsync(this::end, Threads.URGENT);
  }

  /** Makes the lease invalid. It is still renewed for one lease time, while the work stops. */
  void stepDown() {
    renewer.resign(Clock.now() + ttl.toNanos());
  }

  /** Whether a callback still runs, or is still to be called. */
  boolean isAtWork() {
    return !hasReturned;
  }

  /** Whether the lock is kept taken until this term's callbacks return. */
  boolean keeps(ClientContext client, String name) {
    return lease.grant.context == client && lease.name().equals(name) && renewer.time.isHeld();
  }

  /**
   * Waits until it is {@link #over}, but not beyond the lease's end. An interrupt ends the wait.
   */
  void awaitEnd() {
    while (!over.isDone() && Clock.now() < renewer.time.endsAt()) {
      try {
        over.get(Clock.until(renewer.time.endsAt()), TimeUnit.NANOSECONDS);
      } catch (InterruptedException e) {
        Thread.currentThread().interrupt();
        return;
      } catch (TimeoutException | ExecutionException e) {
        // A renewal may have moved the end.
      }
    }
  }

  /** A callback that was given to the lease may stop the work too, so the release waits for it. */
  CompletableFuture<Void> onLost(Consumer<FencelineException> callback) {
    CompletableFuture<Void> returned =
        renewer.lost.thenAcceptAsync(
            why -> {
              enterCallback();
              try {
                callback.accept(why);
              } finally {
                leaveCallback();
              }
            },
            Threads.URGENT);
    leaseCallbacks.add(returned);
    return returned;
  }

  private void work() {
    if (!beginWork()) {
      return;
    }
    try {
      call(options.onElected, lease);
    } catch (Throwable e) {
      if (lease.isValid()) {
        candidacy.fail(e);
      } else if (!isStop(e)) {
        lease.warn("onElected failed after its term had ended", e);
      }
    } finally {
      endWork();
    }
  }

  private void end(FencelineException why) {
    long beganAt = interruptWork();
    if (beganAt != Clock.NEVER) {
      Futures.awaitUntil(workEnded, Math.min(beganAt + HEAD_START, renewer.time.safeUntil()));
      try {
        call(options.onLost, why);
      } catch (Throwable e) {
        candidacy.fail(e);
      }
      workEnded.join();
    }
    while (!leaseCallbacks.isEmpty()) {
      leaseCallbacks.remove().exceptionally(logged -> null).join();
    }
    hasReturned = true;
    CompletableFuture.allOf(lease.abandon(), keeper.abandon())
        .whenComplete((released, logged) -> over.complete(null));
  }

  private synchronized boolean beginWork() {
    if (!lease.isValid()) {
      return false;
    }
    worker = Thread.currentThread();
    electedAt = Clock.now();
    return true;
  }

  private synchronized void endWork() {
    worker = null;
    workEnded.complete(null);
  }

  /** Returns the time at which onElected began, or NEVER if it didn't. It can't begin later. */
  private synchronized long interruptWork() {
    if (worker != null) {
      worker.interrupt();
    }
    return electedAt;
  }

  private <T> void call(Callback<? super T> callback, T news) throws Exception {
    enterCallback();
    try {
      callback.accept(news);
    } finally {
      leaveCallback();
    }
  }

  private void enterCallback() {
    OF_CALLBACK.set(this);
    candidacy.isOwnThread.set(true);
  }

  private void leaveCallback() {
    OF_CALLBACK.remove();
    candidacy.isOwnThread.remove();
  }

  /** Whether the work threw only because it was told to stop. */
  private static boolean isStop(Throwable error) {
    Throwable cause = error.getCause();
    return error instanceof InterruptedException
        || cause instanceof InterruptedException
        || error instanceof FencelineException failure
            && (failure.code() == Code.LEASE_LOST || failure.code() == Code.CLOSED);
  }
}
