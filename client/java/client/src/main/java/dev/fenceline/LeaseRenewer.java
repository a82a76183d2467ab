package dev.fenceline;

import static dev.fenceline.Clock.MILLISECOND;
import static dev.fenceline.Clock.SECOND;

import dev.fenceline.FencelineException.Code;
import dev.fenceline.v1.AcquireRequest;
import dev.fenceline.v1.Answer;
import dev.fenceline.v1.Mode;
import dev.fenceline.v1.Operation;
import dev.fenceline.v1.RenewRequest;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicBoolean;

/**
 * Renews one lease, on the loop, changes its mode, and declares it lost. It has one call in flight
 * at most, so no Renew is sent while a swap has no answer.
 */
final class LeaseRenewer {
  /** The longest that a holder goes without news of a revocation. */
  static final long MAX_RENEWAL_PERIOD = 10 * SECOND;

  /** After a refusal that the transport doesn't retry, such as of a credential. */
  static final long RETRY_PAUSE = 100 * MILLISECOND;

  // The bounds on how long a renewal waits before it tries another gateway. With less than the
  // minimum, a busy gateway would look frozen.
  private static final long MIN_PATIENCE = 50 * MILLISECOND;
  private static final long MAX_PATIENCE = 3 * SECOND;

  /** As it was granted. It holds the lease token: never print it. */
  final AcquireRequest request;

  final Term term;

  /**
   * Completes, often on a loop, if the lease is lost before it is released, or its leader resigns.
   */
  final CompletableFuture<FencelineException> lost = new CompletableFuture<>();

  volatile long fencingToken;

  /** A thread whose death ends the renewals, since nobody else could release the lease. */
  volatile Thread holder;

  /** Whether a callback waits for the loss. If none does, the loss is logged. */
  volatile boolean hasCallback;

  /** Only the watchdog uses this field and the next. */
  long wakeAt;

  long turn;

  private final ClientContext context;
  private final long heldSince = Clock.now();
  private final AtomicBoolean endReported = new AtomicBoolean();

  /** The length that it is kept renewed to, or zero for a fixed lease. */
  private int autoTtlMs;

  private long renewAt;
  private long pauseUntil;
  private Renewal inFlight;
  private FencelineException lastFailure;

  /** What the holder has asked of the next call. */
  private int askedTtlMs;

  private List<CompletableFuture<Void>> askers = new ArrayList<>();
  private Mode mode;

  /** It differs from {@link #mode} until a swap has succeeded or was refused. */
  private Mode wantedMode;

  private boolean swapInDoubt;
  private boolean stopped;

  /** The latest end that a renewal may have set, even one that got no answer. */
  private volatile long askedUntil;

  LeaseRenewer(ClientContext context, AcquireRequest request, long fencingToken, Term term) {
    this.context = context;
    this.request = request;
    this.fencingToken = fencingToken;
    this.term = term;
    mode = request.getMode();
    wantedMode = mode;
  }

  void start(int autoTtlMs, long grantedAt) {
    this.autoTtlMs = autoTtlMs;
    confirmed(grantedAt);
    act();
  }

  void renew(int ttlMs, CompletableFuture<Void> asker) {
    askedTtlMs = Math.max(askedTtlMs, ttlMs);
    ask(asker);
  }

  /** Zero ends the renewals. */
  void keepRenewed(int ttlMs) {
    if (ttlMs > autoTtlMs) {
      renewAt = 0;
    }
    autoTtlMs = ttlMs;
    act();
  }

  void swap(Mode to, CompletableFuture<Void> asker) {
    // An upgrade can't share an earlier one whose outcome is unknown: it would miss a refusal.
    if (wantedMode != mode && (wantedMode != to || to == Mode.MODE_EXCLUSIVE)) {
      asker.completeExceptionally(
          new FencelineException(Code.BUSY, "the lease is changing its mode"));
    } else {
      wantedMode = to;
      ask(asker);
    }
  }

  /** Does whatever is due, and has the watchdog call again when more will be. */
  void act() {
    if (stopped) {
      return;
    }
    long now = Clock.now();
    long safeUntil = term.safeUntil();
    if (now >= safeUntil) {
      stop(
          lastFailure != null
              ? "it could not be renewed: " + lastFailure.getMessage()
              : autoTtlMs > 0 ? "it was not renewed in time" : "its time ran out");
      return;
    }
    if (holder != null && !holder.isAlive()) {
      autoTtlMs = 0;
    }
    boolean asked = wantedMode != mode || !askers.isEmpty();
    if (!asked && autoTtlMs == 0 && now >= renewAt && !checksForRevocation(safeUntil - now)) {
      renewAt = now + MAX_RENEWAL_PERIOD;
    }
    long dueAt = inFlight == null ? Math.max(asked ? now : renewAt, pauseUntil) : Clock.NEVER;
    if (dueAt > now) {
      context.watchdog.wake(this, Math.min(dueAt, safeUntil));
    } else if (askers.isEmpty() && !context.watchdog.hasRoom()) {
      context.watchdog.wakeWhenThereIsRoom(this, safeUntil);
    } else {
      context.watchdog.wake(this, safeUntil);
      inFlight = new Renewal();
      context.watchdog.renewalBegan(this);
      context.transport.send(inFlight);
    }
  }

  /** Stops renewing, and reports the lease lost unless it was released in time. */
  void stop(String why) {
    if (!stopped) {
      stop(term.lose(false) ? loss(why) : null);
    }
  }

  void clientClosed() {
    String message = "the client was closed, and no longer renews the lease on " + quotedName();
    stop(term.lose(true) ? new FencelineException(Code.CLOSED, message) : null);
  }

  /** The latest that Redis ends the lease, if a request takes no longer than its time-out. */
  long endsBy() {
    return Math.max(term.endsAt(), askedUntil) + Call.ATTEMPT_MS * MILLISECOND;
  }

  void reportLoss(FencelineException loss) {
    if (lost.complete(loss) && !hasCallback) {
      Log.warn(loss.getMessage(), null);
    }
    if (!endReported.getAndSet(true)) {
      context.listeners.lost(request.getName(), heldSince);
    }
  }

  void reportRelease() {
    if (!endReported.getAndSet(true)) {
      context.listeners.released(request.getName(), heldSince);
    }
  }

  /** For a lease that is no longer valid: always {@code LEASE_LOST}. */
  FencelineException whyLost() {
    FencelineException loss = lost.getNow(null);
    return loss == null
        ? loss("it has ended")
        : new FencelineException(Code.LEASE_LOST, loss.getMessage());
  }

  FencelineException loss(String why) {
    return new FencelineException(
        Code.LEASE_LOST, "the lease on " + quotedName() + " is lost: " + why);
  }

  private void stop(FencelineException loss) {
    stopped = true;
    context.watchdog.forget(this);
    try {
      if (loss != null) {
        reportLoss(loss);
      }
    } finally {
      if (inFlight != null) {
        askers.addAll(inFlight.waiting);
        context.transport.fail(inFlight, FencelineException.cancelled());
      }
      askers.forEach(asker -> asker.completeExceptionally(whyStopped()));
      askers.clear();
    }
  }

  private FencelineException whyStopped() {
    FencelineException loss = lost.getNow(null);
    return loss == null ? loss("it was released") : loss;
  }

  private String quotedName() {
    return Text.quoted(request.getName());
  }

  /**
   * A fixed lease learns of a revocation only from a renewal. It sends one if it has a callback or
   * a live thread to tell. It sends none near its end, since even the shortest would extend it.
   */
  private boolean checksForRevocation(long remaining) {
    return (hasCallback || holder != null && holder.isAlive()) && remaining > SECOND;
  }

  private void ask(CompletableFuture<Void> asker) {
    if (stopped) {
      asker.completeExceptionally(whyStopped());
    } else {
      askers.add(asker);
      act();
    }
  }

  private void confirmed(long at) {
    lastFailure = null;
    renewAt =
        at
            + (autoTtlMs == 0
                ? MAX_RENEWAL_PERIOD
                : Math.min(autoTtlMs * MILLISECOND / 3, MAX_RENEWAL_PERIOD));
  }

  /** A Renew, or the swap that changes the lease's mode and renews it too. */
  private final class Renewal extends Call {
    final List<CompletableFuture<Void>> waiting = askers;

    /** Zero leaves a fixed lease the time that it has left. */
    private final int ttlMs = Math.max(autoTtlMs, askedTtlMs);

    private final int autoTtlMsSent = autoTtlMs;
    private final Mode swapTo = wantedMode == mode ? null : wantedMode;

    Renewal() {
      super(Priority.RENEWAL, context.retryNanos);
      askers = new ArrayList<>();
      askedTtlMs = 0;
    }

    @Override
    Operation.Builder request() {
      askedUntil = Math.max(askedUntil, Clock.now() + ttlMs * MILLISECOND);
      if (swapTo == null) {
        return Operation.newBuilder()
            .setRenew(
                RenewRequest.newBuilder()
                    .setName(request.getName())
                    .setLeaseToken(request.getLeaseToken())
                    .setTtlMs(Math.max(ttlMs, Limits.MIN_TTL_MS)));
      }
      // Never less than is left, so that the term holds whether or not the swap took effect.
      long wantedMs = Math.max(ttlMs, Clock.millis(term.endsAt() - Clock.now()));
      return Operation.newBuilder()
          .setAcquire(
              request.toBuilder()
                  .setMode(swapTo)
                  .setMaxHolders(0)
                  .setWaitMs(0)
                  .setMaxWaiters(0)
                  .setTtlMs(
                      (int) Math.max(Limits.MIN_TTL_MS, Math.min(wantedMs, Limits.MAX_TTL_MS)))
                  .setReplaces(fencingToken));
    }

    /** A third of the time that is left, so that other gateways can still be tried. */
    @Override
    long patience(long timeout) {
      return Math.max(MIN_PATIENCE, Math.min(term.remaining() / 3, MAX_PATIENCE));
    }

    @Override
    String flawOf(Answer answer, long sentAt) {
      return swapTo == null && answer.getRenew().getFencingToken() != fencingToken
          ? "another lease was renewed in its place"
          : null;
    }

    /** A gateway that is over its limits has room again once other calls have ended. */
    @Override
    boolean retriesAfter(FencelineException error, long elapsed) {
      return super.retriesAfter(error, elapsed)
          || swapTo == null && error.code() == Code.RESOURCE_EXHAUSTED;
    }

    @Override
    void answered(Answer answer, long sentAt) {
      context.watchdog.renewalEnded(LeaseRenewer.this);
      if (ttlMs > 0) {
        term.extend(
            sentAt, swapTo == null ? answer.getRenew().getTtlMs() : answer.getAcquire().getTtlMs());
      }
      if (swapTo != null) {
        fencingToken = answer.getAcquire().getFencingToken();
        mode = swapTo;
        swapInDoubt = false;
      }
      confirmed(sentAt);
      if (autoTtlMs > autoTtlMsSent) {
        renewAt = 0;
      }
      inFlight = null;
      act();
      for (CompletableFuture<Void> asker : waiting) {
        if (stopped) {
          asker.completeExceptionally(whyStopped());
        } else {
          asker.complete(null);
        }
      }
    }

    @Override
    void failed(FencelineException error) {
      context.watchdog.renewalEnded(LeaseRenewer.this);
      inFlight = null;
      if (error.code() == Code.LEASE_LOST) {
        stop("the gateway says that it has ended or was revoked");
      }
      if (swapTo != null) {
        // A swap that may have taken effect is repeated; one that was refused is forgotten.
        swapInDoubt =
            error.code() != Code.BUSY && (swapInDoubt || inDoubt || error.code() == Code.INTERNAL);
        wantedMode = swapInDoubt ? swapTo : mode;
      }
      lastFailure = error;
      pauseUntil = Clock.now() + RETRY_PAUSE;
      act();
      waiting.forEach(asker -> asker.completeExceptionally(stopped ? whyStopped() : error));
    }
  }
}
