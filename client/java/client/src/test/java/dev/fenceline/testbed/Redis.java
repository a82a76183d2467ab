package dev.fenceline.testbed;

/** A real redis-server on loopback, without persistence. */
public final class Redis implements AutoCloseable {
  private final Borrowed server = Borrowed.ROOT.call("redis");

  public String url() {
    return server.get("url").text();
  }

  @Override
  public void close() {
    server.call("stop");
  }
}
