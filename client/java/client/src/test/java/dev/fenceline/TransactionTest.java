package dev.fenceline;

import static dev.fenceline.FencelineException.Code.BUSY;
import static dev.fenceline.FencelineException.Code.LEASE_LOST;
import static dev.fenceline.FencelineException.Code.UNAVAILABLE;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.springframework.transaction.TransactionDefinition.PROPAGATION_NOT_SUPPORTED;
import static org.springframework.transaction.TransactionDefinition.PROPAGATION_REQUIRES_NEW;
import static org.springframework.transaction.TransactionDefinition.PROPAGATION_SUPPORTS;
import static org.springframework.transaction.support.TransactionSynchronizationManager.registerSynchronization;

import dev.fenceline.spring.FencelineLockRegistry;
import dev.fenceline.testbed.Gateway;
import dev.fenceline.testbed.Proxy;
import dev.fenceline.v1.Holder;
import dev.fenceline.v1.Mode;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import org.assertj.core.api.ThrowableAssert.ThrowingCallable;
import org.junit.jupiter.api.Test;
import org.springframework.transaction.support.TransactionSynchronization;

/** Locks that are taken or released inside a transaction. */
class TransactionTest extends DatabaseTest {
  @Test
  void twoHundredSalesTakeTwoHundredWhicheverWayTheyLock() throws Exception {
    List<ThrowingCallable> ways =
        List.of(
            () -> client.withLock(name, lease -> sell()),
            () -> {
              Lease lease = other.acquire(name);
              sell();
              lease.release();
            },
            () -> {
              try (LeaseGroup group = client.acquireAll(List.of(name, name + "case"))) {
                sell();
              }
            },
            () -> locked(other.getLock(name), this::sell),
            () -> {
              client.getSemaphore(name, 1).acquire();
              sell();
              client.getSemaphore(name, 1).release();
            },
            () -> locked(new FencelineLockRegistry(other).obtain(name), this::sell),
            () -> {
              client.getLock(name).lock();
              sell();
              FencedLock read = client.getReadWriteLock(name).readLock();
              locked(read, client.getLock(name)::unlock);
            },
            () -> {
              Lease lease = other.acquire(name);
              sell();
              lease.releaseAsync().get();
            });
    List<Future<?>> tills = new ArrayList<>();
    for (ThrowingCallable way : ways) {
      tills.add(
          onAnotherThread(
              () -> {
                for (int i = 0; i < 25; i++) {
                  inTransaction(
                      () -> {
                        way.call();
                        // Time for the next holder to read, if the lock were free.
                        other.inspect(name);
                        other.inspect(name);
                      });
                }
                return null;
              }));
    }
    for (Future<?> till : tills) {
      till.get();
    }
    assertThat(stock()).isEqualTo(800);
    assertThat(other.list(name)).isEmpty();
  }

  @Test
  void theSameTransactionTakesItAgainButNoOtherThreadDoes() {
    inTransaction(
        () -> {
          Lease first = client.acquire(name);
          assertThat(client.tryAcquire(name)).isEmpty();
          assertThat(first.release()).isTrue();
          assertThat(onAnotherThread(() -> client.tryAcquire(name)).get()).isEmpty();

          assertThat(client.tryAcquireAsync(name).get()).isEmpty();

          Lease second = client.tryAcquire(name).orElseThrow();
          assertThat(second.fencingToken()).isEqualTo(first.fencingToken());
          assertThat(first.isValid()).isFalse();
          first.close();
          assertThat(second.isValid()).isTrue();
          second.close();
          locked(client.getLock(name), this::sell);
          try (Lease reader = client.tryAcquire(name, SHARED).orElseThrow()) {
            client.tryAcquire(name, SHARED).orElseThrow().close();
          }
          assertThat(holder().getMode()).isEqualTo(Mode.MODE_EXCLUSIVE);
        });
    assertThat(holders()).isZero();
  }

  @Test
  void aTransactionGetsBackAPermitThatAnotherThreadReleasesWhileItWaits() {
    FencedSemaphore permits = client.getSemaphore(name, 1);
    inTransaction(
        () -> {
          permits.acquire();
          Future<?> worker =
              onAnotherThread(
                  () -> {
                    awaitWaiters(1);
                    permits.release();
                    return null;
                  });
          assertThat(permits.tryAcquire(20, TimeUnit.SECONDS)).isTrue();
          worker.get();
          awaitWaiters(0);
          permits.release();
        });
    assertThat(holders()).isZero();
  }

  @Test
  void aReaderThatGoesOnToWriteWaitsOnlyForOtherReaders() {
    inTransaction(
        () -> {
          Lease elsewhere = other.acquire(name, SHARED.ignoreTransactions());
          client.acquire(name, SHARED).close();
          assertThat(client.tryAcquire(name)).isEmpty();
          double tries = FIRST.metric("fenceline_acquires_total");
          onAnotherThread(
              () -> {
                await().until(() -> FIRST.metric("fenceline_acquires_total") > tries);
                return elsewhere.release();
              });
          client.acquire(name).close();
          assertThat(holder().getMode()).isEqualTo(Mode.MODE_EXCLUSIVE);
        });
    assertThat(holders()).isZero();
  }

  @Test
  void anUpgradeIsRefusedWhileAnEarlierOneHasNoAnswer() throws Exception {
    Proxy link = open(new Proxy(FIRST));
    LockClient cutOff = open(Gateway.clientOf(link.address()).ttl(LONG).retryFor(SHORT));
    other.acquire(name, SHARED);
    inTransaction(
        () -> {
          cutOff.acquire(name, SHARED).close();
          link.hang();
          assertFails(UNAVAILABLE, () -> cutOff.tryAcquire(name));
          assertThat(cutOff.tryAcquire(name)).isEmpty();
          link.heal();
        });
    awaitHolders(1);
  }

  @Test
  void aTransactionThatKeepsAReleasedLockDoesNotWaitForEver() throws Exception {
    other.acquire(name);
    inTransaction(
        () -> {
          locked(client.getLock(name + "first"), this::sell);
          assertFails(BUSY, client.getLock(name)::lock);
        });
    awaitWaiters(0);
  }

  @Test
  void aTransactionReusesItsPermitsAndCanTakeTheWholeLock() {
    FencedSemaphore semaphore = client.getSemaphore(name, 2);
    inTransaction(
        () -> {
          for (int round = 0; round < 2; round++) {
            assertThat(
                    List.of(semaphore.tryAcquire(), semaphore.tryAcquire(), semaphore.tryAcquire()))
                .containsExactly(true, true, false);
            semaphore.release();
            semaphore.release();
          }
          client.acquire(name).close();
          assertThat(holder().getMode()).isEqualTo(Mode.MODE_EXCLUSIVE);
        });
    assertThat(holders()).isZero();
  }

  @Test
  void aLeaseThatWasLostBeforeTheCommitRollsItBack() {
    List<ThrowingCallable> losses =
        List.of(
            () -> other.forceReleaseNow(name, client.withLock(name, Lease::fencingToken), "test"),
            () -> other.forceRelease(name, client.withLock(name, Lease::fencingToken), "test"),
            () -> {
              client.acquire(name, EXCLUSIVE.ttl(Duration.ofMillis(400)).autoRenew(false));
              awaitHolders(0);
            });
    for (ThrowingCallable loss : losses) {
      assertFails(
          LEASE_LOST,
          () ->
              inTransaction(
                  () -> {
                    sell();
                    loss.call();
                  }));
      assertThat(stock()).isEqualTo(1_000);
      assertThat(holders()).isZero();
    }
  }

  @Test
  void itIsRenewedUntilTheTransactionEndsAndFreedByARollback() {
    RuntimeException failure = new RuntimeException();
    assertThatThrownBy(
            () ->
                inTransaction(
                    () -> {
                      client.acquire(name, EXCLUSIVE.ttl(SHORT)).close();
                      awaitHeldFor(SHORT.plusMillis(200));
                      throw failure;
                    }))
        .isSameAs(failure);
    assertThat(holders()).isZero();
  }

  @Test
  void anOutageDoesNotStopTheCommitOfALeaseThatIsStillValid() throws Exception {
    Proxy link = open(new Proxy(FIRST));
    LockClient cutOff = open(Gateway.clientOf(link.address()).ttl(LONG));
    Lease lease = cutOff.acquire(name);
    inTransaction(
        () -> {
          lease.downgrade();
          sell();
          link.hang();
          afterCommit(link::heal);
        });
    assertThat(stock()).isEqualTo(999);
    assertThat(holder().getMode()).isEqualTo(Mode.MODE_SHARED);
  }

  @Test
  void eachLockEndsWithTheLastTransactionThatUsedIt() {
    inTransaction(
        () -> {
          client.acquire(name).close();
          in(
              PROPAGATION_REQUIRES_NEW,
              () -> {
                client.tryAcquire(name).orElseThrow().close();
                client.acquire(name + "inner").close();
                assertThat(other.list(name)).hasSize(2);
              });
          in(PROPAGATION_NOT_SUPPORTED, () -> client.acquire(name + "outside").close());
          client.acquire(name + "resumed").close();
          assertThat(other.list(name)).extracting("name").containsExactly(name, name + "resumed");
        });
    assertThat(other.list(name)).isEmpty();
  }

  @Test
  void aLockMayBeginBeforeTheTransactionOrOutliveIt() throws Exception {
    Lease earlier = client.acquire(name);
    inTransaction(
        () -> {
          earlier.close();
          assertThat(holders()).isOne();
        });
    assertThat(holders()).isZero();

    FencedLock lock = client.getLock(name);
    inTransaction(
        () -> {
          locked(lock, this::sell);
          lock.lock();
        });
    assertThat(lock.isHeldByCurrentThread()).isTrue();
    assertThat(holders()).isOne();
    lock.unlock();
    assertThat(holders()).isZero();
  }

  @Test
  void aFixedLeaseThatReusedARenewedOneStillRunsOut() {
    LockClient brief = open(FIRST.client().ttl(SHORT));
    inTransaction(
        () -> {
          locked(brief.getLock(name), this::sell);
          brief.getLock(name).lock(SHORT.toMillis(), TimeUnit.MILLISECONDS);
        });
    awaitHolders(0);
  }

  @Test
  void aReleaseByAnotherThreadWaitsForTheTransactionToo() {
    inTransaction(
        () -> {
          Lease lease = client.acquire(name);
          assertThat(onAnotherThread(lease::release).get()).isTrue();
          assertThat(holders()).isOne();
        });
    assertThat(holders()).isZero();
  }

  @Test
  void locksMayBeTakenAndReleasedAfterTheCommit() throws Exception {
    FencedLock early = client.getLock(name + "early");
    FencedLock lock = client.getLock(name);
    early.lock();
    inTransaction(
        () -> {
          afterCommit(early::unlock);
          afterCommit(() -> locked(client.getLock(name + "late"), this::stock));
          registerSynchronization(
              new TransactionSynchronization() {
                @Override
                public void afterCompletion(int status) {
                  lock.unlock();
                  locked(lock, TransactionTest.this::sell);
                }
              });
          lock.lock();
        });
    assertThat(stock()).isEqualTo(999);
    assertThat(other.list(name)).isEmpty();
  }

  @Test
  void aCooldownKeepsEvenItsOwnTransactionOutAndOutlastsIt() {
    inTransaction(
        () -> {
          client.acquire(name).release(Duration.ofMillis(200));
          client.acquire(name).release(LONG);
          assertFails(BUSY, () -> client.acquire(name));
          assertThat(holder().getEnding()).isFalse();
        });
    assertThat(holder().getEnding()).isTrue();
    assertThat(holder().getRemainingMs()).isBetween(300_000, 600_000);
  }

  @Test
  void aGroupThatFailsHoldsNothing() throws Exception {
    other.acquire(name + "z");
    inTransaction(
        () -> {
          assertFails(
              BUSY,
              () ->
                  client.acquireAll(List.of(name, name + "z"), EXCLUSIVE.waitUpTo(Duration.ZERO)));
          assertThat(holders()).isZero();
        });
  }

  @Test
  void aLockEndsAtOnceIfToldToOrWithoutARealTransaction() {
    inTransaction(
        () -> {
          client.acquire(name, EXCLUSIVE.ignoreTransactions()).close();
          assertThat(holders()).isZero();
          locked(open(FIRST.client().ignoreTransactions()).getLock(name), this::sell);
          assertThat(holders()).isZero();
        });
    in(
        PROPAGATION_SUPPORTS,
        () -> {
          client.acquire(name).close();
          assertThat(holders()).isZero();
        });
  }

  private Holder holder() {
    assertThat(holders()).isOne();
    return other.inspect(name).getHolders(0);
  }

  private static void afterCommit(Runnable work) {
    registerSynchronization(
        new TransactionSynchronization() {
          @Override
          public void afterCommit() {
            work.run();
          }
        });
  }
}
