package dev.fenceline.spring.boot;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.junit.jupiter.params.provider.Arguments.arguments;

import jakarta.annotation.PostConstruct;
import java.lang.annotation.Retention;
import java.lang.annotation.RetentionPolicy;
import java.util.concurrent.Future;
import java.util.stream.Stream;
import org.aopalliance.intercept.MethodInterceptor;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.MethodSource;
import org.junit.jupiter.params.provider.ValueSource;
import org.springframework.aop.framework.ProxyFactory;
import org.springframework.beans.factory.BeanNameAware;
import org.springframework.beans.factory.DisposableBean;
import org.springframework.beans.factory.InitializingBean;
import org.springframework.beans.factory.annotation.Autowired;
import org.springframework.beans.factory.config.BeanPostProcessor;
import org.springframework.core.Ordered;
import org.springframework.core.annotation.AliasFor;
import org.springframework.core.env.Environment;
import reactor.core.publisher.Flux;
import reactor.core.publisher.Mono;

/** Where {@code @Locked} may stand, and where it stops the start-up. */
class PlacementTest extends StarterTest {
  @Retention(RetentionPolicy.RUNTIME)
  @Locked(name = "#p0 + ':composed'")
  @interface Composed {
    @AliasFor(annotation = Locked.class)
    String waitUpTo() default "1s";
  }

  public interface Seller<T> {
    @Locked("#product + ':interface'")
    String sell(T product, T buyer);
  }

  static class SwappedNames implements Seller<String> {
    @Override
    public String sell(String buyer, String product) {
      return CurrentLease.get().name();
    }
  }

  static class Base {
    String inherited(String id) {
      return CurrentLease.get().name();
    }
  }

  @Locked("#id + ':class'")
  static class WholeClass extends Base {
    @PostConstruct
    void start() {}

    @Composed
    public String own(String id) {
      return helper();
    }

    private String helper() {
      return CurrentLease.get().name();
    }

    @Override
    public String toString() {
      return "not locked";
    }
  }

  @ParameterizedTest
  @ValueSource(booleans = {true, false})
  @SuppressWarnings("unchecked")
  void anInterfacesAnnotationUsesItsOwnParameterNames(boolean classProxies) {
    application
        .withPropertyValues("spring.aop.proxy-target-class=" + classProxies)
        .withBean(SwappedNames.class)
        .run(
            context ->
                assertThat(context.getBean(Seller.class).sell(name, "x"))
                    .isEqualTo(name + ":interface"));
  }

  @Test
  @SuppressWarnings("unchecked")
  void aBeanThatIsOnlyAProxyIsLockedToo() {
    MethodInterceptor repository =
        call -> call.getMethod().getName().equals("sell") ? CurrentLease.get().name() : null;
    application
        .withBean(Seller.class, () -> ProxyFactory.getProxy(Seller.class, repository))
        .run(
            context ->
                assertThat(context.getBean(Seller.class).sell(name, "x"))
                    .isEqualTo(name + ":interface"));
  }

  @Test
  void aClassesAnnotationCoversTheMethodsWithoutTheirOwn() {
    run(
        WholeClass.class,
        bean -> {
          assertThat(bean.inherited(name)).isEqualTo(name + ":class");
          assertThat(bean.own(name)).isEqualTo(name + ":composed");
          assertThat(bean).hasToString("not locked");
          assertThatThrownBy(() -> bean.own(null))
              .hasMessageContainingAll("WholeClass.own", "is null");
        });
  }

  static class Private {
    @Locked("'x'")
    private void work() {}
  }

  static class Final {
    @Locked("'x'")
    public final void work() {}
  }

  static class Static {
    @Locked("'x'")
    public static void work() {}
  }

  static class Lifecycle {
    @Locked("'x'")
    @PostConstruct
    void work() {}
  }

  static class ReturnsMono {
    @Locked("'x'")
    Mono<String> work() {
      return null;
    }
  }

  static class ReturnsFlux {
    @Locked("'x'")
    Flux<String> work() {
      return null;
    }
  }

  static class ReturnsFuture {
    @Locked("'x'")
    Future<String> work() {
      return null;
    }
  }

  static class Twice {
    @Locked("'x'")
    @Composed
    void work(String id) {}
  }

  static class Nameless {
    @Locked
    void work() {}
  }

  static class Unitless {
    @Locked(name = "'x'", waitUpTo = "5")
    void work() {}
  }

  static class TooShort {
    @Locked(name = "'x'", ttl = "1ms")
    void work() {}
  }

  static class TwoModes {
    @Locked(name = "'x'", shared = true, permits = "2")
    void work() {}
  }

  static Stream<Arguments> faults() {
    return Stream.of(
        arguments(Private.class, "a private method"),
        arguments(Final.class, "a final method"),
        arguments(Static.class, "a static method"),
        arguments(Lifecycle.class, "lifecycle method"),
        arguments(ReturnsMono.class, "Mono would run after"),
        arguments(ReturnsFlux.class, "Flux would run after"),
        arguments(ReturnsFuture.class, "Future would run after"),
        arguments(Twice.class, "it has several"),
        arguments(Nameless.class, "needs a name"),
        arguments(Unitless.class, "waitUpTo needs a unit"),
        arguments(TooShort.class, "100 ms"),
        arguments(TwoModes.class, "shared and have permits"));
  }

  @ParameterizedTest
  @MethodSource("faults")
  void aFaultStopsTheStartUp(Class<?> bean, String reason) {
    application
        .withBean(bean)
        .run(
            context ->
                assertThat(context)
                    .getFailure()
                    .hasMessageContainingAll("@Locked on " + bean.getName() + ".work", reason));
  }

  static class Initializing implements InitializingBean {
    @Locked("'x'")
    @Override
    public void afterPropertiesSet() {}
  }

  static class Disposable implements DisposableBean {
    @Locked("'x'")
    @Override
    public void destroy() {}
  }

  static class Named implements BeanNameAware {
    @Locked("'x'")
    @Override
    public void setBeanName(String name) {}
  }

  static class Injected {
    @Locked("'x'")
    @Autowired
    void use(Environment environment) {}
  }

  static class NamedInDefinition {
    @Locked("'x'")
    void load() {}
  }

  @Test
  void everyMethodThatSpringCallsWithoutTheProxyStopsTheStartUp() {
    Stream.of(
            application.withBean(Initializing.class),
            application.withBean(Disposable.class),
            application.withBean(Named.class),
            application.withBean(Injected.class),
            application.withBean(
                NamedInDefinition.class,
                NamedInDefinition::new,
                bean -> bean.setInitMethodName("load")),
            application.withBean(
                NamedInDefinition.class,
                NamedInDefinition::new,
                bean -> bean.setDestroyMethodName("load")))
        .forEach(
            each ->
                each.run(
                    context ->
                        assertThat(context).getFailure().hasMessageContaining("lifecycle method")));
  }

  record NeedsItEarly(Guard guard) implements BeanPostProcessor, Ordered {
    @Override
    public int getOrder() {
      return 0;
    }
  }

  @Test
  void aBeanThatMissedItsProxyStopsTheStartUp() {
    application
        .withBean(Guard.class)
        .withBean(NeedsItEarly.class)
        .run(context -> assertThat(context).getFailure().hasMessageContaining("got no proxy"));
  }
}
