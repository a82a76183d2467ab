package dev.fenceline;

import static dev.fenceline.FencelineException.Code.BUSY;
import static dev.fenceline.FencelineException.Code.UNAVAILABLE;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;

import dev.fenceline.testbed.Gateway;
import dev.fenceline.testbed.Proxy;
import dev.fenceline.v1.LockInfo;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.Future;
import org.junit.jupiter.api.Test;

/** A group tries all its names at once, and waits only in their order. */
class AcquireAllTest extends DatabaseTest {
  private final String earlier = name.substring(0, name.length() - 1);
  private final String later = name + ":later";
  private final List<String> names = List.of(earlier, name, later);

  @Test
  void asksForAllBeforeAnyAnswerAndAnInterruptFreesThem() throws Exception {
    Proxy link = open(new Proxy(FIRST));
    LockClient far = open(Gateway.clientOf(link.address()).ttl(LONG));
    far.inspect(name);
    link.replies.hold();
    Future<LeaseGroup> group = onAnotherThread(() -> far.acquireAll(names));
    await().until(this::held, names::equals);
    group.cancel(true);
    link.heal();
    await().until(this::held, List::isEmpty);
  }

  @Test
  void waitsWithNoLaterNameEvenInATransaction() throws Exception {
    Lease inTheWay = other.acquire(name);
    Future<?> sale =
        onAnotherThread(
            () -> {
              inTransaction(
                  () -> {
                    try (LeaseGroup group = client.acquireAll(names)) {
                      assertThat(group.leases()).map(Lease::name).isEqualTo(names);
                    }
                    assertThat(held()).isEqualTo(names);
                  });
              return null;
            });
    awaitWaiters(1);
    assertThat(held()).containsExactly(earlier, name);
    inTheWay.release();
    sale.get();
    assertThat(held()).isEmpty();
  }

  @Test
  void passesNoWaiterAndIsRefusedOnce() throws Exception {
    List<String> refused = new CopyOnWriteArrayList<>();
    LockListener listener =
        new LockListener() {
          @Override
          public void refused(String lock, FencelineException.Code code, Duration waited) {
            refused.add(lock);
          }
        };
    LockClient reader = open(FIRST.client().ttl(LONG).listener(listener));
    other.acquire(name, SHARED);
    other.acquireAsync(name);
    awaitWaiters(1);
    assertFails(BUSY, () -> reader.acquireAll(names, SHARED.waitUpTo(Duration.ZERO)));
    assertThat(held()).containsExactly(name);
    assertThat(holders()).isOne();

    other.acquire(later);
    reader.tryAcquire(later);
    await().until(() -> refused.contains(later));
    assertThat(refused).containsExactly(name, later);
  }

  @Test
  void overlappingGroupsDoNotDeadlock() throws Exception {
    List<Future<?>> callers = new ArrayList<>();
    for (int i = 0; i < 6; i++) {
      List<String> some = List.of(names.get(i % 3), names.get((i + 1) % 3));
      FencedLock lock = (i % 2 == 0 ? client : other).getMultiLock(some);
      callers.add(
          onAnotherThread(
              () -> {
                for (int round = 0; round < 20; round++) {
                  locked(lock, this::sell);
                }
                return null;
              }));
    }
    for (Future<?> caller : callers) {
      caller.get();
    }
    assertThat(stock()).isEqualTo(880);
  }

  @Test
  void anErrorLeavesNothingHeld() {
    LockClient prefixed = open(FIRST.client().ttl(LONG).namePrefix(name));
    assertThatIllegalArgumentException()
        .isThrownBy(() -> prefixed.acquireAll(List.of("a", "b".repeat(500))));
    assertThat(held()).isEmpty();

    Proxy link = open(new Proxy(FIRST));
    LockClient far = open(Gateway.clientOf(link.address()).ttl(LONG).retryFor(SHORT));
    far.inspect(name);
    link.replies.hold();
    Future<?> failed =
        onAnotherThread(
            () -> {
              assertFails(UNAVAILABLE, () -> far.acquireAll(names, EXCLUSIVE.waitUpTo(SHORT)));
              return null;
            });
    await().until(this::held, names::equals);
    link.cut();
    assertThat(failed).succeedsWithin(LONG);
    link.heal();
    await().until(this::held, List::isEmpty);
  }

  @Test
  void aTransactionTakesAKeptNameAgainAmongFreeOnes() {
    inTransaction(
        () -> {
          Lease kept = client.acquire(name);
          kept.release();
          try (LeaseGroup group = client.acquireAll(names)) {
            assertThat(group.get(name).fencingToken()).isEqualTo(kept.fencingToken());
          }
        });
    assertThat(held()).isEmpty();
  }

  @Test
  void aMultiLockIsInspectedAndForcedOpenOnEveryName() throws Exception {
    FencedLock lock = open(FIRST.client().ttl(LONG).namePrefix(name)).getMultiLock("a", "b", "c");
    assertThat(lock.isLocked()).isFalse();
    LockClient holder = open(SECOND.client().ttl(LONG));
    holder.acquireAll(List.of(name + "b", name + "c"));
    holder.close();
    assertThat(lock.isLocked()).isTrue();
    assertThat(lock.remainTimeToLive()).isPositive();

    Future<Boolean> forced = onAnotherThread(lock::forceUnlock);
    await().until(() -> other.inspect(name + "c").getHolders(0).getEnding());
    assertThat(held()).hasSize(2);
    assertThat(forced.get()).isTrue();
    assertThat(held()).isEmpty();
  }

  private List<String> held() {
    return other.list(earlier).stream().map(LockInfo::getName).sorted().toList();
  }
}
