package dev.fenceline;

import static java.util.concurrent.TimeUnit.HOURS;
import static org.assertj.core.api.Assertions.assertThat;

import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CyclicBarrier;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import org.assertj.core.api.ThrowableAssert.ThrowingCallable;
import org.junit.jupiter.api.Test;

/** The waits have no time limit, so only the check for deadlocks can end them. */
class DeadlockTest extends DatabaseTest {
  private static final Duration STALL = Duration.ofMillis(2_600);

  private final String first = name + "a";
  private final String second = name + "b";

  @Test
  void ofTwoTransactionsInOppositeOrdersOnlyTheOneOutOfOrderFails() throws Exception {
    CyclicBarrier bothHaveOne = new CyclicBarrier(2);
    Future<String> inOrder =
        transaction(
            () -> {
              client.withLock(first, Lease::name);
              bothHaveOne.await();
              locked(client.getLock(second), this::sell);
            });
    Future<String> outOfOrder =
        transaction(
            () -> {
              other.withLock(second, Lease::name);
              bothHaveOne.await();
              other.getLock(first).tryLock(1, HOURS);
            });
    assertThat(outOfOrder.get(20, TimeUnit.SECONDS)).contains("deadlock", first, second);
    assertThat(inOrder.get()).isEqualTo("committed");
    assertThat(other.list(name)).isEmpty();
  }

  @Test
  void ofTwoReadersThatGoOnToWriteOneGoesOn() throws Exception {
    CyclicBarrier bothHaveRead = new CyclicBarrier(2);
    ThrowingCallable work =
        () -> {
          client.withLock(name, SHARED, Lease::name);
          bothHaveRead.await();
          locked(client.getLock(name), this::sell);
        };
    Future<String> one = transaction(work);
    Future<String> another = transaction(work);
    assertThat(List.of(one.get(), another.get()))
        .containsOnlyOnce("committed")
        .anyMatch(outcome -> outcome.contains("Take the write lock first"));
  }

  @Test
  void waitersGiveUpTheConnectionsThatTheHolderNeeds() throws Exception {
    pool.setMaxConnections(2);
    pool.setLoginTimeout(60);
    FencedLock lock = client.getLock(name);
    lock.lock();
    List<Future<String>> waiters =
        List.of(
            transaction(() -> locked(lock, this::sell)),
            transaction(() -> locked(lock, this::sell)));
    awaitWaiters(2);
    inTransaction(this::sell);
    lock.unlock();
    assertThat(List.of(waiters.get(0).get(), waiters.get(1).get()))
        .anyMatch(outcome -> outcome.contains("deadlock") && outcome.contains("pool"));
  }

  @Test
  void waitersGiveUpTheConnectionsThatAFuturesWorkNeeds() throws Exception {
    pool.setMaxConnections(1);
    pool.setLoginTimeout(60);
    CompletableFuture<Void> queued = new CompletableFuture<>();
    var work = client.withLockAsync(name, EXCLUSIVE, lease -> queued.thenApplyAsync(x -> sell()));
    awaitHolders(1);
    Future<String> waiter = transaction(() -> locked(client.getLock(name), this::sell));
    awaitWaiters(1);
    queued.complete(null);
    assertThat(waiter.get()).contains("deadlock", "pool");
    assertThat(work.get()).isOne();
  }

  @Test
  void aSlowHolderIsNoDeadlockUnlessTheWaitCouldCloseACycle() throws Exception {
    Lease slow = other.acquire(name);
    String before = name.substring(0, name.length() - 1);
    List<Future<String>> waits =
        List.of(
            transaction(() -> locked(client.getLock(name), this::stock)),
            // In the order of the names, although somebody waits for the first.
            transaction(() -> takeBoth(before, client.getLock(name))),
            // Out of order, but nobody waits for the first.
            transaction(() -> takeBoth(first, client.getLock(name))),
            transaction(
                () -> takeBoth(second, client.getLock(name).without(Safeguard.DEADLOCK_CHECK))),
            // Out of order, but in no transaction.
            onAnotherThread(
                () ->
                    client.withLock(
                        name + "c", outer -> client.withLock(name, inner -> "committed"))));
    awaitWaiters(5);
    List.of(before, second, name + "c").forEach(other::acquireAsync);
    await().until(() -> other.inspect(name).getOldestWaitMs() > STALL.toMillis());
    slow.release();
    for (Future<String> wait : waits) {
      assertThat(wait.get()).isEqualTo("committed");
    }
  }

  @Test
  void aLongQueueThatMovesIsNoDeadlock() throws Exception {
    Lease holder = other.acquire(name);
    List<Future<Lease>> queue = new ArrayList<>();
    for (int i = 0; i < 6; i++) {
      queue.add(other.acquireAsync(name));
      awaitWaiters(i + 1);
    }
    Future<String> outOfOrder = transaction(() -> takeBoth(first, client.getLock(name)));
    awaitWaiters(7);
    other.acquireAsync(first);
    for (Future<Lease> next : queue) {
      awaitHeldFor(STALL.dividedBy(queue.size()));
      holder.release();
      holder = next.get();
    }
    holder.release();
    assertThat(outOfOrder.get()).isEqualTo("committed");
  }

  private void takeBoth(String own, FencedLock wanted) {
    locked(client.getLock(own), this::stock);
    locked(wanted, this::stock);
  }

  private Future<String> transaction(ThrowingCallable work) {
    return onAnotherThread(
        () -> {
          try {
            inTransaction(work);
            return "committed";
          } catch (FencelineException e) {
            assertThat(e.isDeadlock()).as("%s", e).isTrue();
            return e.getMessage();
          }
        });
  }
}
