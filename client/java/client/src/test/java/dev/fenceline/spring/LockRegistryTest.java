package dev.fenceline.spring;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.fenceline.Lease;
import dev.fenceline.LockClient;
import dev.fenceline.testbed.GatewayTest;
import java.lang.ref.WeakReference;
import java.time.Duration;
import java.util.ConcurrentModificationException;
import java.util.List;
import java.util.concurrent.TimeoutException;
import org.junit.jupiter.api.Test;
import org.springframework.context.annotation.AnnotationConfigApplicationContext;
import org.springframework.context.annotation.Configuration;
import org.springframework.dao.CannotAcquireLockException;
import org.springframework.integration.channel.QueueChannel;
import org.springframework.integration.config.EnableIntegration;
import org.springframework.integration.dsl.IntegrationFlow;
import org.springframework.integration.leader.DefaultCandidate;
import org.springframework.integration.support.MessageBuilder;
import org.springframework.integration.support.leader.LockRegistryLeaderInitiator;
import org.springframework.integration.util.UUIDConverter;
import org.springframework.messaging.MessageChannel;

class LockRegistryTest extends GatewayTest {
  @Configuration
  @EnableIntegration
  static class Application {}

  private final FencelineLockRegistry registry = new FencelineLockRegistry(client);

  @Test
  void executeLockedHoldsTheLockOrTimesOut() throws Exception {
    assertThat(registry.<Integer, RuntimeException>executeLocked(name, this::holders)).isOne();
    other.tryAcquire(name).orElseThrow();
    assertThatThrownBy(() -> registry.executeLocked(name, Duration.ofMillis(50), this::holders))
        .isInstanceOf(TimeoutException.class);
  }

  @Test
  void aLockWithATimeToLiveEndsByItself() throws Exception {
    assertThat(registry.obtain(name).tryLock(LONG, SHORT)).isTrue();
    assertThat(holders()).isOne();
    awaitHolders(0);
  }

  @Test
  void aKeyHasOneLockObjectForAsLongAsItIsInUse() {
    RegistryLock lock = registry.obtain(name);
    WeakReference<RegistryLock> unused = new WeakReference<>(registry.obtain(name + "unused"));
    await()
        .until(
            () -> {
              System.gc();
              return unused.get() == null;
            });
    assertThat(registry.obtain(new String(name))).isSameAs(lock);
  }

  @Test
  void itThrowsWhatSpringIntegrationsRedisRegistryThrows() {
    RegistryLock lock = registry.obtain(name);
    assertThatThrownBy(lock::unlock).isInstanceOf(IllegalStateException.class);
    lock.lock(Duration.ofMillis(200));
    awaitHolders(0);
    assertThatThrownBy(lock::unlock).isInstanceOf(ConcurrentModificationException.class);
    client.close();
    assertThatThrownBy(lock::lock).isInstanceOf(CannotAcquireLockException.class);
    assertThatThrownBy(lock::tryLock).isInstanceOf(CannotAcquireLockException.class);
  }

  @Test
  void refusesAKeyThatIsNoStringAndATimeToLiveOfNothing() {
    assertThatIllegalArgumentException().isThrownBy(() -> registry.obtain(new Object()));
    assertThatIllegalArgumentException()
        .isThrownBy(() -> registry.obtain(name).lock(Duration.ZERO));
  }

  @Test
  void anAggregatorWaitsForItsGroupsLock() throws Exception {
    QueueChannel orders = new QueueChannel();
    var context = open(new AnnotationConfigApplicationContext());
    context.register(Application.class);
    context.registerBean(
        IntegrationFlow.class,
        () ->
            IntegrationFlow.from("items")
                .aggregate(spec -> spec.lockRegistry(new FencelineLockRegistry(client, name)))
                .channel(orders)
                .get());
    context.refresh();
    MessageChannel items = context.getBean("items", MessageChannel.class);
    String group = name + UUIDConverter.getUUID("order");

    items.send(MessageBuilder.withPayload("phone").pushSequenceDetails("order", 1, 2).build());
    Lease elsewhere = other.acquire(group);
    onAnotherThread(
        () ->
            items.send(
                MessageBuilder.withPayload("case").pushSequenceDetails("order", 2, 2).build()));
    await().until(() -> other.inspect(group).getWaiters() == 1);
    assertThat(orders.getQueueSize()).isZero();

    elsewhere.release();
    assertThat(orders.receive().getPayload()).isEqualTo(List.of("phone", "case"));
  }

  @Test
  void leadershipPassesOnWhenTheLeadersLeaseIsRevoked() {
    double before = FIRST.longLivedAcquires();
    var first = candidate(open(FIRST.client().ttl(SHORT)));
    await().until(first.getContext()::isLeader);
    assertThat(FIRST.longLivedAcquires()).isGreaterThan(before);
    var second = candidate(other);
    awaitWaiters(1);
    assertThat(second.getContext().isLeader()).isFalse();

    other.forceRelease(name, other.inspect(name).getHolders(0).getFencingToken(), "test");
    await().until(second.getContext()::isLeader);
    await().until(() -> !first.getContext().isLeader());
    second.stop();
    await().until(first.getContext()::isLeader);
  }

  @Test
  void aLoneLeaderWhoseLeaseEndedIsToldAndTakesTheLockAgain() {
    var leader = candidate(open(FIRST.client().ttl(SHORT)));
    await().until(leader.getContext()::isLeader);
    long first = other.inspect(name).getHolders(0).getFencingToken();
    other.forceReleaseNow(name, first, "test");

    await().ignoreExceptions().until(() -> other.inspect(name).getHolders(0).getHeldMs() > 500);
    assertThat(leader.getContext().isLeader()).isTrue();
  }

  private LockRegistryLeaderInitiator candidate(LockClient locks) {
    var initiator =
        new LockRegistryLeaderInitiator(
            new FencelineLockRegistry(locks).longLived(), new DefaultCandidate("" + locks, name));
    initiator.setHeartBeatMillis(100);
    initiator.start();
    open(initiator::stop);
    return initiator;
  }
}
