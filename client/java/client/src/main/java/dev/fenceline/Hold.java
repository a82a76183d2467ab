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

  /** How a fixed lease was asked for, which hints at whether it will be left to run out. */
  enum Asked {
    /** One try with no wait, as a throttle makes. */
    ONCE,
    WITH_A_WAIT,
    /** The caller can't go on without it. A lease that is renewed counts as this too. */
    FIRMLY
  }

  final Kind kind;
  final Mode mode;
  final long since = Clock.now();

  /** The names that were taken together with it. */
  final List<String> names;

  final Asked asked;

  volatile Lease lease;

  /** Equal entries into a lock share a row, so that a thread that never unlocks adds no rows. */
  int count = 1;

  /** What took it, or null if that doesn't matter. */
  Job job;

  /** Whether a transaction has begun under it. */
  volatile boolean hasGuarded;

  /** Whether one has begun after its loss, and so was rolled back. */
  volatile boolean hasRolledBack;

  /** Whether the work under it is known to be over, though it was never released. */
  volatile boolean isLeftOver;

  Hold(Kind kind, Lease lease) {
    this(kind, lease, List.of(lease.name()), Asked.FIRMLY, null);
  }

  Hold(Kind kind, Lease lease, List<String> names, Asked asked, Job job) {
    this.kind = kind;
    this.lease = lease;
    this.names = names;
    this.job = job;
    mode = lease.options.request().getMode();
    this.asked = lease.renewedToMs() == 0 ? asked : Asked.FIRMLY;
  }

  boolean mayBeThrottle() {
    return asked == Asked.ONCE;
  }

  /** Whether the thread itself holds it, and so may enter it again. */
  boolean isEntered() {
    return kind == Kind.CALL || kind == Kind.LOCK;
  }

  boolean isValid() {
    return kind == Kind.KEPT ? lease.renewer().time.isValid() : lease.isValid();
  }

  /** Whether what the thread is doing now runs under it. Call it on that thread. */
  boolean coversWork() {
    return kind == Kind.CALL
        || !lease.options.request().getLongLived()
            && (kind == Kind.LOCK && lease.renewedToMs() > 0 && lease.isValid()
                || job == null
                || job.isRunning());
  }

  /**
   * Outside a request, two runs of one listener look like one job. So a lease that may have been
   * left to run out guards only for a while: the less like a throttle it is, the longer.
   *
   * @param wasTakenAgain whether the same code has taken a lease since the last transaction
   */
  boolean isFromEarlierRun(boolean wasTakenAgain) {
    if (job == null || job.request() != null || lease.renewedToMs() > 0 && isValid()) {
      return false;
    }
    return hasGuarded && wasTakenAgain
        || switch (asked) {
          case ONCE -> hasGuarded || !isValid();
          case WITH_A_WAIT -> hasRolledBack;
          case FIRMLY -> false;
        };
  }

  boolean isRepeatedBy(Hold next) {
    return kind == Kind.LOCK
        && next.kind == Kind.LOCK
        && mode == next.mode
        && lease.grant == next.lease.grant
        && lease.renewedToMs() == next.lease.renewedToMs()
        && lease.options.guardsLike(next.lease.options)
        && asked == next.asked
        && names.equals(next.names);
  }

  /** Counts an equal entry, which may belong to a later job. */
  void repeatAs(Hold next) {
    count = Math.addExact(count, 1);
    job = next.job;
    hasGuarded = false;
    hasRolledBack = false;
    isLeftOver = false;
  }
}
