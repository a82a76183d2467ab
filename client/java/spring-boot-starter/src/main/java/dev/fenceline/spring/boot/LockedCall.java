package dev.fenceline.spring.boot;

import dev.fenceline.CriticalSection;
import dev.fenceline.FencelineException;
import dev.fenceline.Lease;
import java.util.ArrayList;
import java.util.List;

/** One call of a {@link Locked} method, for {@link CurrentLease} to find. */
final class LockedCall {
  private static final ThreadLocal<LockedCall> INNERMOST = new ThreadLocal<>();

  final LockedMethod method;

  /** Whether the method's own transaction has committed. */
  volatile boolean committed;

  private final CriticalSection section;

  /** The call that this one is nested in, or null. */
  private final LockedCall outer = INNERMOST.get();

  private LockedCall(LockedMethod method, CriticalSection section) {
    this.method = method;
    this.section = section;
  }

  /** Makes it the innermost, until {@link #returned}. */
  static LockedCall begin(LockedMethod method, CriticalSection section) {
    LockedCall call = new LockedCall(method, section);
    INNERMOST.set(call);
    return call;
  }

  /** Returns null outside any locked method. */
  static LockedCall innermost() {
    return INNERMOST.get();
  }

  /** The leases of all the calls that are running on this thread, innermost first. */
  static List<Lease> leasesOfThread() {
    List<Lease> leases = new ArrayList<>();
    for (LockedCall call = innermost(); call != null; call = call.outer) {
      leases.addAll(call.leases());
    }
    return leases;
  }

  List<Lease> leases() {
    return section.leases();
  }

  void returned() {
    INNERMOST.set(outer);
  }

  /** Its future keeps the leases. */
  void leaveThread() {
    section.leaveThread();
  }

  /**
   * Releases the locks that no other call uses.
   *
   * @throws FencelineException if the work succeeded, but had lost a lease before its end
   */
  void end(boolean succeeded) {
    try {
      section.close();
    } catch (FencelineException loss) {
      // After a commit that was checked, a failure would make the caller repeat finished work.
      if (succeeded && !committed) {
        throw loss;
      }
    }
  }
}
