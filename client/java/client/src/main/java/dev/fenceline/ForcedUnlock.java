package dev.fenceline;

import dev.fenceline.v1.Holder;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.stream.Collectors;

/** Frees a lock from its holders, but only once those that are alive have been told. */
final class ForcedUnlock {
  /** A live holder learns of a revocation within this time: one renewal period, and the answer. */
  private static final long NOTICE = LeaseRenewer.MAX_RENEWAL_PERIOD + Clock.SECOND;

  private static final long POLL_MS = 100;
  private static final String REASON = "forceUnlock";

  private ForcedUnlock() {}

  /** Says whether any of the holders still had its lease. */
  static boolean run(LockClient client, String name, List<Holder> holders) {
    Set<Long> untold = new HashSet<>();
    for (Holder holder : holders) {
      if (client.forceRelease(name, holder.getFencingToken(), REASON).getReleased()) {
        untold.add(holder.getFencingToken());
      }
    }
    Set<Long> revoked = Set.copyOf(untold);
    untold.removeAll(client.context.tellOfRevocation(name, revoked));
    for (long until = Clock.now() + NOTICE; !untold.isEmpty() && Clock.now() < until; ) {
      // Like the rest of forceUnlock(), this pause ignores interrupts.
      new CompletableFuture<Void>().completeOnTimeout(null, POLL_MS, TimeUnit.MILLISECONDS).join();
      untold.retainAll(
          client.inspect(name).getHoldersList().stream()
              .map(Holder::getFencingToken)
              .collect(Collectors.toSet()));
    }
    revoked.forEach(fencingToken -> client.forceReleaseNow(name, fencingToken, REASON));
    return !revoked.isEmpty();
  }
}
