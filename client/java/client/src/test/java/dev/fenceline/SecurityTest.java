package dev.fenceline;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.catchThrowable;

import com.google.common.base.Throwables;
import dev.fenceline.testbed.Child;
import dev.fenceline.testbed.Gateway;
import dev.fenceline.testbed.GatewayTest;
import dev.fenceline.testbed.Proxy;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.logging.Logger;
import java.util.logging.SimpleFormatter;
import java.util.logging.StreamHandler;
import okhttp3.tls.HeldCertificate;
import org.junit.jupiter.api.Test;

class SecurityTest extends GatewayTest {
  private static final String TOKEN = "a-token-for-the-checkout";
  private static final Duration BRIEFLY = Duration.ofSeconds(1);

  private final Path folder = Child.scratchFolder();

  @Test
  void tlsNeedsATrustedCertificateForTheGatewaysName() throws Exception {
    HeldCertificate authority = new HeldCertificate.Builder().certificateAuthority(0).build();
    HeldCertificate server =
        new HeldCertificate.Builder()
            .addSubjectAlternativeName("127.0.0.1")
            .signedBy(authority)
            .build();
    Path ca = file("ca.pem", "\uFEFF" + authority.certificatePem().replace("\n", "\r\n"));
    String serverCert = "--tls-cert=" + file("server.pem", server.certificatePem());
    String serverKey = "--tls-key=" + file("server.key", server.privateKeyPkcs8Pem());
    Gateway tls = open(new Gateway(REDIS, serverCert, serverKey));

    assertThat(open(tls.client().tlsCa(ca)).tryAcquire(name)).isPresent();

    assertThat(refusalOf(tls.client().tls())).hasMessageContaining("certification path");
    String unnamed = tls.address().replace("127.0.0.1", "localhost");
    assertThat(refusalOf(Gateway.clientOf(unnamed).tlsCa(ca))).hasMessageContaining("localhost");
  }

  @Test
  void noLeaseTokenOrCredentialReachesALogAnExceptionOrAString() throws Exception {
    ByteArrayOutputStream log = new ByteArrayOutputStream();
    StreamHandler handler = new StreamHandler(log, new SimpleFormatter());
    Logger root = Logger.getLogger("");
    root.addHandler(handler);
    open(() -> root.removeHandler(handler));
    Proxy link = open(new Proxy(FIRST));
    LockClient cutOff = open(Gateway.clientOf(link.address()).token(TOKEN).retryFor(SHORT));
    Lease lost = cutOff.acquire(name + "\nforged line", EXCLUSIVE.ttl(SHORT));
    Lease unreleased = cutOff.acquire(name, EXCLUSIVE.ttl(LONG));
    Throwable busy = catchThrowable(() -> other.acquire(name, EXCLUSIVE.waitUpTo(Duration.ZERO)));
    link.cut();
    unreleased.close();
    await()
        .until(
            () -> {
              handler.flush();
              return log.toString().contains(unreleased + ": its release failed");
            });

    assertThat(log.toString()).contains("forged line\" is lost: ");

    String printed =
        String.join(
            " ",
            log.toString(),
            lost.toString(),
            Throwables.getStackTraceAsString(busy),
            Throwables.getStackTraceAsString(lossOf(lost).get()),
            Throwables.getStackTraceAsString(catchThrowable(lost::close)));
    assertThat(printed)
        .contains("\\nforged line")
        .doesNotContain("\nforged line", TOKEN)
        .doesNotContain(lost.renewer().request.getLeaseToken())
        .doesNotContain(unreleased.renewer().request.getLeaseToken());
  }

  private FencelineException refusalOf(ClientBuilder settings) {
    return (FencelineException)
        catchThrowable(() -> open(settings.retryFor(BRIEFLY)).inspect(name));
  }

  private Path file(String fileName, String text) throws IOException {
    return Files.writeString(folder.resolve(fileName), text);
  }
}
