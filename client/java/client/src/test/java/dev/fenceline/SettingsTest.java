package dev.fenceline;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;

import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** These only read settings: they make no client, and connect to nothing. */
class SettingsTest {
  private static final LockOptions OPTIONS = LockOptions.exclusive();

  private final ClientBuilder builder = new ClientBuilder(Map.of());

  @ParameterizedTest
  @ValueSource(
      strings = {"PT-1S", "PT0S", "PT0.099S", "P14DT0.001S", "PT4294968S", "P99999999999D"})
  void refusesALeaseTimeOutOfRange(Duration ttl) {
    assertThatIllegalArgumentException()
        .isThrownBy(() -> OPTIONS.ttl(ttl))
        .withMessageContaining("100 ms to 14 days");
  }

  @Test
  void refusesOtherValuesOutOfRange() {
    List<Runnable> refused =
        List.of(
            () -> OPTIONS.waitUpTo(Duration.ofMillis(-1)),
            () -> OPTIONS.waitUpTo(Duration.ofMillis(3_600_001)),
            () -> OPTIONS.maxWaiters(0),
            () -> OPTIONS.owner("x".repeat(257)),
            () -> LockOptions.semaphore(0),
            () -> LockOptions.semaphore(1_000_001),
            () -> Limits.cooldownMs(Duration.ofDays(15)),
            () -> Limits.name(""),
            () -> Limits.name("库".repeat(171)),
            () -> Limits.name("half a pair: \uD83D"),
            () -> builder.retryFor(Duration.ZERO),
            () -> builder.tlsCa(Path.of("pom.xml")).connector());
    refused.forEach(call -> assertThatIllegalArgumentException().isThrownBy(call::run));
  }

  @Test
  void acceptsTheEndsOfARangeAndRoundsUp() {
    assertThat(Limits.ttlMs(Duration.ofMillis(100))).isEqualTo(100);
    assertThat(Limits.ttlMs(Duration.ofDays(14))).isEqualTo(1_209_600_000);
    assertThat(Limits.waitMs(Duration.ofNanos(1))).isOne();
  }

  @Test
  void readsAddressesAsPeopleTypeThem() {
    assertThat(builder.connector().addresses()).containsExactly(new Address("127.0.0.1", 50051));
    assertThat(Address.parseAll(" a.invalid:1, [::1]:2,\r\n"))
        .containsExactly(new Address("a.invalid", 1), new Address("::1", 2));
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        " ",
        "host",
        "host:0",
        "a_b:1",
        "a..b:1",
        "host:65536",
        "::1:5",
        "grpc://me:secret@host:1"
      })
  void refusesAMalformedAddress(String address) {
    assertThatIllegalArgumentException()
        .isThrownBy(() -> Address.parseAll(address))
        .withMessageNotContaining("secret");
  }

  @ParameterizedTest
  @ValueSource(strings = {"a.invalid:1", "127.0.0.1.invalid:1", "localhost:1,192.0.2.1:1"})
  void aTokenGoesBeyondLoopbackOnlyOverTlsOrWhenToldTo(String address) {
    Map<String, String> environment =
        Map.of("FENCELINE_ADDRESS", address, "FENCELINE_TOKEN", "secret");
    assertThatIllegalArgumentException()
        .isThrownBy(new ClientBuilder(environment)::connector)
        .withMessageContaining("clear text")
        .withMessageNotContaining("secret");
    assertThat(new ClientBuilder(environment).tls().connector()).isNotNull();
    assertThat(new ClientBuilder(environment).allowPlaintextToken().connector()).isNotNull();
  }

  @ParameterizedTest
  @CsvSource({"FENCELINE_TLS, ' \"True\" # why'", "FENCELINE_ALLOW_INSECURE_TOKEN, 'YES\r'"})
  void aVariableCanSayEither(String variable, String on) {
    Map<String, String> environment =
        Map.of("FENCELINE_ADDRESS", "'a.invalid:1'", "FENCELINE_TOKEN", "secret", variable, on);
    assertThat(new ClientBuilder(environment).connector()).isNotNull();
  }

  @ParameterizedTest
  @CsvSource({
    "FENCELINE_TLS, secret, FENCELINE_TLS must be true or false",
    "FENCELINE_TOKEN_FILE, /a/secret, FENCELINE_TOKEN_FILE (it takes a file's path",
    "FENCELINE_TOKEN_FILE, /dev/null, FENCELINE_TOKEN_FILE /dev/null is empty",
    "FENCELINE_TOKEN_FILE, pom.xml, printable ASCII",
    "FENCELINE_CA, absent.pem, FENCELINE_CA absent.pem cannot be read: NoSuchFile",
    "FENCELINE_CA, pom.xml, FENCELINE_CA pom.xml has no CERTIFICATE",
    "FENCELINE_KEY, secret, must be set together",
  })
  void aBadVariableIsRefusedUnlessASettingOverridesIt(String variable, String value, String why) {
    ClientBuilder settings = new ClientBuilder(Map.of(variable, value));
    assertThatIllegalArgumentException()
        .isThrownBy(settings::connector)
        .withMessageContaining(why)
        .withMessageNotContaining("secret")
        .withNoCause();
    assertThat(settings.token("other").withoutTls().connector()).isNotNull();
  }

  @Test
  void aTokenMayGoToLoopbackAndCannotAddAHeader() {
    builder.address("LocalHost:1", "127.0.0.2:1", "[::1]:1");
    assertThat(builder.token("secret").connector().addresses()).hasSize(3);
    assertThatIllegalArgumentException()
        .isThrownBy(builder.token("secret\r\nx: y")::connector)
        .withMessageNotContaining("secret");
  }
}
