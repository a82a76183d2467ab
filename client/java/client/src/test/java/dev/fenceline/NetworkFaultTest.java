package dev.fenceline;

import static org.assertj.core.api.Assertions.assertThat;

import dev.fenceline.testbed.Gateway;
import dev.fenceline.testbed.GatewayTest;
import dev.fenceline.testbed.Proxy;
import dev.fenceline.v1.Mode;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.stream.IntStream;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

/** A client of both gateways, each behind a link that fails. The one in use is the name's home. */
class NetworkFaultTest extends GatewayTest {
  private LockClient faulty;
  private Proxy inUse;
  private Proxy spare;

  @BeforeEach
  void connect() throws Exception {
    do {
      inUse = open(new Proxy(FIRST));
      spare = open(new Proxy(SECOND));
    } while (HomesTest.ranked(name, List.of(inUse, spare), Proxy::address).get(0) != inUse);
    faulty = open(Gateway.clientOf(inUse.address(), spare.address()).ttl(LONG));
    spare.cut();
    faulty.acquire(name).release();
    spare.heal();
  }

  @Test
  void aDowngradeWhoseReplyIsLostIsRepeatedAndKeepsTheLease() throws Exception {
    Lease lease = faulty.acquire(name);
    inUse.replies.hold();
    var downgraded = lease.downgradeAsync();
    await().until(() -> other.inspect(name).getHolders(0).getMode() == Mode.MODE_SHARED);
    inUse.cut();

    downgraded.get();
    lease.renew(LONG);
    assertThat(other.inspect(name).getHolders(0).getFencingToken()).isEqualTo(lease.fencingToken());
  }

  @Test
  void aDowngradeThatIsGivenUpOnReleasesNothingAndIsFinishedLater() throws Exception {
    LockClient impatient = open(Gateway.clientOf(inUse.address()).retryFor(Duration.ofSeconds(2)));
    Lease lease = impatient.acquire(name, EXCLUSIVE.ttl(LONG));
    inUse.replies.hold();
    var downgraded = lease.downgradeAsync();
    await().until(() -> other.inspect(name).getHolders(0).getMode() == Mode.MODE_SHARED);
    inUse.cut();
    await().until(downgraded::isCompletedExceptionally);
    inUse.heal();

    await()
        .until(() -> other.inspect(name).getHolders(0).getFencingToken() == lease.fencingToken());
    assertThat(lease.release()).isTrue();
  }

  @Test
  void aGrantThatArrivesAfterItsLeaseEndedIsNotHandedOut() throws Exception {
    inUse.replies.hold();
    var acquired = faulty.acquireAsync(name, EXCLUSIVE.ttl(SHORT));
    awaitHolders(1);
    Lease between = other.acquire(name);
    inUse.heal();
    awaitWaiters(1);
    assertThat(acquired).isNotDone();

    between.release();
    assertThat(acquired.get().fencingToken()).isGreaterThan(between.fencingToken());
  }

  @Test
  void anIdleHolderKeepsTryingToConnectBeforeItNeedsTo() throws Exception {
    faulty.acquire(name, EXCLUSIVE.autoRenew(false));
    spare.cut();
    inUse.cut();
    awaitHeldFor(Duration.ofSeconds(1));
    spare.heal();
    await().until(spare::isConnected);
  }

  @Test
  void renewalsThatFellDueInAnOutageDoNotHoldUpOtherCalls() throws Exception {
    int leases = 8 * Watchdog.MAX_RENEWALS_IN_FLIGHT;
    var acquired =
        IntStream.range(0, leases)
            .mapToObj(i -> faulty.acquireAsync(name + i, EXCLUSIVE.autoRenew(false)))
            .toList();
    acquired.forEach(CompletableFuture::join);
    double before = SECOND.metric("fenceline_renewals_total");
    spare.cut();
    inUse.cut();
    // This makes each renewal due now.
    faulty.context.transport.loop.execute(
        () ->
            acquired.forEach(
                lease -> lease.join().renewer().keepRenewed(2 * faulty.context.ttlMs)));
    await()
        .until(() -> !faulty.context.transport.loop.submit(faulty.context.watchdog::hasRoom).get());
    // The loop stops at the grant, so the gateway's count shows what was sent ahead of it.
    var renewedFirst =
        faulty
            .acquirer
            .startAsync(name, EXCLUSIVE, 0)
            .thenApply(lease -> SECOND.metric("fenceline_renewals_total") - before);
    spare.heal();

    assertThat(renewedFirst.get()).isLessThan(leases / 2.0);
    await().until(() -> SECOND.metric("fenceline_renewals_total") >= before + leases);
  }
}
