package dev.fenceline.testbed;

/** A TCP link on loopback to a gateway or to Redis, which can hold bytes back or break. */
public final class Proxy implements AutoCloseable {
  /** One direction of every connection. */
  public interface Flow {
    void hold();
  }

  public final Flow replies;

  private final Borrowed proxy;
  private final String address;

  public Proxy(Gateway gateway) {
    this(gateway.address());
  }

  public Proxy(String loopbackAddress) {
    proxy = Borrowed.ROOT.call("proxy", loopbackAddress);
    address = proxy.get("address").text();
    replies = () -> proxy.call("hold", "replies");
  }

  public String address() {
    return address;
  }

  public boolean isConnected() {
    return proxy.get("connections").value().getAsInt() > 0;
  }

  /** Passes nothing, and reports no error. */
  public void hang() {
    proxy.call("hold");
  }

  /** Breaks the connections, losing what was held back, and refuses new ones. */
  public void cut() {
    proxy.call("refuse");
  }

  public void heal() {
    proxy.call("heal");
  }

  @Override
  public void close() {
    proxy.call("stop");
  }
}
