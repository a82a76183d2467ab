package dev.fenceline;

import static dev.fenceline.FencelineException.Code.BUSY;
import static dev.fenceline.FencelineException.Code.LEASE_LOST;
import static java.util.concurrent.TimeUnit.MILLISECONDS;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalStateException;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.fenceline.spring.FencelineLockRegistry;
import dev.fenceline.testbed.GatewayTest;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.locks.Lock;
import org.junit.jupiter.api.Test;

class ReentryTest extends GatewayTest {
  private interface Way {
    Object around(Callable<Object> work) throws Exception;
  }

  private final FencedLock lock = client.getLock(name);
  private final FencedLock both = client.getMultiLock(name + "b", name, name);

  @Test
  void everyWayNestsInEveryOtherOnOneLease() throws Exception {
    List<Way> ways =
        List.of(
            work -> client.withLock(name, lease -> work.call()),
            work -> tried(lock, work),
            work -> tried(both, work),
            work -> tried(new FencelineLockRegistry(client).obtain(name), work));
    for (Way outer : ways) {
      for (Way inner : ways) {
        outer.around(
            () -> {
              long token = lock.lease().fencingToken();
              inner.around(() -> assertThat(lock.getHoldCount()).isEqualTo(2));
              assertThat(other.inspect(name).getHolders(0).getFencingToken()).isEqualTo(token);
              return assertThat(onAnotherThread(lock::tryLock).get()).isFalse();
            });
        assertThat(other.list(name)).isEmpty();
        assertThat(lock.getHoldCount()).isZero();
      }
    }
  }

  @Test
  void anInnerReleaseOrCooldownWaitsForTheOutermostExit() throws Exception {
    client.withLock(
        name,
        outer -> {
          client.withLock(name, inner -> inner.release(LONG));
          assertThatThrownBy(lock::unlock).isInstanceOf(IllegalMonitorStateException.class);
          assertThat(outer.isValid()).isTrue();
          return assertThat(other.inspect(name).getHolders(0).getEnding()).isFalse();
        });
    assertThat(other.inspect(name).getHolders(0).getEnding()).isTrue();
  }

  @Test
  void aCallbackThatReleasedItsLeaseHasNothingToShare() throws Exception {
    client.withLock(
        name,
        first -> {
          first.release();
          return assertThat(client.withLock(name, Lease::fencingToken))
              .isGreaterThan(first.fencingToken());
        });
  }

  @Test
  void aStricterModeThrowsAtOnce() throws Exception {
    client.withLock(
        name,
        LockOptions.shared(),
        reader -> {
          assertThatIllegalStateException().isThrownBy(lock::tryLock);
          assertThatIllegalStateException().isThrownBy(both::lock);
          return assertThatThrownBy(() -> client.withLock(name, Lease::name))
              .hasMessageContaining("take the stricter lock first");
        });
    assertThat(other.list(name)).isEmpty();
  }

  @Test
  void acquireNeverReentersAndNeverWaitsForItsOwnThread() throws Exception {
    lock.lock();
    assertThat(client.tryAcquire(name)).isEmpty();
    assertThat(client.tryAcquireAsync(name).get()).isEmpty();
    assertThatThrownBy(() -> client.acquireAll(List.of(name)))
        .hasMessageContaining("would wait for its own");
  }

  @Test
  void aLockInsideAcquireAllFailsWithTheCause() throws Exception {
    try (LeaseGroup group = client.acquireAll(List.of(name, name + "b"))) {
      assertThatThrownBy(lock::lock).hasMessageContainingAll("deadlock", "use getMultiLock");
    }
    assertThat(other.list(name)).isEmpty();
  }

  @Test
  void aThreadMayWaitForALeaseThatItHandedOn() throws Exception {
    for (Callable<?> next :
        List.<Callable<?>>of(
            () -> client.acquire(name).release(), () -> client.withLock(name, Lease::name))) {
      Lease handedOn = client.acquire(name);
      onAnotherThread(
          () -> {
            awaitWaiters(1);
            return handedOn.release();
          });
      next.call();
      assertThat(holders()).isZero();
    }
  }

  @Test
  void withoutReentryANestedCallIsLikeAnyOtherCaller() throws Exception {
    LockOptions own = EXCLUSIVE.without(Safeguard.REENTRY);
    lock.lock();
    assertFails(BUSY, () -> client.withLock(name, own.waitUpTo(Duration.ZERO), Lease::name));
    assertThat(lock.without(Safeguard.REENTRY).tryLock()).isFalse();
    assertThatIllegalStateException().isThrownBy(() -> client.withLock(name, own, Lease::name));
  }

  @Test
  void withoutReentryALostLockIsStillTakenAfresh() {
    FencedLock own = lock.without(Safeguard.REENTRY);
    own.lock(200, MILLISECONDS);
    awaitHolders(0);
    own.lock();
    assertThat(own.isHeldByCurrentThread()).isTrue();
    assertThat(own.lease().isValid()).isTrue();
  }

  @Test
  void aLossInsideACallbackIsNotHiddenByANewLease() {
    assertFails(
        LEASE_LOST,
        () ->
            client.withLock(
                name,
                lease -> {
                  lock.forceUnlock();
                  assertFails(LEASE_LOST, lock::lock);
                  return null;
                }));
    assertThat(holders()).isZero();
  }

  @Test
  void aLeaseAndItsCallbackLastThroughADowngrade() {
    lock.lock();
    Lease lease = lock.lease();
    CompletableFuture<FencelineException> loss = lossOf(lease);
    FencedLock read = client.getReadWriteLock(name).readLock();
    read.lock();
    lock.unlock();
    assertThat(lease.isValid()).isTrue();
    read.forceUnlock();
    assertThat(loss).succeedsWithin(LONG);
  }

  @Test
  void aMultiLockTakesAllOrNone() throws Exception {
    Lease taken = other.acquire(name + "b");
    assertThat(both.tryLock(50, MILLISECONDS)).isFalse();
    assertThat(holders()).isZero();
    taken.release();

    both.lock();
    assertThat(both.lease(name + "b").name()).isEqualTo(name + "b");
    assertThatIllegalStateException().isThrownBy(both::lease);
    both.unlock();
    lock.lock();
    assertThatThrownBy(both::unlock).isInstanceOf(IllegalMonitorStateException.class);
    assertThat(lock.isHeldByCurrentThread()).isTrue();
  }

  @Test
  void aMultiLockThatLostOneNameFreesTheOthersEvenIfUnlockIsSkipped() {
    both.lock();
    both.lock();
    client.getLock(name + "b").forceUnlock();
    assertThat(both.isHeldByCurrentThread()).isFalse();
    awaitHolders(0);
  }

  private static Object tried(Lock lock, Callable<Object> work) throws Exception {
    assertThat(lock.tryLock()).isTrue();
    try {
      return work.call();
    } finally {
      lock.unlock();
    }
  }
}
