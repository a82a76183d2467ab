package dev.fenceline.testing;

import static dev.fenceline.FencelineException.Code.BUSY;
import static dev.fenceline.FencelineException.Code.INVALID_ARGUMENT;
import static dev.fenceline.FencelineException.Code.LEASE_LOST;
import static dev.fenceline.v1.Mode.MODE_EXCLUSIVE;
import static dev.fenceline.v1.Mode.MODE_SEMAPHORE;
import static dev.fenceline.v1.Mode.MODE_SHARED;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.tuple;

import dev.fenceline.Candidacy;
import dev.fenceline.CandidateOptions;
import dev.fenceline.ClientBuilder;
import dev.fenceline.FencelineException;
import dev.fenceline.Leader;
import dev.fenceline.Lease;
import dev.fenceline.LockClient;
import dev.fenceline.LockOptions;
import dev.fenceline.testbed.GatewayTest;
import dev.fenceline.v1.Holder;
import dev.fenceline.v1.LockActivity;
import dev.fenceline.v1.LockInfo;
import dev.fenceline.v1.Waiter;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.Random;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.LinkedBlockingQueue;
import org.junit.jupiter.api.Nested;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Keeps the fake honest: whatever is asked of it here is asked of a real gateway too. */
class SameAsGatewayTest extends GatewayTest {
  private static final LockOptions SHARED = LockOptions.shared();
  private static final Duration BRIEF = Duration.ofMillis(300);

  private final ClientBuilder settings = FIRST.client().ttl(LONG).namePrefix(name + ":");

  @Nested
  class Real extends Scenarios {
    Real() {
      super(open(settings.build()));
    }
  }

  @Nested
  class Fake extends Scenarios {
    Fake() {
      super(open(new FakeLockClient(settings)));
    }
  }

  @ParameterizedTest
  @ValueSource(longs = {1, 2, 3})
  void randomCallsLeaveTheSameHoldersAndQueue(long seed) {
    List<String> expected = play(open(settings.build()), seed);
    assertThat(expected).anyMatch(state -> state.matches(".*,.*\\|.*,.*"));
    assertThat(play(open(new FakeLockClient(settings)), seed)).isEqualTo(expected);
  }

  /** Returns the lock's state after each step. */
  private static List<String> play(LockClient locks, long seed) {
    Random random = new Random(seed);
    List<LockOptions> modes =
        List.of(EXCLUSIVE, SHARED, SHARED, LockOptions.semaphore(2), LockOptions.semaphore(3));
    List<CompletableFuture<Lease>> calls = new ArrayList<>();
    List<String> states = new ArrayList<>();
    LockInfo lock = locks.inspect("a");
    for (int step = 0; step < 80; step++) {
      int move = random.nextInt(10);
      if (move < 6 || lock.getHolderCount() == 0) {
        LockOptions options = modes.get(random.nextInt(modes.size())).owner("" + calls.size());
        calls.add(
            locks.acquireAsync(
                "a", options.maxWaiters(6).waitUpTo(move == 0 ? Duration.ZERO : LONG)));
      } else if (move == 6 && lock.getWaiters() > 0) {
        String waiter = lock.getQueue(random.nextInt(lock.getWaiters())).getOwner();
        calls.get(Integer.parseInt(waiter)).cancel(false);
      } else {
        Holder holder = lock.getHolders(random.nextInt(lock.getHolderCount()));
        Lease lease = calls.get(Integer.parseInt(holder.getOwner())).join();
        if (move == 7 && holder.getMode() == MODE_EXCLUSIVE) {
          lease.downgrade();
        } else {
          lease.release();
        }
      }
      lock = await().until(() -> locks.inspect("a"), seen -> isAtRest(seen, calls));
      states.add(
          lock.getHoldersList().stream().map(each -> each.getOwner() + each.getMode()).toList()
              + "|"
              + lock.getQueueList().stream().map(Waiter::getOwner).toList());
    }
    return states;
  }

  /** Whether the lock's holders and waiters are just the calls that hold and wait. */
  private static boolean isAtRest(LockInfo lock, List<CompletableFuture<Lease>> calls) {
    return lock.getWaiters() == calls.stream().filter(call -> !call.isDone()).count()
        && lock.getHolderCount()
            == calls.stream()
                .filter(call -> call.isDone() && !call.isCompletedExceptionally())
                .filter(call -> call.join().isValid())
                .count();
  }

  abstract class Scenarios {
    private final LockClient locks;

    Scenarios(LockClient locks) {
      this.locks = locks;
    }

    @Test
    void waitersGetRisingTokensInTheirOrderAndATryDoesNotPassThem() throws Exception {
      Lease reader = locks.acquire("a", SHARED);
      var writer = queue(EXCLUSIVE.owner("writer"));
      assertThat(locks.tryAcquire("a", SHARED)).isEmpty();
      var lateReader = queue(SHARED.owner("late"));
      assertFails(BUSY, () -> locks.acquire("a", EXCLUSIVE.maxWaiters(2)));
      assertThat(locks.inspect("a").getQueueList())
          .extracting(Waiter::getOwner, Waiter::getMode)
          .containsExactly(tuple("writer", MODE_EXCLUSIVE), tuple("late", MODE_SHARED));

      assertThat(reader.release()).isTrue();
      assertThat(writer.get().fencingToken()).isGreaterThan(reader.fencingToken());
      assertThat(locks.inspect("a").getWaiters()).isOne();
      long written = writer.get().fencingToken();
      writer.get().downgrade();
      assertThat(lateReader.get().fencingToken()).isGreaterThan(written);
      assertThat(writer.get().fencingToken()).isGreaterThan(written);
    }

    @Test
    void aWaitThatEndsLetsThoseBehindItIn() throws Exception {
      locks.acquire("a", SHARED);
      var writer = queue(EXCLUSIVE.waitUpTo(SHORT));
      locks.acquire("a", SHARED);
      assertThat(writer.handle((lease, error) -> ((FencelineException) error).code()).get())
          .isEqualTo(BUSY);
    }

    @Test
    void aFixedLeaseRunsOutAndARenewedOneDoesNot() throws Exception {
      Lease renewed = locks.acquire("b", EXCLUSIVE.ttl(SHORT));
      Lease fixed = locks.acquire("a", EXCLUSIVE.ttl(SHORT).autoRenew(false));
      var loss = lossOf(fixed);
      Lease next = locks.acquire("a");
      assertThat(List.of(fixed.isValid(), fixed.release(), renewed.isValid(), next.isValid()))
          .containsExactly(false, false, true, true);
      assertThat(loss.get().code()).isEqualTo(LEASE_LOST);
      assertThat(locks.tryAcquire("b")).isEmpty();
    }

    @Test
    void aRenewalNeverShortensALease() throws Exception {
      Lease lease = locks.acquire("a", LockOptions.semaphore(3).owner("me").autoRenew(false));
      lease.renew(BRIEF);
      Holder holder = locks.inspect("a").getHolders(0);
      assertThat(holder.getRemainingMs()).isBetween(500_000, 600_000);
      assertThat(holder)
          .extracting(
              Holder::getOwner, Holder::getMode, Holder::getMaxHolders, Holder::getFencingToken)
          .containsExactly("me", MODE_SEMAPHORE, 3, lease.fencingToken());
    }

    @Test
    void aCooldownKeepsTheLockForItsTime() throws Exception {
      assertThat(locks.acquire("a").release(LONG)).isTrue();
      assertThat(locks.tryAcquire("a")).isEmpty();
      assertThat(locks.inspect("a").getHolders(0).getEnding()).isTrue();
      locks.acquire("b").release(BRIEF);
      assertThat(locks.acquire("b").isValid()).isTrue();
    }

    @Test
    void aRevokedLeaseBlocksOthersUntilItIsReleasedOrEnded() throws Exception {
      Lease lease = locks.acquire("a");
      assertThat(locks.forceRelease("a", lease.fencingToken() + 1, "").getReleased()).isFalse();
      assertThat(locks.forceRelease("a", lease.fencingToken(), "").getRemainingMs()).isPositive();
      assertFails(LEASE_LOST, () -> lease.renew(LONG));
      assertThat(locks.tryAcquire("a")).isEmpty();
      assertThat(lease.release()).isFalse();

      Lease next = locks.tryAcquire("a").orElseThrow();
      var waiter = queue(EXCLUSIVE);
      assertThat(locks.forceReleaseNow("a", next.fencingToken(), "").getRemainingMs()).isZero();
      assertThat(waiter.get().isValid()).isTrue();
      assertFails(LEASE_LOST, next::close);
    }

    @Test
    void severalPermitsComeTogetherOrNotAtAll() throws Exception {
      locks.getSemaphore("a", 4).acquire(3);
      assertThat(locks.getSemaphore("a", 4).tryAcquire(2)).isFalse();
      assertThat(locks.getSemaphore("a", 4).availablePermits()).isOne();
    }

    @Test
    void aWatchSeesHoldersComeAndGo() throws Exception {
      var states = new LinkedBlockingQueue<LockInfo>();
      open(locks.watch("a", states::add));
      assertThat(states.take().getHolderCount()).isZero();
      Lease lease = locks.acquire("a");
      assertThat(states.take().getHolders(0).getEnding()).isFalse();
      lease.release(SHORT);
      assertThat(states.take().getHolders(0).getEnding()).isTrue();
      assertThat(states.take().getHolderCount()).isZero();
    }

    @Test
    void theNextCandidateLeadsAfterAResignation() {
      Candidacy first = open(locks.election("a").stand(new CandidateOptions().owner("first")));
      await().until(first::isLeader);
      Candidacy second = open(locks.election("a").stand(new CandidateOptions().owner("second")));
      first.resign();
      await().until(second::isLeader);
      assertThat(locks.election("a").leader().map(Leader::owner)).isEqualTo(Optional.of("second"));
    }

    @Test
    void listAndTopNameTheLocksUnderAPrefix() throws Exception {
      locks.acquireAll(List.of("a:😀", "a:\uFF21", "a", "b"));
      locks.acquire("a:free").release();
      assertFails(BUSY, () -> locks.acquire("a", EXCLUSIVE.waitUpTo(BRIEF)));
      assertThat(locks.tryAcquire("a")).isEmpty();
      assertThat(locks.list("a"))
          .extracting(LockInfo::getName)
          .containsExactly("a", "a:\uFF21", "a:😀");
      assertThat(locks.top("a", 1).getLocks(0))
          .extracting(LockActivity::getName, LockActivity::getWaits, LockActivity::getRefusals)
          .containsExactly("a", 1, 2);
    }

    @Test
    void whatTheGatewayRefusesIsRefused() {
      assertFails(INVALID_ARGUMENT, () -> locks.acquire("\uFFFD"));
      assertFails(INVALID_ARGUMENT, () -> locks.forceRelease("a", 0, ""));
    }

    private CompletableFuture<Lease> queue(LockOptions options) {
      int before = locks.inspect("a").getWaiters();
      CompletableFuture<Lease> lease = locks.acquireAsync("a", options);
      await().until(() -> locks.inspect("a").getWaiters() > before);
      return lease;
    }
  }
}
