package dev.fenceline.spring.boot;

import dev.fenceline.Lease;
import java.util.List;
import org.springframework.util.Assert;

/**
 * The leases of the {@link Locked} method that runs on this thread, for their fencing tokens and
 * callbacks on loss. Don't release them: that is done when the method ends.
 */
public final class CurrentLease {
  private CurrentLease() {}

  /**
   * The lease of the innermost locked method.
   *
   * @throws IllegalStateException if there is none, or if the method has several names
   */
  public static Lease get() {
    LockedCall call = LockedCall.innermost();
    Assert.state(
        call != null,
        "no @Locked method is running on this thread: a call on \"this\" takes no lock,"
            + " and a unit test needs LockedProxy, from fenceline-testing");
    List<Lease> leases = call.leases();
    Assert.state(leases.size() == 1, "the method holds several locks: use CurrentLease.get(name)");
    return leases.get(0);
  }

  /**
   * The lease on this name, of the innermost locked method or of one that called it.
   *
   * @throws IllegalStateException if there is none
   */
  public static Lease get(String name) {
    return LockedCall.leasesOfThread().stream()
        .filter(lease -> lease.name().equals(name))
        .findFirst()
        .orElseThrow(
            () -> new IllegalStateException("no @Locked method on this thread holds that name"));
  }
}
