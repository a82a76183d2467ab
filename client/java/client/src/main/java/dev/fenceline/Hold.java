package dev.fenceline;

import dev.fenceline.v1.Mode;
import java.util.List;

/** One row of a thread's {@link Holds}: a lease, and why it has to do with that thread. */
final class Hold {
  enum Kind {
    /** A callback or a locked method is running under it. */
    CALL,
    /** The thread has locked a {@link FencedLock}, and is expected to unlock it. */
    LOCK,
    /** The thread has acquired it, and may have handed it to another. It is never shared. */
    LEASE,
    /** One of the thread's transactions keeps its grant, even after its release. */
    KEPT
  }

  final Kind kind;
  final Mode mode;
  final long since = Clock.now();

  /** The names that were taken together with it. */
  final List<String> names;

  /** A fixed lease that was only tried for, which its taker may mean to leave to run out. */
  final boolean mayBeThrottle;

  volatile Lease lease;

  /** Equal entries into a lock share a row, so that a thread that never unlocks adds no rows. */
  int count = 1;

  /** What took it, or null if that doesn't matter. */
  Job job;

  /** Whether a transaction has begun under it. */
  boolean hasGuarded;

  /** Whether the work under it is known to be over, though it was never released. */
  boolean isLeftOver;

  Hold(Kind kind, Lease lease) {
    this(kind, lease, List.of(lease.name()), false, null);
  }

  Hold(Kind kind, Lease lease, List<String> names, boolean isTry, Job job) {
    this.kind = kind;
    this.lease = lease;
    this.names = names;
    this.job = job;
    mode = lease.options.request().getMode();
    mayBeThrottle = isTry && lease.renewedToMs() == 0;
  }

  /** Whether the thread itself holds it, and so may enter it again. */
  boolean isEntered() {
    return kind == Kind.CALL || kind == Kind.LOCK;
  }

  boolean isValid() {
    return kind == Kind.KEPT ? lease.renewer().term.isValid() : lease.isValid();
  }

  /** Whether what the thread is doing now runs under it. Call it on that thread. */
  boolean coversWork() {
    return kind == Kind.CALL
        || !lease.options.request().getLongLived()
            && (kind == Kind.LOCK && lease.renewedToMs() > 0 && lease.isValid()
                || job == null
                || job.isRunning());
  }

  boolean isRepeatedBy(Hold next) {
    return kind == Kind.LOCK
        && next.kind == Kind.LOCK
        && mode == next.mode
        && lease.grant == next.lease.grant
        && lease.renewedToMs() == next.lease.renewedToMs()
        && lease.options.guardsLike(next.lease.options)
        && mayBeThrottle == next.mayBeThrottle
        && names.equals(next.names);
  }

  /** Counts an equal entry, which may belong to a later job. */
  void repeatAs(Hold next) {
    count = Math.addExact(count, 1);
    job = next.job;
    hasGuarded = false;
    isLeftOver = false;
  }
}
