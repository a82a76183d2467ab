package dev.fenceline.spring.boot;

import dev.fenceline.LockClient;
import java.util.Arrays;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Supplier;
import org.springframework.aop.framework.Advised;
import org.springframework.aop.framework.AopProxyUtils;
import org.springframework.beans.factory.SmartInitializingSingleton;
import org.springframework.beans.factory.config.BeanPostProcessor;
import org.springframework.beans.factory.config.ConfigurableListableBeanFactory;
import org.springframework.core.PriorityOrdered;
import org.springframework.core.env.Environment;
import org.springframework.util.Assert;
import org.springframework.util.function.SingletonSupplier;

/** Stops the start-up if a bean with {@link Locked} methods has come out without its proxy. */
final class LockedBeans implements BeanPostProcessor, PriorityOrdered, SmartInitializingSingleton {
  final LockedMethods methods;

  /** Remembered, since Spring hands out no bean once it is shutting down. */
  final Supplier<LockClient> client;

  private final ConfigurableListableBeanFactory beans;
  private final Set<String> names = ConcurrentHashMap.newKeySet();

  LockedBeans(ConfigurableListableBeanFactory beans, Environment environment) {
    this.beans = beans;
    methods = new LockedMethods(environment);
    client = SingletonSupplier.of(() -> beans.getBean(LockClient.class));
  }

  @Override
  public int getOrder() {
    return LOWEST_PRECEDENCE;
  }

  @Override
  public Object postProcessBeforeInitialization(Object bean, String name) {
    if (methods.anyIn(bean.getClass())) {
      names.add(name);
      if (beans.containsBeanDefinition(name)) {
        Lifecycle.methodsNamedBy(beans.getMergedBeanDefinition(name))
            .forEach(method -> methods.refuseAsLifecycleMethod(method, bean.getClass()));
      }
    }
    return bean;
  }

  @Override
  public void afterSingletonsInstantiated() {
    for (String name : names) {
      client.get();
      Object bean = beans.getSingleton(name);
      Assert.state(
          bean == null || isLocked(bean),
          () ->
              "@Locked has no effect on the bean '"
                  + name
                  + "', which got no proxy: a post-processor or an advisor needs it too early,"
                  + " so inject it there with @Lazy");
    }
  }

  private static boolean isLocked(Object bean) {
    return bean instanceof Advised proxy
        && (Arrays.stream(proxy.getAdvisors()).anyMatch(LockedAdvisor.class::isInstance)
            || isLocked(AopProxyUtils.getSingletonTarget(bean)));
  }
}
