package dev.fenceline;

import java.time.Duration;
import java.util.Objects;

/** How to stand in an {@link Election}. Immutable: each method returns a changed copy. */
public final class CandidateOptions {
  /** It may block. If it throws, the candidacy ends. */
  @FunctionalInterface
  public interface Callback<T> {
    void accept(T news) throws Exception;
  }

  final LockOptions lock;
  final Callback<? super Lease> onElected;
  final Callback<? super FencelineException> onLost;

  /** With the client's owner and lease time, and no callbacks. */
  public CandidateOptions() {
    this(
        LockOptions.exclusive().longLived().ignoreTransactions(),
        lease -> {},
        why -> {
          if (why.code() == FencelineException.Code.LEASE_LOST) {
            Log.warn(why.getMessage(), null);
          }
        });
  }

  private CandidateOptions(
      LockOptions lock,
      Callback<? super Lease> onElected,
      Callback<? super FencelineException> onLost) {
    this.lock = lock;
    this.onElected = Objects.requireNonNull(onElected, "onElected");
    this.onLost = Objects.requireNonNull(onLost, "onLost");
  }

  /** What followers see, such as this process's address. Default: the client's. */
  public CandidateOptions owner(String owner) {
    return new CandidateOptions(lock.owner(owner), onElected, onLost);
  }

  /** How long a dead leader keeps its successor waiting. Default: the client's. */
  public CandidateOptions ttl(Duration ttl) {
    return new CandidateOptions(lock.ttl(ttl), onElected, onLost);
  }

  /**
   * Called when a term begins, on a thread of its own, where it may do the leader's work. When the
   * term ends, the lease is no longer valid and that thread is interrupted. What it throws after
   * that doesn't end the candidacy.
   */
  public CandidateOptions onElected(Callback<? super Lease> callback) {
    return new CandidateOptions(lock, callback, onLost);
  }

  /**
   * Called when a term ends, also while {@code onElected} still runs. The code is {@code
   * LEASE_LOST}, {@code RELEASED} or {@code CLOSED}. The lock is released when both callbacks have
   * returned, unless the lease expires first. So wait here for work that runs on other threads.
   */
  public CandidateOptions onLost(Callback<? super FencelineException> callback) {
    return new CandidateOptions(lock, onElected, callback);
  }
}
