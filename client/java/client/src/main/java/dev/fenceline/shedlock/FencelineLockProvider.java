package dev.fenceline.shedlock;

import dev.fenceline.FencelineException;
import dev.fenceline.Lease;
import dev.fenceline.LockClient;
import dev.fenceline.LockOptions;
import java.time.Duration;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import net.javacrumbs.shedlock.core.AbstractSimpleLock;
import net.javacrumbs.shedlock.core.ExtensibleLockProvider;
import net.javacrumbs.shedlock.core.LockConfiguration;
import net.javacrumbs.shedlock.core.SimpleLock;

/**
 * ShedLock on Fenceline. {@code lockAtMostFor} is a lease that is not renewed, and what is left of
 * {@code lockAtLeastFor} when the task ends is the cooldown. No host's wall clock plays a part.
 */
public final class FencelineLockProvider implements ExtensibleLockProvider {
  private static final Duration SHORTEST_LEASE = Duration.ofMillis(100);

  private final LockClient client;
  private final String prefix;

  /** Uses ShedLock's names as they are. */
  public FencelineLockProvider(LockClient client) {
    this(client, "");
  }

  /** Puts a prefix, such as {@code "jobs:"}, before each name. */
  public FencelineLockProvider(LockClient client, String prefix) {
    this.client = client;
    this.prefix = prefix;
  }

  @Override
  public Optional<SimpleLock> lock(LockConfiguration configuration) {
    LockOptions options =
        LockOptions.exclusive().ttl(ttl(configuration)).autoRenew(false).longLived();
    try {
      return client
          .tryAcquire(prefix + configuration.getName(), options)
          .map(lease -> new TaskLock(configuration, lease));
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
      return Optional.empty();
    }
  }

  private static Duration ttl(LockConfiguration configuration) {
    Duration atMost = configuration.getLockAtMostFor();
    return atMost.compareTo(SHORTEST_LEASE) < 0 ? SHORTEST_LEASE : atMost;
  }

  private static final class TaskLock extends AbstractSimpleLock {
    private final Lease lease;
    private final long lockedAt = System.nanoTime();

    /** Completes with true if a lock that is shorter than any lease runs out before it is ended. */
    private final CompletableFuture<Boolean> ranOut = new CompletableFuture<>();

    TaskLock(LockConfiguration configuration, Lease lease) {
      super(configuration);
      this.lease = lease;
      if (configuration.getLockAtMostFor().compareTo(SHORTEST_LEASE) < 0) {
        ranOut
            .completeOnTimeout(
                true, configuration.getLockAtMostFor().toNanos(), TimeUnit.NANOSECONDS)
            .thenAccept(
                late -> {
                  if (late) {
                    lease.releaseAsync();
                  }
                });
      }
    }

    @Override
    protected void doUnlock() {
      ranOut.complete(false);
      Duration left = lockConfiguration.getLockAtLeastFor().minus(age());
      if (left.compareTo(Duration.ZERO) > 0) {
        lease.release(left);
        return;
      }
      try {
        lease.release();
      } catch (FencelineException e) {
        System.getLogger("dev.fenceline")
            .log(System.Logger.Level.WARNING, lease + ": its release failed, and is sent again", e);
      }
    }

    @Override
    protected Optional<SimpleLock> doExtend(LockConfiguration configuration) {
      ranOut.complete(age().compareTo(lockConfiguration.getLockAtMostFor()) >= 0);
      if (ranOut.join()) {
        doUnlock();
        return Optional.empty();
      }
      try {
        lease.renew(ttl(configuration));
        return Optional.of(new TaskLock(configuration, lease));
      } catch (FencelineException e) {
        if (lease.isValid() || e.code() == FencelineException.Code.CLOSED) {
          throw e;
        }
        return Optional.empty();
      }
    }

    private Duration age() {
      return Duration.ofNanos(System.nanoTime() - lockedAt);
    }
  }
}
