package dev.fenceline;

import dev.fenceline.FencelineException.Code;
import java.util.concurrent.CancellationException;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicReference;

/**
 * One candidate in an {@link Election}. It doesn't keep the JVM alive, and the client's close
 * doesn't wait for it. A term's lease is long-lived, and joins no transaction. A callback that
 * waits for its own term's lock gets {@link IllegalStateException}.
 */
public final class Candidacy implements AutoCloseable {
  /** Set in its callbacks and the threads that they start. The hand-over may wait for those. */
  final ThreadLocal<Boolean> isOwnThread = new InheritableThreadLocal<>();

  private final ClientContext context;
  private final String name;
  private final CandidateOptions options;

  /**
   * Its defaults are filled in on the caller's thread, since the default owner names the thread.
   */
  private final LockOptions lock;

  private final Setbacks setbacks;
  private final AtomicReference<Throwable> failure = new AtomicReference<>();

  /** Completes at a resignation, a failure or the client's close. */
  private final CompletableFuture<Void> withdrawn = new CompletableFuture<>();

  private final CompletableFuture<Void> done = new CompletableFuture<>();

  // run() sets each of these and then reads `withdrawn`. withdraw() completes that and then
  // reads these. So at least one of the two threads sees the other's change.
  private volatile CompletableFuture<Lease> acquisition;
  private volatile Leadership leadership;

  private volatile boolean wasAccepted;

  Candidacy(LockClient client, String name, CandidateOptions options) {
    context = client.context;
    this.name = name;
    this.options = options;
    lock = client.acquirer.complete(options.lock);
    setbacks = new Setbacks("the candidate for " + Text.quoted(name));
    context.prefix.before(name); // Refuses a name that is too long, on the caller's thread.
  }

  /** By this process's own clock. It asks no gateway. */
  public boolean isLeader() {
    Leadership current = leadership;
    return !withdrawn.isDone() && current != null && current.lease.isValid();
  }

  /**
   * Leaves the queue, or ends the term. It waits until {@code onLost} and {@code onElected} have
   * returned and the lock is released. The lease is renewed for that, for one lease time at most,
   * and the wait ends with the lease, or with an interrupt. Inside a callback, or a thread that one
   * has started, it doesn't wait.
   */
  public void resign() {
    // An earlier interrupt, as at a shutdown, must not cut the hand-over short.
    boolean interrupted = Thread.interrupted();
    withdraw();
    Leadership current = leadership;
    if (current != null && Leadership.ofCallback() == null && isOwnThread.get() == null) {
      current.awaitEnd();
    }
    if (interrupted) {
      Thread.currentThread().interrupt();
    }
  }

  /**
   * Completes after {@link #resign} or the client's close, when the lock is released or the lease
   * has ended. Inside a callback, which the release waits for, it completes without the release. It
   * fails if a gateway refuses the candidate, or if a callback throws, which also ends the term.
   */
  public CompletableFuture<Void> done() {
    Leadership calling = Leadership.ofCallback();
    return Futures.forUser(calling != null && calling == leadership ? withdrawn : done);
  }

  /** The same as {@link #resign}. */
  @Override
  public void close() {
    resign();
  }

  /** The whole candidacy, on a thread of its own. */
  void run() {
    // Through anyOf, so that the client forgets a candidacy that has ended.
    CompletableFuture.anyOf(withdrawn, context.transport.stopped)
        .thenRun(() -> withdrawn.complete(null));
    try {
      while (!withdrawn.isDone()) {
        Lease lease = win();
        if (lease != null) {
          lead(lease);
        }
      }
    } catch (Throwable e) {
      fail(e);
    }
    if (failure.get() == null) {
      done.complete(null);
    } else {
      done.completeExceptionally(failure.get());
    }
  }

  /** Waits for the lock. Returns null if the wait ended without it. */
  private Lease win() {
    // A gateway ends each wait within minutes and the retry keeps the place. So the limit of an
    // hour on one wait never costs a candidate its place.
    Acquisition call = new Acquisition(context, name, lock, Clock.NEVER, setbacks::attemptFailed);
    acquisition = call.start();
    withdrawAgain();
    try {
      return Futures.join(acquisition);
    } catch (CancellationException e) {
      return null;
    } catch (FencelineException e) {
      switch (e.code()) {
        case BUSY, LEASE_LOST, CANCELLED -> {}
        case UNAVAILABLE -> setbacks.callFailed(e);
        case RESOURCE_EXHAUSTED, UNAUTHENTICATED -> {
          // A token that is refused from the start is a mistake. Later, it is being replaced.
          if (!wasAccepted && !call.wasSent && e.code() == Code.UNAUTHENTICATED) {
            throw e;
          }
          setbacks.callFailed(e);
          Futures.awaitUntil(withdrawn, Clock.now() + Call.REFUSED_PAUSE);
        }
        case CLOSED -> withdrawn.complete(null);
        default -> throw e;
      }
      return null;
    } finally {
      if (call.wasSent) {
        wasAccepted = true;
      }
    }
  }

  private void lead(Lease lease) {
    Leadership current = new Leadership(this, lease, options);
    leadership = current;
    withdrawAgain();
    current.begin();
    current.awaitEnd();
    if (current.isAtWork()) {
      lease.warn("it has ended while the leader's callbacks still run", null);
    }
    // It never starts a term while the last one still works.
    CompletableFuture.anyOf(current.over, withdrawn).join();
  }

  /** Ends it with this error. */
  void fail(Throwable error) {
    Log.warn("the candidacy for " + Text.quoted(name) + " has ended", error);
    failure.compareAndSet(null, error);
    withdraw();
  }

  /** For what {@link #withdraw} may have come too early to see. */
  private void withdrawAgain() {
    if (withdrawn.isDone()) {
      withdraw();
    }
  }

  private void withdraw() {
    withdrawn.complete(null);
    if (acquisition != null) {
      acquisition.cancel(false);
    }
    if (leadership != null) {
      leadership.stepDown();
    }
  }
}
