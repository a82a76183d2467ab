package dev.fenceline;

import java.util.List;

/**
 * The leases of one call that runs under locks: see {@link LockClient#enter}. Until it is closed,
 * or leaves its thread, nested calls share the leases, and a loss rolls back any transaction.
 */
public final class CriticalSection implements AutoCloseable {
  private final Holds table = Holds.ofThread();
  private final List<Hold> holds;
  private final LeaseGroup leases;

  CriticalSection(List<Hold> holds) {
    this.holds = holds;
    leases = new LeaseGroup(holds.stream().map(hold -> hold.lease).toList());
  }

  /** By the UTF-8 bytes of their names. */
  public List<Lease> leases() {
    return leases.leases();
  }

  /**
   * Says that the call has returned, but its work goes on elsewhere until {@link #close}. That may
   * never come, so the leases end after an hour, unless they have a {@link LockOptions#maxHold} or
   * are long-lived.
   */
  public void leaveThread() {
    holds.forEach(table::remove);
    holds.forEach(Holds.OF_FUTURES::add);
    leases().forEach(Lease::limitUnattendedHold);
  }

  /**
   * Releases the locks that no outer call holds. Any thread may call it.
   *
   * @throws FencelineException {@code LEASE_LOST} if a lease had been lost
   */
  @Override
  public void close() {
    holds.forEach(table::remove);
    leases.close();
  }

  /** Does the work under its only lease, and closes it. */
  <T, E extends Exception> T run(LockClient.Work<T, E> work) throws E {
    try (this) {
      Lease lease = leases().get(0);
      T result = work.run(lease);
      lease.checkNotClosed();
      return result;
    }
  }
}
