package dev.fenceline.testing;

import dev.fenceline.LockClient;
import dev.fenceline.spring.boot.LockedAutoConfiguration;
import org.springframework.aop.Advisor;
import org.springframework.aop.framework.ProxyFactory;
import org.springframework.context.annotation.AnnotationConfigApplicationContext;

/**
 * Makes {@code @Locked} and {@code CurrentLease} work in a unit test that starts no application.
 */
public final class LockedProxy {
  private LockedProxy() {}

  /** Returns a proxy whose locked methods take their locks and then call the target. */
  @SuppressWarnings("unchecked")
  public static <T> T of(T target, LockClient locks) {
    // It has no thread or connection, and so needs no closing.
    AnnotationConfigApplicationContext starter = new AnnotationConfigApplicationContext();
    starter.getBeanFactory().registerSingleton("locks", locks);
    starter.register(LockedAutoConfiguration.class);
    starter.refresh();
    ProxyFactory proxy = new ProxyFactory(target);
    proxy.setProxyTargetClass(true);
    proxy.addAdvisors(starter.getBeansOfType(Advisor.class).values());
    return (T) proxy.getProxy(target.getClass().getClassLoader());
  }
}
