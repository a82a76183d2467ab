package dev.fenceline.spring.boot;

import dev.fenceline.ClientBuilder;
import dev.fenceline.LockClient;
import dev.fenceline.Safeguard;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.function.Consumer;
import org.springframework.boot.context.properties.ConfigurationProperties;
import org.springframework.boot.context.properties.bind.DefaultValue;
import org.springframework.util.Assert;
import org.springframework.util.StringUtils;

/**
 * The settings of the starter's beans. None is named "port" or "service", since Kubernetes sets
 * such variables for a Service named "fenceline".
 *
 * @param address The gateways, each as host:port. Default: 127.0.0.1:50051.
 * @param token The bearer token.
 * @param tokenFile A file with the bearer token, which may be replaced. It wins over the token.
 * @param allowPlaintextToken Whether to send the token beyond loopback without TLS, as inside a
 *     service mesh.
 * @param tls Whether to use TLS. An authority or an identity turns it on too.
 * @param tlsCa A PEM file with the only certificate authorities to trust. Default: the JVM's.
 * @param tlsIdentity The identity for mutual TLS.
 * @param namePrefix Put before every lock name of the application, such as "shop:".
 * @param ttl How long a lease lasts without a renewal, if a call does not say. Default: 30s.
 * @param retryFor How long after its wait a call is retried while no gateway serves it. Default:
 *     10s.
 * @param owner Shown to whoever asks who holds a lock. Default: host:pid and the thread.
 * @param ignoreTransactions Whether the client's own calls free a lock at once inside a
 *     transaction. It does not apply to locked methods.
 * @param without The safeguards to turn off for all locks, locked methods included.
 * @param shedlock The settings of the ShedLock provider.
 * @param lockRegistry The settings of Spring Integration's lock registry.
 */
@ConfigurationProperties("fenceline")
public record FencelineProperties(
    @DefaultValue List<String> address,
    String token,
    String tokenFile,
    boolean allowPlaintextToken,
    Boolean tls,
    Path tlsCa,
    TlsIdentity tlsIdentity,
    String namePrefix,
    Duration ttl,
    Duration retryFor,
    String owner,
    boolean ignoreTransactions,
    @DefaultValue List<Safeguard> without,
    @DefaultValue Names shedlock,
    @DefaultValue Registry lockRegistry) {

  /**
   * An identity for mutual TLS.
   *
   * @param certificate A PEM file with the client's certificate chain.
   * @param key A PEM file with the certificate's key.
   */
  public record TlsIdentity(Path certificate, Path key) {}

  /**
   * How a library's names become lock names.
   *
   * @param prefix Put before each name, such as "jobs:".
   */
  public record Names(@DefaultValue("") String prefix) {}

  /**
   * The settings of Spring Integration's lock registry.
   *
   * @param prefix Put before each key, such as "orders:".
   * @param longLived Whether its locks are meant to be held for long, as in leader election, so
   *     that the gateway's alerts leave them out.
   */
  public record Registry(@DefaultValue("") String prefix, boolean longLived) {}

  public FencelineProperties {
    address = List.copyOf(address);
    without = List.copyOf(without);
  }

  /** Leaves the token out. */
  @Override
  public String toString() {
    return "FencelineProperties";
  }

  /** Sets all but how to reach a gateway, which a fake client doesn't need. */
  public void setLocking(ClientBuilder builder) {
    if (ignoreTransactions) {
      builder.ignoreTransactions();
    }
    builder.without(without.toArray(Safeguard[]::new));
    set("name-prefix", namePrefix, builder::namePrefix);
    set("ttl", ttl, builder::ttl);
    set("retry-for", retryFor, builder::retryFor);
    set("owner", owner, builder::owner);
  }

  /** Builds a client with these settings. An error names the property that is at fault. */
  LockClient build(ClientBuilder builder) {
    if (!address.isEmpty()) {
      builder.address(address.toArray(String[]::new));
    }
    if (allowPlaintextToken) {
      builder.allowPlaintextToken();
    }
    if (Boolean.TRUE.equals(tls)) {
      builder.tls();
    }
    set("token", token, builder::token);
    if (StringUtils.hasText(tokenFile)) {
      builder.tokenFile(Path.of(tokenFile));
    }
    set("tls-ca", tlsCa, builder::tlsCa);
    set(
        "tls-identity",
        tlsIdentity,
        identity -> {
          Assert.isTrue(
              identity.certificate != null && identity.key != null,
              "it needs both a certificate and a key");
          builder.tlsIdentity(identity.certificate, identity.key);
        });
    setLocking(builder);
    try {
      return builder.build();
    } catch (IllegalArgumentException e) {
      throw refusal("*", e);
    }
  }

  private static <T> void set(String property, T value, Consumer<T> setter) {
    try {
      if (value != null) {
        setter.accept(value);
      }
    } catch (IllegalArgumentException e) {
      throw refusal(property, e);
    }
  }

  private static IllegalArgumentException refusal(String property, IllegalArgumentException cause) {
    String reason =
        String.valueOf(cause.getMessage())
            .replace("tls()", "fenceline.tls=true")
            .replace("allowPlaintextToken()", "fenceline.allow-plaintext-token=true");
    return new IllegalArgumentException("fenceline." + property + ": " + reason, cause.getCause());
  }
}
