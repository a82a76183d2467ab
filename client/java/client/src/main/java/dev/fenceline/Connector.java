package dev.fenceline;

import io.netty.channel.EventLoop;
import io.netty.handler.ssl.SslContext;
import java.net.InetAddress;
import java.net.InetSocketAddress;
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
    return new Connection(() -> routeTo(address), address, loop);
  }

  @Override
  public Map<InetSocketAddress, Dial> gateways() {
    Map<InetSocketAddress, Dial> gateways = new HashMap<>();
    // The IPv4 and the IPv6 address of localhost are one gateway.
    if (addresses.size() > 1 || !addresses.get(0).isLoopback()) {
      for (Address address : addresses) {
        for (InetAddress host : names.get(address.host()).lastAnswer()) {
          gateways.put(new InetSocketAddress(host, address.port()), new OneHost(address, host));
        }
      }
    }
    return gateways;
  }

  @Override
  public void lookUp(Runnable answered, EventLoop loop) {
    names.values().forEach(name -> name.startOrJoinLookUp().thenRunAsync(answered, loop));
  }

  /** Asks DNS and reads files, so it must not run on the loop. */
  private Route routeTo(Address address) throws InterruptedException, UnknownHostException {
    List<InetAddress> hosts = new ArrayList<>(names.get(address.host()).addresses());
    // Spreads clients over the gateways behind one name.
    Collections.shuffle(hosts);
    return routeOver(hosts);
  }

  private Route routeOver(List<InetAddress> hosts) {
    return new Route(hosts, tls.get(), token.offer());
  }

  /** Connects to one of a name's IP addresses. TLS still checks the name. */
  private final class OneHost implements Dial {
    private final Address address;
    private final InetAddress host;

    OneHost(Address address, InetAddress host) {
      this.address = address;
      this.host = host;
    }

    @Override
    public List<Address> addresses() {
      return List.of(address);
    }

    @Override
    public Link connectToNext(EventLoop loop) {
      return new Connection(() -> routeOver(List.of(host)), address, loop);
    }
  }
}
