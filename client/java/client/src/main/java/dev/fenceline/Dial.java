package dev.fenceline;

import io.netty.channel.EventLoop;
import java.net.InetSocketAddress;
import java.util.List;
import java.util.Map;

/** How the transport reaches gateways: over the network, or a stand-in for one in this process. */
interface Dial {
  /** The way to one gateway. It can carry several streams. */
  interface Link {
    /** For messages. */
    String describe();

    SessionStream newStream(SessionStream.Listener listener);
  }

  /** One for each gateway, to count and to show. */
  List<?> addresses();

  Link connectToNext(EventLoop loop);

  /** The gateways by the last answers of DNS, each with a way to reach only that one. */
  default Map<InetSocketAddress, Dial> gateways() {
    return Map.of();
  }

  /** Asks DNS again, without waiting. {@code answered} runs after each answer. */
  default void lookUp(Runnable answered, EventLoop loop) {}
}
