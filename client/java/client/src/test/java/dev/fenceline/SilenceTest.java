package dev.fenceline;

import static dev.fenceline.FencelineException.Code.UNAUTHENTICATED;
import static dev.fenceline.FencelineException.Code.UNAVAILABLE;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.fenceline.testbed.Child;
import dev.fenceline.testbed.Gateway;
import dev.fenceline.testbed.GatewayTest;
import dev.fenceline.testbed.Proxy;
import dev.fenceline.testbed.Redis;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import org.junit.jupiter.api.Test;

/** What fails in the background says why. */
class SilenceTest extends GatewayTest {
  private final Warnings warnings = open(new Warnings(name));

  @Test
  void aCandidateAndAWatchWithNoGatewaySaySoOnce() throws Exception {
    Proxy proxy = open(new Proxy(FIRST));
    LockClient cutOff = open(Gateway.clientOf(proxy.address()).retryFor(Duration.ofSeconds(1)));
    Watch watch = cutOff.watch(name, lock -> {});
    proxy.cut();
    Candidacy candidacy = cutOff.election(name).stand();
    warnings.await("the candidate");
    warnings.await("the watch");
    for (int i = 0; i < 2; i++) {
      assertFails(UNAVAILABLE, () -> cutOff.inspect(name));
    }
    assertThat(warnings.with("")).hasSize(2).allMatch(line -> line.contains(proxy.address()));

    watch.close();
    candidacy.resign();
    watch.done().join();
    candidacy.done().join();
  }

  @Test
  void soDoThoseWhoseGatewayHasNoRedis() {
    Redis redis = open(new Redis());
    LockClient locks = open(open(new Gateway(redis)).client());
    locks.watch(name, lock -> {});
    redis.close();
    locks.election(name).stand();
    warnings.await("the candidate");
    warnings.await("the watch");
    assertThat(warnings.with("Redis")).hasSize(2);
  }

  @Test
  void aRefusedTokenEndsOnlyACandidateThatWasNeverAccepted() throws Exception {
    String token = "a-token-for-the-scheduler";
    String line = "scheduler %s lock *\n";
    Path tokens = Files.writeString(Child.scratchFolder().resolve("tokens"), line.formatted(token));
    Gateway guarded = open(new Gateway(REDIS, "--tokens-file=" + tokens));
    Lease inTheWay = other.acquire(name);
    Candidacy accepted = open(guarded.client().token(token)).election(name).stand();
    awaitWaiters(1);

    Files.writeString(tokens, line.formatted("a-token-for-somebody-else"));
    warnings.await("keeps trying");
    Candidacy refused = open(guarded.client().token(token)).election(name).stand();
    assertFails(UNAUTHENTICATED, () -> Futures.join(refused.done()));
    warnings.await("has ended");

    Files.writeString(tokens, line.formatted(token));
    inTheWay.release();
    await().until(accepted::isLeader);
  }

  @Test
  void aLossHasTheLastFailureAsItsCause() throws Exception {
    Proxy proxy = open(new Proxy(FIRST));
    Lease lease =
        open(Gateway.clientOf(proxy.address())).acquire(name, EXCLUSIVE.ttl(SHORT.multipliedBy(2)));
    proxy.cut();

    FencelineException loss = lossOf(lease).get();
    assertFails(
        UNAVAILABLE,
        () -> {
          throw loss.getCause();
        });
    assertThat(loss).hasMessageContaining(loss.getCause().getMessage());
    assertThat(loss).hasMessageContaining(proxy.address());
    assertThatThrownBy(lease::checkValid).cause().isSameAs(loss.getCause());
    assertThatThrownBy(lease::close).cause().isSameAs(loss.getCause());
  }
}
