package dev.fenceline;

import dev.fenceline.FencelineException.Code;
import dev.fenceline.v1.AcquireRequest;
import java.util.Comparator;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.locks.LockSupport;
import java.util.function.Supplier;

/**
 * Takes a lock again that the thread has released, but that its transaction still keeps. In the
 * gateway's queue it would wait for itself.
 */
final class Reacquisition {
  private final Grant grant;
  private final Lease lease;
  private final AcquireRequest request;
  private final long waitUntil;
  private final CompletableFuture<Lease> result = new CompletableFuture<>();

  private Reacquisition(Grant grant, Lease lease, AcquireRequest request, long waitNanos) {
    this.grant = grant;
    this.lease = lease;
    this.request = request;
    waitUntil = Clock.after(Clock.now(), waitNanos);
  }

  /**
   * Takes a kept grant again. If all are in use, it queues at the gateway. Meanwhile it polls the
   * kept grants, because the gateway isn't told when another thread releases one.
   */
  static CompletableFuture<Lease> orElse(
      List<Grant> kept,
      LockOptions options,
      long waitNanos,
      Supplier<CompletableFuture<Lease>> queue) {
    if (kept.isEmpty()) {
      return queue.get();
    }
    CompletableFuture<Lease> atOnce = start(kept, options, waitNanos);
    if (atOnce != null) {
      return atOnce;
    }
    long waitUntil = Clock.after(Clock.now(), waitNanos);
    CompletableFuture<Lease> queued = queue.get();
    CompletableFuture<Lease> result = new CompletableFuture<>();
    result.whenComplete((lease, error) -> queued.cancel(false));
    Threads.CALLBACKS.execute(
        () -> {
          CompletableFuture<Lease> winner = queued;
          while (winner == queued && !queued.isDone()) {
            Futures.awaitUntil(queued, Clock.now() + LeaseRenewer.RETRY_PAUSE);
            if (!queued.isDone()) {
              CompletableFuture<Lease> again = start(kept, options, waitUntil - Clock.now());
              winner = again == null ? queued : again;
            }
          }
          if (winner != queued) {
            queued.cancel(false);
            queued.thenAccept(Lease::abandon);
          }
          Futures.passOn(winner, result);
        });
    return result;
  }

  /** Returns null if none of the kept grants is free for it. */
  private static CompletableFuture<Lease> start(
      List<Grant> kept, LockOptions options, long waitNanos) {
    AcquireRequest request = options.request();
    for (Grant grant :
        kept.stream().sorted(Comparator.comparing(each -> !each.covers(request))).toList()) {
      Lease lease = grant.reopen(options);
      if (lease != null) {
        Reacquisition again = new Reacquisition(grant, lease, request, waitNanos);
        CompletableFuture.runAsync(() -> again.prepare(kept), Threads.CALLBACKS)
            .whenComplete(again::finish);
        return again.result;
      }
    }
    return null;
  }

  private void prepare(List<Grant> kept) {
    if (grant.cooldownLeft() > Math.max(0, waitUntil - Clock.now())) {
      throw new FencelineException(Code.BUSY, Text.quoted(grant.name()) + " is in its cooldown");
    }
    while (grant.cooldownLeft() > 0) {
      pause();
    }
    if (!grant.covers(request)) {
      kept.forEach(Grant::releaseAsSpare);
      upgrade();
    }
    Futures.join(grant.renew(request.getTtlMs()));
  }

  private void upgrade() {
    while (true) {
      try {
        grant.upgrade();
        return;
      } catch (FencelineException e) {
        if (e.code() != Code.BUSY || Clock.now() >= waitUntil) {
          throw e;
        }
      }
      pause();
    }
  }

  private void pause() {
    LockSupport.parkNanos(LeaseRenewer.RETRY_PAUSE);
    if (result.isDone()) {
      throw FencelineException.cancelled();
    }
  }

  private void finish(Void prepared, Throwable error) {
    if (error != null || !result.complete(lease)) {
      lease.abandon();
    }
    if (error != null) {
      result.completeExceptionally(error.getCause());
    }
  }
}
