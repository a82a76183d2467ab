package dev.fenceline;

import static dev.fenceline.Clock.MILLISECOND;

import dev.fenceline.FencelineException.Code;
import dev.fenceline.v1.AcquireRequest;
import dev.fenceline.v1.AcquireResponse;
import dev.fenceline.v1.Answer;
import dev.fenceline.v1.Operation;
import dev.fenceline.v1.ReleaseRequest;
import java.util.concurrent.CompletableFuture;
import java.util.function.Consumer;

/** Takes a lock with one lease token, and leaves nothing behind if the caller doesn't get it. */
final class Acquisition extends Call {
  /** After this many failures in a row, a fault no longer counts as brief. */
  private static final int FEW_FAILURES = 3;

  /** Whether a gateway has accepted the client's credentials for it. */
  volatile boolean wasSent;

  private final ClientContext context;
  private final LockOptions options;
  private final AcquireRequest.Builder request;
  private final long calledAt = Clock.now();
  private final long wait;
  private final CompletableFuture<Lease> result =
      new CompletableFuture<>() {
        @Override
        public boolean cancel(boolean interrupt) {
          boolean cancelled = super.cancel(interrupt);
          if (cancelled) {
            context.submit(
                this,
                () -> context.transport.fail(Acquisition.this, FencelineException.cancelled()));
          }
          return cancelled;
        }
      };
  private final Consumer<FencelineException> onRetry;
  private LeaseRenewer granted;
  private volatile boolean isTryForGroup;

  /** The {@link Suspension#total} when the last attempt was sent. */
  private volatile long suspended;

  /** The options must be complete: see {@link LockOptions#withDefaults}. */
  Acquisition(ClientContext context, String name, LockOptions options, long waitNanos) {
    this(context, name, options, waitNanos, error -> {});
  }

  Acquisition(
      ClientContext context,
      String name,
      LockOptions options,
      long waitNanos,
      Consumer<FencelineException> onRetry) {
    super(Priority.NEW_WORK, Clock.after(context.retryNanos, waitNanos));
    this.context = context;
    this.options = options;
    this.onRetry = onRetry;
    context.prefix.before(name); // Refuses a name that is too long, on the caller's thread.
    request = options.request().toBuilder().setName(name);
    wait = waitNanos;
  }

  /** Cancelling the result leaves the queue. */
  CompletableFuture<Lease> start() {
    return context.submit(
        result,
        () -> {
          request.setLeaseToken(context.leaseTokens.next());
          context.transport.send(this);
        });
  }

  /**
   * Takes only a free lock, and keeps it for a group: see {@link Lease#awaitGroup}. The wait then
   * says only how long it keeps trying through a fault.
   */
  CompletableFuture<Lease> tryForGroup() {
    isTryForGroup = true;
    return start();
  }

  @Override
  Operation.Builder request() {
    wasSent = true;
    suspended = Suspension.total();
    int waitMs = isTryForGroup ? 0 : (int) Math.min(Clock.millis(waitLeft()), Limits.MAX_WAIT_MS);
    return Operation.newBuilder().setAcquire(request.setWaitMs(waitMs));
  }

  @Override
  boolean waits() {
    return true;
  }

  @Override
  boolean retriesAfter(FencelineException error, long elapsed) {
    if (error.code() == Code.BUSY) {
      // The contract caps one wait at an hour, so a longer one queues again.
      return request.getMaxWaiters() == 0
          && request.getWaitMs() == Limits.MAX_WAIT_MS
          && waitLeft() > 0;
    }
    // Retries go on after the wait only if the fault began near its end.
    boolean retries =
        super.retriesAfter(error, elapsed)
            && (elapsed < Math.max(wait, context.retryNanos) || failures <= FEW_FAILURES);
    if (retries) {
      onRetry.accept(error);
    }
    return retries;
  }

  /** Asking again renews the lease, or queues anew if it has run out. */
  @Override
  String flawOf(Answer answer, long sentAt) {
    int ttlMs = request.getTtlMs();
    return timeOf(answer.getAcquire(), sentAt).remaining() < ttlMs * MILLISECOND / 3
        ? "the grant arrived with too little left of its " + ttlMs + " ms"
        : null;
  }

  @Override
  void answered(Answer answer, long sentAt) {
    AcquireResponse response = answer.getAcquire();
    inDoubt = true;
    granted =
        new LeaseRenewer(
            context, request.build(), response.getFencingToken(), timeOf(response, sentAt));
    context.listeners.acquired(request.getName(), calledAt);
    Lease lease = new Grant(context, granted, options.renewedToMs()).open(options);
    // The lease is watched before its holder can release it.
    granted.start(options.renewedToMs(), sentAt + response.getWaitedMs() * MILLISECOND);
    if (isTryForGroup) {
      lease.awaitGroup();
    }
    if (!result.complete(lease)) {
      lease.abandon();
    }
  }

  @Override
  void failed(FencelineException error) {
    try {
      if (inDoubt || error.code() == Code.INTERNAL) {
        release(0);
      }
      // A group asks again for a name that was taken.
      if (!isTryForGroup || error.code() != Code.BUSY) {
        context.listeners.refused(request.getName(), error.code(), calledAt);
      }
    } finally {
      result.completeExceptionally(error);
    }
  }

  /** Releases what a delayed attempt was granted after the call failed or its lease ended. */
  @Override
  boolean acceptsLate(Answer answer) {
    long fencingToken = answer.getAcquire().getFencingToken();
    if (state == State.ENDED
        && (granted == null || fencingToken > granted.fencingToken && !granted.time.isHeld())) {
      release(fencingToken);
    }
    return false;
  }

  private long waitLeft() {
    return wait - (Clock.now() - calledAt);
  }

  private LeaseTime timeOf(AcquireResponse response, long sentAt) {
    return new LeaseTime(context, sentAt, suspended, response.getWaitedMs(), response.getTtlMs());
  }

  private void release(long fencingToken) {
    ReleaseRequest release =
        ReleaseRequest.newBuilder()
            .setName(request.getName())
            .setLeaseToken(request.getLeaseToken())
            .setFencingToken(fencingToken)
            .build();
    // A gateway that hasn't heard that the call ended may grant it at the end of its wait.
    long endsBy =
        Clock.now() + ((long) request.getWaitMs() + ATTEMPT_MS + request.getTtlMs()) * MILLISECOND;
    Release.Target target = new Release.Target(release, () -> 0, () -> endsBy, fencingToken > 0);
    context.transport.send(new Release(context.unsentReleases, target, context.retryNanos));
  }
}
