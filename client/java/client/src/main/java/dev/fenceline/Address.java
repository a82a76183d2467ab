package dev.fenceline;

import io.netty.util.NetUtil;
import java.net.InetAddress;
import java.net.URI;
import java.util.Arrays;
import java.util.List;

/** Where a gateway listens. */
record Address(String host, int port) {
  /** Takes {@code host:port} and {@code [ipv6]:port}, separated by commas. */
  static List<Address> parseAll(String text) {
    List<Address> addresses =
        Arrays.stream(Environment.bare(text).split(","))
            .map(String::strip)
            .filter(part -> !part.isEmpty())
            .map(Address::parse)
            .toList();
    if (addresses.isEmpty()) {
      throw new IllegalArgumentException("no gateway address was given");
    }
    return addresses;
  }

  private static Address parse(String text) {
    if (text.matches("([\\w.-]+|\\[[\\p{XDigit}:.]+]):[1-9]\\d{0,4}")) {
      URI parsed = URI.create("//" + text);
      if (parsed.getHost() != null && parsed.getPort() <= 65_535) {
        return new Address(parsed.getHost().replaceAll("[\\[\\]]", ""), parsed.getPort());
      }
    }
    // A URL put here by mistake may hold a password.
    throw new IllegalArgumentException(
        "a gateway's address must be host:port, with an IP address or a DNS name without underscores, not \""
            + text.replaceAll(".*@", "…@")
            + "\"");
  }

  /** Judged by the text alone: what a name resolves to can change. */
  boolean isLoopback() {
    InetAddress literal = NetUtil.createInetAddressFromIpAddressString(host);
    return literal == null ? host.equalsIgnoreCase("localhost") : literal.isLoopbackAddress();
  }

  @Override
  public String toString() {
    return NetUtil.toSocketAddressString(host, port);
  }
}
