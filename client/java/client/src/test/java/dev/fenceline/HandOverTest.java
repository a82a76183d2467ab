package dev.fenceline;

import static dev.fenceline.FencelineException.Code.LEASE_LOST;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalStateException;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.fenceline.CandidateOptions.Callback;
import dev.fenceline.testbed.GatewayTest;
import dev.fenceline.v1.Holder;
import java.io.IOException;
import java.time.Duration;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Future;
import java.util.concurrent.atomic.AtomicInteger;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;

/** However a term ends, the next one doesn't begin while its work goes on. */
class HandOverTest extends GatewayTest {
  private final CompletableFuture<Lease> term = new CompletableFuture<>();
  private final CompletableFuture<FencelineException> told = new CompletableFuture<>();
  private final CompletableFuture<Void> workMayEnd = new CompletableFuture<>();
  private final CompletableFuture<Boolean> wasInterrupted = new CompletableFuture<>();
  private final CompletableFuture<Candidacy> first = new CompletableFuture<>();
  private final AtomicInteger terms = new AtomicInteger();
  private Candidacy successor;

  /** Its work ignores interrupts. */
  private final CandidateOptions busy =
      new CandidateOptions()
          .onElected(
              lease -> {
                terms.incrementAndGet();
                term.complete(lease);
                workMayEnd.join();
                wasInterrupted.complete(Thread.interrupted());
              })
          .onLost(told::complete);

  @AfterEach
  void endTheWork() {
    workMayEnd.complete(null);
  }

  @Test
  void aResignationWaitsForTheWork() throws Exception {
    lead(busy);
    Future<?> resigned = resignElsewhere();
    assertLockIsKept();
    assertThat(resigned).isNotDone();

    assertHandOver();
    resigned.get();
    assertThat(wasInterrupted.get()).isTrue();
  }

  @Test
  void aResignedLeaderIsRenewedForOneMoreLeaseAndNoLonger() throws Exception {
    Duration ttl = SHORT.multipliedBy(2);
    lead(busy.ttl(ttl));
    long heldMs = holder().getHeldMs();
    Future<?> resigned = resignElsewhere();
    told.join();
    assertFails(LEASE_LOST, () -> term.join().renew(LONG));
    awaitHeldFor(ttl.plusMillis(heldMs + 500));
    assertThat(successor.isLeader()).isFalse();

    await().until(successor::isLeader);
    resigned.get();
    first.join().done().get();
  }

  @Test
  void aClosedClientWaitsForTheWork() {
    lead(busy);
    client.close();
    assertLockIsKept();
    assertHandOver();
    first.join().done().join();
  }

  @Test
  void aClosedClientRenewsNoResignedLeader() {
    lead(busy.ttl(SHORT.multipliedBy(2)));
    resignElsewhere();
    told.join();
    client.close();
    Holder atClose = holder();
    await()
        .until(
            () -> {
              Holder now = holder();
              if (now.getFencingToken() != atClose.getFencingToken()) {
                return true;
              }
              assertThat(endOf(now)).isLessThan(endOf(atClose) + 500);
              return false;
            });
    first.join().done().join();
  }

  @Test
  void aRevokedLeaderKeepsTheLockWhileItWorks() {
    lead(busy);
    other.forceRelease(name, term.join().fencingToken(), "test");
    assertFails(LEASE_LOST, () -> term.join().renew(LONG));
    assertLockIsKept();
    assertHandOver();
  }

  @Test
  void aCandidateStandsAgainOnlyWhenItsLastTermsWorkHasEnded() {
    lead(busy.ttl(SHORT));
    try (Warnings warnings = new Warnings(name)) {
      other.forceReleaseNow(name, term.join().fencingToken(), "test");
      warnings.await("callbacks still run");
    }
    successor.resign();
    await().during(Duration.ofMillis(500)).until(() -> holders() == 0);
    workMayEnd.complete(null);
    await().until(() -> terms.get() == 2);
  }

  @Test
  void releasingTheTermsLeaseWaitsForTheWorkAndKeepsItsCooldown() {
    lead(busy);
    assertThat(term.join().release(LONG)).isTrue();
    assertLockIsKept();
    assertThat(holder().getEnding()).isFalse();
    workMayEnd.complete(null);
    await().until(() -> holder().getEnding());
    first.join().resign();
  }

  @Test
  void anOnLostThatThrowsStillWaitsForTheWork() {
    IOException failure = new IOException();
    lead(
        busy.onLost(
            why -> {
              told.complete(why);
              throw failure;
            }));
    term.join().release();
    assertLockIsKept();
    assertHandOver();
    assertThatThrownBy(first.join().done()::join).cause().isSameAs(failure);
  }

  @Test
  void aCallbackOnTheLeaseIsWaitedForToo() {
    lead(
        busy.onElected(
            lease ->
                term.complete(
                    lease.onLost(
                        why -> {
                          first.join().resign();
                          workMayEnd.join();
                        }))));
    resignElsewhere();
    assertLockIsKept();
    assertHandOver();
  }

  @Test
  void anInterruptEndsTheWaitOfAWorkerThatResigns() {
    Thread worker = new Thread(() -> first.join().resign());
    lead(
        busy.onElected(term::complete)
            .onLost(
                why -> {
                  worker.interrupt();
                  worker.join();
                }));
    worker.start();
    await().until(successor::isLeader);
  }

  @Test
  void aThreadThatTheWorkStartedCanResign() {
    lead(
        busy.onElected(
            lease -> {
              term.complete(lease);
              workMayEnd.join();
              CompletableFuture.runAsync(first.join()::resign, task -> new Thread(task).start())
                  .join();
            }));
    assertHandOver();
  }

  @Test
  void noCallInsideOnElectedWaitsForTheTermOrFreesItsLock() throws Exception {
    CompletableFuture<Void> go = new CompletableFuture<>();
    CompletableFuture<Void> called = new CompletableFuture<>();
    lead(
        busy.onElected(
            lease -> {
              term.complete(lease);
              go.join();
              makeEveryCall(called).accept(null);
            }));
    go.complete(null);
    called.get();
    assertLockIsKept();
    assertHandOver();
  }

  @Test
  void noCallInsideOnLostWaitsForTheTermOrFreesItsLock() throws Exception {
    CompletableFuture<Void> called = new CompletableFuture<>();
    lead(busy.onElected(term::complete).onLost(makeEveryCall(called)));
    told.complete(null);
    resignElsewhere();
    called.get();
    assertLockIsKept();
    assertHandOver();
  }

  private Callback<Object> makeEveryCall(CompletableFuture<Void> called) {
    return news -> {
      try {
        assertThatIllegalStateException().isThrownBy(client.getLock(name)::lock);
        assertThat(client.getLock(name).tryLock()).isFalse();
        assertThat(client.election(name).leader()).isPresent();
        assertThat(term.join().release()).isTrue();
        term.join().close();
        first.join().resign();
        first.join().done().join();
        client.close();
        called.complete(null);
      } catch (Throwable e) {
        called.completeExceptionally(e);
      }
      workMayEnd.join();
    };
  }

  private void lead(CandidateOptions options) {
    first.complete(client.election(name).stand(options));
    term.join();
    successor = other.election(name).stand();
    awaitWaiters(1);
  }

  private Future<?> resignElsewhere() {
    return onAnotherThread(
        () -> {
          first.join().resign();
          return null;
        });
  }

  private void assertLockIsKept() {
    told.join();
    long fencingToken = term.join().fencingToken();
    await().during(Duration.ofMillis(500)).until(() -> holder().getFencingToken() == fencingToken);
    assertThat(term.join().isValid()).isFalse();
    assertThat(first.join().isLeader()).isFalse();
  }

  private void assertHandOver() {
    workMayEnd.complete(null);
    await().until(successor::isLeader);
  }

  private Holder holder() {
    return other.inspect(name).getHoldersList().stream()
        .findFirst()
        .orElse(Holder.getDefaultInstance());
  }

  private static long endOf(Holder holder) {
    return holder.getHeldMs() + holder.getRemainingMs();
  }
}
