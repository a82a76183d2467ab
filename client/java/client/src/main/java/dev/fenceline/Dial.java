package dev.fenceline;

import io.netty.channel.EventLoop;
import java.util.List;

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
}
