package dev.fenceline.testing;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalStateException;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.fenceline.Batcher;
import dev.fenceline.FencedLock;
import dev.fenceline.FencelineException;
import dev.fenceline.Lease;
import dev.fenceline.LockOptions;
import java.time.Duration;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;

class FakeLockClientTest {
  private final FakeLockClient locks = new FakeLockClient();

  @AfterEach
  void close() {
    locks.close();
  }

  @Test
  void aRivalIsKeptOutAndAnotherFakeIsNot() {
    locks.getLock("a").lock();
    assertThat(locks.rival().getLock("a").tryLock()).isFalse();
    try (FakeLockClient unrelated = new FakeLockClient()) {
      assertThat(unrelated.getLock("a").tryLock()).isTrue();
    }
  }

  @Test
  void takingALockAwayTellsItsHoldersAndServesTheQueue() throws Exception {
    Lease mine = locks.acquire("a", LockOptions.shared());
    Lease theirs = locks.rival().acquire("a", LockOptions.shared());
    var loss = new CompletableFuture<FencelineException>();
    mine.onLost(loss::complete);
    var writer = locks.acquireAsync("a");

    locks.takeAway("a");
    assertThat(mine.isValid() || theirs.isValid()).isFalse();
    assertThat(loss.get().code()).isEqualTo(FencelineException.Code.LEASE_LOST);
    assertThat(writer.get().isValid()).isTrue();
  }

  @Test
  void aBatcherServesItsCallersTogetherAndHearsOfALoss() throws Exception {
    Batcher<String, Integer> count =
        locks.batcher(
            (lease, items) -> {
              if (items.contains("robbed")) {
                locks.takeAway("a");
              }
              return items.stream().map(item -> items.size()).toList();
            });
    Lease inTheWay = locks.rival().acquire("a");
    var first = count.callAsync("a", "first");
    var second = count.callAsync("a", "second");
    inTheWay.release();
    assertThat(first.get()).isEqualTo(second.get()).isEqualTo(2);
    assertThatThrownBy(() -> count.call("a", "robbed")).isInstanceOf(FencelineException.class);
  }

  @Test
  void takingAwayAFreeLockFailsAndNamesTheHeldOnes() throws Exception {
    locks.acquire("stock:a");
    assertThatIllegalStateException()
        .isThrownBy(() -> locks.takeAway("a"))
        .withMessageContaining("[stock:a]");
  }

  @Test
  void takingAllAwayEndsCooldownsAndEveryPermit() throws Exception {
    locks.acquire("a").release(Duration.ofDays(1));
    for (int i = 0; i < 20; i++) {
      locks.getSemaphore("b", 20).acquire();
    }
    locks.takeAwayAll();
    assertThat(locks.list("")).isEmpty();
  }

  @Test
  void closingItClosesItsRivalsAndAReleaseStillWorks() throws Exception {
    FakeLockClient rival = locks.rival();
    Lease lease = locks.acquire("a");
    locks.close();
    assertThatThrownBy(() -> rival.acquire("a")).hasMessageContaining("closed");
    assertThat(lease.release()).isTrue();
  }

  /** Enough calls for each client to replace its stream. */
  @Test
  void threadsOfSeveralClientsLoseNoUpdate() {
    AtomicInteger counter = new AtomicInteger();
    IntStream.range(0, 2)
        .mapToObj(i -> locks.rival().getLock("x".repeat(500)))
        .flatMap(lock -> IntStream.range(0, 4).mapToObj(i -> count(lock, counter)))
        .toList()
        .forEach(CompletableFuture::join);
    assertThat(counter).hasValue(8 * 200);
  }

  private static CompletableFuture<Void> count(FencedLock lock, AtomicInteger counter) {
    return CompletableFuture.runAsync(
        () -> {
          for (int i = 0; i < 200; i++) {
            lock.lock();
            int seen = counter.get();
            Thread.yield();
            counter.set(seen + 1);
            lock.unlock();
          }
        },
        task -> new Thread(task).start());
  }
}
