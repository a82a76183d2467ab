package dev.fenceline;

import io.netty.handler.ssl.ApplicationProtocolConfig;
import io.netty.handler.ssl.ApplicationProtocolConfig.Protocol;
import io.netty.handler.ssl.ApplicationProtocolConfig.SelectedListenerFailureBehavior;
import io.netty.handler.ssl.ApplicationProtocolConfig.SelectorFailureBehavior;
import io.netty.handler.ssl.SslContext;
import io.netty.handler.ssl.SslContextBuilder;
import io.netty.handler.ssl.SslProvider;
import java.io.UncheckedIOException;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.function.Supplier;
import javax.net.ssl.SSLException;

/** The settings of a {@link LockClient}. */
public final class ClientBuilder {
  private final List<LockListener> listeners = new ArrayList<>();
  private String addresses;
  private String token;
  private boolean allowPlaintextToken;
  private SslContextBuilder tls;
  private boolean joinsTransactions = true;
  private final List<Safeguard> safeguardsOff = new ArrayList<>();
  private Supplier<String> owner;
  private NamePrefix prefix = NamePrefix.NONE;
  private int ttlMs = 30_000;
  private int retryMs = 10_000;

  ClientBuilder(Map<String, String> environment) {
    String address = environment.getOrDefault("FENCELINE_ADDRESS", "");
    addresses = address.isBlank() ? "127.0.0.1:50051" : address;
    token = environment.getOrDefault("FENCELINE_TOKEN", "");
  }

  /**
   * The gateways, each as {@code host:port}. Default: {@code FENCELINE_ADDRESS}, which separates
   * them by commas, or else {@code 127.0.0.1:50051}.
   */
  public ClientBuilder address(String... addresses) {
    this.addresses = String.join(",", addresses);
    return this;
  }

  /** The bearer token. Default: {@code FENCELINE_TOKEN}. */
  public ClientBuilder token(String token) {
    this.token = token;
    return this;
  }

  /** Allows sending the token to other hosts without TLS, for example inside a service mesh. */
  public ClientBuilder allowPlaintextToken() {
    allowPlaintextToken = true;
    return this;
  }

  /** Uses TLS, trusting the JVM's certificate authorities. */
  public ClientBuilder tls() {
    if (tls == null) {
      tls =
          SslContextBuilder.forClient()
              .sslProvider(SslProvider.JDK)
              .endpointIdentificationAlgorithm("HTTPS")
              .applicationProtocolConfig(
                  new ApplicationProtocolConfig(
                      Protocol.ALPN,
                      SelectorFailureBehavior.NO_ADVERTISE,
                      SelectedListenerFailureBehavior.ACCEPT,
                      "h2"));
    }
    return this;
  }

  /** Uses TLS, trusting only the authorities in this PEM file. */
  public ClientBuilder tlsCa(Path certificates) {
    tls().tls.trustManager(certificates.toFile());
    return this;
  }

  /** Uses mutual TLS, with a PEM certificate chain and its PKCS #8 key. */
  public ClientBuilder tlsIdentity(Path certificates, Path key) {
    tls().tls.keyManager(certificates.toFile(), key.toFile());
    return this;
  }

  /**
   * Shown to whoever asks who holds a lock. Default: {@code host:pid} and the thread that asked.
   */
  public ClientBuilder owner(String owner) {
    Limits.owner(owner);
    this.owner = () -> owner;
    return this;
  }

  /**
   * Puts this text, such as {@code "shop:"}, before every name that the client sends. The client's
   * results show the names without it, and no lock outside it. White space around it is dropped.
   */
  public ClientBuilder namePrefix(String prefix) {
    this.prefix =
        new NamePrefix(Limits.text("the prefix", trimmed(prefix), 0, Limits.MAX_NAME_BYTES - 1));
    return this;
  }

  /** How long a lease lasts without a renewal, if a call does not say. Default: 30 s. */
  public ClientBuilder ttl(Duration ttl) {
    ttlMs = Limits.ttlMs(ttl);
    return this;
  }

  /** How long a call keeps trying while no gateway can serve it. Default: 10 s. */
  public ClientBuilder retryFor(Duration duration) {
    retryMs = Limits.retryMs(duration);
    return this;
  }

  /** Frees each lock at its release, even inside a Spring transaction that has not completed. */
  public ClientBuilder ignoreTransactions() {
    joinsTransactions = false;
    return this;
  }

  /** Turns these safeguards off for all of the client's locks. */
  public ClientBuilder without(Safeguard... safeguards) {
    safeguardsOff.addAll(List.of(safeguards));
    return this;
  }

  /** Adds a listener, which hears of each grant, refusal, release and loss. */
  public ClientBuilder listener(LockListener listener) {
    listeners.add(Objects.requireNonNull(listener, "listener"));
    return this;
  }

  /** Makes the client, which connects at its first call. */
  public LockClient build() {
    return new LockClient(this, connector());
  }

  ClientContext context(Dial dial) {
    return new ClientContext(
        dial,
        prefix,
        owner == null ? new ThreadOwner() : owner,
        ttlMs,
        retryMs * Clock.MILLISECOND,
        new Listeners(listeners));
  }

  boolean joinsTransactions() {
    return joinsTransactions;
  }

  List<Safeguard> safeguardsOff() {
    return safeguardsOff;
  }

  Connector connector() {
    List<Address> gateways = Address.parseAll(addresses);
    String bearer = trimmed(token);
    if (!bearer.matches("\\p{Graph}*")) {
      throw new IllegalArgumentException("the token must be printable ASCII without spaces");
    }
    for (Address gateway : gateways) {
      if (!bearer.isEmpty() && tls == null && !allowPlaintextToken && !gateway.isLoopback()) {
        throw new IllegalArgumentException(
            "the token would go to "
                + gateway
                + " in clear text: use tls(), or say allowPlaintextToken()");
      }
    }
    return new Connector(gateways, bearer, sslContext());
  }

  /** A value read from a file often comes with a byte order mark or a line end. */
  private static String trimmed(String value) {
    return value.replace("\uFEFF", "").strip();
  }

  private SslContext sslContext() {
    try {
      return tls == null ? null : tls.build();
    } catch (SSLException e) {
      throw new UncheckedIOException("the TLS certificates or key cannot be used", e);
    }
  }
}
