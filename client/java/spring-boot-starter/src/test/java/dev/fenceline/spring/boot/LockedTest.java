package dev.fenceline.spring.boot;

import static dev.fenceline.FencelineException.Code.BUSY;
import static dev.fenceline.FencelineException.Code.LEASE_LOST;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.fenceline.FencelineException;
import dev.fenceline.Lease;
import dev.fenceline.LockClient;
import dev.fenceline.LockOptions;
import dev.fenceline.spring.FencelineLockRegistry;
import java.io.IOException;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.CancellationException;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.FutureTask;
import org.junit.jupiter.api.Test;
import org.springframework.boot.test.context.FilteredClassLoader;
import org.springframework.scheduling.annotation.Async;
import org.springframework.scheduling.annotation.EnableAsync;
import reactor.core.publisher.Mono;

class LockedTest extends StarterTest {
  @Test
  void waitsForTheLockAndShowsItsFencingToken() {
    run(
        Guard.class,
        guard -> {
          Lease earlier = other.acquire(name);
          assertFails(BUSY, () -> guard.once(name, () -> 0));
          Callable<Long> surplus =
              () -> token() - other.inspect(name).getHolders(0).getFencingToken();
          FutureTask<Long> call = onAnotherThread(() -> guard.exclusive(name, surplus));
          awaitWaiters(1);
          earlier.close();

          assertThat(call.get()).isZero();
          assertThat(holders()).isZero();
          assertThatThrownBy(CurrentLease::get).hasMessageContaining("no @Locked method");
        });
  }

  @Test
  void passesACheckedExceptionOnAndReleases() {
    IOException failure = new IOException();
    Callable<Void> failing =
        () -> {
          throw failure;
        };
    run(
        Guard.class,
        guard -> {
          assertThatThrownBy(() -> guard.exclusive(name, failing)).isSameAs(failure);
          assertThat(holders()).isZero();
        });
  }

  @Test
  void admitsReadersAndAsManyAsASemaphoreHasPermits() {
    run(
        Guard.class,
        guard -> {
          Lease reader = other.acquire(name, LockOptions.shared());
          assertThat(guard.shared(name, this::holders)).isEqualTo(2);
          assertFails(BUSY, () -> guard.once(name, () -> 0));
          reader.close();

          other.acquire(name, LockOptions.semaphore(9));
          assertThat(guard.oneOfTwo(name, this::holders)).isEqualTo(2);
          other.acquire(name, LockOptions.semaphore(9));
          assertFails(BUSY, () -> guard.oneOfTwo(name, () -> 0));
        });
  }

  @Test
  void holdsAllOfSeveralNamesOrNone() {
    List<String> names = List.of(name + "b", name, name);
    run(
        Guard.class,
        guard -> {
          guard.exclusive(
              names,
              () -> {
                assertThat(other.list(name)).hasSize(2);
                assertThat(CurrentLease.get(name + "b").name()).isEqualTo(name + "b");
                return assertThatThrownBy(CurrentLease::get).hasMessageContaining("several");
              });
          assertThat(other.list(name)).isEmpty();

          other.acquire(name + "b");
          assertFails(BUSY, () -> guard.once(names, () -> 0));
          awaitHolders(0);
        });
  }

  @Test
  void aNestedCallSharesTheLeaseAndLeavesItHeld() {
    run(
        Guard.class,
        guard -> {
          guard.exclusive(
              name,
              () -> {
                assertThat(guard.once(name, StarterTest::token)).isEqualTo(token());
                assertThat(guard.shared(name, StarterTest::token)).isEqualTo(token());
                assertThat(guard.once(List.of(name, name + "b"), () -> other.list(name)))
                    .hasSize(2);
                assertThat(other.list(name)).hasSize(1);
                return assertThat(onAnotherThread(() -> guard.once(name, () -> 0)))
                    .failsWithin(LONG);
              });
          assertThat(holders()).isZero();
          assertThat(guard.oneOfTwo(name, () -> guard.oneOfTwo(name, this::holders))).isOne();
        });
  }

  @Test
  void theClientsOwnCallsShareTheMethodsLeaseOrRefuseToWaitForIt() {
    application
        .withBean(Guard.class)
        .run(
            context -> {
              Guard guard = context.getBean(Guard.class);
              LockClient locks = context.getBean(LockClient.class);
              guard.exclusive(
                  name,
                  () -> {
                    assertThat(locks.withLock(name, Lease::fencingToken)).isEqualTo(token());
                    assertThat(locks.getLock(name).tryLock()).isTrue();
                    locks.getLock(name).unlock();
                    assertThat(locks.tryAcquire(name)).isEmpty();
                    assertThatThrownBy(() -> locks.acquire(name))
                        .hasMessageContaining("would wait for its own");
                    return assertThat(holders()).isOne();
                  });
              locks.withLock(
                  name,
                  lease ->
                      assertThat(guard.once(name, StarterTest::token))
                          .isEqualTo(lease.fencingToken()));
              assertThat(holders()).isZero();
            });
  }

  static class FlashSale {
    @Locked(name = "#name", maxWaiters = "${queue:1}", waitUpTo = "1h")
    void queued(String name) {}

    @Locked(name = "#name", maxHold = "500ms")
    <T> T limited(String name, Callable<T> work) throws Exception {
      return work.call();
    }
  }

  @Test
  void aCallerIsTurnedAwayIfTooManyWait() {
    run(
        FlashSale.class,
        sale -> {
          other.acquire(name);
          other.acquireAsync(name);
          awaitWaiters(1);
          assertFails(BUSY, () -> sale.queued(name));
        });
  }

  @Test
  void maxHoldFreesTheLockOfAFutureThatNeverCompletes() {
    run(
        FlashSale.class,
        sale -> {
          sale.limited(name, CompletableFuture::new);
          assertThat(other.acquire(name).isValid()).isTrue();
        });
  }

  @Test
  void maxHoldTellsAStuckMethodBeforeTheNextHolderComes() {
    run(
        FlashSale.class,
        sale -> {
          Callable<Object> stuck =
              () -> {
                Lease lease = CurrentLease.get();
                return assertThat(other.acquireAsync(name).thenApply(next -> lease.isValid()).get())
                    .isFalse();
              };
          assertThatThrownBy(() -> sale.limited(name, stuck)).hasMessageContaining("maxHold");
        });
  }

  @Test
  void aLongLivedLockIsMarkedAndItsOwnerNamesTheThread() {
    application
        .withBean(Guard.class)
        .withPropertyValues("fenceline.lock-registry.long-lived=true")
        .run(
            context -> {
              double before = FIRST.longLivedAcquires();
              Callable<String> owner = () -> other.inspect(name).getHolders(0).getOwner();
              assertThat(context.getBean(Guard.class).longLived(name, owner))
                  .endsWith(" " + Thread.currentThread().getName());
              context.getBean(FencelineLockRegistry.class).obtain(name).lock();
              assertThat(FIRST.longLivedAcquires()).isGreaterThanOrEqualTo(before + 2);
            });
  }

  @Test
  void aNestedCallCannotMakeTheLockStricter() {
    run(
        Guard.class,
        guard -> {
          assertThatThrownBy(() -> guard.shared(name, () -> guard.exclusive(name, () -> 0)))
              .hasMessageContaining("take the stricter lock first");
          assertThatThrownBy(() -> guard.oneOfTwo(name, () -> guard.exclusive(name, () -> 0)))
              .hasMessageContaining("take the stricter lock first");
          assertThat(holders()).isZero();
        });
  }

  @Test
  void aLostLeaseFailsTheCallAndBarsNestedOnes() {
    run(
        Guard.class,
        guard -> {
          Callable<Void> work =
              () -> {
                loseLease();
                assertFails(LEASE_LOST, () -> guard.once(name, () -> 1 / 0));
                return null;
              };
          assertFails(LEASE_LOST, () -> guard.brief(name, work));
          assertThat(guard.exclusive(name, this::holders)).isOne();
        });
  }

  @Test
  void holdsTheLockUntilAFutureCompletesEvenIfItsCallerCancels() {
    run(
        Guard.class,
        guard -> {
          CompletableFuture<String> work = new CompletableFuture<>();
          guard.exclusive(name, () -> work).cancel(true);
          assertFails(BUSY, () -> guard.once(name, () -> 0));

          work.completeExceptionally(new IOException());
          assertThat(holders()).isZero();
        });
  }

  @Test
  void aFutureFailsIfItsLeaseWasLost() {
    run(
        Guard.class,
        guard ->
            assertThat(guard.brief(name, () -> CompletableFuture.completedFuture(loseLease())))
                .failsWithin(LONG)
                .withThrowableThat()
                .withCauseInstanceOf(FencelineException.class));
  }

  @Test
  void aNestedFutureKeepsTheLockToItself() {
    run(
        Guard.class,
        guard -> {
          CompletableFuture<String> work = new CompletableFuture<>();
          guard.exclusive(
              name,
              () -> {
                guard.once(name, () -> work);
                return assertThatThrownBy(() -> guard.once(name, () -> 0))
                    .hasMessageContaining("future still runs");
              });
          assertThat(holders()).isOne();
          work.complete("done");
          assertThat(holders()).isZero();
        });
  }

  @Test
  void refusesLazyWorkThatTheReturnTypeHid() {
    run(
        Guard.class,
        guard ->
            assertThatThrownBy(() -> guard.exclusive(name, () -> Mono.just(1)))
                .hasMessageContaining("would run after the lock is released"));
  }

  @EnableAsync(proxyTargetClass = true)
  static class Background {
    @Async
    @Locked("#name")
    CompletableFuture<String> lockedName(String name) {
      return CompletableFuture.completedFuture(CurrentLease.get().name());
    }

    @Locked("#name")
    void undeclared(String name) {}
  }

  @Test
  void anAsyncMethodWaitsAndHoldsOnItsOwnThread() {
    run(
        Background.class,
        background -> {
          Lease earlier = other.acquire(name);
          CompletableFuture<String> result = background.lockedName(name);
          awaitWaiters(1);
          earlier.close();
          assertThat(result.get()).isEqualTo(name);
        });
  }

  @Test
  void anInterruptIsThrownIfDeclaredAndOtherwiseKept() {
    application
        .withBean(Guard.class)
        .withBean(Background.class)
        .run(
            context -> {
              Thread.currentThread().interrupt();
              assertThatThrownBy(() -> context.getBean(Background.class).undeclared(name))
                  .isInstanceOf(CancellationException.class);
              assertThatThrownBy(() -> context.getBean(Guard.class).once(name, () -> 0))
                  .isInstanceOf(InterruptedException.class);
            });
  }

  public static class Plain {
    @Locked("#name")
    public String lockedName(String name) {
      return CurrentLease.get().name();
    }
  }

  @Test
  void needsNeitherTransactionsNorBootsProxyCreator() {
    application
        .withClassLoader(new FilteredClassLoader("org.springframework.transaction"))
        .withPropertyValues("spring.aop.auto=false")
        .withBean(Plain.class)
        .run(context -> assertThat(context.getBean(Plain.class).lockedName(name)).isEqualTo(name));
  }
}
