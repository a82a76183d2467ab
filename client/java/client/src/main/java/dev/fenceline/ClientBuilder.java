package dev.fenceline;

import java.net.InetAddress;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.function.Supplier;

/**
 * The settings of a {@link LockClient}. The token and TLS files are read again for each new
 * connection, so they may be replaced while the client runs.
 */
public final class ClientBuilder {
  private final List<LockListener> listeners = new ArrayList<>();
  private final Environment environment;
  private String addresses;
  private String token;
  private CredentialFile tokenFile;
  private boolean allowPlaintextToken;

  /** Null leaves it to the environment. */
  private Boolean usesTls;

  private TlsFiles tlsFiles;
  private boolean joinsTransactions = true;
  private final List<Safeguard> safeguardsOff = new ArrayList<>();
  private Supplier<String> owner;
  private NamePrefix prefix = NamePrefix.NONE;
  private int ttlMs = 30_000;
  private int retryMs = 10_000;

  ClientBuilder(Map<String, String> variables) {
    environment = new Environment(variables);
    addresses =
        environment.isSet("FENCELINE_ADDRESS")
            ? environment.get("FENCELINE_ADDRESS")
            : "127.0.0.1:50051";
    token = environment.get("FENCELINE_TOKEN");
    tokenFile = environment.file("FENCELINE_TOKEN_FILE");
    tlsFiles =
        new TlsFiles(
            environment.file("FENCELINE_CA"),
            environment.file("FENCELINE_CERT"),
            environment.file("FENCELINE_KEY"));
  }

  /**
   * The gateways, each as {@code host:port}. Default: {@code FENCELINE_ADDRESS}, which separates
   * them by commas, or else {@code 127.0.0.1:50051}.
   */
  public ClientBuilder address(String... addresses) {
    this.addresses = String.join(",", addresses);
    return this;
  }

  /** The bearer token, in place of a token file. Default: {@code FENCELINE_TOKEN}. */
  public ClientBuilder token(String token) {
    this.token = token;
    tokenFile = null;
    return this;
  }

  /** A file with the bearer token, in place of a token. Default: {@code FENCELINE_TOKEN_FILE}. */
  public ClientBuilder tokenFile(Path file) {
    tokenFile = new CredentialFile("the token file", file.toString());
    return this;
  }

  /**
   * Allows sending the token to other hosts without TLS, for example inside a service mesh.
   * Default: {@code FENCELINE_ALLOW_INSECURE_TOKEN}.
   */
  public ClientBuilder allowPlaintextToken() {
    allowPlaintextToken = true;
    return this;
  }

  /**
   * Uses TLS. Without a CA file, it trusts the JVM's authorities. Default: {@code FENCELINE_TLS}.
   */
  public ClientBuilder tls() {
    usesTls = true;
    return this;
  }

  /** Uses no TLS, whatever the environment says. */
  public ClientBuilder withoutTls() {
    usesTls = false;
    tlsFiles = TlsFiles.NONE;
    return this;
  }

  /** Uses TLS, trusting only the authorities in this PEM file. Default: {@code FENCELINE_CA}. */
  public ClientBuilder tlsCa(Path certificates) {
    CredentialFile ca = new CredentialFile("the CA file", certificates.toString());
    tlsFiles = new TlsFiles(ca, tlsFiles.certificate(), tlsFiles.key());
    return tls();
  }

  /**
   * Uses mutual TLS, with a certificate chain and its key in PEM files. Default: {@code
   * FENCELINE_CERT} and {@code FENCELINE_KEY}.
   */
  public ClientBuilder tlsIdentity(Path certificates, Path key) {
    tlsFiles =
        new TlsFiles(
            tlsFiles.ca(),
            new CredentialFile("the certificate file", certificates.toString()),
            new CredentialFile("the key file", key.toString()));
    return tls();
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
    String text = Environment.trimmed(prefix);
    this.prefix = new NamePrefix(Limits.text("the prefix", text, 0, Limits.MAX_NAME_BYTES - 1));
    return this;
  }

  /** How long a lease lasts without a renewal, if a call does not say. Default: 30 s. */
  public ClientBuilder ttl(Duration ttl) {
    ttlMs = Limits.ttlMs(ttl);
    return this;
  }

  /** How long a call keeps trying while no gateway can serve it: 1 s to 1 h. Default: 10 s. */
  public ClientBuilder retryFor(Duration duration) {
    retryMs = Limits.retryMs(duration);
    return this;
  }

  /**
   * Applies {@link LockOptions#ignoreTransactions} to the client's locks, except those of locked
   * methods. So a lost lease rolls no transaction back.
   */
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
    return connector(InetAddress::getAllByName);
  }

  Connector connector(HostName.Dns dns) {
    List<Address> gateways = Address.parseAll(addresses);
    BearerToken bearer = tokenFile == null ? BearerToken.of(token) : BearerToken.in(tokenFile);
    if (usesTls()) {
      return new Connector(gateways, dns, bearer, tlsFiles.follow());
    }
    boolean mayLeaveHost =
        tokenFile == null && Environment.trimmed(token).isEmpty()
            || allowPlaintextToken
            || environment.isOn("FENCELINE_ALLOW_INSECURE_TOKEN");
    for (Address gateway : gateways) {
      if (!mayLeaveHost && !gateway.isLoopback()) {
        throw new IllegalArgumentException(
            "the token would go to "
                + gateway
                + " in clear text: use tls(), or say allowPlaintextToken()");
      }
    }
    return new Connector(gateways, dns, bearer, () -> null);
  }

  private boolean usesTls() {
    return usesTls != null
        ? usesTls
        : environment.isOn("FENCELINE_TLS") || !tlsFiles.equals(TlsFiles.NONE);
  }
}
