package dev.fenceline.testbed;

import dev.fenceline.ClientBuilder;
import dev.fenceline.LockClient;
import java.util.List;
import java.util.Map;

/** A real {@code fenceline serve} process. */
public final class Gateway implements AutoCloseable {
  private final String redisUrl;
  private final List<String> flags;
  private Borrowed gateway;
  private String address;

  public Gateway(Redis redis, String... flags) {
    this(redis.url(), flags);
  }

  public Gateway(String redisUrl, String... flags) {
    this(redisUrl, List.of(flags), "127.0.0.1:0");
  }

  private Gateway(String redisUrl, List<String> flags, String address) {
    this.redisUrl = redisUrl;
    this.flags = flags;
    this.address = address;
    start();
  }

  /** Another gateway with the same port, on another loopback address. */
  public Gateway twinAt(String ip) {
    return new Gateway(redisUrl, flags, address.replace("127.0.0.1", ip));
  }

  /** Starts it, on the same address as before if it has run. */
  public void start() {
    gateway = Borrowed.ROOT.call("gateway", redisUrl, Map.of("listen", address, "args", flags));
    address = gateway.get("address").text();
  }

  public String address() {
    return address;
  }

  /** Settings for a client of these addresses, whatever the developer's environment says. */
  public static ClientBuilder clientOf(String... addresses) {
    return LockClient.builder().address(addresses).token("").withoutTls();
  }

  public ClientBuilder client() {
    return clientOf(address);
  }

  /** The sum of a metric's series. */
  public double metric(String name) {
    return metric(name, Map.of());
  }

  public double longLivedAcquires() {
    return metric("fenceline_acquires_total", Map.of("group", "(long-lived)"));
  }

  private double metric(String name, Map<String, String> labels) {
    try {
      return gateway.call("metric", name, labels).value().getAsDouble();
    } catch (IllegalStateException e) {
      // A series with labels appears at its first use.
      if (e.getMessage().contains("has no series")) {
        return 0;
      }
      throw e;
    }
  }

  public void freeze() {
    gateway.get("process").call("freeze");
  }

  public void thaw() {
    gateway.get("process").call("thaw");
  }

  public void drain() {
    gateway.call("stop");
  }

  @Override
  public void close() {
    gateway.get("process").call("kill");
  }
}
