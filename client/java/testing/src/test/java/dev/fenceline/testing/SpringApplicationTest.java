package dev.fenceline.testing;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.fenceline.FencelineException;
import dev.fenceline.FencelineException.Code;
import dev.fenceline.Lease;
import dev.fenceline.LockClient;
import dev.fenceline.LockListener;
import dev.fenceline.spring.boot.CurrentLease;
import dev.fenceline.spring.boot.Locked;
import java.time.Duration;
import java.util.concurrent.CompletableFuture;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.springframework.beans.factory.annotation.Autowired;
import org.springframework.beans.factory.annotation.Qualifier;
import org.springframework.boot.autoconfigure.EnableAutoConfiguration;
import org.springframework.boot.test.context.SpringBootTest;
import org.springframework.boot.test.context.runner.ApplicationContextRunner;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;
import org.springframework.context.annotation.Import;
import org.springframework.context.annotation.Primary;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.transaction.annotation.Transactional;

/** An application whose settings are for production, in a test with no gateway. */
@SpringBootTest(properties = {"fenceline.tls-ca=absent.pem", "fenceline.ttl=2h"})
@AutoConfigureFakeLockClient
class SpringApplicationTest {
  @Autowired FakeLockClient locks;
  @Autowired Stock stock;
  @Autowired JdbcTemplate database;
  @Autowired FirstGrant firstGrant;

  @Configuration
  @EnableAutoConfiguration
  @Import({Stock.class, FirstGrant.class})
  static class Shop {}

  static class Stock {
    private final JdbcTemplate database;

    Stock(JdbcTemplate database) {
      this.database = database;
    }

    @Locked(name = "'stock:' + #sku", waitUpTo = "0")
    @Transactional
    Duration sell(String sku, Runnable meanwhile) {
      Lease lease = CurrentLease.get();
      database.update("insert into sales values (?)", lease.fencingToken());
      meanwhile.run();
      return lease.remaining();
    }
  }

  static class FirstGrant extends CompletableFuture<String> implements LockListener {
    @Override
    public void acquired(String name, Duration waited) {
      complete(name);
    }
  }

  @BeforeEach
  void createTable() {
    database.execute("create table sales (fencing_token bigint unique)");
  }

  @AfterEach
  void cleanUp() {
    database.execute("drop table sales");
    locks.takeAwayAll();
  }

  @Test
  void aLockedMethodRunsWithTheApplicationsSettingsAndListeners() throws Exception {
    stock.sell("a", () -> assertThat(locks.inspect("stock:a").getHolderCount()).isOne());
    assertThat(stock.sell("a", () -> {})).isGreaterThan(Duration.ofHours(1));
    assertThat(sales()).isEqualTo(2);
    assertThat(locks.list("")).isEmpty();
    assertThat(firstGrant.get()).isEqualTo("stock:a");
  }

  @Test
  void aRivalMakesItBusy() throws Exception {
    locks.rival().acquire("stock:a");
    assertNoSale(Code.BUSY, () -> {});
  }

  @Test
  void aLeaseThatIsTakenAwayRollsTheSaleBack() {
    assertNoSale(Code.LEASE_LOST, () -> locks.takeAway("stock:a"));
  }

  @AutoConfigureFakeLockClient
  static class Slice {}

  static class OwnClients {
    @Bean
    @Primary
    LockClient main() {
      throw new IllegalStateException("it needs a secret that tests don't have");
    }

    @Bean
    @Qualifier("jobs")
    LockClient second() {
      return main();
    }

    @Bean
    Object[] both(LockClient main, @Qualifier("jobs") LockClient jobs) {
      return new Object[] {main, jobs};
    }
  }

  @Test
  void itReplacesTheApplicationsOwnClientsAndNeedsNoOtherAutoConfiguration() {
    new ApplicationContextRunner()
        .withUserConfiguration(OwnClients.class, Slice.class, Stock.class)
        .withBean(JdbcTemplate.class, () -> database)
        .run(
            context -> {
              assertThat(context.getBean("both", Object[].class))
                  .hasOnlyElementsOfType(FakeLockClient.class)
                  .doesNotHaveDuplicates();
              context.getBean(Stock.class).sell("a", () -> {});
              assertThat(sales()).isOne();
            });
  }

  private void assertNoSale(Code code, Runnable meanwhile) {
    assertThatThrownBy(() -> stock.sell("a", meanwhile))
        .isInstanceOfSatisfying(
            FencelineException.class, error -> assertThat(error.code()).isEqualTo(code));
    assertThat(sales()).isZero();
  }

  private int sales() {
    return database.queryForObject("select count(*) from sales", Integer.class);
  }
}
