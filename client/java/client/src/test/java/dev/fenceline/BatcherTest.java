package dev.fenceline;

import static dev.fenceline.FencelineException.Code.BUSY;
import static dev.fenceline.FencelineException.Code.CLOSED;
import static dev.fenceline.FencelineException.Code.LEASE_LOST;
import static java.util.concurrent.TimeUnit.MILLISECONDS;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.assertThatIllegalStateException;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.springframework.transaction.TransactionDefinition.PROPAGATION_NOT_SUPPORTED;

import java.io.IOException;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.concurrent.CancellationException;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.Future;
import java.util.concurrent.TimeoutException;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

class BatcherTest extends DatabaseTest {
  private static final ThreadLocal<String> USER = new InheritableThreadLocal<>();

  static {
    // Before any client, whose threads then inherit it.
    USER.set("ann");
  }

  private final List<List<Integer>> batches = new CopyOnWriteArrayList<>();
  private final CompletableFuture<Void> mayEnd = new CompletableFuture<>();
  private final Batcher<Integer, Integer> negate = client.batcher(this::negate);
  private final Batcher<Integer, Integer> slowly =
      client.batcher(
          (lease, items) -> {
            List<Integer> results = negate(lease, items);
            mayEnd.get();
            return results;
          });

  @Test
  void twoProcessesSellTheStockExactly() throws Exception {
    Batcher.Work<Integer, Boolean> sale =
        (lease, orders) -> {
          int left = stock();
          database.update("update stock set items = ?", Math.max(0, left - orders.size()));
          return IntStream.range(0, orders.size()).mapToObj(index -> index < left).toList();
        };
    List<Batcher<Integer, Boolean>> shops = List.of(client.batcher(sale), other.batcher(sale));
    List<Future<Integer>> buyers = new ArrayList<>();
    for (int buyer = 0; buyer < 64; buyer++) {
      Batcher<Integer, Boolean> shop = shops.get(buyer % 2);
      buyers.add(
          onAnotherThread(
              () -> {
                int bought = 0;
                while (shop.call(name, bought)) {
                  bought++;
                }
                return bought;
              }));
    }
    int sold = 0;
    for (Future<Integer> buyer : buyers) {
      sold += buyer.get();
    }
    assertThat(sold).isEqualTo(1_000);
    assertThat(other.list(name)).isEmpty();
  }

  @Test
  void oneLeaseServesAHundredOldestFirst() throws Exception {
    List<CompletableFuture<Integer>> calls = together(negate, 250);
    for (int item = 0; item < 250; item++) {
      assertThat(calls.get(item).get()).isEqualTo(-item);
    }
    assertThat(batches).map(List::size).containsExactly(100, 100, 50);
    assertThat(batches.stream().flatMap(List::stream)).isSorted();
  }

  @Test
  void aStartedBatchKeepsItsCallersWhileTheNextQueues() throws Exception {
    CompletableFuture<Integer> first = slowly.callAsync(name, 1);
    await().until(() -> batches.size() == 1);
    CompletableFuture<Integer> second = slowly.callAsync(name, 2);
    awaitWaiters(1);
    assertThat(first.cancel(true)).isFalse();
    assertThat(first.completeExceptionally(new TimeoutException())).isFalse();
    assertThat(first).isNotDone();
    mayEnd.complete(null);
    assertThat(List.of(first.get(), second.get())).containsExactly(-1, -2);
  }

  @Test
  void anInterruptDuringTheWorkStillGivesTheResult() throws Exception {
    CompletableFuture<Thread> thread = new CompletableFuture<>();
    Future<List<Object>> outcome =
        onAnotherThread(
            () -> {
              thread.complete(Thread.currentThread());
              return List.of(slowly.call(name, 1), Thread.interrupted());
            });
    await().until(() -> batches.size() == 1);
    thread.get().interrupt();
    mayEnd.complete(null);
    assertThat(outcome.get()).containsExactly(-1, true);
  }

  @Test
  void anItemThatIsWithdrawnBeforeItsBatchIsLeftOut() throws Exception {
    Lease inTheWay = other.acquire(name);
    Future<Integer> interrupted = onAnotherThread(() -> negate.call(name, 1));
    awaitWaiters(1);
    interrupted.cancel(true);
    awaitWaiters(0);

    CompletableFuture<Integer> cancelled = negate.callAsync(name, 2);
    CompletableFuture<Integer> stays = negate.callAsync(name, 3);
    assertThat(cancelled.cancel(false)).isTrue();
    assertThatThrownBy(negate.callAsync(name, 4).orTimeout(1, MILLISECONDS)::join)
        .hasCauseInstanceOf(TimeoutException.class);
    inTheWay.release();
    assertThat(stays.get()).isEqualTo(-3);
    assertThat(batches).containsExactly(List.of(3));
  }

  @Test
  void eachItemHasItsOwnWait() throws Exception {
    Batcher<Integer, Integer> brief = client.batcher(EXCLUSIVE.waitUpTo(SHORT), this::negate);
    Lease inTheWay = other.acquire(name);
    CompletableFuture<Integer> first = brief.callAsync(name, 1);
    awaitWaiters(1);
    CompletableFuture<Integer> second = brief.callAsync(name, 2);
    assertFails(BUSY, () -> Futures.join(first));
    CompletableFuture<Integer> third = brief.callAsync(name, 3);
    assertFails(BUSY, () -> Futures.join(second));
    inTheWay.release();
    assertThat(third.get()).isEqualTo(-3);
    assertThat(batches).containsExactly(List.of(3));
  }

  @Test
  void oneItemCanFailAlone() throws Exception {
    IOException refusal = new IOException("no such card");
    Batcher<Integer, Integer> picky =
        client.batcher(
            (lease, items) -> {
              items.fail(0, refusal);
              return items;
            });
    List<CompletableFuture<Integer>> calls = together(picky, 2);
    assertThatThrownBy(calls.get(0)::get).cause().isSameAs(refusal);
    assertThat(calls.get(1).get()).isEqualTo(1);
    assertThatThrownBy(() -> picky.call(name, 0))
        .isInstanceOf(CompletionException.class)
        .hasCause(refusal);
  }

  @Test
  void workThatFailsIsNotRunAgainAndDoesNotLookCancelled() throws Exception {
    Batcher<Integer, Integer> failing =
        client.batcher(
            (lease, items) -> {
              negate(lease, items);
              throw new CancellationException();
            });
    for (CompletableFuture<Integer> call : together(failing, 2)) {
      assertThatThrownBy(call::get).hasCauseInstanceOf(CancellationException.class);
      assertThat(call).isNotCancelled();
    }
    assertThat(batches).hasSize(1);
    assertThat(holders()).isZero();
  }

  @Test
  void aLostLeaseFailsItsCallers() {
    Batcher<Integer, Integer> robbed =
        client.batcher(
            (lease, items) -> {
              other.forceReleaseNow(name, lease.fencingToken(), "test");
              return items;
            });
    assertFails(LEASE_LOST, () -> robbed.call(name, 1));
  }

  @Test
  void aLostLeaseRollsBackTheWorksTransaction() {
    Batcher<Integer, Integer> robbed =
        client.batcher(
            EXCLUSIVE.longLived(),
            (lease, items) -> {
              inTransaction(
                  () -> {
                    sell();
                    other.forceReleaseNow(name, lease.fencingToken(), "test");
                  });
              return items;
            });
    assertFails(LEASE_LOST, () -> robbed.call(name, 1));
    assertThat(stock()).isEqualTo(1_000);
  }

  @Test
  void closingTheClientFailsTheWorkingAndTheWaiting() {
    CompletableFuture<Integer> working = slowly.callAsync(name, 1);
    await().until(() -> batches.size() == 1);
    CompletableFuture<Integer> waiting = slowly.callAsync(name, 2);
    client.close();
    assertFails(CLOSED, () -> Futures.join(waiting));
    assertThat(working).isNotDone();
    mayEnd.complete(null);
    assertFails(CLOSED, () -> Futures.join(working));
    assertFails(CLOSED, () -> slowly.call(name, 3));
  }

  @Test
  void refusesACallerInATransactionOrWithTheName() throws Exception {
    inTransaction(
        () -> {
          assertRefused("transaction");
          client.acquire(name).release();
          in(PROPAGATION_NOT_SUPPORTED, () -> assertRefused("own lease"));
        });
    locked(client.getLock(name), () -> assertRefused("own lease"));
    try (Lease lease = client.acquire(name)) {
      assertRefused("own lease");
    }
    assertThat(negate.call(name, 1)).isEqualTo(-1);
  }

  @Test
  void theWorkInheritsNothingFromACallerAndCanReenter() throws Exception {
    // More names at once than there are idle threads, so that some work gets a new one.
    CountDownLatch allWork = new CountDownLatch(32);
    Batcher<Integer, String> nested =
        client.batcher(
            (lease, items) -> {
              allWork.countDown();
              allWork.await();
              return client.withLock(lease.name(), inner -> Collections.singletonList(USER.get()));
            });
    List<CompletableFuture<String>> calls =
        IntStream.range(0, 32).mapToObj(item -> nested.callAsync(name + item, item)).toList();
    assertThat(calls).map(CompletableFuture::join).containsOnlyNulls();
  }

  @Test
  void badUseNamesItsCause() {
    assertThatIllegalArgumentException()
        .isThrownBy(() -> client.batcher(SHARED, this::negate))
        .withMessageContaining("exclusive");
    assertThatIllegalArgumentException()
        .isThrownBy(() -> client.batcher(EXCLUSIVE, 0, this::negate))
        .withMessageContaining("maxItems");
    assertThatIllegalArgumentException().isThrownBy(() -> negate.callAsync("", 1));
    assertThatIllegalStateException()
        .isThrownBy(() -> client.batcher((lease, items) -> List.of()).call(name, 1))
        .withMessageContaining("has run, but returned a list of 0");
  }

  private List<Integer> negate(Lease lease, List<Integer> items) {
    batches.add(items);
    return items.stream().map(item -> -item).toList();
  }

  private List<CompletableFuture<Integer>> together(Batcher<Integer, Integer> batcher, int count)
      throws InterruptedException {
    try (Lease inTheWay = other.acquire(name)) {
      return IntStream.range(0, count).mapToObj(item -> batcher.callAsync(name, item)).toList();
    }
  }

  private void assertRefused(String why) {
    assertThatIllegalStateException()
        .isThrownBy(() -> negate.callAsync(name, 1))
        .withMessageContaining(why);
  }
}
