package dev.fenceline;

import dev.fenceline.v1.Mode;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionStage;
import java.util.concurrent.TimeUnit;
import java.util.function.Consumer;
import java.util.function.Function;

/**
 * One hold on a lock. It belongs to no thread, and any thread may use it.
 *
 * <p>If it is taken or released inside a Spring transaction, the lock stays taken until that
 * transaction completes.
 */
public final class Lease implements AutoCloseable {
  private static final int DEFAULT_UNATTENDED_HOLD_MS = 3_600_000;

  /** A group whose leases all came within this time saves the round trip of a renewal. */
  private static final long MAX_FRESH_AGE = 250 * Clock.MILLISECOND;

  final Grant grant;
  final LockOptions options;
  private final LeaseRenewer renewer;
  private volatile boolean shared;
  private volatile int renewedToMs;

  /** Whether its release began while it was valid. */
  private volatile boolean releasedInTime;

  /** Set by the first release: whether the lease had been held until then. */
  private volatile CompletableFuture<Boolean> ending;

  /** Not the lease's own monitor, which its user may hold. */
  private final Object endingLock = new Object();

  /** The term of the leader that holds it, or null. */
  volatile Leadership leadership;

  /** Throws if the work under it has built on stale entities: see {@link ChangedEntity}. */
  volatile Runnable entityCheck;

  /** Completes with true if it is held for too long. Null without a limit. */
  private volatile CompletableFuture<Boolean> overdue;

  Lease(Grant grant, LockOptions options) {
    this.grant = grant;
    this.options = options;
    renewer = grant.renewer;
    shared = options.request().getMode() == Mode.MODE_SHARED;
    renewedToMs = options.renewedToMs();
    limitHold(options.maxHoldMs());
  }

  public String name() {
    return grant.name();
  }

  /**
   * Greater than that of every earlier grant of this name. Present it to the guarded resource with
   * the first read and with every write.
   */
  public long fencingToken() {
    return renewer.fencingToken;
  }

  /**
   * Whether it can still be relied on, by this process's own clock. Never true again once false.
   * Just after the machine was suspended, or its clock was set, it may wait about 1 s for a
   * gateway.
   */
  public boolean isValid() {
    return !releasedInTime && renewer.time.isValid();
  }

  /** Throws {@code LEASE_LOST} unless it {@link #isValid}. */
  public void checkValid() {
    if (!isValid()) {
      throw releasedInTime ? renewer.loss("it was released") : renewer.whyLost();
    }
  }

  /**
   * Ties it to the calling thread's Spring transaction, if there is one, as if it had been taken
   * there: the lock lasts until that completes, and a loss rolls that back.
   */
  public void guardTransaction() {
    if (isInTransaction()) {
      SpringTransaction.current().keep(this);
      SpringTransaction.current().guard(this);
    }
  }

  /** How long it can be relied on without another renewal. */
  public Duration remaining() {
    return Duration.ofNanos(releasedInTime ? 0 : renewer.time.remaining());
  }

  /**
   * Calls back once, on a thread of its own, if the lease is lost before it is released. The call
   * comes shortly before anyone else can get the lock, even if the network is down. Stop the
   * guarded work then. The code is {@code LEASE_LOST}, or {@code CLOSED} if the client was closed.
   */
  public Lease onLost(Consumer<? super FencelineException> callback) {
    renewer.hasCallback = true;
    Consumer<FencelineException> tell =
        loss -> {
          if (!releasedInTime) {
            callback.accept(loss);
          }
        };
    CompletableFuture<Void> told =
        leadership == null
            ? renewer.lost.thenAcceptAsync(tell, Threads.URGENT)
            : leadership.onLost(tell);
    told.exceptionally(error -> warn("a callback on loss failed", error));
    return this;
  }

  /** Makes it last at least {@code ttl} from now. It never shortens or revives a lease. */
  public void renew(Duration ttl) {
    Futures.join(renewal(ttl));
  }

  public CompletableFuture<Void> renewAsync(Duration ttl) {
    return Futures.forUser(renewal(ttl));
  }

  /**
   * Turns an exclusive lease into a shared one, with no gap for a writer. It gets a new fencing
   * token. From this call on, rely on it only as a shared lease, even if the call fails.
   */
  public void downgrade() {
    Futures.join(swap());
  }

  public CompletableFuture<Void> downgradeAsync() {
    return Futures.forUser(swap());
  }

  /**
   * Frees the lock, also after the client was closed. Safe to repeat. For a leader it ends the
   * term, and the lock is freed when the term's callbacks have returned.
   *
   * @return false if the lease had been lost
   * @throws FencelineException {@code UNAVAILABLE} if no gateway answers, unless the lease was due
   *     to end within the retry time anyway
   */
  public boolean release() {
    return Futures.join(end(0));
  }

  /**
   * Ends the lease, but keeps the lock taken for {@code cooldown} from now.
   *
   * @return false if the lease had been lost
   * @throws FencelineException if the cooldown could not be set
   */
  public boolean release(Duration cooldown) {
    return Futures.join(end(Limits.cooldownMs(cooldown)));
  }

  public CompletableFuture<Boolean> releaseAsync() {
    return Futures.forUser(end(0));
  }

  public CompletableFuture<Boolean> releaseAsync(Duration cooldown) {
    return Futures.forUser(end(Limits.cooldownMs(cooldown)));
  }

  /**
   * Releases it, unless that was done already. If no gateway answers, it logs a warning, and the
   * client goes on trying.
   *
   * @throws FencelineException {@code LEASE_LOST} if it had been lost, since the lock did not guard
   *     the work to its end
   */
  @Override
  public void close() {
    Futures.join(closing());
  }

  @Override
  public String toString() {
    return "Lease[" + Text.quoted(name()) + ", fencing token " + fencingToken() + "]";
  }

  /** What try-with-resources does, for work that ends later. */
  <T> CompletableFuture<T> closeAfter(Function<Lease, ? extends CompletionStage<T>> work) {
    CompletableFuture<T> done =
        CompletableFuture.completedFuture(this)
            .thenCompose(lease -> begin(work))
            .thenApply(
                value -> {
                  checkNotClosed();
                  return value;
                });
    return done.handle((value, error) -> Futures.forUser(closing()))
        .thenCompose(closed -> closed.handle((nothing, loss) -> loss))
        .thenCompose(
            loss ->
                loss == null || done.isCompletedExceptionally()
                    ? done
                    : CompletableFuture.failedFuture(loss));
  }

  /** Throws if the client was closed during the work, which may then have stopped early. */
  void checkNotClosed() {
    FencelineException loss = renewer.lost.getNow(null);
    if (!releasedInTime && loss != null && loss.code() == FencelineException.Code.CLOSED) {
      throw loss.here();
    }
  }

  CompletableFuture<Void> closing() {
    if (ending != null) {
      return CompletableFuture.completedFuture(null);
    }
    return endQuietly()
        .thenAccept(
            held -> {
              if (!held) {
                throw renewer.whyLost();
              }
            });
  }

  /** Releases it without joining the caller's transaction, and only logs a failure. */
  CompletableFuture<Boolean> abandon() {
    return quietly(close(0));
  }

  /** The same, for the holder's own release. */
  CompletableFuture<Boolean> endQuietly() {
    return quietly(end(0));
  }

  CompletableFuture<Boolean> end(int cooldownMs) {
    joinTransaction();
    if (entityCheck != null && isInTransaction()) {
      SpringTransaction.current().leave(this);
    }
    return close(cooldownMs);
  }

  boolean hasEnded() {
    return ending != null;
  }

  /** Ties it to the calling thread's transaction, as far as its safeguards ask for that. */
  void joinTransaction() {
    if (isInTransaction()) {
      SpringTransaction transaction = SpringTransaction.current();
      if (options.has(Safeguard.OUTLAST_TRANSACTION)) {
        transaction.keep(this);
      }
      if (options.has(Safeguard.COMMIT_GUARD)) {
        transaction.guard(this);
      }
      watchEntities();
    }
  }

  /** Has the calling thread's transaction, which must be active, run its check of entities. */
  void watchEntities() {
    if (entityCheck != null) {
      SpringTransaction.current().watchEntities(this);
    }
  }

  void checkEntities() {
    Runnable check = entityCheck;
    if (check != null) {
      check.run();
    }
  }

  /** Another lease on the same grant, for a nested entry. Null if the grant is lost. */
  Lease share(LockOptions nested) {
    int ttlMs = nested.request().getTtlMs();
    try {
      if (nested.renewedToMs() == 0 && ttlMs > remaining().toMillis()) {
        Futures.join(grant.renew(ttlMs));
      }
    } catch (FencelineException e) {
      if (isValid()) {
        throw e;
      }
    }
    if (!isValid()) {
      return null;
    }
    Lease inner = grant.open(nested);
    grant.updateRenewals();
    return inner;
  }

  /** Goes on in the place of another lease on the same grant, which is then to be closed. */
  void standInFor(Lease other) {
    shared = other.shared;
    renewedToMs = other.renewedToMs;
  }

  void limitUnattendedHold() {
    if (overdue == null && renewedToMs > 0 && !options.request().getLongLived()) {
      limitHold(DEFAULT_UNATTENDED_HOLD_MS);
    }
  }

  CompletableFuture<Void> renewal(Duration ttl) {
    int ttlMs = Limits.ttlMs(ttl);
    return releasedInTime ? released() : grant.renew(ttlMs);
  }

  /** Until {@link #beginWithGroup}, neither a fixed time nor a maxHold ends it. */
  void awaitGroup() {
    if (overdue != null) {
      overdue.complete(false);
    }
    keepRenewed(options.request().getTtlMs());
  }

  /** Starts its time anew, now that the rest of its group has come. */
  CompletableFuture<Void> beginWithGroup() {
    keepRenewed(options.renewedToMs());
    limitHold(options.maxHoldMs());
    int ttlMs = options.request().getTtlMs();
    long ttl = ttlMs * Clock.MILLISECOND;
    boolean isFresh = ttl - Clock.until(renewer.time.endsAt()) < Math.min(ttl / 50, MAX_FRESH_AGE);
    return isFresh ? CompletableFuture.completedFuture(null) : grant.renew(ttlMs);
  }

  int renewedToMs() {
    return renewedToMs;
  }

  boolean isShared() {
    return shared;
  }

  /** The most holders that it tolerates, itself included. */
  int limit() {
    return shared ? Integer.MAX_VALUE : options.limit();
  }

  /** Whether another lease with these options would surely have to wait for this one. */
  boolean excludes(LockOptions wanted) {
    return limit() == 1 || wanted.limit() == 1;
  }

  LeaseRenewer renewer() {
    return renewer;
  }

  Void warn(String what, Throwable error) {
    Log.warn(this + ": " + what, error);
    return null;
  }

  /** Zero ends the renewals. */
  private void keepRenewed(int ttlMs) {
    renewedToMs = ttlMs;
    grant.updateRenewals();
  }

  private boolean isInTransaction() {
    return ending == null && Libraries.SPRING_TRANSACTIONS && SpringTransaction.isActive();
  }

  /** Until the work returns its stage, it runs under this lease as any callback does. */
  private <T> CompletionStage<T> begin(Function<Lease, ? extends CompletionStage<T>> work) {
    Hold hold = new Hold(Hold.Kind.CALL, this);
    Holds.ofThread().add(hold);
    try {
      return work.apply(this);
    } finally {
      new CriticalSection(List.of(hold)).leaveThread();
    }
  }

  /** Zero for no limit. */
  private void limitHold(int millis) {
    if (millis == 0) {
      return;
    }
    overdue =
        new CompletableFuture<Boolean>().completeOnTimeout(true, millis, TimeUnit.MILLISECONDS);
    overdue.thenAccept(
        late -> {
          if (late) {
            grant.cutShort("it was held for longer than its maxHold of " + millis + " ms");
          }
        });
    if (hasEnded()) {
      overdue.complete(false);
    }
  }

  private CompletableFuture<Boolean> close(int cooldownMs) {
    entityCheck = null;
    if (overdue != null) {
      overdue.complete(false);
    }
    synchronized (endingLock) {
      if (ending == null || ending.isCompletedExceptionally()) {
        releasedInTime |= renewer.time.isValid();
        if (leadership != null) {
          leadership.stepDown();
        }
        ending = grant.close(this, cooldownMs);
      }
      return ending;
    }
  }

  private CompletableFuture<Boolean> quietly(CompletableFuture<Boolean> release) {
    return release.exceptionally(
        error -> {
          warn("its release failed, and is sent again", error);
          return true;
        });
  }

  private CompletableFuture<Void> swap() {
    if (options.request().getMode() != Mode.MODE_EXCLUSIVE) {
      throw new IllegalStateException("only an exclusive lease can be downgraded");
    }
    if (releasedInTime) {
      return released();
    }
    joinTransaction();
    shared = true;
    return grant.downgrade();
  }

  private CompletableFuture<Void> released() {
    return CompletableFuture.failedFuture(renewer.loss("it was released"));
  }
}
