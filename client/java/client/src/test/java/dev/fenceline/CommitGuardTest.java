package dev.fenceline;

import static dev.fenceline.FencelineException.Code.LEASE_LOST;
import static java.util.concurrent.TimeUnit.MILLISECONDS;
import static java.util.concurrent.TimeUnit.MINUTES;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.springframework.transaction.TransactionDefinition.PROPAGATION_REQUIRES_NEW;

import dev.fenceline.shedlock.FencelineLockProvider;
import dev.fenceline.spring.FencelineLockRegistry;
import java.time.Duration;
import java.time.Instant;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.function.Supplier;
import net.javacrumbs.shedlock.core.LockConfiguration;
import org.junit.jupiter.api.Test;
import org.springframework.mock.web.MockHttpServletRequest;
import org.springframework.web.context.request.RequestContextHolder;
import org.springframework.web.context.request.ServletRequestAttributes;

/** Which transactions a lost lease rolls back, if it was taken before they began. */
class CommitGuardTest extends DatabaseTest {
  private final FencedLock lock = client.getLock(name);
  private final ExecutorService pooledThread = Executors.newSingleThreadExecutor();

  CommitGuardTest() {
    open(pooledThread::shutdownNow);
  }

  @Test
  void everyWayToLockRollsBackATransactionInsideIt() throws Exception {
    assertFails(LEASE_LOST, () -> client.withLock(name, lease -> rolledBack()));
    assertFails(LEASE_LOST, () -> client.withLock(name, EXCLUSIVE.longLived(), x -> rolledBack()));
    assertThat(
            client.withLockAsync(
                name, EXCLUSIVE, lease -> CompletableFuture.completedFuture(rolledBack())))
        .failsWithin(LONG)
        .withThrowableThat()
        .withCauseInstanceOf(FencelineException.class);
    for (FencedLock each : List.of(lock, client.getMultiLock(name, name + "b"))) {
      each.lock();
      rolledBack();
      assertThatThrownBy(each::unlock).isInstanceOf(IllegalMonitorStateException.class);
    }
    Lease lease = client.acquire(name);
    rolledBack();
    lease.release();
    LeaseGroup group = client.acquireAll(List.of(name, name + "b"));
    rolledBack();
    group.release();
    assertThatThrownBy(
            () -> new FencelineLockRegistry(client).executeLocked(name, this::rolledBack))
        .hasCauseInstanceOf(FencelineException.class);

    inTransaction(this::sell);
    assertThat(stock()).isEqualTo(999);
  }

  @Test
  void aFixedLeaseThatRunsOutRollsBackInSpiteOfAGuardedUnlock() {
    lock.lock(500, MILLISECONDS);
    assertFails(
        LEASE_LOST,
        () ->
            inTransaction(
                () -> {
                  sell();
                  awaitHolders(0);
                  unlockIfHeld(lock);
                }));
    inTransaction(this::sell);
    assertThat(stock()).isEqualTo(999);
  }

  @Test
  void aLostLockRollsBackEachTransactionUntilItsThreadHasAsked() {
    lock.lock(200, MILLISECONDS);
    awaitHolders(0);
    for (int retry = 0; retry < 2; retry++) {
      assertFails(LEASE_LOST, () -> inTransaction(this::sell));
    }
    unlockIfHeld(lock);
    inTransaction(this::sell);
    assertThat(stock()).isEqualTo(999);
  }

  @Test
  void aLockThatWasOnlyTriedForGuardsTheTransactionThatFollows() throws Exception {
    assertThat(lock.tryLock(0, 10, MINUTES)).isTrue();
    rolledBack();
  }

  @Test
  void aTryThatWaitedRollsBackOneTransactionAfterItsLossAndNotEveryLaterOne() throws Exception {
    assertThat(lock.tryLock(1, 10, MINUTES)).isTrue();
    inTransaction(this::sell);
    Lease lease = lock.lease();
    client.forceReleaseNow(name, lease.fencingToken(), "test");
    assertFails(LEASE_LOST, () -> lease.renew(LONG));
    assertFails(LEASE_LOST, () -> inTransaction(this::sell));
    inTransaction(this::sell);
    assertThat(stock()).isEqualTo(998);
  }

  @Test
  void takingALostLockAgainDoesNotSaveTheTransaction() {
    lock.lock(200, MILLISECONDS);
    assertFails(
        LEASE_LOST,
        () ->
            inTransaction(
                () -> {
                  awaitHolders(0);
                  locked(lock, this::sell);
                }));
  }

  @Test
  void aNewInnerTransactionIsRolledBackToo() {
    assertFails(
        LEASE_LOST,
        () ->
            inTransaction(
                () -> {
                  lock.lock();
                  in(PROPAGATION_REQUIRES_NEW, this::sellAndLoseTheLease);
                }));
    assertThat(stock()).isEqualTo(1_000);
  }

  @Test
  void aThrottleDoesNotRollBackTheNextTaskOfAPooledThread() throws Exception {
    for (Callable<?> throttle :
        List.<Callable<?>>of(
            () -> lock.tryLock(0, 10, MINUTES),
            () -> client.acquire(name, EXCLUSIVE.autoRenew(false)),
            () -> client.tryAcquire(name, EXCLUSIVE.autoRenew(false)))) {
      pooledThread.submit(throttle).get();
      pooledThread.submit(() -> inTransaction(this::sellAndLoseTheLease)).get();
      pooledThread.submit(() -> inTransaction(this::sell)).get();
      pooledThread.submit(lock::forceUnlock).get();
    }
    assertThat(stock()).isEqualTo(994);
  }

  @Test
  void aListenersThrottleDoesNotRollBackItsNextMessage() throws Exception {
    for (int message = 0; message < 2; message++) {
      assertThat(client.getLock(name + "tried" + message).tryLock(0, 10, MINUTES)).isTrue();
      client.getLock(name + "waited" + message).lock(10, MINUTES);
      boolean isSecond = message == 1;
      inTransaction(
          () -> {
            if (isSecond) {
              revoke(name + "tried0");
              revoke(name + "waited0");
            }
            sell();
          });
    }
    assertThat(stock()).isEqualTo(998);
  }

  @Test
  void aThrottleGuardsAllOfItsRequestButNotTheNext() throws Exception {
    newRequest();
    assertThat(lock.tryLock(0, 10, MINUTES)).isTrue();
    inTransaction(this::sell);
    assertFails(LEASE_LOST, () -> inTransaction(this::sellAndLoseTheLease));
    assertFails(LEASE_LOST, () -> inTransaction(this::sell));
    newRequest();
    inTransaction(this::sell);
    assertThat(stock()).isEqualTo(998);
  }

  @Test
  void longLivedAndSchedulerLocksNeverGuardAndAnyOtherCanOptOut() throws Exception {
    LockClient unguarded = open(FIRST.client().without(Safeguard.COMMIT_GUARD));
    LockConfiguration task = new LockConfiguration(Instant.now(), name, LONG, Duration.ZERO);
    List<Supplier<?>> ways =
        List.of(
            () -> lock.longLived().tryLock(),
            () -> new FencelineLockRegistry(client).longLived().obtain(name).tryLock(),
            () -> new FencelineLockProvider(client).lock(task),
            () -> lock.without(Safeguard.COMMIT_GUARD).tryLock(),
            () -> unguarded.getLock(name).tryLock());
    for (Supplier<?> way : ways) {
      onAnotherThread(
              () -> {
                way.get();
                inTransaction(this::sellAndLoseTheLease);
                return null;
              })
          .get();
      onAnotherThread(
              () -> {
                inTransaction(
                    () -> {
                      way.get();
                      sellAndLoseTheLease();
                    });
                return null;
              })
          .get();
    }
    assertThat(stock()).isEqualTo(990);
  }

  @Test
  void aLeaseThatWasHandedOnMayEndDuringItsTakersTransaction() throws Exception {
    Lease lease = client.acquire(name);
    inTransaction(
        () -> {
          onAnotherThread(lease::release).get();
          assertThat(holders()).isZero();
          sell();
        });
    assertThat(stock()).isEqualTo(999);
  }

  private Void rolledBack() {
    int before = stock();
    assertFails(LEASE_LOST, () -> inTransaction(this::sellAndLoseTheLease));
    assertThat(stock()).isEqualTo(before);
    return null;
  }

  private void sellAndLoseTheLease() {
    sell();
    revoke(name);
  }

  private void revoke(String lock) {
    other.forceReleaseNow(lock, other.inspect(lock).getHolders(0).getFencingToken(), "test");
  }

  private static void unlockIfHeld(FencedLock lock) {
    if (lock.isLocked() && lock.isHeldByCurrentThread()) {
      lock.unlock();
    }
  }

  private static void newRequest() {
    RequestContextHolder.setRequestAttributes(
        new ServletRequestAttributes(new MockHttpServletRequest()));
  }
}
