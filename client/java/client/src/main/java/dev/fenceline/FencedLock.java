package dev.fenceline;

import dev.fenceline.Acquirer.Request;
import dev.fenceline.Hold.Kind;
import dev.fenceline.v1.Holder;
import dev.fenceline.v1.LockInfo;
import dev.fenceline.v1.Mode;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.Condition;
import java.util.concurrent.locks.Lock;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/**
 * A fair distributed lock, re-entrant by thread, with the methods of Redisson's {@code RLock}.
 *
 * <p>Taken without a lease time, or with one of zero or less, it is renewed until it is unlocked or
 * its thread dies. With a lease time it ends by itself. Once the lease is lost, the thread no
 * longer holds the lock, and its next {@code lock()} takes a new lease. An entry from before the
 * loss still throws from its {@code unlock()}.
 *
 * <p>A reader can't upgrade: {@code tryLock} returns false, and {@code lock()} throws.
 *
 * <p>The object holds no state: all objects that one client returns for a name are the same lock. A
 * lock over several names is lost when any of them is.
 */
public final class FencedLock implements Lock {
  private final LockClient client;
  private final List<String> names;
  private final LockOptions options;
  private final Mode mode;
  private final boolean strict;

  FencedLock(LockClient client, List<String> names, LockOptions options, boolean strict) {
    this.client = client;
    this.names = names;
    this.options = options;
    this.strict = strict;
    mode = options.request().getMode();
  }

  /**
   * The same lock, except that entering it again after its lease was lost throws {@code
   * LEASE_LOST}, once, and takes no new lease. Use it if nested code must notice the gap.
   */
  public FencedLock withStrictReentry() {
    return new FencedLock(client, names, options, true);
  }

  /** The same lock, except that its leases are {@link LockOptions#longLived}. */
  public FencedLock longLived() {
    return new FencedLock(client, names, options.longLived(), strict);
  }

  /** The same lock, without these safeguards. */
  public FencedLock without(Safeguard... safeguards) {
    return new FencedLock(client, names, options.without(safeguards), strict);
  }

  /** Several names are separated by commas. */
  public String getName() {
    return String.join(",", names);
  }

  @Override
  public void lock() {
    lock(0, TimeUnit.SECONDS);
  }

  public void lock(long leaseTime, TimeUnit unit) {
    Request request = request(leaseTime, unit, Clock.NEVER, false);
    refuseUpgrade();
    entered(client.acquirer.take(request, Futures::join));
  }

  @Override
  public void lockInterruptibly() throws InterruptedException {
    lockInterruptibly(0, TimeUnit.SECONDS);
  }

  public void lockInterruptibly(long leaseTime, TimeUnit unit) throws InterruptedException {
    Request request = request(leaseTime, unit, Clock.NEVER, false);
    Futures.checkInterrupt();
    refuseUpgrade();
    entered(client.acquirer.takeInterruptibly(request));
  }

  /** Tries once. Unlike {@code ReentrantLock}'s, it never jumps the queue. */
  @Override
  public boolean tryLock() {
    Request request = request(0, TimeUnit.SECONDS, 0, true);
    return !isUpgrade() && entered(client.acquirer.take(request, Futures::join));
  }

  @Override
  public boolean tryLock(long waitTime, TimeUnit unit) throws InterruptedException {
    return tryLock(waitTime, 0, unit);
  }

  public boolean tryLock(long waitTime, long leaseTime, TimeUnit unit) throws InterruptedException {
    Request request = request(leaseTime, unit, Math.max(0, unit.toNanos(waitTime)), true);
    Futures.checkInterrupt();
    return !isUpgrade() && entered(client.acquirer.takeInterruptibly(request));
  }

  /**
   * Undoes one entry. A writer that still holds the read lock is downgraded.
   *
   * @throws IllegalMonitorStateException if this thread does not hold the lock, or had lost it
   */
  @Override
  public void unlock() {
    List<Hold> holds = lastEntry();
    List<Lease> leases = holds.stream().map(hold -> hold.lease).toList();
    int lost = exit(holds).indexOf(false);
    if (lost >= 0) {
      FencelineException loss = leases.get(lost).renewer().whyLost();
      throw (IllegalMonitorStateException)
          new IllegalMonitorStateException(loss.getMessage()).initCause(loss);
    }
    if (holds.size() < names.size()) {
      throw notHeld();
    }
  }

  /** False from the moment that the lease is lost. It asks no gateway. */
  public boolean isHeldByCurrentThread() {
    return getHoldCount() > 0;
  }

  /** It counts the entries of {@code withLock} and {@code @Locked} too. */
  public int getHoldCount() {
    noticeLoss();
    return names.stream()
        .mapToInt(
            name -> entries(name).stream().filter(Hold::isValid).mapToInt(hold -> hold.count).sum())
        .min()
        .orElseThrow();
  }

  /** This thread's lease, for its fencing token and callback on loss. Unlock it, don't close it. */
  public Lease lease() {
    if (names.size() > 1) {
      throw new IllegalStateException(this + " has several leases: use lease(name)");
    }
    return lease(names.get(0));
  }

  /** This thread's lease on one of the names. */
  public Lease lease(String name) {
    if (Collections.binarySearch(names, name, Names.ORDER) < 0) {
      throw new IllegalArgumentException(Text.quoted(name) + " is not among the names of " + this);
    }
    List<Hold> entries = entries(name);
    if (entries.isEmpty()) {
      throw notHeld();
    }
    List<Hold> locks = locks(name);
    return (locks.isEmpty() ? entries : locks).get(0).lease;
  }

  /** Whether anyone, anywhere, holds it in this mode. Of several names, any one counts. */
  public boolean isLocked() {
    try {
      return inspectThisMode().anyMatch(lock -> lock.getHoldersCount() > 0);
    } catch (FencelineException e) {
      // An outage must not keep a holder from the unlock() that this call guards.
      if (isHeldByCurrentThread()) {
        return true;
      }
      throw e;
    }
  }

  /**
   * The milliseconds until the last lease on this name ends unless renewed, or -2 if it is free.
   */
  public long remainTimeToLive() {
    return inspect()
        .flatMap(lock -> lock.getHoldersList().stream())
        .mapToLong(Holder::getLongRemainingMs)
        .max()
        .orElse(-2);
  }

  /**
   * Frees the lock, whoever holds it. It first revokes the leases, and gives a holder in another
   * client up to 11 s to hear of that. A holder that has not heard by then overlaps with the next.
   *
   * @return whether there was a holder
   */
  public boolean forceUnlock() {
    // All are revoked first, so that their holders' times to hear of it run side by side.
    List<ForcedUnlock> begun =
        inspectThisMode().toList().stream().map(lock -> new ForcedUnlock(client, lock)).toList();
    return begun.stream().map(ForcedUnlock::finish).toList().contains(true);
  }

  @Override
  public Condition newCondition() {
    throw new UnsupportedOperationException("a distributed lock has no conditions");
  }

  @Override
  public String toString() {
    return names.stream()
        .map(Text::quoted)
        .collect(Collectors.joining(", ", mode == Mode.MODE_SHARED ? "ReadLock[" : "Lock[", "]"));
  }

  private Request request(long leaseTime, TimeUnit unit, long waitNanos, boolean isTry) {
    LockOptions wanted =
        leaseTime <= 0
            ? options
            : options.ttl(Duration.ofNanos(unit.toNanos(leaseTime))).autoRenew(false);
    if (names.size() > 1) {
      noticeLoss();
    }
    return new Request(
        Kind.LOCK, names, client.acquirer.complete(wanted), waitNanos, isTry, strict);
  }

  private boolean entered(List<Hold> holds) {
    for (Hold hold : holds) {
      hold.lease.renewer().holder = Thread.currentThread();
      List<Hold> locks = locks(hold.lease.name());
      Hold previous = locks.size() < 2 ? null : locks.get(locks.size() - 2);
      if (previous != null && previous.isRepeatedBy(hold) && hold.lease.entityCheck == null) {
        previous.repeatAs(hold);
        Holds.ofThread().remove(hold);
        hold.lease.abandon();
      }
    }
    return !holds.isEmpty();
  }

  /** Says for each whether its lease had been held until now. */
  private List<Boolean> exit(List<Hold> holds) {
    return holds.stream().map(this::exit).toList().stream().map(Futures::join).toList();
  }

  private CompletableFuture<Boolean> exit(Hold hold) {
    Lease lease = hold.lease;
    if (--hold.count > 0) {
      lease.joinTransaction();
      return CompletableFuture.completedFuture(lease.renewer().time.isHeld());
    }
    List<Hold> locks = locks(lease.name());
    Holds.ofThread().remove(hold);
    if (locks.size() == 1) {
      lease.renewer().holder = null;
    } else if (locks.get(0) == hold && locks.get(1).lease.grant == lease.grant) {
      // lease() has handed out the first entry's, which must last through a downgrade.
      Lease spare = locks.get(1).lease;
      locks.get(1).lease = lease;
      lease.standInFor(spare);
      return spare.endQuietly();
    }
    return lease.endQuietly();
  }

  /**
   * A thread that finds the lock lost skips its unlock(), as Redisson's idiom goes. So the loss
   * must not roll back its later work, and the other names of the lock must be freed now.
   */
  private void noticeLoss() {
    List<Hold> own =
        names.stream()
            .flatMap(name -> locks(name).stream())
            .filter(hold -> hold.mode == mode && hold.names.equals(names))
            .toList();
    if (own.stream().allMatch(hold -> hold.lease.renewer().time.isHeld())) {
      return;
    }
    for (Hold hold : own) {
      hold.isLeftOver = true;
      while (hold.count > 0 && hold.isValid()) {
        exit(List.of(hold));
      }
    }
  }

  /** The holds that unlock() ends. A name that another lock object locked will do too. */
  private List<Hold> lastEntry() {
    List<Hold> last = new ArrayList<>();
    for (String name : names) {
      locks(name).stream()
          .filter(hold -> hold.mode == mode)
          .reduce((a, b) -> a.names.equals(names) && !b.names.equals(names) ? a : b)
          .ifPresent(last::add);
    }
    if (last.size() < names.size()) {
      last.removeIf(hold -> !hold.names.equals(names));
    }
    return last;
  }

  private boolean isUpgrade() {
    return mode == Mode.MODE_EXCLUSIVE && names.stream().anyMatch(this::isOnlyReadLocked);
  }

  private boolean isOnlyReadLocked(String name) {
    return entries(name).isEmpty() && locks(name).stream().anyMatch(Hold::isValid);
  }

  private void refuseUpgrade() {
    if (isUpgrade()) {
      throw new IllegalMonitorStateException(
          this + " would wait for ever for this thread's own read lock: unlock that first");
    }
  }

  private IllegalMonitorStateException notHeld() {
    return new IllegalMonitorStateException(this + " is not held by this thread, through lock()");
  }

  /** The thread's entries in this mode, however it made them. */
  private List<Hold> entries(String name) {
    return Holds.ofThread()
        .find(client.context, name, hold -> hold.isEntered() && hold.mode == mode);
  }

  /** The thread's entries in either mode that an unlock() ends. */
  private List<Hold> locks(String name) {
    return Holds.ofThread().find(client.context, name, hold -> hold.kind == Kind.LOCK);
  }

  /**
   * A writer that also holds the read lock has only an exclusive lease. Other threads can't see
   * that it reads.
   */
  private Stream<LockInfo> inspectThisMode() {
    boolean isHeld = isHeldByCurrentThread();
    return inspect()
        .map(lock -> inThisMode(lock, isHeld ? lease(lock.getName()).fencingToken() : 0));
  }

  private LockInfo inThisMode(LockInfo lock, long own) {
    boolean shared = mode == Mode.MODE_SHARED;
    List<Holder> holders =
        lock.getHoldersList().stream()
            .filter(
                holder ->
                    shared == (holder.getMode() == Mode.MODE_SHARED)
                        || holder.getFencingToken() == own)
            .toList();
    return lock.toBuilder().clearHolders().addAllHolders(holders).build();
  }

  /** Asks about all the names at once. */
  private Stream<LockInfo> inspect() {
    return names.stream().map(client.context::inspect).toList().stream().map(Futures::join);
  }
}
