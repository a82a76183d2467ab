package dev.fenceline;

import static org.assertj.core.api.Assertions.assertThat;

import dev.fenceline.testbed.Gateway;
import dev.fenceline.testbed.GatewayTest;
import dev.fenceline.testbed.Proxy;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Comparator;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.function.Function;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** One name, one gateway. */
class HomesTest extends GatewayTest {
  /** Sorts gateways so that the name's home comes first. Each address is {@code IP:port}. */
  static <T> List<T> ranked(String name, List<T> gateways, Function<T, String> addressOf) {
    Function<T, Long> score =
        gateway -> {
          Address address = Address.parseAll(addressOf.apply(gateway)).get(0);
          int seed = Homes.seedOf(new InetSocketAddress(address.host(), address.port()));
          return Homes.score(Homes.hashOf(name), seed);
        };
    return gateways.stream().sorted(Comparator.comparing(score).reversed()).toList();
  }

  @Test
  void theHomesAreThoseThatTheOtherLanguagesClientsChoose() {
    List<Integer> ports = List.of(50051, 50052, 50053);
    assertThat(
            IntStream.rangeClosed(1, 6)
                .mapToObj(i -> ranked("stock:" + i, ports, port -> "127.0.0.1:" + port).get(0)))
        .containsExactly(50052, 50051, 50051, 50052, 50053, 50051);
  }

  @Test
  void theWaitersOfSeveralClientsMeetAtTheHomeOfTheNameOnTheWire() throws Exception {
    List<Gateway> gateways = ranked(name, List.of(FIRST, SECOND), Gateway::address);
    Gateway home = gateways.get(0);
    Gateway away = gateways.get(1);
    Lease held = other.acquire(name);
    List<CompletableFuture<Long>> served = new ArrayList<>();
    for (int i = 0; i < 8; i++) {
      String prefix = name.substring(0, i);
      LockClient waiter =
          open(Gateway.clientOf(FIRST.address(), SECOND.address()).namePrefix(prefix));
      awaitUsing(home, waiter, name.substring(i));
      served.add(queueUp(waiter, name.substring(i)));
      awaitWaiters(i + 1);
    }
    assertThat(home.metric("fenceline_waiters")).isEqualTo(8);

    double before = releasesAt(away);
    held.release();
    assertThat(served.stream().map(CompletableFuture::join).toList()).isSorted();
    awaitHolders(0);
    assertThat(releasesAt(away) - before).isEqualTo(away == SECOND ? 1 : 0);
  }

  @ParameterizedTest
  @ValueSource(strings = {"killed", "frozen", "drained"})
  void aHomeThatFailsCostsNoLeaseOrPlaceAndIsUsedAgain(String fault) throws Exception {
    Gateway home = open(new Gateway(REDIS));
    String lock = nameAt(home.address(), FIRST.address());
    LockClient both = open(Gateway.clientOf(home.address(), FIRST.address()).ttl(LONG));
    awaitUsing(home, both, lock);
    Lease held = both.acquire(lock, EXCLUSIVE.ttl(Duration.ofSeconds(6)));
    // Every other waiter is on a gateway that stays, and would pass one that lost its place.
    List<CompletableFuture<Long>> served = new ArrayList<>();
    for (int i = 1; i <= 4; i++) {
      int waiters = i;
      served.add(queueUp(i % 2 == 1 ? both : other, lock));
      await().until(() -> other.inspect(lock).getWaiters() == waiters);
    }
    assertThat(home.metric("fenceline_waiters")).isEqualTo(2);

    switch (fault) {
      case "killed" -> home.close();
      case "frozen" -> home.freeze();
      default -> home.drain();
    }
    // This outlasts both a place and the lease, if they are not kept.
    int heldMs = (int) other.inspect(lock).getHolders(0).getHeldMs();
    await().until(() -> other.inspect(lock).getHolders(0).getHeldMs() > heldMs + 6_000);
    assertThat(held.release()).isTrue();
    assertThat(served.stream().map(CompletableFuture::join).toList()).isSorted();

    if (fault.equals("frozen")) {
      home.thaw();
    } else {
      home.start();
    }
    awaitUsing(home, both, lock);
  }

  @Test
  void aHomeWithoutRedisGetsNoCallUntilItHasRedisAgain() throws Exception {
    Proxy toRedis = open(new Proxy(REDIS.url().replaceAll(".*//|/.*", "")));
    Gateway home = open(new Gateway("redis://" + toRedis.address()));
    String lock = nameAt(home.address(), FIRST.address());
    LockClient both = open(Gateway.clientOf(home.address(), FIRST.address()));
    awaitUsing(home, both, lock);
    toRedis.cut();
    awaitUsing(FIRST, both, lock);

    double asked = home.metric("fenceline_acquires_total");
    for (long end = Clock.now() + 3 * Clock.SECOND; Clock.now() < end; ) {
      awaitUsing(FIRST, both, lock);
    }
    assertThat(home.metric("fenceline_acquires_total")).isEqualTo(asked);
    toRedis.heal();
    awaitUsing(home, both, lock);
  }

  @Test
  void aHomeThatNeverAnswersIsSkipped() throws Exception {
    Proxy home = open(new Proxy(FIRST));
    home.hang();
    LockClient both = open(Gateway.clientOf(home.address(), SECOND.address()));
    assertThat(both.acquire(nameAt(home.address(), SECOND.address())).release()).isTrue();
  }

  @Test
  void aHomeCarriesMoreThanOneStreamHolds() throws Exception {
    String lock = nameAt(FIRST.address(), SECOND.address());
    LockClient both = open(Gateway.clientOf(FIRST.address(), SECOND.address()));
    awaitUsing(FIRST, both, lock);
    other.acquire(lock);
    LockOptions bulky = EXCLUSIVE.owner("x".repeat(200)).waitUpTo(Duration.ZERO);
    var refused = IntStream.range(0, 3_000).mapToObj(i -> both.acquireAsync(lock, bulky)).toList();
    refused.forEach(call -> assertFails(FencelineException.Code.BUSY, () -> Futures.join(call)));
    awaitUsing(FIRST, both, lock);
  }

  @Test
  void theAddressesOfOneDnsNameAreHomesAsTheyComeAndGo() throws Exception {
    Gateway first = open(new Gateway(REDIS));
    Gateway second = open(first.twinAt("127.0.0.2"));
    Gateway third = open(first.twinAt("127.0.0.3"));
    List<InetAddress> record = Collections.synchronizedList(new ArrayList<>());
    record.add(InetAddress.getByName("127.0.0.1"));
    record.add(InetAddress.getByName("127.0.0.2"));
    ClientBuilder settings =
        Gateway.clientOf(first.address().replace("127.0.0.1", "gateways.invalid"));
    LockClient named =
        open(
            new LockClient(
                settings, settings.connector(host -> record.toArray(new InetAddress[0]))));
    awaitUsing(first, named, nameAt(first.address(), second.address()));
    String lock = nameAt(second.address(), first.address());
    awaitUsing(second, named, lock);
    Lease held = other.acquire(lock);
    var waiting = queueUp(named, lock);
    await().until(() -> second.metric("fenceline_waiters") == 1);

    record.set(1, InetAddress.getByName("127.0.0.3"));
    awaitUsing(third, named, nameAt(third.address(), first.address()));
    assertThat(second.metric("fenceline_waiters")).isOne();
    held.release();
    assertThat(waiting.get()).isGreaterThan(held.fencingToken());
  }

  private String nameAt(String home, String away) {
    return IntStream.iterate(0, i -> i + 1)
        .mapToObj(i -> name + ":" + i)
        .filter(each -> ranked(each, List.of(home, away), address -> address).get(0).equals(home))
        .findFirst()
        .orElseThrow();
  }

  private static CompletableFuture<Long> queueUp(LockClient client, String lock) {
    return client.withLockAsync(
        lock,
        EXCLUSIVE.waitUpTo(LONG),
        lease -> CompletableFuture.completedFuture(lease.fencingToken()));
  }

  /** A call doesn't wait long for its home, so on a loaded machine the first may go elsewhere. */
  private static void awaitUsing(Gateway home, LockClient client, String lock) {
    await()
        .until(
            () -> {
              double before = home.metric("fenceline_acquires_total");
              client.tryAcquire(lock).ifPresent(Lease::release);
              return home.metric("fenceline_acquires_total") > before;
            });
  }

  private static double releasesAt(Gateway gateway) {
    return gateway.metric("fenceline_releases_total");
  }
}
