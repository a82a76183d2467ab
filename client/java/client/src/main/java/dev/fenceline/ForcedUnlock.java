package dev.fenceline;

import dev.fenceline.v1.Holder;
import dev.fenceline.v1.LockInfo;
import java.util.HashSet;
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

  private final LockClient client;
  private final String name;
  private final Set<Long> revoked = new HashSet<>();
  private final Set<Long> untold = new HashSet<>();
  private final long noticeEndsAt;

  /** Revokes the leases of these holders. */
  ForcedUnlock(LockClient client, LockInfo lock) {
    this.client = client;
    name = lock.getName();
    for (Holder holder : lock.getHoldersList()) {
      if (client.forceRelease(name, holder.getFencingToken(), REASON).getReleased()) {
        revoked.add(holder.getFencingToken());
      }
    }
    untold.addAll(revoked);
    untold.removeAll(client.context.tellOfRevocation(name, revoked));
    noticeEndsAt = Clock.now() + NOTICE;
  }

  /** Says whether any of the holders still had its lease. */
  boolean finish() {
    while (!untold.isEmpty() && Clock.now() < noticeEndsAt) {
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
