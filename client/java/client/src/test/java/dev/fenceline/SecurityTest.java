package dev.fenceline;

import static dev.fenceline.FencelineException.Code.UNAUTHENTICATED;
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
import java.util.List;
import java.util.Map;
import java.util.logging.Logger;
import java.util.logging.SimpleFormatter;
import java.util.logging.StreamHandler;
import okhttp3.tls.HeldCertificate;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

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
  void followsTheTlsFilesThatTheCommandsVariablesName() throws Exception {
    HeldCertificate authority = new HeldCertificate.Builder().certificateAuthority(0).build();
    HeldCertificate.Builder issuer =
        new HeldCertificate.Builder().addSubjectAlternativeName("127.0.0.1").signedBy(authority);
    HeldCertificate server = issuer.build();
    HeldCertificate trusted = issuer.build();
    HeldCertificate stranger = new HeldCertificate.Builder().build();
    Gateway mutual =
        open(
            new Gateway(
                REDIS,
                "--tls-cert=" + file("server.pem", server.certificatePem()),
                "--tls-key=" + file("server.key", server.privateKeyPkcs8Pem()),
                "--tls-client-ca=" + file("clients.pem", authority.certificatePem())));
    Proxy link = open(new Proxy(mutual));
    Map<String, String> variables =
        Map.of(
            "FENCELINE_ADDRESS", link.address(),
            "FENCELINE_CA", "\"" + file("ca.pem", stranger.certificatePem()) + "\"\r",
            "FENCELINE_CERT", "" + file("own.pem", stranger.certificatePem()),
            "FENCELINE_KEY", "" + file("own.key", stranger.privateKeyPkcs8Pem()));
    LockClient following = open(new ClientBuilder(variables));
    String bundle = stranger.certificatePem() + authority.certificatePem();

    file("ca.pem", bundle);
    file("own.pem", trusted.certificatePem());
    file("own.key", trusted.privateKeyPkcs8Pem());
    Lease lease = following.acquire(name);

    file("ca.pem", bundle.substring(0, bundle.length() - 100));
    renewOnANewConnection(lease, link);
    file("ca.pem", bundle);
    // Its key is not replaced yet.
    file("own.pem", issuer.build().certificatePem());
    renewOnANewConnection(lease, link);
    Files.delete(folder.resolve("own.pem"));
    renewOnANewConnection(lease, link);
  }

  @ParameterizedTest
  @ValueSource(strings = {"ec", "rsa"})
  void readsAKeyInOpensslsTraditionalFormatOnlyForItsCertificate(String kind) throws Exception {
    String script =
        """
        cd "$0"
        openssl ecparam -name prime256v1 -genkey -out ec
        openssl genrsa -traditional -out rsa 2048
        openssl req -x509 -subj /CN=own -key $1 -out own.pem
        """;
    Child openssl = new Child(List.of("sh", "-ec", script, "" + folder, kind), Map.of());
    assertThat(openssl.exitCode()).as(openssl.output()).isZero();
    ClientBuilder settings =
        FIRST.client().tlsIdentity(folder.resolve("own.pem"), folder.resolve(kind));
    assertThat(settings.connector()).isNotNull();

    file("own.pem", new HeldCertificate.Builder().build().certificatePem());
    assertThat(catchThrowable(settings::connector)).hasMessageContaining("not the certificate's");
  }

  @Test
  void aHolderAndAWaiterOutliveTheRotationOfTheirToken() throws Exception {
    String next = "the-next-token-for-the-checkout";
    String line = "checkout %s lock *\n";
    Path tokens = file("tokens", line.formatted(TOKEN) + line.formatted(next));
    Gateway guarded = open(new Gateway(REDIS, "--tokens-file=" + tokens));
    Proxy link = open(new Proxy(guarded));
    Map<String, String> variables =
        Map.of(
            "FENCELINE_ADDRESS",
            link.address(),
            "FENCELINE_TOKEN",
            "the-file-wins-over-this",
            "FENCELINE_TOKEN_FILE",
            "" + file("token", "\uFEFF" + TOKEN + "\r\n"));
    LockClient following = open(new ClientBuilder(variables));
    Lease lease = following.acquire(name);
    var waiting = following.acquireAsync(name, EXCLUSIVE.waitUpTo(LONG));
    for (String halfWritten : List.of("", next.substring(0, 20))) {
      file("token", halfWritten);
      renewOnANewConnection(lease, link);
    }
    awaitWaiters(1);

    file("token", next);
    file("tokens", line.formatted(next));
    LockClient stale = open(guarded.client().token(TOKEN));
    await().until(() -> catchThrowable(() -> stale.inspect(name)) != null);
    assertThat(lease.release()).isTrue();
    assertThat(waiting.get().isValid()).isTrue();

    file("tokens", line.formatted("a-token-for-somebody-else"));
    await().untilAsserted(() -> assertFails(UNAUTHENTICATED, () -> following.inspect(name)));
  }

  @ParameterizedTest
  @CsvSource({
    "401, text/html, UNAUTHENTICATED",
    "403, application/grpc, PERMISSION_DENIED",
    "502, application/grpc, UNAVAILABLE"
  })
  void aProxysRefusalIsNoOutage(int status, String type, FencelineException.Code code) {
    String program =
        """
        const proxy = require("http2").createServer((_, reply) => {
          reply.writeHead(%d, { "content-type": "%s" }).end("no");
        });
        proxy.listen(0, "127.0.0.1", () => console.log(`127.0.0.1:${proxy.address().port}`));
        """;
    Child proxy = open(new Child(List.of("node", "-e", program.formatted(status, type)), Map.of()));
    String address = proxy.printed("[\\d.]+:\\d+\\n").strip();

    FencelineException refusal = refusalOf(Gateway.clientOf(address));
    assertThat(refusal.code()).isEqualTo(code);
    assertThat(refusal).hasMessageContaining("HTTP " + status);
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

  private static void renewOnANewConnection(Lease lease, Proxy link) {
    link.cut();
    link.heal();
    lease.renew(LONG);
  }

  private FencelineException refusalOf(ClientBuilder settings) {
    return (FencelineException)
        catchThrowable(() -> open(settings.retryFor(BRIEFLY)).inspect(name));
  }

  private Path file(String fileName, String text) throws IOException {
    return Files.writeString(folder.resolve(fileName), text);
  }
}
