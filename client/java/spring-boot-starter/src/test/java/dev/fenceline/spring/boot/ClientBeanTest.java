package dev.fenceline.spring.boot;

import static dev.fenceline.FencelineException.Code.CLOSED;
import static org.assertj.core.api.Assertions.assertThat;

import dev.fenceline.FencelineException;
import dev.fenceline.Lease;
import dev.fenceline.LockClient;
import dev.fenceline.testbed.Child;
import dev.fenceline.testbed.Gateway;
import jakarta.annotation.PreDestroy;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.time.Instant;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Future;
import java.util.concurrent.atomic.AtomicReference;
import net.javacrumbs.shedlock.core.LockConfiguration;
import net.javacrumbs.shedlock.core.LockProvider;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.springframework.boot.test.context.FilteredClassLoader;
import org.springframework.boot.test.context.runner.ApplicationContextRunner;
import org.springframework.core.env.SystemEnvironmentPropertySource;
import org.springframework.integration.support.locks.DefaultLockRegistry;
import org.springframework.integration.support.locks.LockRegistry;
import org.springframework.scheduling.concurrent.ThreadPoolTaskExecutor;

class ClientBeanTest extends StarterTest {
  @Test
  void aSafeguardCanBeTurnedOffForAllLocks() {
    application
        .withPropertyValues("fenceline.without=fresh-entities, reentry")
        .withBean(Guard.class)
        .run(
            context -> {
              Guard guard = context.getBean(Guard.class);
              assertFails(
                  FencelineException.Code.BUSY,
                  () -> guard.once(name, () -> guard.once(name, () -> 0)));
            });
  }

  @Test
  void takesItsSettingsFromPropertiesAndVariables() throws Exception {
    String token = "the-token-in-the-file";
    Path folder = Child.scratchFolder();
    Path tokens = Files.writeString(folder.resolve("tokens"), "shop " + token + " lock *");
    Gateway guarded = open(new Gateway(REDIS, "--tokens-file=" + tokens));
    Map<String, Object> variables =
        Map.of(
            "FENCELINE_ADDRESS", guarded.address() + ", " + guarded.address(),
            "FENCELINE_TOKEN_FILE", "'" + Files.writeString(folder.resolve("token"), token) + "'",
            "FENCELINE_TLS", "",
            "FENCELINE_PORT", "tcp://127.0.0.1:50051",
            "FENCELINE_PORT_50051_TCP_ADDR", "127.0.0.1",
            "FENCELINE_SERVICE_HOST", "127.0.0.1",
            "FENCELINE_SERVICE_PORT", "50051",
            "FENCELINE_TLS_KEY", "the gateway's own");
    new ApplicationContextRunner()
        .withUserConfiguration(FencelineAutoConfiguration.class)
        .withInitializer(
            context ->
                context
                    .getEnvironment()
                    .getPropertySources()
                    .replace(
                        "systemEnvironment",
                        new SystemEnvironmentPropertySource("systemEnvironment", variables)))
        .withPropertyValues("fenceline.owner=shop-1", "fenceline.ttl=2h")
        .run(
            context -> {
              Lease lease = context.getBean(LockClient.class).acquire(name);
              assertThat(lease.remaining()).isGreaterThan(Duration.ofHours(1));
              assertThat(other.inspect(name).getHolders(0).getOwner()).isEqualTo("shop-1");
            });
  }

  @ParameterizedTest
  @CsvSource({
    "fenceline.token=s3cret and more, printable ASCII",
    "fenceline.address=redis://user:s3cret@localhost:1, host:port",
    "fenceline.address=gateway.invalid:1, fenceline.allow-plaintext-token=true",
    "fenceline.ttl=5, fenceline.ttl: ",
    "fenceline.retry-for=2d, fenceline.retry-for: ",
    "fenceline.token-file=s3cret, the token file (it takes a file's path",
    "fenceline.tls-ca=absent.pem, absent.pem",
    "fenceline.tls-identity.key=key.pem, both a certificate and a key",
  })
  void aBadSettingStopsTheStartUpAndShowsNoSecret(String setting, String reason) {
    application
        .withPropertyValues("fenceline.token=s3cret", setting)
        .run(
            context -> {
              assertThat(context).getFailure().hasMessageContaining(reason);
              for (Throwable e = context.getStartupFailure(); e != null; e = e.getCause()) {
                assertThat(e.toString()).doesNotContain("s3cret");
              }
            });
  }

  @Test
  void describesItsPropertiesToEditors() throws Exception {
    String metadata =
        Files.readString(Path.of("target/classes/META-INF/spring-configuration-metadata.json"));
    assertThat(metadata)
        .contains(
            "\"fenceline.tls-identity.key\"", "\"fenceline.shedlock.prefix\"", "The bearer token.");
  }

  @Test
  void addsTheAdaptersWithTheirPrefixes() {
    application
        .withPropertyValues(
            "fenceline.shedlock.prefix=" + name + "job:",
            "fenceline.lock-registry.prefix=" + name + "key:")
        .run(
            context -> {
              context
                  .getBean(LockProvider.class)
                  .lock(new LockConfiguration(Instant.now(), "a", LONG, Duration.ZERO));
              context.getBean(LockRegistry.class).obtain("b").lock();
              assertThat(other.list(name))
                  .extracting(lock -> lock.getName())
                  .containsExactly(name + "job:a", name + "key:b");
            });
  }

  @Test
  void theApplicationsPrefixGoesBeforeEveryName() {
    application
        .withPropertyValues("fenceline.name-prefix=" + name, "fenceline.lock-registry.prefix=key:")
        .withBean(Guard.class)
        .run(
            context -> {
              context.getBean(LockRegistry.class).obtain("b").lock();
              assertThat(context.getBean(Guard.class).once("a", () -> other.list(name)))
                  .extracting(lock -> lock.getName())
                  .containsExactly(name + "a", name + "key:b");
            });
  }

  @Test
  void leavesOutTheAdaptersOfAbsentLibraries() {
    application
        .withClassLoader(
            new FilteredClassLoader("net.javacrumbs", "org.springframework.integration"))
        .run(
            context ->
                assertThat(context)
                    .doesNotHaveBean(LockProvider.class)
                    .doesNotHaveBean(LockRegistry.class));
  }

  @Test
  void backsOffForTheApplicationsOwnBeans() {
    application
        .withBean(LockClient.class, () -> SECOND.client().owner("own").build())
        .withBean(LockProvider.class, () -> configuration -> Optional.empty())
        .withBean(DefaultLockRegistry.class, () -> new DefaultLockRegistry())
        .withBean(Guard.class)
        .run(
            context -> {
              assertThat(context)
                  .hasSingleBean(LockProvider.class)
                  .hasSingleBean(LockRegistry.class);
              Callable<String> owner = () -> other.inspect(name).getHolders(0).getOwner();
              assertThat(context.getBean(Guard.class).once(name, owner)).isEqualTo("own");
            });
  }

  record LastWords(Guard guard, AtomicReference<Callable<?>> work) {
    @PreDestroy
    void stop() throws Exception {
      work.get().call();
    }
  }

  @Test
  void closesAfterBeansThatLockWhileTheyAreDestroyed() {
    AtomicReference<Callable<?>> work = new AtomicReference<>();
    AtomicReference<LockClient> locks = new AtomicReference<>();
    CompletableFuture<Integer> held = new CompletableFuture<>();
    application
        .withBean(AtomicReference.class, () -> work)
        .withBean(Guard.class)
        .withBean(LastWords.class)
        .run(
            context -> {
              Guard guard = context.getBean(Guard.class);
              work.set(() -> held.complete(guard.once(name, this::holders)));
              locks.set(context.getBean(LockClient.class));
            });
    assertThat(held).isCompletedWithValue(1);
    assertFails(CLOSED, () -> locks.get().acquire(name));
  }

  @Test
  void closesAfterAnExecutorHasAwaitedItsTasks() throws Exception {
    ThreadPoolTaskExecutor executor = new ThreadPoolTaskExecutor();
    executor.setWaitForTasksToCompleteOnShutdown(true);
    executor.setAwaitTerminationSeconds(30);
    AtomicReference<Future<Integer>> task = new AtomicReference<>();
    application
        .withBean(ThreadPoolTaskExecutor.class, () -> executor)
        .withBean(Guard.class)
        .run(
            context -> {
              Guard guard = context.getBean(Guard.class);
              task.set(
                  executor.submit(
                      () -> {
                        await().until(executor.getThreadPoolExecutor()::isShutdown);
                        return guard.once(name, this::holders);
                      }));
            });
    assertThat(task.get().get()).isOne();
  }
}
