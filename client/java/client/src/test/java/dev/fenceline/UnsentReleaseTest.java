package dev.fenceline;

import static dev.fenceline.FencelineException.Code.UNAUTHENTICATED;
import static dev.fenceline.FencelineException.Code.UNAVAILABLE;
import static org.assertj.core.api.Assertions.assertThat;

import dev.fenceline.testbed.Child;
import dev.fenceline.testbed.Gateway;
import dev.fenceline.testbed.GatewayTest;
import dev.fenceline.testbed.Proxy;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.stream.IntStream;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

/** Outages that last longer than the retry time. */
class UnsentReleaseTest extends GatewayTest {
  private static final Duration RETRY_TIME = Duration.ofSeconds(1);

  private Proxy link;
  private LockClient cutOff;

  @BeforeEach
  void connect() throws Exception {
    link = open(new Proxy(FIRST));
    cutOff = open(Gateway.clientOf(link.address()).retryFor(RETRY_TIME).ttl(LONG));
  }

  @Test
  void everyFailedReleaseGetsThroughAfterSeveralRetryTimes() throws Exception {
    List<Lease> leases =
        IntStream.range(0, 3 * UnsentReleases.MAX_IN_FLIGHT)
            .mapToObj(i -> cutOff.acquireAsync(name + i).join())
            .toList();
    Lease lease = cutOff.acquire(name);
    link.cut();
    var releases = leases.stream().map(Lease::releaseAsync).toList();
    assertFails(UNAVAILABLE, lease::release);
    await().until(() -> releases.stream().allMatch(CompletableFuture::isCompletedExceptionally));
    waitOutTheRetryTime();
    assertThat(other.list(name)).hasSize(leases.size() + 1);

    link.heal();
    await().until(() -> other.list(name), List::isEmpty);
    await().until(cutOff.context.unsentReleases::size, size -> size == 0);
  }

  @Test
  void aLateReleaseSetsOnlyWhatIsLeftOfItsCooldown() throws Exception {
    Lease lease = cutOff.acquire(name);
    Lease over = cutOff.acquire(name + ":over");
    link.cut();
    over.releaseAsync(RETRY_TIME);
    assertFails(UNAVAILABLE, () -> lease.release(Duration.ofSeconds(100)));
    waitOutTheRetryTime();

    link.heal();
    await().until(() -> other.inspect(name).getHolders(0).getEnding());
    assertThat(other.inspect(name).getHolders(0).getRemainingMs()).isBetween(70_000, 98_500);
    await().until(() -> other.list(over.name()), List::isEmpty);
  }

  @Test
  void aReleaseGoesOnAfterTheClose() throws Exception {
    Lease lease = cutOff.acquire(name);
    link.cut();
    cutOff.close();
    assertFails(UNAVAILABLE, lease::release);

    link.heal();
    awaitHolders(0);
    await().until(cutOff.context.transport.loop::isTerminated);
  }

  @Test
  void aGrantThatNeverArrivedIsReleasedAfterALongOutage() throws Exception {
    cutOff.inspect(name);
    link.replies.hold();
    var acquired = cutOff.acquireAsync(name);
    awaitHolders(1);
    link.cut();
    await().until(acquired::isCompletedExceptionally);
    waitOutTheRetryTime();
    waitOutTheRetryTime();

    link.heal();
    awaitHolders(0);
  }

  @Test
  void aRenewalThatGotNoAnswerMayHaveMadeTheLeaseLonger() throws Exception {
    Lease lease = cutOff.acquire(name, EXCLUSIVE.ttl(SHORT.multipliedBy(2)).autoRenew(false));
    link.replies.hold();
    lease.renewAsync(LONG);
    await().until(() -> other.inspect(name).getHolders(0).getRemainingMs() > 60_000);
    link.cut();
    assertThat(lease.renewer().endsBy() - Clock.now()).isGreaterThan(LONG.toNanos() / 2);
  }

  @Test
  void aReleaseWhoseTokenWasRefusedIsSentAgain() throws Exception {
    String token = "a-token-for-the-checkout";
    String line = "checkout %s lock *\n";
    Path tokens = Files.writeString(Child.scratchFolder().resolve("tokens"), line.formatted(token));
    Gateway guarded = open(new Gateway(REDIS, "--tokens-file=" + tokens));
    LockClient refused = open(guarded.client().token(token).retryFor(RETRY_TIME).ttl(LONG));
    Lease lease = refused.acquire(name, EXCLUSIVE.autoRenew(false));
    Files.writeString(tokens, line.formatted("a-token-for-somebody-else"));
    await().untilAsserted(() -> assertFails(UNAUTHENTICATED, () -> refused.inspect(name)));
    assertFails(UNAUTHENTICATED, lease::release);

    Files.writeString(tokens, line.formatted(token));
    awaitHolders(0);
  }

  @Test
  void itStopsOnceTheLeaseHasEndedByItself() throws Exception {
    Lease lease = cutOff.acquire(name, EXCLUSIVE.ttl(SHORT));
    link.cut();
    lease.releaseAsync();
    await().until(cutOff.context.unsentReleases::size, size -> size == 1);
    await().until(cutOff.context.unsentReleases::size, size -> size == 0);
  }

  private void waitOutTheRetryTime() {
    assertFails(UNAVAILABLE, () -> cutOff.inspect(name));
  }
}
