package dev.fenceline.testing;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalStateException;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.mockito.Mockito.mock;

import dev.fenceline.LockClient;
import dev.fenceline.spring.boot.CurrentLease;
import dev.fenceline.spring.boot.Locked;
import org.junit.jupiter.api.Test;

/** Tests of a locked method that start no application. */
class SpringUnitTest {
  static class Stock {
    @Locked(name = "'stock:' + #sku", waitUpTo = "${shop.wait:0}")
    long sell(String sku, Runnable meanwhile) {
      meanwhile.run();
      return CurrentLease.get().fencingToken();
    }
  }

  @Test
  void aProxyTakesTheLockAndGivesTheMethodItsLease() throws Exception {
    try (FakeLockClient locks = new FakeLockClient()) {
      Stock stock = LockedProxy.of(new Stock(), locks);
      long first = stock.sell("a", () -> {});
      assertThat(stock.sell("a", () -> {})).isGreaterThan(first);
      assertThatThrownBy(() -> stock.sell("a", () -> locks.takeAway("stock:a")))
          .hasMessageContaining("is lost");
      locks.rival().acquire("stock:a");
      assertThatThrownBy(() -> stock.sell("a", () -> {})).hasMessageContaining("is held by");
    }
  }

  @Test
  void withoutAProxyOrWithAMockTheErrorSaysWhatToUse() {
    assertThatIllegalStateException()
        .isThrownBy(() -> new Stock().sell("a", () -> {}))
        .withMessageContaining("LockedProxy");
    assertThatIllegalStateException()
        .isThrownBy(() -> LockedProxy.of(new Stock(), mock(LockClient.class)).sell("a", () -> {}))
        .withMessageContaining("FakeLockClient");
  }
}
