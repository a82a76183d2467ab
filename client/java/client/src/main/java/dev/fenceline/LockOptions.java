package dev.fenceline;

import dev.fenceline.v1.AcquireRequest;
import dev.fenceline.v1.Mode;
import java.time.Duration;
import java.util.Collections;
import java.util.EnumSet;
import java.util.Set;
import java.util.function.Supplier;

/** How to take a lock. Immutable: each method returns a changed copy. */
public final class LockOptions {
  private static final int UNSET = -1;

  /** Fields left empty take the client's defaults. */
  private final AcquireRequest request;

  private final int waitMs;
  private final boolean autoRenew;
  private final int maxHoldMs;
  private final Set<Safeguard> safeguardsOff;

  private LockOptions(
      AcquireRequest request,
      int waitMs,
      boolean autoRenew,
      int maxHoldMs,
      Set<Safeguard> safeguardsOff) {
    this.request = request;
    this.waitMs = waitMs;
    this.autoRenew = autoRenew;
    this.maxHoldMs = maxHoldMs;
    this.safeguardsOff = safeguardsOff;
  }

  /** As the only holder. */
  public static LockOptions exclusive() {
    return of(AcquireRequest.newBuilder().setMode(Mode.MODE_EXCLUSIVE));
  }

  /** Beside any number of other shared holders: a read lock. */
  public static LockOptions shared() {
    return of(AcquireRequest.newBuilder().setMode(Mode.MODE_SHARED));
  }

  /**
   * As one of at most {@code maxHolders}: 1 to 1,000,000. If holders disagree, the smallest limit
   * applies.
   */
  public static LockOptions semaphore(int maxHolders) {
    return of(
        AcquireRequest.newBuilder()
            .setMode(Mode.MODE_SEMAPHORE)
            .setMaxHolders(Limits.count("maxHolders", maxHolders, Limits.MAX_HOLDERS)));
  }

  /** How long the lease lasts without a renewal: 100 ms to 14 days. Default: the client's. */
  public LockOptions ttl(Duration ttl) {
    return with(request.toBuilder().setTtlMs(Limits.ttlMs(ttl)));
  }

  /**
   * How long to wait in the queue, up to an hour. Default: 30 s, and none for {@code tryAcquire}.
   */
  public LockOptions waitUpTo(Duration wait) {
    return new LockOptions(request, Limits.waitMs(wait), autoRenew, maxHoldMs, safeguardsOff);
  }

  /** Gives up at once if this many already wait. Default: no limit. */
  public LockOptions maxWaiters(int maxWaiters) {
    return with(
        request.toBuilder()
            .setMaxWaiters(Limits.count("maxWaiters", maxWaiters, Integer.MAX_VALUE)));
  }

  /** Shown to whoever asks who holds the lock: up to 256 bytes. Default: the client's. */
  public LockOptions owner(String owner) {
    return with(request.toBuilder().setOwner(Limits.owner(owner)));
  }

  /**
   * Says that the lease is meant to be held for long, or to run out. It works like any other, but
   * the gateway's alerts leave it out, and its loss rolls no transaction back, except in a
   * callback.
   */
  public LockOptions longLived() {
    return with(request.toBuilder().setLongLived(true));
  }

  /** Whether the watchdog renews the lease until it is released. Default: true. */
  public LockOptions autoRenew(boolean autoRenew) {
    return new LockOptions(request, waitMs, autoRenew, maxHoldMs, safeguardsOff);
  }

  /**
   * Takes the lease from a holder that still has it after this long: 100 ms to 14 days. The holder
   * is told as of any loss, and a second later the lock is free. Default: no limit, but an hour for
   * a future that is not long-lived.
   */
  public LockOptions maxHold(Duration maxHold) {
    return new LockOptions(request, waitMs, autoRenew, Limits.maxHoldMs(maxHold), safeguardsOff);
  }

  /** Turns these safeguards off for this lease. */
  public LockOptions without(Safeguard... safeguards) {
    if (safeguards.length == 0) {
      return this;
    }
    Set<Safeguard> off = EnumSet.noneOf(Safeguard.class);
    off.addAll(safeguardsOff);
    Collections.addAll(off, safeguards);
    return new LockOptions(request, waitMs, autoRenew, maxHoldMs, off);
  }

  /**
   * For a lock that guards no data of a transaction: it is freed at its release, its loss rolls
   * nothing back, and no entity is read again.
   */
  public LockOptions ignoreTransactions() {
    return without(Safeguard.OUTLAST_TRANSACTION, Safeguard.COMMIT_GUARD, Safeguard.FRESH_ENTITIES);
  }

  AcquireRequest request() {
    return request;
  }

  /** The length that the watchdog renews the lease to, or zero. */
  int renewedToMs() {
    return autoRenew ? request.getTtlMs() : 0;
  }

  /** Zero for no limit. */
  int maxHoldMs() {
    return maxHoldMs;
  }

  /** The most holders that it tolerates, itself included. */
  int limit() {
    return request.getMode() == Mode.MODE_SHARED
        ? Integer.MAX_VALUE
        : Math.max(1, request.getMaxHolders());
  }

  boolean has(Safeguard safeguard) {
    return !safeguardsOff.contains(safeguard);
  }

  boolean guardsLike(LockOptions other) {
    return safeguardsOff.equals(other.safeguardsOff);
  }

  LockOptions withDefaults(int ttlMs, Supplier<String> owner) {
    AcquireRequest.Builder complete = request.toBuilder();
    if (complete.getTtlMs() == 0) {
      complete.setTtlMs(ttlMs);
    }
    if (complete.getOwner().isEmpty()) {
      complete.setOwner(owner.get());
    }
    return with(complete);
  }

  long waitNanos(long otherwise) {
    return waitMs == UNSET ? otherwise : waitMs * Clock.MILLISECOND;
  }

  private static LockOptions of(AcquireRequest.Builder request) {
    return new LockOptions(request.build(), UNSET, true, 0, Set.of());
  }

  private LockOptions with(AcquireRequest.Builder changed) {
    return new LockOptions(changed.build(), waitMs, autoRenew, maxHoldMs, safeguardsOff);
  }
}
