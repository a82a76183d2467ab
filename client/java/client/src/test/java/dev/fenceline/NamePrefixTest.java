package dev.fenceline;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;

import dev.fenceline.shedlock.FencelineLockProvider;
import dev.fenceline.spring.FencelineLockRegistry;
import dev.fenceline.testbed.GatewayTest;
import dev.fenceline.v1.LockActivity;
import dev.fenceline.v1.LockInfo;
import java.time.Duration;
import java.time.Instant;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.LinkedBlockingQueue;
import net.javacrumbs.shedlock.core.LockConfiguration;
import org.junit.jupiter.api.Test;

class NamePrefixTest extends GatewayTest {
  private final String prefix = name + ":商店:";
  private final CompletableFuture<String> heard = new CompletableFuture<>();
  private final LockClient shop =
      open(
          FIRST
              .client()
              .namePrefix(prefix + " \r\n")
              .listener(
                  new LockListener() {
                    @Override
                    public void acquired(String name, Duration waited) {
                      heard.complete(name);
                    }
                  }));

  @Test
  void everyKindOfLockIsUnderIt() throws Exception {
    shop.acquireAll(List.of("a", "b"));
    shop.getLock("c").lock();
    shop.getSemaphore("d", 2).acquire();
    open(shop.election("e").stand());
    new FencelineLockProvider(shop, "job:")
        .lock(new LockConfiguration(Instant.now(), "f", LONG, Duration.ZERO));
    new FencelineLockRegistry(shop, "key:").obtain("g").lock();
    await().until(() -> shop.election("e").leader().isPresent());

    List<String> names = List.of("a", "b", "c", "d", "e", "job:f", "key:g");
    assertThat(shop.list("")).extracting(LockInfo::getName).isEqualTo(names);
    assertThat(other.list(name))
        .extracting(LockInfo::getName)
        .isEqualTo(names.stream().map(prefix::concat).toList());
  }

  @Test
  void namesComeBackAsTheyWereGiven() throws Exception {
    other.acquire(name);
    Lease lease = shop.acquire(name);
    lease.renew(LONG);
    lease.downgrade();
    assertThat(List.of(lease.name(), heard.get(), shop.inspect(name).getName())).containsOnly(name);
    assertThat(shop.tryAcquire(name)).isEmpty();
    assertThat(shop.top().getLocksList()).extracting(LockActivity::getName).containsExactly(name);

    var states = new LinkedBlockingQueue<LockInfo>();
    open(shop.watch(name, states::add));
    assertThat(states.take().getName()).isEqualTo(name);
    assertThat(shop.forceRelease(name, lease.fencingToken(), "test").getReleased()).isTrue();
    assertThat(states.take().getHolders(0).getEnding()).isTrue();
    lease.release();
    assertThat(other.list(name)).extracting(LockInfo::getName).containsExactly(name);
  }

  @Test
  void aNameThatIsTooLongWithItIsRefusedBeforeItIsSent() {
    String longest = "x".repeat(512);
    List<Runnable> calls =
        List.of(
            () -> shop.acquireAsync(longest),
            () -> shop.getLock(longest).lock(),
            () -> shop.inspect(longest),
            () -> FIRST.client().namePrefix(longest));
    for (Runnable call : calls) {
      assertThatIllegalArgumentException().isThrownBy(call::run).withMessageContaining("prefix");
    }
  }
}
