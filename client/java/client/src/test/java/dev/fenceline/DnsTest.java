package dev.fenceline;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.fenceline.testbed.Gateway;
import dev.fenceline.testbed.GatewayTest;
import dev.fenceline.testbed.Proxy;
import java.net.InetAddress;
import java.net.UnknownHostException;
import java.time.Duration;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicInteger;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

/** A client that knows its gateway by a name, for which the test answers. */
class DnsTest extends GatewayTest {
  private final AtomicInteger lookUps = new AtomicInteger();

  /** Null is a failure. */
  private volatile CompletableFuture<String> record =
      CompletableFuture.completedFuture("127.0.0.1");

  private Proxy link;
  private LockClient named;

  @BeforeEach
  void connect() {
    link = open(new Proxy(FIRST));
    ClientBuilder settings =
        Gateway.clientOf(link.address().replace("127.0.0.1", "gateway.invalid"))
            .retryFor(Duration.ofSeconds(3));
    named = open(new LockClient(settings, settings.connector(this::lookUp)));
  }

  @Test
  void aHolderReconnectsWhileDnsIsDownOrSilent() throws Exception {
    Lease lease = named.acquire(name);
    record = CompletableFuture.completedFuture(null);
    renewOnANewConnection(lease);

    record = new CompletableFuture<>();
    lookUps.set(0);
    renewOnANewConnection(lease);
    renewOnANewConnection(lease);
    assertThat(lookUps).hasValue(1);
    record.complete(null);
  }

  @Test
  void aSlowFirstAnswerIsNamedAndServesALaterCall() {
    CompletableFuture<String> slow = new CompletableFuture<>();
    record = slow;
    assertThatThrownBy(() -> named.inspect(name))
        .hasMessageContaining("DNS gave no address for gateway.invalid");
    assertThat(lookUps).hasValue(1);

    record = CompletableFuture.completedFuture(null);
    slow.complete("127.0.0.1");
    assertThat(named.inspect(name).getName()).isEqualTo(name);
  }

  @Test
  void aNewAnswerReplacesTheKeptOne() throws Exception {
    HostName host = new HostName("gateway.invalid", this::lookUp);
    host.addresses();
    record = CompletableFuture.completedFuture("127.0.0.2");
    await().until(() -> host.addresses().get(0).getHostAddress().equals("127.0.0.2"));
  }

  private void renewOnANewConnection(Lease lease) {
    link.cut();
    link.heal();
    lease.renew(LONG);
  }

  private InetAddress[] lookUp(String host) throws UnknownHostException {
    lookUps.incrementAndGet();
    String answer = record.join();
    if (answer == null) {
      throw new UnknownHostException(host);
    }
    return InetAddress.getAllByName(answer);
  }
}
