package dev.fenceline;

import static java.util.concurrent.TimeUnit.MILLISECONDS;
import static org.assertj.core.api.Assertions.assertThat;

import dev.fenceline.testbed.GatewayTest;
import dev.fenceline.v1.Holder;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.Future;
import org.junit.jupiter.api.Test;

/** The wait for a later name uses up none of a group's time. */
class GroupTimeTest extends GatewayTest {
  private static final Duration TTL = SHORT.multipliedBy(2);

  private static final Duration WAIT = TTL.plusMillis(500);

  private final String later = name + ":later";
  private final List<String> names = List.of(name, later);

  @Test
  void aFixedTimeStartsWhenAllHaveCome() throws Exception {
    LockOptions fixed = EXCLUSIVE.ttl(TTL).autoRenew(false);
    LeaseGroup group = afterALongWait(() -> client.acquireAll(names, fixed));
    assertThat(group.isValid()).isTrue();
    assertFirstLeaseIsFresh();
    await().until(() -> other.list(name).isEmpty());
  }

  @Test
  void soDoesAMaxHold() throws Exception {
    LeaseGroup group = afterALongWait(() -> client.acquireAll(names, EXCLUSIVE.maxHold(SHORT)));
    assertThat(group.isValid()).isTrue();
    await().until(() -> other.list(name).isEmpty());
  }

  @Test
  void aMultiLockKeepsANameThatItsThreadHeldAlready() throws Exception {
    afterALongWait(
        () -> {
          client.getLock(name).lock(TTL.toMillis(), MILLISECONDS);
          client.getMultiLock(names).lock(TTL.toMillis(), MILLISECONDS);
          return null;
        });
    assertFirstLeaseIsFresh();
  }

  @Test
  void aGroupThatComesAtOnceNeedsNoRenewal() throws Exception {
    client.acquire(name).release();
    double before = FIRST.metric("fenceline_renewals_total");
    for (int i = 0; i < 20; i++) {
      client.acquireAll(names, EXCLUSIVE.autoRenew(false)).release();
    }
    assertThat(FIRST.metric("fenceline_renewals_total") - before).isLessThan(10);
  }

  private void assertFirstLeaseIsFresh() {
    Holder first = other.inspect(name).getHolders(0);
    assertThat(first.getHeldMs() + first.getRemainingMs())
        .isGreaterThanOrEqualTo(WAIT.plus(TTL).toMillis());
  }

  private <T> T afterALongWait(Callable<T> take) throws Exception {
    Lease inTheWay = other.acquire(later);
    Future<T> taken = onAnotherThread(take);
    awaitHolders(1);
    awaitHeldFor(WAIT);
    inTheWay.release();
    return taken.get();
  }
}
