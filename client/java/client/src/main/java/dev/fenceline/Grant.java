package dev.fenceline;

import static dev.fenceline.Clock.MILLISECOND;

import dev.fenceline.FencelineException.Code;
import dev.fenceline.v1.AcquireRequest;
import dev.fenceline.v1.Mode;
import dev.fenceline.v1.ReleaseRequest;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;

/**
 * A lease as the gateway knows it. It is released when no open {@link Lease} and no transaction
 * needs it any more. Each nested entry of a thread has a {@code Lease} of its own.
 */
final class Grant {
  /** How long a release is tried for a lease that is about to end by itself. */
  private static final long MIN_RELEASE_TIME = Clock.SECOND;

  /** How long a holder has to stop when its lease is cut short, as before any lease's end. */
  private static final long NOTICE_SECONDS = 1;

  final ClientContext context;
  final LeaseRenewer renewer;

  private final List<Lease> open = new ArrayList<>(1);
  private int transactions;
  private volatile long cooldownUntil;
  private int renewedToMs;
  private boolean releaseTried;

  /** The mode that the holder can rely on. While a swap has no answer, it is the weaker one. */
  private Mode mode;

  Grant(ClientContext context, LeaseRenewer renewer, int renewedToMs) {
    this.context = context;
    this.renewer = renewer;
    this.renewedToMs = renewedToMs;
    mode = renewer.request.getMode();
  }

  String name() {
    return renewer.request.getName();
  }

  synchronized Lease open(LockOptions options) {
    Lease lease = new Lease(this, options);
    open.add(lease);
    return lease;
  }

  /** Opens it again for the thread whose transaction keeps it. Null if it is still in use. */
  synchronized Lease reopen(LockOptions options) {
    boolean shared = options.request().getMode() == Mode.MODE_SHARED;
    if (transactions == 0 || !open.stream().allMatch(lease -> shared && lease.isShared())) {
      return null;
    }
    renewer.holder = null;
    Lease lease = open(options);
    updateRenewals();
    return lease;
  }

  /** Whether this grant is at least as strict as the wanted lease. */
  synchronized boolean covers(AcquireRequest wanted) {
    return mode == Mode.MODE_EXCLUSIVE
        || mode == wanted.getMode() && renewer.request.getMaxHolders() <= wanted.getMaxHolders();
  }

  long cooldownLeft() {
    return Math.max(0, cooldownUntil - Clock.now());
  }

  /** Closes one of its leases. The result says whether the lock had been held until then. */
  synchronized CompletableFuture<Boolean> close(Lease lease, int cooldownMs) {
    open.remove(lease);
    if (cooldownMs > 0) {
      cooldownUntil = Math.max(cooldownUntil, Clock.now() + cooldownMs * MILLISECOND);
    }
    if (open.isEmpty() && transactions == 0) {
      return release();
    }
    boolean held = renewer.time.isHeld();
    return settle().handle((settled, error) -> held);
  }

  /** Keeps it, in its present mode, until {@link #leaveTransaction}. False if it is too late. */
  synchronized boolean joinTransaction() {
    if (open.isEmpty() && transactions == 0) {
      return false;
    }
    transactions++;
    return true;
  }

  synchronized CompletableFuture<?> leaveTransaction() {
    return --transactions == 0 && open.isEmpty() ? release() : settle();
  }

  /** Releases it if only transactions keep it. They must also keep another grant of this lock. */
  synchronized void releaseAsSpare() {
    if (isOnlyKept()) {
      release();
    }
  }

  synchronized boolean isOnlyKept() {
    return open.isEmpty() && !releaseTried;
  }

  synchronized boolean isReleased() {
    return releaseTried;
  }

  synchronized int openLeases() {
    return open.size();
  }

  /** Throws unless it is still held, or was until its release. */
  synchronized void checkNotLost() {
    if (!(releaseTried ? renewer.time.release() : renewer.time.isHeld())) {
      throw renewer.whyLost();
    }
  }

  /** Tells its holders that it is lost, and a moment later frees the lock. */
  void cutShort(String why) {
    context.submitRenewal(
        unheard -> {
          renewer.stop(why);
          CompletableFuture.delayedExecutor(NOTICE_SECONDS, TimeUnit.SECONDS, Threads.CALLBACKS)
              .execute(this::releaseOnce);
        });
  }

  CompletableFuture<Void> renew(int ttlMs) {
    return context.submitRenewal(renewed -> renewer.renew(ttlMs, renewed));
  }

  /**
   * Renews it while an open lease wants renewals. Once begun, renewals last until the transactions
   * end.
   */
  synchronized void updateRenewals() {
    int most = transactions > 0 ? renewedToMs : 0;
    for (Lease lease : open) {
      most = Math.max(most, lease.renewedToMs());
    }
    if (most != renewedToMs) {
      int ttlMs = most;
      renewedToMs = ttlMs;
      context.submitRenewal(unheard -> renewer.keepRenewed(ttlMs));
    }
  }

  /** Makes it shared, unless a transaction or a writer still needs it as it is. */
  synchronized CompletableFuture<Void> downgrade() {
    if (transactions > 0 || !open.stream().allMatch(Lease::isShared)) {
      return renewer.time.isValid()
          ? CompletableFuture.completedFuture(null)
          : CompletableFuture.failedFuture(renewer.whyLost());
    }
    mode = Mode.MODE_SHARED;
    return swap(Mode.MODE_SHARED);
  }

  /** Makes it exclusive, or throws {@code BUSY} if other holders are in the way. */
  void upgrade() {
    Futures.join(swap(Mode.MODE_EXCLUSIVE));
    synchronized (this) {
      mode = Mode.MODE_EXCLUSIVE;
    }
  }

  private synchronized void releaseOnce() {
    if (!releaseTried) {
      release();
    }
  }

  /** Gives up whatever its open leases don't need. */
  private CompletableFuture<Void> settle() {
    updateRenewals();
    return mode == Mode.MODE_EXCLUSIVE && transactions == 0 && renewer.time.isValid()
        ? downgrade()
        : CompletableFuture.completedFuture(null);
  }

  private CompletableFuture<Void> swap(Mode to) {
    return context.submitRenewal(swapped -> renewer.swap(to, swapped));
  }

  /** A lost lease is released too: it may be revoked, or within its margin, and block others. */
  private CompletableFuture<Boolean> release() {
    LeaseTime time = renewer.time;
    boolean held = time.release();
    boolean repeated = releaseTried;
    releaseTried = true;
    long remaining = held ? time.safeUntil() - Clock.now() : 0;
    boolean endsFirst = cooldownLeft() == 0 && remaining < context.retryNanos;
    ReleaseRequest request =
        ReleaseRequest.newBuilder()
            .setName(name())
            .setLeaseToken(renewer.request.getLeaseToken())
            .build();
    Release release =
        new Release(
            context.unsentReleases,
            new Release.Target(request, this::cooldownLeft, renewer::endsBy, true),
            endsFirst ? Math.max(remaining, MIN_RELEASE_TIME) : context.retryNanos);
    CompletableFuture<Boolean> result =
        release.result.handle(
            (answer, error) -> {
              // "Not held" means a loss, unless an earlier attempt may have released the lease, or
              // it may have expired since the release began.
              if (held
                  && answer != null
                  && !answer.getRelease().getReleased()
                  && !repeated
                  && !release.inDoubt
                  && Clock.now() < time.safeUntil()) {
                renewer.reportLoss(renewer.loss("it had ended before its release"));
                return false;
              }
              if (held) {
                renewer.reportRelease();
              }
              if (held
                  && error instanceof FencelineException failure
                  && !(endsFirst && failure.code() == Code.UNAVAILABLE)) {
                throw failure;
              }
              return held;
            });
    context.release(release, renewer::runOut);
    return result;
  }
}
