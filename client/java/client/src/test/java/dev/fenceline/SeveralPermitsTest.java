package dev.fenceline;

import static dev.fenceline.FencelineException.Code.BUSY;
import static dev.fenceline.FencelineException.Code.LEASE_LOST;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.assertThatIllegalStateException;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.fenceline.v1.LockInfo;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.CyclicBarrier;
import java.util.concurrent.FutureTask;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class SeveralPermitsTest extends DatabaseTest {
  private static final LockOptions OF_FOUR = LockOptions.semaphore(4);

  private final String gate = name + "#gate";
  private final FencedSemaphore semaphore = client.getSemaphore(name, 4);
  private final FencedSemaphore elsewhere = other.getSemaphore(name, 4);

  /** More than one batch each, so that without the gate they would each get a part. */
  @Test
  void twoBuyersWhoEachWantThreeQuartersAreServedInTurn() throws Exception {
    CyclicBarrier together = new CyclicBarrier(2);
    AtomicInteger inside = new AtomicInteger();
    List<FutureTask<Object>> buyers =
        Stream.of(client, other)
            .map(each -> each.getSemaphore(name, 120))
            .map(
                large ->
                    onAnotherThread(
                        () -> {
                          for (int round = 0; round < 5; round++) {
                            together.await();
                            assertThat(large.tryAcquire(90, Duration.ofSeconds(20))).isTrue();
                            assertThat(inside.incrementAndGet()).isOne();
                            assertThat(holders()).isGreaterThanOrEqualTo(90);
                            inside.decrementAndGet();
                            large.release(90);
                          }
                          return null;
                        }))
            .toList();
    for (FutureTask<Object> buyer : buyers) {
      buyer.get();
    }
    awaitNothingHeld();
  }

  @Test
  void ofTwoTriesForThreeOfFourExactlyOneWins() throws Exception {
    CyclicBarrier together = new CyclicBarrier(2);
    for (int round = 0; round < 10; round++) {
      var mine = onAnotherThread(() -> together.await() >= 0 && semaphore.tryAcquire(3));
      together.await();
      boolean theirs = elsewhere.tryAcquire(3);
      assertThat(mine.get()).isNotEqualTo(theirs);
      assertThat(holders()).isEqualTo(3);
      (theirs ? elsewhere : semaphore).release(3);
    }
  }

  @Test
  void aTryWaitsForTheGateButOnePermitNeedsNone() throws Exception {
    Lease taken = other.acquire(gate);
    assertThat(semaphore.tryAcquire(1)).isTrue();
    assertThat(semaphore.tryAcquire(2)).isFalse();
    assertThat(other.top(gate, 1).getLocks(0).getWaitedMs()).isGreaterThan(500);
    taken.release();
    assertThat(semaphore.tryAcquire(2)).isTrue();
    await().until(() -> other.inspect(gate).getHolderCount() == 0);
  }

  @Test
  void aWaiterRenewsTheGateAndItsPartAndAFixedTimeStartsWhenAllHaveCome() throws Exception {
    elsewhere.acquire(2);
    LockClient brief = open(FIRST.client().ttl(SHORT));
    var waiter = onAnotherThread(() -> brief.acquirePermits(name, 3, OF_FOUR.autoRenew(false)));
    awaitWaiters(1);
    await().until(() -> other.inspect(gate).getHolders(0).getHeldMs() > SHORT.toMillis() + 500);

    elsewhere.release(2);
    assertThat(waiter.get().leases()).extracting(Lease::fencingToken).hasSize(3).isSorted();
    waiter.get().onLost(expected -> {});
    awaitNothingHeld();
  }

  @Test
  void aWaitThatEndsOrIsInterruptedKeepsNothing() throws Exception {
    elsewhere.acquire(2);
    assertFails(
        BUSY, () -> client.acquirePermits(name, 4, OF_FOUR.waitUpTo(Duration.ofMillis(100))));
    assertThat(client.tryAcquirePermits(name, 3, OF_FOUR)).isEmpty();
    assertThat(holders()).isEqualTo(2);

    var waiter = waitFor(4);
    awaitWaiters(2);
    waiter.cancel(true);
    awaitWaiters(0);
    elsewhere.release(2);
    awaitNothingHeld();
  }

  @Test
  void aWaiterThatLosesTheGateGivesItsPartBack() throws Exception {
    elsewhere.acquire(2);
    var waiter = waitFor(3);
    awaitWaiters(1);
    client.getLock(gate).forceUnlock();
    assertThat(waiter)
        .failsWithin(LONG)
        .withThrowableThat()
        .withMessageContaining("#gate\" is lost");
    assertThat(holders()).isEqualTo(2);
  }

  @Test
  void aLimitOnWaitersDoesNotCountTheCallersOwnPlaces() throws Exception {
    elsewhere.acquire(4);
    var waiter = onAnotherThread(() -> client.acquirePermits(name, 3, OF_FOUR.maxWaiters(1)));
    awaitWaiters(1);
    elsewhere.release(4);
    assertThat(waiter.get().leases()).hasSize(3);
  }

  @Test
  void aTransactionKeepsThePermitsButNotTheGateAndMayTakeThemAgain() throws Exception {
    var rival = new FutureTask<>(() -> elsewhere.tryAcquire(3, LONG));
    inTransaction(
        () -> {
          semaphore.acquireUninterruptibly(3);
          assertThat(semaphore.tryAcquire(2)).isFalse();
          semaphore.release(3);
          assertThat(holders()).isEqualTo(3);
          new Thread(rival).start();
          awaitWaiters(2);
          assertThat(semaphore.tryAcquire(3)).isTrue();
          semaphore.release(3);
        });
    assertThat(rival.get()).isTrue();
  }

  @ParameterizedTest
  @ValueSource(ints = {1, 2})
  void aTransactionThatKeepsPermitsAndWantsMoreDoesNotWaitForEver(int more) throws Exception {
    var rival = new FutureTask<>(() -> elsewhere.tryAcquire(3, LONG));
    assertThatThrownBy(
            () ->
                inTransaction(
                    () -> {
                      semaphore.acquire(2);
                      new Thread(rival).start();
                      awaitWaiters(1);
                      try {
                        semaphore.tryAcquire(more, Duration.ofSeconds(20));
                      } finally {
                        semaphore.release(2);
                      }
                    }))
        .hasMessageContaining("deadlock");
    assertThat(rival.get()).isTrue();
  }

  @Test
  void countsAtTheEdges() throws Exception {
    assertThat(semaphore.tryAcquire(0)).isTrue();
    semaphore.acquire(0);
    semaphore.release(0);
    assertThat(semaphore.tryAcquire(5, LONG)).isFalse();
    assertThatIllegalArgumentException().isThrownBy(() -> semaphore.acquire(5));
    assertThatIllegalArgumentException().isThrownBy(() -> semaphore.tryAcquire(-1));
    assertThatIllegalArgumentException().isThrownBy(() -> semaphore.release(-1));
    assertThatIllegalArgumentException()
        .isThrownBy(() -> client.acquirePermits(name, 1, EXCLUSIVE));
    assertThatIllegalArgumentException()
        .isThrownBy(() -> client.getSemaphore("x".repeat(512), 2).acquire(2))
        .withMessageContaining("#gate");

    elsewhere.acquire();
    assertThat(semaphore.drainPermits()).isEqualTo(3);
    assertThatIllegalStateException().isThrownBy(() -> semaphore.release(4));
    assertThat(semaphore.acquiredPermits()).isEqualTo(semaphore.getPermits());
    other.forceReleaseNow(name, other.inspect(name).getHolders(1).getFencingToken(), "test");
    assertFails(LEASE_LOST, () -> semaphore.release(3));
    assertThat(holders()).isOne();
  }

  @Test
  void theGateIsUnderTheClientsPrefix() throws Exception {
    other.acquire(name + "a#gate");
    assertThat(open(FIRST.client().namePrefix(name)).getSemaphore("a", 2).tryAcquire(2)).isFalse();
  }

  private FutureTask<Object> waitFor(int count) {
    Callable<Object> acquire =
        () -> {
          semaphore.acquire(count);
          return null;
        };
    return onAnotherThread(acquire);
  }

  private void awaitNothingHeld() {
    await().until(() -> other.list(name), List<LockInfo>::isEmpty);
  }
}
