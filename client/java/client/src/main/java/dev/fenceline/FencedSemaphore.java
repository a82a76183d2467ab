package dev.fenceline;

import java.time.Duration;
import java.util.List;
import java.util.concurrent.TimeUnit;

/**
 * A fair distributed semaphore. Each permit is a renewed lease, so a dead process's permits become
 * free when they expire. Any thread may release a permit that the same client took.
 *
 * <p>A call for several permits gets all or none. It first takes the lock {@code NAME#gate}, for
 * which even a try waits up to 1 s.
 *
 * <p>For permits with fencing tokens, a fixed lease time or a callback on loss, use {@link
 * LockClient#acquirePermits}.
 */
public final class FencedSemaphore {
  private final LockClient client;
  private final Permits held;
  private final String name;
  private final int permits;
  private final LockOptions options;

  FencedSemaphore(LockClient client, Permits held, String name, int permits) {
    this.client = client;
    this.held = held;
    this.name = name;
    this.permits = permits;
    options = LockOptions.semaphore(permits);
  }

  public String getName() {
    return name;
  }

  /** Waits for a permit. An interrupt leaves the queue. */
  public void acquire() throws InterruptedException {
    acquire(1);
  }

  /**
   * Waits for this many permits. An interrupt gives back those that had come.
   *
   * @throws IllegalArgumentException if the semaphore has fewer, since the wait would never end
   */
  public void acquire(int count) throws InterruptedException {
    if (count != 0) {
      held.add(client.permits(name, count, options, Clock.NEVER, false));
    }
  }

  public void acquireUninterruptibly() {
    acquireUninterruptibly(1);
  }

  public void acquireUninterruptibly(int count) {
    if (count != 0) {
      held.add(takeUninterruptibly(count, Clock.NEVER, false));
    }
  }

  public boolean tryAcquire() {
    return tryAcquire(1);
  }

  public boolean tryAcquire(int count) {
    return count == 0 || count <= permits && keep(takeUninterruptibly(count, 0, true));
  }

  public boolean tryAcquire(Duration waitTime) throws InterruptedException {
    return tryAcquire(1, waitTime);
  }

  public boolean tryAcquire(int count, Duration waitTime) throws InterruptedException {
    return tryAcquire(count, TimeUnit.NANOSECONDS.convert(waitTime), TimeUnit.NANOSECONDS);
  }

  public boolean tryAcquire(long waitTime, TimeUnit unit) throws InterruptedException {
    return tryAcquire(1, waitTime, unit);
  }

  public boolean tryAcquire(int count, long waitTime, TimeUnit unit) throws InterruptedException {
    long wait = Math.max(0, unit.toNanos(waitTime));
    return count == 0 || count <= permits && keep(client.permits(name, count, options, wait, true));
  }

  /** Takes the permits that are free now, and returns how many. It takes none if others wait. */
  public int drainPermits() {
    int free = availablePermits();
    while (!tryAcquire(free)) {
      int left = availablePermits();
      free = left < free ? left : 0;
    }
    return free;
  }

  public void release() {
    release(1);
  }

  /**
   * Gives back this many permits.
   *
   * @throws IllegalStateException if this client holds fewer: a release never creates a permit
   * @throws FencelineException {@code LEASE_LOST} if one had been lost. All are still given back.
   */
  public void release(int count) {
    if (count != 0) {
      Limits.count("the number of permits", count, Integer.MAX_VALUE);
      new LeaseGroup(held.remove(name, count)).close();
    }
  }

  /** How many it has in all. */
  public int getPermits() {
    return permits;
  }

  /** How many are taken, by any client. */
  public int acquiredPermits() {
    return client.inspect(name).getHolderCount();
  }

  public int availablePermits() {
    return Math.max(0, permits - acquiredPermits());
  }

  private List<Lease> takeUninterruptibly(int count, long waitNanos, boolean isTry) {
    return client.acquirer.takePermits(name, count, options, waitNanos, isTry, Futures::join);
  }

  private boolean keep(List<Lease> leases) {
    held.add(leases);
    return !leases.isEmpty();
  }
}
