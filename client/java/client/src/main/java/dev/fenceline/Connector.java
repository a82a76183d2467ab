package dev.fenceline;

import io.netty.channel.EventLoop;
import io.netty.handler.ssl.SslContext;
import java.net.InetAddress;
import java.net.UnknownHostException;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Supplier;

/** The gateways, taken in turn, and how to connect to one. */
final class Connector implements Dial {
  /** What one connection uses. {@code tls} is null if it is not in use. */
  record Route(List<InetAddress> hosts, SslContext tls, BearerToken.Offer bearer) {}

  private final List<Address> addresses;
  private final Map<String, HostName> names = new HashMap<>();
  private final BearerToken token;
  private final Supplier<SslContext> tls;
  private final AtomicInteger turn = new AtomicInteger(ThreadLocalRandom.current().nextInt());

  Connector(
      List<Address> addresses, HostName.Dns dns, BearerToken token, Supplier<SslContext> tls) {
    this.addresses = addresses;
    this.token = token;
    this.tls = tls;
    addresses.forEach(address -> names.put(address.host(), new HostName(address.host(), dns)));
  }

  @Override
  public List<Address> addresses() {
    return addresses;
  }

  @Override
  public Link connectToNext(EventLoop loop) {
    Address address = addresses.get(Math.floorMod(turn.getAndIncrement(), addresses.size()));
    return new Connection(this, address, loop);
  }

  /** Asks DNS and reads files, so it must not run on the loop. */
  Route routeTo(Address address) throws InterruptedException, UnknownHostException {
    List<InetAddress> hosts = new ArrayList<>(names.get(address.host()).addresses());
    // Spreads clients over the gateways behind one name.
    Collections.shuffle(hosts);
    return new Route(hosts, tls.get(), token.offer());
  }
}
