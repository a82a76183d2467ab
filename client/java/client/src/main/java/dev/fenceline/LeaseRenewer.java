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

  final LeaseTime time;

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
  private volatile int autoTtlMs;

  /** A leader that has resigned is renewed only until then. */
  private volatile long renewedUntil = Clock.NEVER;

  private long renewAt;
  private long pauseUntil;
  private volatile Renewal inFlight;

  /** Why the renewals since the last good one have failed, or null. */
  private volatile FencelineException lastFailure;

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

  LeaseRenewer(ClientContext context, AcquireRequest request, long fencingToken, LeaseTime time) {
    this.context = context;
    this.request = request;
    this.fencingToken = fencingToken;
    this.time = time;
    mode = request.getMode();
    wantedMode = mode;
  }

  void start(int autoTtlMs, long grantedAt) {
    this.autoTtlMs = autoTtlMs;
    confirmed(grantedAt);
    act();
  }

  void renew(int ttlMs, CompletableFuture<Void> asker) {
    // A leader that has resigned may still ask whether it has the lock, but for no more time.
    if (ttlMs > 0 && lost.isDone()) {
      asker.completeExceptionally(whyStopped());
      return;
    }
    askedTtlMs = Math.max(askedTtlMs, ttlMs);
    ask(asker);
  }

  /** Zero ends the renewals. */
  void keepRenewed(int ttlMs) {
    if (ttlMs > autoTtlMs) {
      renewAt = Math.min(renewAt, time.endsAt() - ttlMs * MILLISECOND + periodOf(ttlMs));
    }
    autoTtlMs = ttlMs;
    act();
  }

  /** Makes the lease invalid, but keeps the lock, and renews it until then. Any thread may call. */
  void resign(long renewUntil) {
    if (time.isValid()) {
      renewedUntil = renewUntil;
      time.lose(true);
      String message = "the leader of " + quotedName() + " resigned";
      lost.complete(new FencelineException(Code.RELEASED, message));
    }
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
    long safeUntil = time.safeUntil();
    if (now >= safeUntil) {
      runOut();
      return;
    }
    if (now >= renewedUntil || holder != null && !holder.isAlive()) {
      autoTtlMs = 0;
    }
    boolean asked = wantedMode != mode || !askers.isEmpty() || time.missedTime() > 0;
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
    stop(why, null);
  }

  void stop(String why, FencelineException cause) {
    if (!stopped) {
      stop(time.lose(false) ? loss(why, cause) : null);
    }
  }

  /** The same, for a lease that has no time left. */
  void runOut() {
    if (!stopped) {
      stop(time.lose(false) ? expiry() : null);
    }
  }

  void clientClosed() {
    String message = "the client was closed, and no longer renews the lease on " + quotedName();
    stop(time.lose(true) ? new FencelineException(Code.CLOSED, message) : null);
  }

  /** The latest that Redis ends the lease, if a request takes no longer than its time-out. */
  long endsBy() {
    return Math.max(time.endsAt(), askedUntil) + Call.ATTEMPT_MS * MILLISECOND;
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
    if (loss != null) {
      return new FencelineException(Code.LEASE_LOST, loss.getMessage(), loss.getCause());
    }
    // The holder may notice before the loop does.
    return Clock.now() < time.safeUntil() ? loss("it has ended") : expiry();
  }

  FencelineException loss(String why) {
    return loss(why, null);
  }

  private FencelineException loss(String why, FencelineException cause) {
    String message = "the lease on " + quotedName() + " is lost: " + why;
    // A gateway's own word of a loss says the same as `why`.
    if (cause != null && cause.code() != Code.LEASE_LOST) {
      message += ": " + cause.getMessage();
    }
    return new FencelineException(Code.LEASE_LOST, message, cause);
  }

  private FencelineException expiry() {
    FencelineException cause = lastFailure;
    if (cause == null && inFlight != null) {
      cause = FencelineException.unavailable("no gateway answered");
    }
    String why =
        cause != null
            ? "it could not be renewed"
            : autoTtlMs > 0 ? "it was not renewed in time" : "its time ran out";
    long missedMs = Clock.millis(time.missedTime());
    String jump = "the machine was suspended, or its clock jumped, for " + missedMs + " ms, and ";
    return loss(missedMs == 0 ? why : jump + why, cause);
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
    if (loss == null) {
      return loss("it was released");
    }
    return loss.code() == Code.RELEASED ? whyLost() : loss;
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
    renewAt = at + periodOf(autoTtlMs);
  }

  /**
   * A call that finds no gateway learns why only when it fails. So one that nobody waits for ends
   * just before the lease, and the next goes on. An attempt in flight still has until the end.
   */
  private long renewalTimeLimit() {
    long left = Clock.until(time.safeUntil());
    long limit = left - Math.min(left / 3, Call.ANSWER_SLACK);
    return askers.isEmpty() ? Math.min(limit, context.retryNanos) : context.retryNanos;
  }

  private static long periodOf(int ttlMs) {
    return ttlMs == 0 ? MAX_RENEWAL_PERIOD : Math.min(ttlMs * MILLISECOND / 3, MAX_RENEWAL_PERIOD);
  }

  /** A Renew, or the swap that changes the lease's mode and renews it too. */
  private final class Renewal extends Call {
    final List<CompletableFuture<Void>> waiting = askers;

    /** Zero leaves a fixed lease the time that it has left. */
    private final int ttlMs = Math.max(autoTtlMs, askedTtlMs);

    private final int autoTtlMsSent = autoTtlMs;
    private final long suspended = Suspension.total();
    private final Mode swapTo = wantedMode == mode ? null : wantedMode;

    Renewal() {
      super(Priority.RENEWAL, renewalTimeLimit());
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
      // Never less than is left, so that its time holds whether or not the swap took effect.
      long wantedMs = Math.max(ttlMs, Clock.millis(time.endsAt() - Clock.now()));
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
      return Math.max(MIN_PATIENCE, Math.min(Clock.until(time.safeUntil()) / 3, MAX_PATIENCE));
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
      lastFailure = error;
      return super.retriesAfter(error, elapsed)
          || swapTo == null && error.code() == Code.RESOURCE_EXHAUSTED;
    }

    @Override
    void answered(Answer answer, long sentAt) {
      context.watchdog.renewalEnded(LeaseRenewer.this);
      if (ttlMs > 0 || time.missedTime() > 0) {
        time.extend(
            sentAt,
            suspended,
            swapTo == null ? answer.getRenew().getTtlMs() : answer.getAcquire().getTtlMs());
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
        stop("the gateway says that it has ended or was revoked", error);
      }
      if (swapTo != null) {
        // A swap that may have taken effect is repeated; one that was refused is forgotten.
        swapInDoubt =
            error.code() != Code.BUSY && (swapInDoubt || inDoubt || error.code() == Code.INTERNAL);
        wantedMode = swapInDoubt ? swapTo : mode;
      }
      lastFailure = stopped || error.code() == Code.BUSY ? null : error;
      pauseUntil = Clock.now() + RETRY_PAUSE;
      act();
      waiting.forEach(asker -> asker.completeExceptionally(stopped ? whyStopped() : error));
    }
  }
}
