package dev.fenceline;

import static dev.fenceline.Clock.MILLISECOND;

import java.util.concurrent.TimeUnit;

/**
 * How long a lease can be relied on, by this process's own clock. Any thread may ask, and once the
 * answer has been "no longer" it stays so, whatever a gateway says afterwards.
 *
 * <p>If a {@link Suspension} may have used up the lease, it is in doubt. A renewal then has a
 * moment to show that the wall clock was only set, and a thread that asks waits for the outcome.
 */
final class LeaseTime {
  private static final long MAX_NOTICE = Clock.SECOND;
  private static final long DOUBT = Clock.SECOND;

  /** All of a client's leases fall into doubt at once, and their renewals take turns. */
  private static final long MORE_DOUBT_PER_LEASE = MILLISECOND / 5;

  private enum State {
    KEPT,
    /**
     * After a close or a resignation: the holder is told to stop, but has the lock for its time.
     */
    UNATTENDED,
    RELEASED,
    LOST
  }

  private final ClientContext context;

  private long endsAt;
  private long safeUntil;
  private State state = State.KEPT;

  /** How much of {@link Suspension#total} the two times allow for. */
  private long suspended;

  private long doubtEndsAt = Clock.NEVER;

  /** {@code suspended} is the {@link Suspension#total} from before the request was sent. */
  LeaseTime(ClientContext context, long sentAt, long suspended, int waitedMs, int ttlMs) {
    this.context = context;
    this.suspended = suspended;
    cover(sentAt, waitedMs, ttlMs);
  }

  synchronized boolean isValid() {
    return isHeld() && state == State.KEPT;
  }

  synchronized boolean isHeld() {
    awaitCertainty();
    return mayBeHeld();
  }

  /** The earliest that Redis ends the lease. */
  synchronized long endsAt() {
    return endsAt;
  }

  /** When it is lost, unless it is renewed. */
  synchronized long safeUntil() {
    long missed = missedTime();
    return missed == 0 ? safeUntil : Math.min(safeUntil, Math.max(safeUntil - missed, doubtEndsAt));
  }

  synchronized long remaining() {
    return isValid() ? Math.max(0, surelyLeft()) : 0;
  }

  /** For how long the machine may have been suspended since the last renewal. */
  synchronized long missedTime() {
    long missed = Suspension.total() - suspended;
    if (missed > 0 && doubtEndsAt == Clock.NEVER) {
      doubtEndsAt = Clock.now() + DOUBT + context.watchdog.size() * MORE_DOUBT_PER_LEASE;
    }
    return missed;
  }

  synchronized void extend(long sentAt, long suspendedThen, int ttlMs) {
    if (mayBeHeld()) {
      long missed = suspendedThen - suspended;
      if (missed > 0) {
        suspended = suspendedThen;
        endsAt -= missed;
        safeUntil -= missed;
        doubtEndsAt = Clock.NEVER;
      }
      cover(sentAt, 0, ttlMs);
      notifyAll();
    }
  }

  /** Says whether it was held until its first release. */
  synchronized boolean release() {
    boolean held = isHeld();
    if (state != State.RELEASED) {
      state = held ? State.RELEASED : State.LOST;
    }
    return state == State.RELEASED;
  }

  /** Returns whether this is a loss. It isn't if the lease was released in time. */
  synchronized boolean lose(boolean keepsLock) {
    if (state == State.KEPT || state == State.UNATTENDED) {
      state = keepsLock ? State.UNATTENDED : State.LOST;
      notifyAll();
    }
    return state != State.RELEASED;
  }

  private boolean mayBeHeld() {
    return (state == State.KEPT || state == State.UNATTENDED) && Clock.now() < safeUntil();
  }

  private long surelyLeft() {
    return safeUntil - missedTime() - Clock.now();
  }

  /** The loop brings the renewal's answer, so it never waits for that. */
  private void awaitCertainty() {
    boolean interrupted = false;
    while (surelyLeft() <= 0 && mayBeHeld() && !context.transport.loop.inEventLoop()) {
      try {
        TimeUnit.NANOSECONDS.timedWait(this, Clock.until(safeUntil()));
      } catch (InterruptedException e) {
        interrupted = true;
      }
    }
    if (interrupted) {
      Thread.currentThread().interrupt();
    }
  }

  /** The margin gives the holder notice, and allows for clocks that run 0.1% apart. */
  private void cover(long sentAt, int waitedMs, int ttlMs) {
    long ttl = ttlMs * MILLISECOND;
    long span = waitedMs * MILLISECOND + ttl;
    long margin = Math.min(ttl / 10, MAX_NOTICE) + span / 1_000;
    endsAt = Math.max(endsAt, sentAt + span);
    safeUntil = Math.max(safeUntil, sentAt + span - margin);
  }
}
