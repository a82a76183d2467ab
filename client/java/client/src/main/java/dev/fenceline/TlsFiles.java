package dev.fenceline;

import io.netty.handler.ssl.ApplicationProtocolConfig;
import io.netty.handler.ssl.ApplicationProtocolConfig.Protocol;
import io.netty.handler.ssl.ApplicationProtocolConfig.SelectedListenerFailureBehavior;
import io.netty.handler.ssl.ApplicationProtocolConfig.SelectorFailureBehavior;
import io.netty.handler.ssl.SslContext;
import io.netty.handler.ssl.SslContextBuilder;
import io.netty.handler.ssl.SslProvider;
import java.security.cert.X509Certificate;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.function.Supplier;
import java.util.stream.Stream;
import javax.net.ssl.SSLException;

/** The files for TLS. Each may be null. */
record TlsFiles(CredentialFile ca, CredentialFile certificate, CredentialFile key) {
  static final TlsFiles NONE = new TlsFiles(null, null, null);

  Supplier<SslContext> follow() {
    if ((certificate == null) != (key == null)) {
      throw new IllegalArgumentException("FENCELINE_CERT and FENCELINE_KEY must be set together");
    }
    List<CredentialFile> files = Stream.of(ca, certificate, key).filter(Objects::nonNull).toList();
    return new FollowedFiles<>(files, this::context);
  }

  private SslContext context(Map<CredentialFile, String> contents) {
    SslContextBuilder tls =
        SslContextBuilder.forClient()
            .sslProvider(SslProvider.JDK)
            .endpointIdentificationAlgorithm("HTTPS")
            .applicationProtocolConfig(
                new ApplicationProtocolConfig(
                    Protocol.ALPN,
                    SelectorFailureBehavior.NO_ADVERTISE,
                    SelectedListenerFailureBehavior.ACCEPT,
                    "h2"));
    if (ca != null) {
      tls.trustManager(Pem.certificates(ca, contents.get(ca)));
    }
    if (certificate != null) {
      X509Certificate[] chain = Pem.certificates(certificate, contents.get(certificate));
      tls.keyManager(Pem.privateKey(key, contents.get(key), chain[0].getPublicKey()), chain);
    }
    try {
      return tls.build();
    } catch (SSLException e) {
      throw new IllegalArgumentException("the TLS certificates or key cannot be used", e);
    }
  }
}
