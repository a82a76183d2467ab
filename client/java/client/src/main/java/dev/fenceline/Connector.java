package dev.fenceline;

import io.netty.channel.EventLoop;
import io.netty.handler.codec.http2.DefaultHttp2Headers;
import io.netty.handler.codec.http2.Http2Headers;
import io.netty.handler.ssl.SslContext;
import java.util.List;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.atomic.AtomicInteger;

/** The gateways, taken in turn, and how to connect to one. */
final class Connector implements Dial {
  private final List<Address> addresses;
  private final String token;
  private final SslContext tls;
  private final AtomicInteger turn = new AtomicInteger(ThreadLocalRandom.current().nextInt());

  /** {@code token} is empty and {@code tls} null if they are not in use. */
  Connector(List<Address> addresses, String token, SslContext tls) {
    this.addresses = addresses;
    this.token = token;
    this.tls = tls;
  }

  @Override
  public List<Address> addresses() {
    return addresses;
  }

  @Override
  public Link connectToNext(EventLoop loop) {
    Address address = addresses.get(Math.floorMod(turn.getAndIncrement(), addresses.size()));
    return new Connection(this, address, tls, loop);
  }

  Http2Headers sessionHeaders(Address address) {
    Http2Headers headers =
        new DefaultHttp2Headers()
            .method("POST")
            .scheme(tls == null ? "http" : "https")
            .authority(address.toString())
            .path("/fenceline.v1.LockService/Session")
            .set("content-type", "application/grpc")
            .set("te", "trailers");
    return token.isEmpty() ? headers : headers.set("authorization", "Bearer " + token);
  }
}
