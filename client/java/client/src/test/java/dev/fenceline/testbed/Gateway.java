package dev.fenceline.testbed;

import dev.fenceline.ClientBuilder;
import dev.fenceline.LockClient;
import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.net.URI;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;

/** A real {@code fenceline serve} process. */
public final class Gateway implements AutoCloseable {
  private final String redisUrl;
  private final List<String> flags;
  private Child process;
  private String address = "127.0.0.1:0";
  private String metricsAddress;

  public Gateway(Redis redis, String... flags) {
    this(redis.url(), flags);
  }

  public Gateway(String redisUrl, String... flags) {
    this.redisUrl = redisUrl;
    this.flags = List.of(flags);
    start();
  }

  /** Starts it, on the same address as before if it has run. */
  public void start() {
    List<String> command = new ArrayList<>(List.of("node", "dist/cli/main.js", "serve"));
    command.addAll(List.of("--redis-url", redisUrl, "--listen", address));
    command.addAll(List.of("--metrics-listen", "127.0.0.1:0"));
    command.addAll(flags);
    process = new Child(command, Map.of());
    process.printed("\"msg\":\"listening\"");
    address = process.printed("\"address\":\"([^\"]+)\"").group(1);
    metricsAddress = process.printed("\"metricsAddress\":\"([^\"]+)\"").group(1);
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
    return metric(name, "");
  }

  public double longLivedAcquires() {
    return metric("fenceline_acquires_total", "group=\"(long-lived)\"");
  }

  private double metric(String name, String label) {
    URI metrics = URI.create("http://" + metricsAddress + "/metrics");
    try (InputStream body = metrics.toURL().openStream()) {
      return new String(body.readAllBytes(), StandardCharsets.UTF_8)
          .lines()
          .filter(line -> line.startsWith(name + " ") || line.startsWith(name + "{"))
          .filter(line -> line.contains(label))
          .mapToDouble(line -> Double.parseDouble(line.substring(line.lastIndexOf(' '))))
          .sum();
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  public void drain() {
    process.signal("TERM");
    process.exitCode();
  }

  @Override
  public void close() {
    process.close();
  }
}
