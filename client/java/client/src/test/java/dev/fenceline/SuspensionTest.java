package dev.fenceline;

import static org.assertj.core.api.Assertions.assertThat;

import dev.fenceline.testbed.Gateway;
import dev.fenceline.testbed.GatewayTest;
import dev.fenceline.testbed.Proxy;
import java.time.Duration;
import java.util.concurrent.CompletableFuture;
import java.util.function.LongSupplier;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;

/** To a process, a suspension is a jump of the wall clock, in which its leases may have ended. */
class SuspensionTest extends GatewayTest {
  private static final Duration HOUR = Duration.ofHours(1);

  private final LongSupplier realClock = Suspension.wallMillis;

  @AfterEach
  void restoreTheClock() {
    Suspension.wallMillis = realClock;
    Suspension.total();
  }

  @Test
  void aLeaderThatSleptThroughItsLeaseDoesNotLead() {
    CompletableFuture<Lease> term = new CompletableFuture<>();
    Candidacy candidacy =
        client.election(name).stand(new CandidateOptions().onElected(term::complete));
    long fencingToken = term.join().fencingToken();
    other.election(name).stand();
    awaitWaiters(1);
    other.forceReleaseNow(name, fencingToken, "it would have run out");
    setClockAhead(HOUR);
    assertThat(candidacy.isLeader()).isFalse();
  }

  @Test
  void aHolderThatWakesWithNoNetworkIsToldUnasked() throws Exception {
    Proxy proxy = open(new Proxy(FIRST));
    LockClient locks = open(Gateway.clientOf(proxy.address()));
    Lease lease = locks.acquire(name, EXCLUSIVE.ttl(LONG));
    proxy.hang();
    setClockAhead(HOUR);
    assertThat(lossOf(lease).get()).hasMessageContaining("suspended");
    setClockAhead(Duration.ZERO);
    proxy.heal();
    assertThat(lease.isValid()).isFalse();
  }

  @Test
  void aShortSuspensionUsesUpItsPartOfALease() throws Exception {
    Proxy proxy = open(new Proxy(FIRST));
    Lease lease = open(Gateway.clientOf(proxy.address())).acquire(name, EXCLUSIVE.ttl(LONG));
    proxy.hang();
    // An earlier step back must not hide it.
    setClockAhead(HOUR.negated());
    assertThat(lease.remaining()).isLessThan(LONG);
    setClockAhead(LONG.dividedBy(2).minus(HOUR));
    assertThat(lease.remaining()).isPositive().isLessThan(LONG.dividedBy(2));
  }

  @Test
  void aStepOfTheClockLosesNoLeaseAndNoWait() throws Exception {
    Lease renewed = client.acquire(name);
    Lease fixed = client.acquire(name + ":fixed", EXCLUSIVE.autoRenew(false));
    var waiter = other.acquireAsync(name);
    awaitWaiters(1);
    setClockAhead(HOUR);

    assertThat(renewed.isValid()).isTrue();
    assertThat(fixed.remaining()).isBetween(LONG.dividedBy(2), LONG);
    assertThat(renewed.release()).isTrue();
    assertThat(waiter.get().isValid()).isTrue();
  }

  private void setClockAhead(Duration lead) {
    Suspension.wallMillis = () -> realClock.getAsLong() + lead.toMillis();
  }
}
